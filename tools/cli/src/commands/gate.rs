//! `sakshi pause`, `resume`, `stop`, `reload`, `approvals`, `approve` and `deny`

use std::time::Duration;

use sakshi_engine::control::{AnswerWrite, GetGateStatus, Pause, Reload, Resume, Stop};
use sakshi_journal::ExchangeId;
use sakshi_projections::WaitingWrite;

use crate::{
    error::{CliError, Result},
    output::{Format, escape_controls, print},
    workspace::Workspace,
};

const STOPS_WITHIN: Duration = Duration::from_secs(30);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Hold all traffic and actions until `resume`, also across restarts
    Pause {
        /// The agent is told it, and the report shows it
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Let traffic and actions go on
    Resume,
    /// End the running server in good order
    Stop,
    /// Apply sakshi.toml to the running server, which keeps its tabs and logins
    Reload,
    /// List the writes that wait for you under --approve-writes
    Approvals(Format),
    /// Send a write that waits
    Approve { id: ExchangeId },
    /// Refuse a write that waits
    Deny { id: ExchangeId },
}

pub async fn run(workspace: &Workspace, command: Command) -> Result {
    match command {
        Command::Pause { reason } => {
            let reason = reason.unwrap_or_default();
            workspace.write_to_existing(Pause { reason }).await?;
            print("Paused. Nothing is sent until `sakshi resume`.\n")
        }
        Command::Resume => match workspace.write_to_existing(Resume).await? {
            true => print("Resumed.\n"),
            false => print("The project was not paused.\n"),
        },
        Command::Stop => {
            stop(workspace).await?;
            print("The server has stopped.\n")
        }
        Command::Reload => reload(workspace).await,
        Command::Approvals(format) => {
            let writes = waiting_writes(workspace).await?;
            format.show(&writes, || match writes.is_empty() {
                true => "No write waits for approval.\n".into(),
                false => writes.iter().map(describe).collect::<Vec<_>>().join("\n"),
            })
        }
        Command::Approve { id } => {
            workspace
                .server()
                .await?
                .request(AnswerWrite { id, approves: true })
                .await?;
            print(format!("Approved {id}.\n"))
        }
        Command::Deny { id } => {
            workspace
                .server()
                .await?
                .request(AnswerWrite {
                    id,
                    approves: false,
                })
                .await?;
            print(format!("Denied {id}. It is not sent.\n"))
        }
    }
}

/// Returns once the server's process has ended.
async fn stop(workspace: &Workspace) -> Result {
    let mut server = workspace.server().await?;
    server.request(Stop).await?;
    tokio::time::timeout(STOPS_WITHIN, server.closed())
        .await
        .map_err(|_| {
            CliError::failed(
                "The server sends nothing more, but its process has not ended.",
                "End that process. The next start closes what it left open.",
            )
        })
}

async fn reload(workspace: &Workspace) -> Result {
    let reloaded = workspace.server().await?.request(Reload).await?;
    for flag in reloaded.overriding {
        eprintln!("note: the server was started with {flag}, which OVERRIDES the file's setting");
    }
    match reloaded.changed.join(", ") {
        changed if changed.is_empty() => print("Reloaded. No setting has changed.\n"),
        changed => print(format!("Reloaded. Changed: {changed}.\n")),
    }
}

/// Only a running server can still send a write.
async fn waiting_writes(workspace: &Workspace) -> Result<Vec<WaitingWrite>> {
    let mut waiting = Vec::new();
    if let Some(mut server) = workspace.connect().await {
        waiting = server.request(GetGateStatus).await?.waiting;
    }
    let mut writes = workspace.read()?.waiting_writes()?;
    writes.retain(|write| waiting.contains(&write.id));
    Ok(writes)
}

fn describe(write: &WaitingWrite) -> String {
    let identity = write.identity.as_deref().unwrap_or("no known user");
    let mut lines = vec![
        format!("{}  {} {}", write.id, write.method, write.url),
        format!("  as {identity}, since {}", write.since),
        format!("  {}", write.cause),
    ];
    match &write.body {
        Some(text) => lines.extend(text.lines().map(|line| format!("  | {line}"))),
        None => lines.push(format!("  Its body is binary, {} bytes.", write.body_bytes)),
    }
    if write.body_is_cut {
        lines.push("  CUT: it sends more than is shown here.".into());
    }
    lines
        .iter()
        .map(|line| escape_controls(line) + "\n")
        .collect()
}
