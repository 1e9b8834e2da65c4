//! The operator's view of a tab: the agent's at any time, or their own during a takeover.

mod input;

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
pub use input::LiveInput;
use sakshi_journal::{TabId, model::Dialog};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::browser::{
    Browser,
    document::Document,
    http_login::Unanswered,
    picture::Picture,
    screencast::Frame,
    state::{State, Tab},
};

/// A busy page must not hold up its picture.
const PICKER_TIMEOUT: Duration = Duration::from_millis(150);

/// What the operator sees.
#[derive(Debug, Serialize, Deserialize)]
pub struct LiveView {
    pub tab_id: TabId,
    pub url: String,
    /// The tabs that the operator holds. There are none while they only watch.
    pub tabs: Vec<HeldTab>,
    /// Of any tab that they hold, since it can stop them all.
    pub dialog: Option<Dialog>,
    pub challenge: Option<Unanswered>,
    /// The list or date picker that has the focus, as `popups.js` describes it.
    pub picker: Value,
    #[serde(flatten)]
    pub frame: Frame,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct HeldTab {
    pub tab_id: TabId,
    pub title: String,
}

/// The tab that the operator sees.
pub(crate) struct WatchedTab {
    browser: Arc<Browser>,
    pub id: TabId,
}

fn watched(state: &State) -> Option<&Tab> {
    let is_chosen = |tab: &&Tab| Some(tab.place.tab) == state.operators_choice;
    let own = state
        .operators_tabs()
        .find(is_chosen)
        .or_else(|| state.operators_tabs().next_back());
    let agents = || state.tabs.get(&state.last_used?).filter(|tab| !tab.offline);
    own.or_else(agents)
        .or_else(|| state.tabs.values().rfind(|tab| !tab.offline))
}

/// The tab whose dialog the operator is to answer.
fn tab_with_dialog(state: &State, watched: TabId) -> Option<&Tab> {
    let tabs = state
        .tabs
        .get(&watched)
        .into_iter()
        .chain(state.operators_tabs());
    tabs.into_iter().find(|tab| tab.dialog.is_some())
}

impl WatchedTab {
    pub fn find(browser: Arc<Browser>) -> Option<Self> {
        let id = watched(&browser.state())?.place.tab;
        Some(Self { browser, id })
    }

    pub async fn picture(&self) -> Option<Picture> {
        Some(self.browser.quick_picture(self.id).await?.1)
    }

    /// Waits briefly for a picture newer than `after`.
    pub async fn view(&self, after: u64) -> Option<LiveView> {
        let frame = self.browser.next_frame(self.id, after).await?;
        let mut picker = Value::Null;
        if self.browser.state().operators_tabs().next().is_some() {
            let asking = async {
                self.browser.refresh_titles().await;
                self.ask_documents("focusedPicker", json!([])).await
            };
            picker = timeout(PICKER_TIMEOUT, asking).await.unwrap_or_default();
        }
        let state = self.browser.state();
        let tab = state.tabs.get(&self.id)?;
        let held = |tab: &Tab| HeldTab {
            tab_id: tab.place.tab,
            title: tab.title.clone(),
        };
        Some(LiveView {
            tab_id: self.id,
            url: tab.url.clone(),
            tabs: state.operators_tabs().map(held).collect(),
            dialog: tab_with_dialog(&state, self.id).and_then(|tab| tab.dialog.clone()),
            challenge: tab.challenge.clone(),
            picker,
            frame,
        })
    }

    /// Calls a function in each of the tab's frames. Only the one with the focus answers.
    async fn ask_documents(&self, function: &str, arguments: Value) -> Value {
        let documents: Vec<Arc<Document>> = {
            let state = self.browser.state();
            let is_free = tab_with_dialog(&state, self.id).is_none();
            let tab = state
                .tabs
                .get(&self.id)
                .filter(|tab| is_free && tab.navigation.is_none());
            tab.into_iter().flat_map(Tab::documents).cloned().collect()
        };
        let calls = documents
            .iter()
            .map(|document| document.call_script::<Value>(function, arguments.clone()));
        let mut answers = join_all(calls).await.into_iter().flatten();
        answers.find(|answer| !answer.is_null()).unwrap_or_default()
    }
}
