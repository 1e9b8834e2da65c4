//! Handing a tab to the operator, and taking it back.

use sakshi_journal::{
    Code,
    command::{TakeoverComplete, TakeoverStart},
    model::{Detail, TakeoverEnd},
};
use serde_json::json;

use super::{Call, HandlerResult};
use crate::settings::Settings;

pub(super) fn start(call: &Call, TakeoverStart { reason, tab_id }: TakeoverStart) -> HandlerResult {
    let page = call.page(tab_id, 0)?;
    let takeover_id = call
        .server
        .takeovers
        .begin(&page.browser, page.place.tab, Some(reason))?;
    page.session.send_and_forget("Page.bringToFront", json!({}));
    Ok(Some(Detail::Takeover {
        takeover_id,
        active: true,
        tell_operator: Some(operator_instructions(&call.server.settings())),
    }))
}

pub(super) async fn complete(
    call: &Call,
    TakeoverComplete { takeover_id }: TakeoverComplete,
) -> HandlerResult {
    let last = call.server.shown().await?.last_takeover()?;
    let Some(last) = last.filter(|last| last.takeover_id == takeover_id) else {
        return Err(Code::NotFound
            .because(format!("{takeover_id} is not the latest takeover."))
            .then("See ogma_browser_human_takeover_status."));
    };
    if last.active && last.by_operator {
        return Err(Code::HumanTakeoverActive
            .because("The operator began this takeover, and only they can end it.")
            .then("Work in another tab, or wait. ogma_browser_human_takeover_status tells when it ends."));
    }
    call.server.takeovers.end(takeover_id, TakeoverEnd::ByAgent);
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
