//! Reaching an origin's storage without sending the origin a request.

use std::{sync::Arc, time::Duration};

use chromiumoxide::cdp::browser_protocol::page::NavigateParams;
use sakshi_journal::{Code, ContextId, Failure, TabId};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::timeout;

use crate::browser::{
    Browser,
    cdp::Session,
    document::Document,
    state::{LoadStage, Tab},
};

pub(super) const STORAGE_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) fn storage_unreachable(origin: &str) -> Failure {
    Code::Timeout
        .because(format!("The storage of {origin} could not be reached."))
        .then("Answer any open dialog, and call again.")
}

/// A tab whose loads are answered with an empty page, so that an origin's storage can be reached
/// without sending it anything.
pub(super) struct OfflineTab<'a> {
    browser: &'a Browser,
    tab: TabId,
    session: Session,
    temporary: bool,
}

impl<'a> OfflineTab<'a> {
    pub async fn open(browser: &'a Browser, context: ContextId) -> Result<Self, Failure> {
        Self::borrow(browser, browser.open_blank_tab(context).await?.tab, true).await
    }

    pub async fn borrow(
        browser: &'a Browser,
        tab: TabId,
        temporary: bool,
    ) -> Result<Self, Failure> {
        let session = browser.state().tab(tab).map(|tab| {
            tab.offline = true;
            tab.session.clone()
        })?;
        let offline = Self {
            browser,
            tab,
            session,
            temporary,
        };
        offline
            .session
            .send_and_forget("Network.setBypassServiceWorker", json!({"bypass": true}));
        offline
            .session
            .call::<IgnoredAny>("Fetch.enable", &json!({}))
            .await?;
        Ok(offline)
    }

    pub async fn visit(&self, url: &str) -> Result<Arc<Document>, Failure> {
        let arrive = async {
            let loader: String = self
                .session
                .send(NavigateParams::new(url))
                .await?
                .loader_id
                .map(Into::into)
                .unwrap_or_default();
            let arrived = |tab: &mut Tab| {
                tab.document(&tab.target)
                    .filter(|_| tab.loader() == loader && !tab.is_loading(LoadStage::Ready))
            };
            self.browser
                .wait_until(|state| state.tab(self.tab).map(arrived).transpose())
                .await
        };
        timeout(STORAGE_TIMEOUT, arrive)
            .await
            .map_err(|_| storage_unreachable(url))?
    }

    /// Puts a frame of another origin into the empty page that was just visited.
    pub async fn frame(&self, page: &Document, origin: &str) -> Result<Arc<Document>, Failure> {
        let arrive = async {
            page.call_script::<IgnoredAny>("addFrame", json!([origin]))
                .await?;
            let arrived = |tab: &mut Tab| {
                let frame = tab.frames.get(tab.child_frames(&tab.target).first()?)?;
                frame.document.clone().filter(|_| !frame.loader.is_empty())
            };
            self.browser
                .wait_until(|state| state.tab(self.tab).map(arrived).transpose())
                .await
        };
        timeout(STORAGE_TIMEOUT, arrive)
            .await
            .map_err(|_| storage_unreachable(origin))?
    }
}

impl Drop for OfflineTab<'_> {
    fn drop(&mut self) {
        let mut state = self.browser.state();
        let Ok(tab) = state.tab(self.tab) else { return };
        if self.temporary {
            return self
                .browser
                .root
                .send_and_forget("Target.closeTarget", json!({"targetId": tab.target}));
        }
        tab.offline = false;
        self.session.send_and_forget("Fetch.disable", json!({}));
        self.session
            .send_and_forget("Network.setBypassServiceWorker", json!({"bypass": false}));
        // Going back must not load an origin for real that was only ever visited offline.
        self.session
            .send_and_forget("Page.resetNavigationHistory", json!({}));
    }
}
