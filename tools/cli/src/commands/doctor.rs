//! `sakshi doctor`

use std::{
    net::{Ipv4Addr, TcpListener},
    path::Path,
};

use sakshi_engine::{BrowserSettings, RESTORE_SANDBOX, Settings};
use serde::Serialize;
use serde_json::json;

use crate::{
    error::{CliError, Result},
    output::{Format, escape_controls},
    settings::ServeFlags,
    workspace::Workspace,
};

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    serve: Box<ServeFlags>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    ok: bool,
    detail: String,
}

impl Check {
    fn new(name: &'static str, result: Result<String>) -> Self {
        Self {
            name,
            ok: result.is_ok(),
            detail: result.unwrap_or_else(|error| error.message()),
        }
    }
}

/// What to run or paste to add this server to one MCP client.
#[derive(Serialize)]
struct ClientSetUp {
    client: &'static str,
    line: String,
}

pub async fn run(workspace: &Workspace, Flags { serve, format }: Flags) -> Result {
    let flags = serve.resolve(workspace);
    let engine = match &flags {
        Ok(flags) => flags.engine_settings(workspace),
        Err(_) => Settings::default(),
    };
    let checks = [
        Check::new("browser", check_browser(engine.browser.path.as_deref())),
        Check::new("sandbox", describe_sandbox(&engine.browser).await),
        Check::new("home", check_writable(&workspace.home)),
        Check::new("project", check_project(workspace)),
        Check::new("temporary folder", check_writable(&std::env::temp_dir())),
        Check::new("settings", check_settings(flags, engine.clone())),
        Check::new("proxy port", Ok(describe_proxy_port(engine.proxy_port))),
    ];
    let clients = client_set_ups(workspace);
    format.show(&json!({"checks": checks, "clients": clients}), || {
        describe(&checks, &clients)
    })?;
    if checks.iter().all(|check| check.ok) {
        Ok(())
    } else {
        Err(CliError::AlreadyPrinted)
    }
}

fn describe(checks: &[Check], clients: &[ClientSetUp]) -> String {
    let mut text = String::new();
    for Check { name, ok, detail } in checks {
        let status = if *ok { "ok" } else { "FAIL" };
        text += &format!("{status:<5} {name:<17} {}\n", escape_controls(detail));
    }
    for ClientSetUp { client, line } in clients {
        text += &format!("\n{client}:\n  {line}\n");
    }
    text + "\nAdd --scope HOST for each target that you are authorised to test; \
            without it, only loopback is in scope.\n"
}

fn check_settings(flags: Result<ServeFlags>, engine: Settings) -> Result<String> {
    flags?.groups()?;
    engine.check()?;
    Ok("valid".into())
}

fn describe_proxy_port(port: Option<u16>) -> String {
    match port {
        Some(port) => format!("{port}, checked with the settings"),
        None if TcpListener::bind((Ipv4Addr::LOCALHOST, 8080)).is_ok() => "8080 is free".into(),
        None => "8080 is taken, so a free port will be used".into(),
    }
}

fn check_browser(path: Option<&Path>) -> Result<String> {
    let next = "Install Chrome, Chromium or Edge, or name one with --browser PATH.";
    let program = sakshi_engine::find_browser(path)
        .map_err(|failure| CliError::failed(failure.message, next))?;
    let output = std::process::Command::new(&program)
        .arg("--version")
        .output()
        .ok()
        .filter(|output| output.status.success());
    let next = match sakshi_engine::is_snap(&program) {
        true => {
            "It only starts Ubuntu's snap. Run `sudo snap install chromium`, or, where there is no snapd, install Google Chrome's .deb."
        }
        false => next,
    };
    let version = output
        .ok_or_else(|| CliError::failed(format!("{} does not run.", program.display()), next))?
        .stdout;
    Ok(format!(
        "{} ({})",
        program.display(),
        String::from_utf8_lossy(&version).trim()
    ))
}

async fn describe_sandbox(browser: &BrowserSettings) -> Result<String> {
    let program = sakshi_engine::find_browser(browser.path.as_deref())?;
    if sakshi_engine::has_sandbox(&program).await? {
        return Ok("on".into());
    }
    let loads = if browser.allow_no_sandbox {
        "and --no-sandbox lets the browser load remote pages all the same"
    } else {
        "so the browser loads only loopback, unless --no-sandbox is given"
    };
    Ok(format!("OFF, {loads}. {RESTORE_SANDBOX}"))
}

/// Creates no folder: one that does not exist yet is judged by its nearest parent that does.
fn check_writable(folder: &Path) -> Result<String> {
    let existing = folder
        .ancestors()
        .find(|ancestor| ancestor.exists())
        .unwrap_or(Path::new("."));
    tempfile::tempfile_in(existing)
        .map(|_| folder.display().to_string())
        .map_err(CliError::file(existing))
}

fn check_project(workspace: &Workspace) -> Result<String> {
    let folder = check_writable(workspace.project.folder())?;
    if workspace.has_journal() {
        let events = workspace.read()?.position();
        Ok(format!("{folder}, {events} events"))
    } else {
        Ok(format!("{folder}, not started yet"))
    }
}

fn client_set_ups(workspace: &Workspace) -> [ClientSetUp; 4] {
    let program =
        std::env::current_exe().map_or("sakshi".into(), |path| path.display().to_string());
    let mut arguments = vec!["serve".to_owned(), "--allow-send-requests".into()];
    if workspace.project_was_named {
        arguments.extend([
            "--project".into(),
            workspace.project.folder().display().to_string(),
        ]);
    }
    let mut command = shell_quoted(&program);
    for argument in &arguments {
        command += &format!(" {}", shell_quoted(argument));
    }
    let cursor = json!({"mcpServers": {"sakshi": {"command": program, "args": arguments}}});
    let vs_code = json!({
        "servers": {"sakshi": {"type": "stdio", "command": program, "args": arguments}}
    });
    [
        (
            "Claude Code",
            format!("claude mcp add -s user sakshi -- {command}"),
        ),
        ("Codex", format!("codex mcp add sakshi -- {command}")),
        ("Cursor, in ~/.cursor/mcp.json", cursor.to_string()),
        ("VS Code, in .vscode/mcp.json", vs_code.to_string()),
    ]
    .map(|(client, line)| ClientSetUp { client, line })
}

fn shell_quoted(word: &str) -> String {
    let is_safe = |character: char| character.is_ascii_alphanumeric() || "/-_.".contains(character);
    if word.chars().all(is_safe) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
