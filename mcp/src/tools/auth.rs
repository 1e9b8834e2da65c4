//! Identities, logins and takeovers.

use sakshi_journal::command::{
    ContextClose, ContextCreate, JourneyEnsure, JourneyRecord, JourneyResume, ProfileApply,
    ProfileCapture, SetVariable, StateApply, StateCapture, TakeoverComplete, TakeoverStart,
};
use sakshi_projections::{Result, Shown};
use serde_json::json;

use super::Nothing;
use crate::{reply::Reply, tool::Tool};

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::command::<ContextCreate>(
            "Open a separate identity, with its own cookies and storage, and one tab that becomes \
             active.",
        ),
        Tool::command::<ContextClose>("Close a context and its tabs."),
        Tool::query(
            "ogma_list_env_vars",
            "The project's variables. Use a secret by its id; its value is never shown. With no \
             origins, it works anywhere in scope.",
            variables,
        ),
        Tool::command::<SetVariable>(
            "Set a project variable. The operator's secrets cannot be changed.",
        ),
        Tool::command::<StateCapture>(
            "Save a context's cookies, local and session storage and IndexedDB, to log in again \
             later. It outlasts restarts, and is no proof of a live login.",
        ),
        Tool::command::<StateApply>(
            "Replace a context's cookies and storage with a saved state. Navigate afterwards.",
        ),
        Tool::command::<ProfileCapture>(
            "Save who a context is, with its cookies and tokens, to try requests as that user.",
        ),
        Tool::command::<ProfileApply>(
            "Replace a context's cookies and storage with a profile's. Navigate afterwards.",
        ),
        Tool::command::<JourneyRecord>("Define a login and how to verify it. Runs nothing."),
        Tool::command::<JourneyEnsure>(
            "Be logged in, in the given or active tab: by the current session, else the saved one, \
             else one login. On mfa_required, pass on tell_operator.",
        ),
        Tool::command::<JourneyResume>(
            "Once the operator is done: end the takeover, finish the login and verify it.",
        ),
        Tool::command::<TakeoverStart>(
            "Hand a tab to the operator, and pass on tell_operator. Until it is completed \
             you can neither read that tab nor act in it.",
        ),
        Tool::query(
            "ogma_browser_human_takeover_status",
            "Whether the operator has a tab, or how the last takeover ended.",
            takeover,
        ),
        Tool::command::<TakeoverComplete>(
            "Take the browser back once the operator is done. Old refs are stale.",
        ),
    ]
}

fn variables(shown: &Shown, Nothing {}: Nothing) -> Result<Reply> {
    Ok(Reply::of(json!({"variables": shown.variables()?})))
}

fn takeover(shown: &Shown, Nothing {}: Nothing) -> Result<Reply> {
    Ok(Reply::of(match shown.last_takeover()? {
        Some(takeover) if takeover.active => json!(takeover),
        Some(ended) => json!({"active": false, "last": ended}),
        None => json!({"active": false}),
    }))
}
