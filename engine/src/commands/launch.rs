//! Launching the browser, and recovering it when it or a tab is stuck.

use std::time::Duration;

use sakshi_journal::{
    Failure, TabId,
    command::LaunchBrowser,
    model::{Detail, LaunchStatus, Recovery},
};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Call, HandlerResult};

/// A healthy page answers an empty evaluation well within this.
const HUNG_AFTER: Duration = Duration::from_millis(1500);

pub(super) async fn launch(
    call: &Call,
    LaunchBrowser { proxy_port }: LaunchBrowser,
) -> HandlerResult {
    call.server.forget_crashed_browser();
    if let Some(port) = proxy_port {
        call.server.listen_on(port)?;
    }
    let page = call.page(Some(call.tab_or_new(None).await?), 0)?;
    Ok(Some(Detail::Launched {
        status: LaunchStatus::Ok,
        browser: page.browser.product.clone(),
        proxy: call.server.proxy_address(),
    }))
}

pub(super) async fn recover(call: &Call) -> HandlerResult {
    let status = |status| Ok(Some(Detail::Recovered { status }));
    call.server.forget_crashed_browser();
    let Some(browser) = call.server.browser() else {
        return status(Recovery::RelaunchRequired);
    };
    if !browser.answers().await {
        browser.abandon().await;
        call.server.forget_crashed_browser();
        return status(Recovery::RelaunchRequired);
    }
    let active = call.active_tab();
    call.check_not_taken_over(|tab| Some(tab.tab) == active)?;
    // Another client's tab may be busy, or have a dialog, for good reasons.
    let tabs: Vec<TabId> = {
        let state = browser.state();
        let selected = |tab: TabId| {
            state
                .selections
                .values()
                .any(|selection| selection.tab == Some(tab))
        };
        let is_own = |tab: TabId| Some(tab) == active || !selected(tab);
        let tabs = state
            .tabs
            .values()
            .filter(|tab| !tab.is_operators && (tab.crashed || is_own(tab.place.tab)));
        tabs.map(|tab| tab.place.tab).collect()
    };
    futures_util::future::join_all(tabs.into_iter().map(|tab| recover_tab(call, tab))).await;
    status(Recovery::Recovered)
}

/// Dismisses the tab's dialog, then stops its load and its script. A tab that still does not answer
/// is closed and, if it was the active one, replaced by a blank tab in the same context.
async fn recover_tab(call: &Call, id: TabId) -> Result<(), Failure> {
    let browser = call.server.running_browser()?;
    let (place, session, crashed, has_dialog) = {
        let mut state = browser.state();
        let tab = state.tab(id)?;
        for document in tab.documents() {
            document.forget_refs();
        }
        tab.popups.clear();
        (
            tab.place,
            tab.session.clone(),
            tab.crashed,
            tab.dialog.is_some(),
        )
    };
    let answers = || async {
        tokio::time::timeout(
            HUNG_AFTER,
            session.call::<IgnoredAny>("Runtime.evaluate", &json!({"expression": "0"})),
        )
        .await
        .is_ok_and(|result| result.is_ok())
    };
    if !crashed {
        if has_dialog {
            session.send_and_forget("Page.handleJavaScriptDialog", json!({"accept": false}));
        }
        if answers().await {
            return Ok(());
        }
        session.send_and_forget("Page.stopLoading", json!({}));
        session.send_and_forget("Runtime.terminateExecution", json!({}));
        if answers().await {
            return Ok(());
        }
    }
    let was_active = call.active_tab() == Some(id);
    browser.close_tab(id).await?;
    if was_active {
        let blank = browser.open_blank_tab(place.context).await?;
        call.activate(&browser, blank);
    }
    Ok(())
}
