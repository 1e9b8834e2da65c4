//! Listing, opening, selecting and closing tabs.

use sakshi_journal::{
    command::{CloseTab, Navigate, NewTab, SelectTab},
    model::{Detail, Place, TabSummary},
};
use serde_json::json;

use super::{Call, HandlerResult};
use crate::browser::state::Tab;

pub(super) async fn list(call: &Call) -> HandlerResult {
    if let Some(browser) = call.server.browser() {
        browser.refresh_titles().await;
    }
    let active = call.active_tab();
    let tabs = call.server.browser().map(|browser| {
        let state = browser.state();
        let summary = |tab: &Tab| {
            let Place { context, tab: id } = tab.place;
            TabSummary {
                tab_id: id,
                context_id: context,
                url: tab.url.clone(),
                title: if tab.is_operators {
                    "(the operator has this tab)".into()
                } else {
                    tab.title.clone()
                },
                active: active == Some(id),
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

pub(super) async fn open(call: &Call, NewTab { url, context_id }: NewTab) -> HandlerResult {
    if let Some(url) = &url {
        super::navigate::checked_url(url)?;
    }
    let (browser, context) = match context_id {
        Some(context) => (call.server.running_browser()?, context),
        None => call.active_context().await?,
    };
    let place = browser.open_blank_tab(context).await?;
    call.activate(&browser, place);
    drop(call.page(Some(place.tab), 0)?);
    if url.is_some() {
        super::navigate::navigate(
            call,
            Navigate {
                url,
                tab_id: Some(place.tab),
                ..Navigate::default()
            },
        )
        .await?;
    }
    list(call).await
}

pub(super) async fn select(call: &Call, SelectTab { tab_id }: SelectTab) -> HandlerResult {
    let page = call.page(Some(tab_id), 0)?;
    call.activate(&page.browser, page.place);
    page.session.send_and_forget("Page.bringToFront", json!({}));
    list(call).await
}

pub(super) async fn close(call: &Call, CloseTab { tab_id }: CloseTab) -> HandlerResult {
    let page = call.page(tab_id, 0)?;
    let last_seen = page.with_tab(|tab| tab.page_state())?;
    call.result.edit(|result| result.page = Some(last_seen));
    page.browser.close_tab(page.place.tab).await?;
    list(call).await
}
