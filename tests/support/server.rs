//! A running `sakshi serve` with a project of its own, and an MCP client connected to it.

use std::{
    path::PathBuf,
    process::{Output, Stdio},
};

use parking_lot::Mutex;
use rmcp::{
    RoleClient, ServiceExt,
    model::{CallToolRequest, CallToolRequestParams, CallToolResult, ClientRequest},
    service::{PeerRequestOptions, RequestHandle, RunningService},
};
use serde_json::{Value, json};
use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
};

pub const SEND: &str = "--allow-send-requests";

/// One tool result.
#[derive(Debug)]
pub struct Reply {
    pub text: String,
    /// `structuredContent.raw`.
    pub raw: Value,
    /// The error's code; empty on success.
    pub code: String,
    pub result: CallToolResult,
}

pub struct Sakshi {
    folder: tempfile::TempDir,
    running: Option<(Child, RunningService<RoleClient, ()>)>,
    /// Every reply so far.
    pub transcript: Mutex<String>,
}

impl Sakshi {
    /// A project with no server yet.
    pub fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            running: None,
            transcript: Mutex::default(),
        }
    }

    /// A server that may drive the browser on loopback.
    pub async fn start() -> Self {
        Self::with(&[SEND]).await
    }

    pub async fn with(flags: &[&str]) -> Self {
        let mut sakshi = Self::new();
        sakshi.restart(flags).await;
        sakshi
    }

    /// A path in the test's own folder. The project is `project`, and the server's stderr is
    /// `stderr`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The binary with these words, on this project, with its temporary files in the test's folder.
    /// `SAKSHI_TESTED` names another binary than the one that Cargo built.
    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(
            std::env::var_os("SAKSHI_TESTED").unwrap_or(env!("CARGO_BIN_EXE_sakshi").into()),
        );
        command
            .args(words)
            .env("SAKSHI_PROJECT", self.path("project"))
            .env("SAKSHI_HOME", self.path("home"))
            .env("TMPDIR", self.folder.path());
        command
            .current_dir(self.folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        command
    }

    /// Runs a subcommand to its end.
    pub async fn cli(&self, words: &[&str], stdin: &str) -> Output {
        let mut child = self.command(words).spawn().unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(stdin.as_bytes())
            .await
            .ok();
        child.wait_with_output().await.unwrap()
    }

    /// Runs a subcommand that must succeed, and returns its stdout.
    pub async fn must(&self, words: &[&str]) -> String {
        let output = self.cli(words, "").await;
        let stdout = String::from_utf8(output.stdout).unwrap();
        assert!(
            output.status.success(),
            "sakshi {words:?}: {stdout}{}",
            String::from_utf8_lossy(&output.stderr)
        );
        stdout
    }

    /// Runs a subcommand, and returns its exit status and all that it said.
    pub async fn outcome(&self, words: &[&str]) -> (i32, String) {
        let Output {
            status,
            stdout,
            stderr,
        } = self.cli(words, "").await;
        (
            status.code().unwrap(),
            String::from_utf8([stdout, stderr].concat()).unwrap(),
        )
    }

    /// The journal's events, as `log --json` gives them with these further words.
    pub async fn log(&self, words: &[&str]) -> Vec<Value> {
        self.must(&[&["log", "--json"], words].concat())
            .await
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub async fn restart(&mut self, flags: &[&str]) {
        self.stop().await;
        let stderr = std::fs::File::options()
            .create(true)
            .append(true)
            .open(self.path("stderr"))
            .unwrap();
        let mut child = self
            .command(&[&["serve"], flags].concat())
            .stderr(stderr)
            .spawn()
            .unwrap();
        let client = ().serve((child.stdout.take().unwrap(), child.stdin.take().unwrap())).await;
        self.running = Some((
            child,
            client.unwrap_or_else(|error| {
                panic!(
                    "{error}: {:?}",
                    std::fs::read_to_string(self.path("stderr"))
                )
            }),
        ));
    }

    /// Closes the server's stdin, and returns how it exited.
    pub async fn stop(&mut self) -> Option<std::process::ExitStatus> {
        let (mut child, client) = self.running.take()?;
        client.cancel().await.ok();
        child.wait().await.ok()
    }

    pub fn pid(&self) -> rustix::process::Pid {
        rustix::process::Pid::from_raw(self.running.as_ref().unwrap().0.id().unwrap() as i32)
            .unwrap()
    }

    pub fn client(&self) -> &RunningService<RoleClient, ()> {
        &self.running.as_ref().unwrap().1
    }

    /// Calls `ogma_{tool}`, whether it fails or not.
    pub async fn attempt(&self, tool: &str, arguments: Value) -> Reply {
        let call = CallToolRequestParams::new(format!("ogma_{tool}"))
            .with_arguments(arguments.as_object().cloned().unwrap_or_default());
        let result = self.client().call_tool(call).await.unwrap();
        self.transcript.lock().push_str(&json!(result).to_string());
        let text = result
            .content
            .iter()
            .filter_map(|block| Some(block.as_text()?.text.as_str()))
            .collect();
        let structured = result.structured_content.clone().unwrap_or_default();
        Reply {
            text,
            raw: structured["raw"].clone(),
            code: structured["error"]["code"]
                .as_str()
                .unwrap_or_default()
                .into(),
            result,
        }
    }

    /// Calls a tool that must succeed, and returns `raw`.
    pub async fn call(&self, tool: &str, arguments: Value) -> Value {
        let reply = self.attempt(tool, arguments).await;
        assert_eq!(reply.code, "", "{tool}: {}", reply.text);
        reply.raw
    }

    /// Calls a tool that must fail with `code`, and returns its text.
    pub async fn refuses(&self, code: &str, tool: &str, arguments: Value) -> String {
        let reply = self.attempt(tool, arguments).await;
        assert_eq!(reply.code, code, "{tool}: {}", reply.text);
        reply.text
    }

    /// Starts a navigation that the site never answers, and waits until it has arrived there.
    pub async fn call_in_flight(&self, site: &super::Site) -> RequestHandle<RoleClient> {
        let url = site.slow_route("/never", |_| std::future::pending::<()>());
        let arguments = json!({"url": url, "timeout_ms": 60_000});
        let call = CallToolRequestParams::new("ogma_browser_navigate")
            .with_arguments(arguments.as_object().unwrap().clone());
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(call));
        let handle = self
            .client()
            .send_cancellable_request(request, PeerRequestOptions::no_options())
            .await
            .unwrap();
        super::eventually("the request", async || site.seen("/never").pop()).await;
        handle
    }

    pub async fn open(&self, url: &str) -> Value {
        self.call("browser_navigate", json!({"url": url})).await
    }

    pub async fn snapshot(&self) -> String {
        let reply = self
            .attempt("browser_snapshot", json!({"max_chars": 2_000_000}))
            .await;
        assert_eq!(reply.code, "", "{}", reply.text);
        reply.text
    }

    /// The ref of the first element with this name, once a snapshot shows one.
    pub async fn find(&self, name: &str) -> String {
        super::eventually(name, async || {
            let snapshot = self.snapshot().await;
            let words = snapshot
                .lines()
                .filter(|line| line.contains(&format!(" \"{name}\"")))
                .filter_map(|line| line.split_whitespace().next());
            words
                .into_iter()
                .find(|word| {
                    word.strip_prefix('e')
                        .is_some_and(|digits| digits.parse::<u64>().is_ok())
                })
                .map(String::from)
        })
        .await
    }

    pub async fn click(&self, name: &str) -> Value {
        self.call(
            "browser_click",
            json!({"element_ref": self.find(name).await}),
        )
        .await
    }

    pub async fn fill(&self, name: &str, value: &str) -> Value {
        self.call(
            "browser_fill_input",
            json!({"element_ref": self.find(name).await, "value": value}),
        )
        .await
    }

    /// Logs in to [`super::Site::bank`] in the active tab, and returns the click's reply.
    pub async fn log_in(&self, site: &super::Site, user: &str) -> Value {
        self.open(&site.at("/login")).await;
        self.fill("Email", user).await;
        self.fill("Password", super::PASSWORD).await;
        self.click("Sign in").await
    }

    /// Does the work inside a trace, and returns the trace's id.
    pub async fn traced(&self, work: impl AsyncFnOnce()) -> String {
        let trace = self
            .call("browser_trace_start", json!({"name": "Traced"}))
            .await["trace_id"]
            .take();
        work().await;
        self.call("browser_trace_stop", json!({"trace_id": trace}))
            .await;
        trace.as_str().unwrap().into()
    }

    /// The history id of the newest exchange with this method whose path holds `path`.
    pub async fn entry(&self, method: &str, path: &str) -> Value {
        let found = self
            .call(
                "search_http_history",
                json!({"method": method, "path_contains": path, "limit": 1}),
            )
            .await;
        assert_ne!(found["total"], 0, "no {method} {path} in the history");
        found["entries"][0]["ogma_history_id"].clone()
    }

    /// Opens a replay session of a history entry, and returns its id.
    pub async fn replay_session(&self, entry: &Value) -> Value {
        let arguments = json!({"entry_id": entry});
        let mut opened = self
            .call("create_replay_session_from_history", arguments)
            .await;
        opened["session_id"].take()
    }
}
