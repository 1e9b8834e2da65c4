//! The server's health, which answers even when nothing else can.

use sakshi_journal::{Code, Error};
use sakshi_projections::{BrowserStatus, Result, Shown};
use serde_json::{Value, json};

use super::Nothing;
use crate::{call::Call, reply::Reply, resources, server::ServerState, tool::Tool};

const LISTED_INTERRUPTED: usize = 20;

pub(super) fn tools() -> Vec<Tool> {
    let description = "The browser's status (not_launched, ok, frozen or crashed), the scope, \
        the permissions, any pause, writes that await approval, and actions that a crash interrupted.";
    vec![Tool::new(
        "ogma_browser_health",
        None,
        description,
        |call: Call, Nothing {}| async move {
            let state = call.state.clone();
            match call
                .query(move |shown| Ok(Reply::of(health(&state, shown)?)))
                .await
            {
                Err(refused) if refused.failure.code == Code::JournalUnavailable => Ok(Reply::of(
                    json!({"status": "journal_unavailable", "journal": refused.failure}),
                )),
                other => other,
            }
        },
    )]
}

pub(crate) fn health(server: &ServerState, shown: &Shown) -> Result<Value> {
    let state = shown.state()?;
    let scope = shown.terms()?.scope;
    let status = match state.browser {
        _ if server.sender.is_none() => BrowserStatus::NotLaunched,
        BrowserStatus::Ok if !state.crashed_tabs.is_empty() => BrowserStatus::Crashed,
        status => status,
    };
    let listed = if shown.has_key() {
        LISTED_INTERRUPTED
    } else {
        0
    };
    let interrupted = shown.interrupted()?.take(listed).map(|id| {
        let action = shown.action(id?)?;
        Ok(json!({
            "browser_action_id": action.id,
            "tool": action.command.tool(),
            "time": action.time.to_string(),
            "arguments": action.arguments(),
        }))
    });
    let mut health = json!({
        "status": status,
        "crashed_tabs": state.crashed_tabs,
        "scope": {
            "include": scope.include,
            "exclude": scope.exclude,
            "allow_hosts": scope.allow_hosts,
            "loopback_only": scope.include.is_empty(),
        },
        "permissions": resources::permissions(server, shown)?,
        "proxy": state.listener.filter(|_| server.sender.is_some()),
        "takeover_id": state.takeover.map(|(takeover, _)| takeover),
        "interrupted_actions": interrupted.collect::<Result<Vec<_>>>()?,
    });
    if let Some(pause) = shown.pause()? {
        health["paused"] = json!(pause);
    }
    if !scope.windows.is_empty() {
        health["scope"]["windows"] = json!(scope.windows);
        health["outside_window"] = state.is_outside_window.into();
    }
    if !scope.approve_writes.is_empty() {
        health["scope"]["approve_writes"] = json!(scope.approve_writes);
        health["awaiting_approval"] = json!(Vec::from_iter(state.approvals.keys()));
    }
    if let Some(breach) = shown.damage() {
        health["damage"] = Error::Damaged(breach.clone()).to_string().into();
    }
    Ok(health)
}
