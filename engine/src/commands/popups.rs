//! Waiting for a tab to open a popup.

use std::time::Duration;

use sakshi_journal::{
    Code,
    command::{PopupStep, WaitForPopup},
    model::Detail,
};
use tokio::time::{timeout, timeout_at};

use super::{Call, HandlerResult};
use crate::browser::state::{LoadStage, Tab};

pub(super) async fn wait(
    call: &Call,
    WaitForPopup {
        action,
        timeout_ms,
        tab_id,
    }: WaitForPopup,
) -> HandlerResult {
    let timeout_ms = timeout_ms.unwrap_or(5_000);
    let opener = call.page(tab_id, timeout_ms)?;
    if action == PopupStep::Arm {
        opener.with_tab(|tab| tab.popups.clear())?;
        return Ok(Some(Detail::Armed { armed: true }));
    }
    let none = |_| {
        Code::Timeout
            .because(format!(
                "{} opened no popup in {timeout_ms} ms.",
                opener.place.tab
            ))
            .then("List the tabs with ogma_browser_get_tabs.")
    };
    let opened = timeout_at(
        opener.deadline,
        opener.wait_until(|tab| tab.popups.pop_front()),
    )
    .await
    .map_err(none)??;
    drop(opener);
    let popup = call.page(Some(opened), 0)?;
    // A popup starts blank. Wait a little for its first document, but not long: it may never get
    // one.
    let shows = |tab: &mut Tab| {
        (tab.dialog.is_some() || tab.page_version > 0 && !tab.is_loading(LoadStage::Ready))
            .then_some(())
    };
    if timeout(Duration::from_secs(1), popup.wait_until(shows))
        .await
        .is_err()
        && popup.with_tab(|tab| tab.is_loading(LoadStage::Ready))?
    {
        timeout(Duration::from_secs(3), popup.wait_until(shows))
            .await
            .ok();
    }
    Ok(None)
}
