//! The server's health, which answers even when nothing else can.

use sakshi_journal::Code;
use sakshi_projections::{Answer, BrowserStatus, Projection};
use serde_json::{Value, json};

use super::Nothing;
use crate::{call::Call, reply::Reply, resources, server::Desk, tool::Tool};

const LISTED_INTERRUPTED: usize = 20;

pub(super) fn tools() -> Vec<Tool> {
    let description = "The browser's status (not_launched, ok or crashed), the scope, the permissions, and actions that a crash interrupted.";
    vec![Tool::new(
        "ogma_browser_health",
        None,
        description,
        |call: Call, Nothing {}| async move {
            let desk = call.desk.clone();
            match call
                .query(move |now| Ok(Reply::of(health(&desk, now)?)))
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

pub(crate) fn health(desk: &Desk, now: &Projection) -> Answer<Value> {
    let (state, scope) = (now.state()?, now.terms()?.0);
    let status = match state.browser {
        _ if desk.journal.is_none() => BrowserStatus::NotLaunched,
        BrowserStatus::Ok if !state.crashed_tabs.is_empty() => BrowserStatus::Crashed,
        status => status,
    };
    let interrupted = now.interrupted()?.take(if now.view().has_key() { LISTED_INTERRUPTED } else { 0 }).map(|action| {
        action.map(|action| json!({"browser_action_id": action.id, "tool": action.command.tool(), "time": action.time.to_string(), "arguments": now.shown_arguments(&action)}))
    });
    Ok(json!({
        "status": status,
        "crashed_tabs": state.crashed_tabs,
        "scope": {"include": scope.include, "exclude": scope.exclude, "allow_hosts": scope.allow_hosts, "loopback_only": scope.include.is_empty()},
        "permissions": resources::permissions(desk, now)?,
        "proxy": state.listener.filter(|_| desk.journal.is_some()),
        "takeover_id": state.takeover.map(|(takeover, _)| takeover),
        "interrupted_actions": interrupted.collect::<Answer<Vec<_>>>()?,
    }))
}
