//! Handing a tab to the operator, and taking it back.

use sakshi_journal::{
    Code,
    command::{TakeoverComplete, TakeoverStart},
    model::Detail,
};
use serde_json::json;

use super::{Call, HandlerResult};
use crate::settings::Settings;

pub(super) fn start(call: &Call, TakeoverStart { reason, tab_id }: TakeoverStart) -> HandlerResult {
    let page = call.page(tab_id, 0)?;
    let takeover_id = call
        .server
        .takeovers
        .begin(&page.browser, page.place, reason)?;
    page.session.send_and_forget("Page.bringToFront", json!({}));
    Ok(Some(Detail::Takeover {
        takeover_id,
        active: true,
        tell_operator: Some(operator_instructions(&call.server.settings)),
    }))
}

pub(super) fn complete(
    call: &Call,
    TakeoverComplete { takeover_id }: TakeoverComplete,
) -> HandlerResult {
    if !call.server.takeovers.is_active(takeover_id) {
        return Err(Code::NotFound
            .because(format!("{takeover_id} is not the active takeover."))
            .then("See ogma_browser_human_takeover_status."));
    }
    call.server.end_takeover();
    Ok(Some(Detail::Takeover {
        takeover_id,
        active: false,
        tell_operator: None,
    }))
}

/// What the agent should ask the operator to do.
pub(super) fn operator_instructions(settings: &Settings) -> String {
    if settings.browser.headed {
        return "Work in the browser window that Sakshi has open, and say when you are done."
            .into();
    }
    let folder = settings
        .project
        .display()
        .to_string()
        .replace('\'', r"'\''");
    format!(
        "Run `sakshi console --project '{folder}'`, open the address that it prints, work in the \
         live view, and say when you are done."
    )
}
