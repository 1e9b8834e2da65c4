//! Sakshi and its peers behind one small interface, so that all of them do the same work.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use regex::Regex;
use rmcp::{RoleClient, ServiceExt, model::CallToolRequestParams, service::RunningService};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Product {
    Sakshi,
    /// Without its settle time and its snapshot after each action, which is its fastest.
    Playwright,
    DevTools,
    AgentBrowser,
}

pub struct Driver {
    product: Product,
    pub process: Child,
    client: RunningService<RoleClient, ()>,
    folder: tempfile::TempDir,
}

fn sakshi_binary() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name("sakshi"))
}

/// Every product gets the same browser.
fn browser() -> Result<PathBuf> {
    Ok(sakshi_engine::find_browser(None)?)
}

/// Its launcher in `.bin` would add Node's start-up to its time.
fn native_agent_browser(modules: &Path) -> Result<PathBuf> {
    let system = if cfg!(target_os = "macos") {
        "darwin"
    } else {
        "linux"
    };
    let processor = if cfg!(target_arch = "aarch64") {
        "arm64"
    } else {
        "x64"
    };
    let binary = modules.join(format!(
        "agent-browser/bin/agent-browser-{system}-{processor}"
    ));
    std::fs::set_permissions(&binary, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    Ok(binary)
}

impl Driver {
    /// `flags` are added to Sakshi's own; `peers` is where the others are installed.
    pub async fn start(product: Product, peers: &Path, flags: &[&str]) -> Result<Self> {
        let (folder, modules) = (
            tempfile::tempdir()?,
            std::path::absolute(peers)?.join("node_modules"),
        );
        let quiet = [
            "--no-sandbox",
            "--disable-gpu",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--disable-quic",
        ];
        let mut command = Command::new(match product {
            Product::Sakshi => sakshi_binary()?,
            Product::Playwright => modules.join(".bin/playwright-mcp"),
            Product::DevTools => modules.join(".bin/chrome-devtools-mcp"),
            Product::AgentBrowser => native_agent_browser(&modules)?,
        });
        match product {
            Product::Sakshi => command
                .args(["serve", "--allow-send-requests"])
                .args(flags)
                .env("SAKSHI_HOME", folder.path())
                .env_remove("SAKSHI_PROJECT"),
            Product::Playwright => {
                std::fs::write(
                    folder.path().join("config.json"),
                    json!({"browser": {"launchOptions": {"args": quiet}}}).to_string(),
                )?;
                command
                    .args([
                        "--headless",
                        "--isolated",
                        "--config=config.json",
                        "--timeout-settle=0",
                        "--snapshot-mode=none",
                        "--executable-path",
                    ])
                    .arg(browser()?)
            }
            Product::DevTools => {
                command
                    .args([
                        "--headless",
                        "--isolated",
                        "--no-usage-statistics",
                        "--no-performance-crux",
                        "--no-page-id-routing",
                        "--executablePath",
                    ])
                    .arg(browser()?);
                command
                    .args(quiet.map(|flag| format!("--chromeArg={flag}")))
                    .env("CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS", "1")
            }
            Product::AgentBrowser => {
                command
                    .arg("mcp")
                    .env("HOME", folder.path())
                    .env("AGENT_BROWSER_NO_VERSION_CHECK", "1");
                command
                    .env("AGENT_BROWSER_EXECUTABLE_PATH", browser()?)
                    .env("AGENT_BROWSER_ARGS", quiet.join(","))
            }
        };
        command
            .current_dir(folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true);
        let mut process = command
            .spawn()
            .map_err(|cause| format!("{product:?} does not start: {cause}"))?;
        let pipes = process
            .stdout
            .take()
            .zip(process.stdin.take())
            .ok_or("no pipes")?;
        Ok(Self {
            product,
            process,
            client: ().serve(pipes).await?,
            folder,
        })
    }

    /// Runs a command of Sakshi's on this server's project.
    pub async fn command(&self, words: &[&str]) -> Result<()> {
        let ended = Command::new(sakshi_binary()?)
            .args(words)
            .env("SAKSHI_HOME", self.folder.path())
            .env_remove("SAKSHI_PROJECT")
            .output()
            .await?;
        match ended.status.success() {
            true => Ok(()),
            false => Err(String::from_utf8_lossy(&ended.stderr).into()),
        }
    }

    /// The reply's text. A failure is an error, so no broken step is ever timed.
    pub async fn call(&self, tool: &str, arguments: Value) -> Result<String> {
        let result = self
            .client
            .call_tool(
                CallToolRequestParams::new(tool.to_owned())
                    .with_arguments(arguments.as_object().cloned().unwrap_or_default()),
            )
            .await?;
        let text: String = result
            .content
            .iter()
            .filter_map(|block| Some(block.as_text()?.text.as_str()))
            .collect();
        if result.is_error == Some(true) {
            Err(format!("{:?}, {tool}: {text}", self.product).into())
        } else {
            Ok(text)
        }
    }

    /// Calls this product's form of a step. The forms are in the order of [`Product`].
    async fn step(&self, forms: [(&str, Value); 4]) -> Result<String> {
        let (tool, arguments) = &forms[self.product as usize];
        self.call(tool, arguments.clone()).await
    }

    pub async fn open(&self, url: &str) -> Result<String> {
        self.step(
            [
                "ogma_browser_navigate",
                "browser_navigate",
                "navigate_page",
                "agent_browser_open",
            ]
            .map(|tool| (tool, json!({"url": url}))),
        )
        .await
    }

    pub async fn snapshot(&self) -> Result<String> {
        let whole = ("ogma_browser_snapshot", json!({"max_chars": 2_000_000}));
        self.step([
            whole,
            ("browser_snapshot", json!({})),
            ("take_snapshot", json!({})),
            ("agent_browser_snapshot", json!({"interactive": false})),
        ])
        .await
    }

    pub async fn click(&self, element: &str) -> Result<String> {
        self.step([
            ("ogma_browser_click", json!({"element_ref": element})),
            ("browser_click", json!({"target": element})),
            ("click", json!({"uid": element})),
            (
                "agent_browser_click",
                json!({"selector": format!("@{element}")}),
            ),
        ])
        .await
    }

    pub async fn fill(&self, element: &str, text: &str) -> Result<String> {
        self.step([
            (
                "ogma_browser_fill_input",
                json!({"element_ref": element, "value": text}),
            ),
            ("browser_type", json!({"target": element, "text": text})),
            ("fill", json!({"uid": element, "value": text})),
            (
                "agent_browser_fill",
                json!({"selector": format!("@{element}"), "text": text}),
            ),
        ])
        .await
    }

    /// The ref of the field or button with this name.
    pub fn find(snapshot: &str, name: &str) -> Result<String> {
        static REF: std::sync::LazyLock<Regex> = std::sync::LazyLock::new(|| {
            Regex::new(r"(?:ref=|uid=|^\s*)((?:f\d+)?e\d+|\d+_\d+)\b")
                .expect("the pattern is valid")
        });
        let mut lines = snapshot.lines().filter(|line| {
            line.contains(&format!("textbox \"{name}"))
                || line.contains(&format!("button \"{name}"))
        });
        Ok(lines
            .find_map(|line| REF.captures(line))
            .ok_or(format!("no ref for {name} in {snapshot}"))?[1]
            .into())
    }

    pub async fn close(mut self) -> Result<()> {
        if self.product == Product::AgentBrowser {
            // Its daemon would outlive the server.
            self.call("agent_browser_close", json!({})).await?;
        }
        self.client.cancel().await?;
        tokio::time::timeout(std::time::Duration::from_secs(10), self.process.wait())
            .await
            .ok();
        Ok(())
    }
}
