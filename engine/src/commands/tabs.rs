//! The browser as a whole, and its tabs.

use std::time::Duration;

use sakshi_journal::{command::*, model::*, *};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::run::{Done, Run};

/// A healthy page answers an empty evaluation well within this.
const HUNG_AFTER: Duration = Duration::from_millis(1500);

pub(super) async fn launch(run: &Run, LaunchBrowser { proxy_port }: LaunchBrowser) -> Done {
    run.engine.forget_crashed_browser();
    proxy_port
        .map(|port| run.engine.listen_on(port))
        .transpose()?;
    let page = run.page(Some(run.tab_or_new(None).await?), 0)?;
    Ok(Some(Detail::Launched {
        status: "ok".into(),
        browser: page.browser.product.clone(),
        proxy: run.engine.proxy_address(),
    }))
}

pub(super) async fn recover(run: &Run) -> Done {
    let status = |status: &str| {
        Ok(Some(Detail::Recovered {
            status: status.into(),
        }))
    };
    run.engine.forget_crashed_browser();
    let Some(browser) = run.engine.browser() else {
        return status("relaunch_required");
    };
    run.engine.check_no_takeover()?;
    let tabs: Vec<TabId> = browser.state().tabs.keys().copied().collect();
    futures_util::future::join_all(tabs.into_iter().map(|tab| mend(run, tab))).await;
    status("recovered")
}

/// Stops whatever holds a tab up. One that still does not answer gives way to a blank tab of the
/// same identity.
async fn mend(run: &Run, id: TabId) -> Result<(), Failure> {
    let browser = run.engine.running_browser()?;
    let (place, session, crashed, dialog) = {
        let mut state = browser.state();
        let tab = state.tab(id)?;
        tab.documents().for_each(|document| document.forget_refs());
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
        .is_ok_and(|answer| answer.is_ok())
    };
    if !crashed {
        if dialog {
            session.tell("Page.handleJavaScriptDialog", json!({"accept": false}));
        }
        if answers().await {
            return Ok(());
        }
        session.tell("Page.stopLoading", json!({}));
        session.tell("Runtime.terminateExecution", json!({}));
        if answers().await {
            return Ok(());
        }
    }
    let was_active = browser.state().active_tab == Some(id);
    browser.close_tab(id).await?;
    if was_active {
        let blank = browser.open_blank_tab(place.context).await?;
        browser.state().activate(blank);
    }
    Ok(())
}

pub(super) async fn list(run: &Run) -> Done {
    if let Some(browser) = run.engine.browser() {
        browser.refresh_titles().await;
    }
    let tabs = run.engine.browser().map(|browser| {
        let state = browser.state();
        let summary = |tab: &crate::browser::state::Tab| {
            let Place { context, tab: id } = tab.place;
            TabSummary {
                tab_id: id,
                context_id: context,
                url: tab.url.clone(),
                title: tab.title.clone(),
                active: state.active_tab == Some(id),
            }
        };
        state
            .tabs
            .values()
            .filter(|tab| !tab.offline)
            .map(summary)
            .collect()
    });
    Ok(Some(Detail::Tabs {
        tabs: tabs.unwrap_or_default(),
    }))
}

pub(super) async fn open(run: &Run, NewTab { url, context_id }: NewTab) -> Done {
    url.as_deref()
        .map(super::navigate::checked_url)
        .transpose()?;
    let (browser, context) = match context_id {
        Some(context) => (run.engine.running_browser()?, context),
        None => run.active_context().await?,
    };
    let place = browser.open_blank_tab(context).await?;
    browser.state().activate(place);
    drop(run.page(Some(place.tab), 0)?);
    if url.is_some() {
        super::navigate::navigate(
            run,
            Navigate {
                url,
                tab_id: Some(place.tab),
                ..Navigate::default()
            },
        )
        .await?;
    }
    list(run).await
}

pub(super) async fn select(run: &Run, SelectTab { tab_id }: SelectTab) -> Done {
    let page = run.page(Some(tab_id), 0)?;
    page.browser.state().activate(page.place);
    page.session.tell("Page.bringToFront", json!({}));
    list(run).await
}

pub(super) async fn close(run: &Run, CloseTab { tab_id }: CloseTab) -> Done {
    let page = run.page(tab_id, 0)?;
    let last_seen = page.with(|tab| tab.page_state())?;
    run.note(|report| report.page = Some(last_seen));
    page.browser.close_tab(page.place.tab).await?;
    list(run).await
}
