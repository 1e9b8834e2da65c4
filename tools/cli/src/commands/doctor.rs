//! `sakshi doctor`

use std::{
    net::{Ipv4Addr, TcpListener},
    path::Path,
};

use serde::Serialize;
use serde_json::json;

use crate::{
    output::{Format, plain},
    problem::{Problem, Result},
    settings::ServeFlags,
    site::Site,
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

pub fn run(site: &Site, Flags { serve, format }: Flags) -> Result {
    let flags = serve.over_file(site);
    let engine = flags
        .as_ref()
        .map(|flags| flags.engine(site))
        .unwrap_or_default();
    let settings = flags
        .and_then(|flags| flags.groups())
        .and_then(|_| Ok(engine.clone().check().map(|_| "valid".to_owned())?));
    let usual_port = if TcpListener::bind((Ipv4Addr::LOCALHOST, 8080)).is_ok() {
        "8080 is free"
    } else {
        "8080 is taken, so a free port will be used"
    };
    let results = [
        ("browser", browser(engine.browser.path.as_deref())),
        ("home", writable(&site.home)),
        (
            "project",
            writable(site.project.folder())
                .and_then(|folder| journal(site).map(|journal| format!("{folder}, {journal}"))),
        ),
        ("temporary folder", writable(&std::env::temp_dir())),
        ("settings", settings),
        (
            "proxy port",
            Ok(engine.proxy_port.map_or(usual_port.into(), |port| {
                format!("{port}, checked with the settings")
            })),
        ),
    ];
    let checks = results.map(|(name, result)| match result {
        Ok(detail) => Check {
            name,
            ok: true,
            detail,
        },
        Err(Problem::Failed { cause, next } | Problem::Usage { cause, next }) => Check {
            name,
            ok: false,
            detail: format!("{cause} {next}"),
        },
        Err(_) => Check {
            name,
            ok: false,
            detail: String::new(),
        },
    });
    let clients = set_up_lines(site);
    format.show(&json!({"checks": checks, "clients": clients.iter().map(|(client, line)| json!({"client": client, "line": line})).collect::<Vec<_>>()}), || {
        let checks = checks.iter().map(|check| format!("{:<5} {:<17} {}\n", if check.ok { "ok" } else { "FAIL" }, check.name, plain(&check.detail)));
        let clients = clients.iter().map(|(client, line)| format!("\n{client}:\n  {line}\n"));
        checks.chain(clients).chain(["\nAdd --scope HOST for each target that you are authorised to test; without it, only loopback is in scope.\n".into()]).collect()
    })?;
    if checks.iter().all(|check| check.ok) {
        Ok(())
    } else {
        Err(Problem::Reported)
    }
}

fn browser(path: Option<&Path>) -> Result<String> {
    let next = "Install Chrome, Chromium or Edge, or name one with --browser PATH.";
    let program = sakshi_engine::find_browser(path)
        .map_err(|failure| Problem::failed(failure.message, next))?;
    let output = std::process::Command::new(&program)
        .arg("--version")
        .output()
        .ok()
        .filter(|output| output.status.success());
    let version = output
        .ok_or_else(|| Problem::failed(format!("{} does not run.", program.display()), next))?
        .stdout;
    let sandbox = if rustix::process::geteuid().is_root() {
        "; as root it runs without its sandbox"
    } else {
        ""
    };
    Ok(format!(
        "{} ({}){sandbox}",
        program.display(),
        String::from_utf8_lossy(&version).trim()
    ))
}

/// Makes nothing: a folder that does not exist yet is judged by its nearest parent that does.
fn writable(folder: &Path) -> Result<String> {
    let existing = folder
        .ancestors()
        .find(|ancestor| ancestor.exists())
        .unwrap_or(Path::new("."));
    tempfile::tempfile_in(existing)
        .map(|_| folder.display().to_string())
        .map_err(Problem::at(existing))
}

fn journal(site: &Site) -> Result<String> {
    if site.project.journal_file().exists() {
        Ok(format!("{} events", site.read()?.view().position()))
    } else {
        Ok("not started yet".into())
    }
}

fn set_up_lines(site: &Site) -> [(&'static str, String); 4] {
    let program =
        std::env::current_exe().map_or("sakshi".into(), |path| path.display().to_string());
    let mut arguments = vec!["serve".to_owned(), "--allow-send-requests".into()];
    if site.named {
        arguments.extend([
            "--project".into(),
            site.project.folder().display().to_string(),
        ]);
    }
    let quoted = |word: &String| {
        if word
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || "/-_.".contains(it))
        {
            word.clone()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    let command = std::iter::once(&program)
        .chain(&arguments)
        .map(quoted)
        .collect::<Vec<_>>()
        .join(" ");
    [
        ("Claude Code", format!("claude mcp add sakshi -- {command}")),
        ("Codex", format!("codex mcp add sakshi -- {command}")),
        (
            "Cursor, in ~/.cursor/mcp.json",
            json!({"mcpServers": {"sakshi": {"command": program, "args": arguments}}}).to_string(),
        ),
        (
            "VS Code, in .vscode/mcp.json",
            json!({"servers": {"sakshi": {"type": "stdio", "command": program, "args": arguments}}}).to_string(),
        ),
    ]
}
