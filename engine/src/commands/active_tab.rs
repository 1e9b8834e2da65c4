//! Which tab a command means. Each client has an active tab of its own. Handlers ask here, and
//! never read or set it themselves.

use std::sync::Arc;

use sakshi_journal::{Code, ContextId, Failure, TabId, model::Place};

use super::Call;
use crate::{
    browser::{
        Browser,
        state::{Selection, Tab},
    },
    page::Page,
};

impl Call {
    fn selection(&self) -> Option<Selection> {
        self.server
            .browser()?
            .state()
            .selections
            .get(&self.client)
            .copied()
    }

    pub fn active_tab(&self) -> Option<TabId> {
        self.selection()?.tab
    }

    /// Makes this the tab, and the context, of later commands that name none.
    pub fn activate(&self, browser: &Browser, place: Place) {
        let selection = Selection {
            context: place.context,
            tab: Some(place.tab),
        };
        browser.state().selections.insert(self.client, selection);
    }

    /// The given tab, or else the active one, for reading.
    pub fn page(&self, tab: Option<TabId>, timeout_ms: u64) -> Result<Page<'_>, Failure> {
        let browser = self.server.running_browser()?;
        let Some(tab) = tab.or_else(|| self.active_tab()) else {
            return Err(Code::TabClosed
                .because("The active context has no open tab.")
                .then(
                    "Open a page with ogma_browser_navigate, or pick a tab with \
                     ogma_browser_select_tab.",
                ));
        };
        Page::new(&self.result, &self.server.refs, browser, tab, timeout_ms)
    }

    /// The active tab if it is in this context, else the context's newest.
    pub fn tab_in(&self, context: ContextId) -> Option<TabId> {
        let own = self
            .selection()
            .filter(|selection| selection.context == context);
        own.and_then(|selection| selection.tab)
            .or_else(|| self.server.browser()?.state().tab_in(context))
    }

    /// The active context, with the browser launched and the client's first context made if need
    /// be.
    pub async fn active_context(&self) -> Result<(Arc<Browser>, ContextId), Failure> {
        let browser = self.server.launched_browser().await?;
        let _opening = self.server.opening.lock().await;
        let selected = self.selection().map(|selection| selection.context);
        if let Some(context) =
            selected.filter(|context| browser.state().contexts.contains_key(context))
        {
            return Ok((browser, context));
        }
        let context = browser.open_context("default").await?;
        browser
            .state()
            .selections
            .insert(self.client, Selection { context, tab: None });
        Ok((browser, context))
    }

    /// The given tab, or else the active one, which is made if there is none.
    pub async fn tab_or_new(&self, tab: Option<TabId>) -> Result<TabId, Failure> {
        if let Some(tab) = tab {
            return Ok(tab);
        }
        let (browser, context) = self.active_context().await?;
        let _opening = self.server.opening.lock().await;
        if let Some(tab) = self.active_tab() {
            return Ok(tab);
        }
        let place = browser.open_blank_tab(context).await?;
        self.activate(&browser, place);
        Ok(place.tab)
    }

    /// Whether the tab whose dialog is meant has one now.
    pub fn has_dialog(&self, given: Option<TabId>) -> bool {
        let (Some(browser), selection) = (self.server.browser(), self.selection()) else {
            return false;
        };
        let is_meant = |tab: &Tab| match given {
            Some(given) => tab.place.tab == given,
            None => selection.is_some_and(|selection| selection.context == tab.place.context),
        };
        browser
            .state()
            .tabs
            .values()
            .any(|tab| is_meant(tab) && tab.dialog.is_some())
    }

    /// The tab whose dialog is meant: the given one, else the active one, else one of its identity
    /// that has a dialog.
    pub fn dialog_tab(&self, given: Option<TabId>) -> Result<TabId, Failure> {
        let page = self.page(given, 0)?;
        let state = page.browser.state();
        let open = state.tabs.values().filter(|tab| {
            given.is_none()
                && tab.place.context == page.place.context
                && tab.dialog.is_some()
                && !tab.is_operators
        });
        Ok(open
            .min_by_key(|tab| tab.place != page.place)
            .map_or(page.place.tab, |tab| tab.place.tab))
    }
}
