//! Driving one tab for one command: finding elements, sending input, and waiting for the effects.

mod backoff;
mod frames;
mod interrupt;
mod keyboard;
mod locate;
mod pointer;
mod query;
mod reaction;
mod refs;
mod result;
mod settle;
mod snapshot;
mod typing;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use sakshi_journal::{
    Code, Failure, TabId,
    model::{PageState, Place},
};
use tokio::{
    sync::OwnedMutexGuard,
    time::{Instant, timeout_at},
};

use crate::browser::{
    Browser,
    cause::Phase,
    cdp::Session,
    document::Document,
    state::{LoadStage, Navigation, Tab},
};

pub(crate) use backoff::Backoff;
pub(crate) use keyboard::{KeyCombo, modifier_bits};
pub(crate) use locate::Located;
pub(crate) use pointer::{AimOptions, ClickOptions, Point, Spot, mouse_event};
pub(crate) use query::ElementQuery;
pub(crate) use refs::RefCounter;
pub(crate) use result::SharedResult;

/// How long an action waits for its element, unless told otherwise.
pub(crate) const ELEMENT_WAIT_MS: u64 = 3000;

/// How long after a command's timeout it still waits for a navigation that it caused.
const SETTLE_GRACE: Duration = Duration::from_millis(4000);
const LISTED_PENDING: usize = 10;

/// A command's access to one tab. Dropping it writes the tab's state into the command's result.
pub(crate) struct Page<'a> {
    result: &'a SharedResult,
    refs: &'a RefCounter,
    pub browser: Arc<Browser>,
    pub place: Place,
    pub session: Session,
    /// When the caller's own timeout ends.
    pub deadline: Instant,
    /// The tab's lock, which an action holds and a read does not.
    turn: Option<OwnedMutexGuard<()>>,
    /// The action has sent its input. This is kept here because it is needed after the tab closes.
    acted: AtomicBool,
}

impl<'a> Page<'a> {
    pub fn new(
        result: &'a SharedResult,
        refs: &'a RefCounter,
        browser: Arc<Browser>,
        tab: TabId,
        timeout_ms: u64,
    ) -> Result<Self, Failure> {
        let mut state = browser.state();
        let found = state.tab(tab)?;
        found.check_is_agents()?;
        let (place, session) = (found.place, found.session.clone());
        state.last_used = Some(tab);
        drop(state);
        Ok(Self {
            result,
            refs,
            browser,
            place,
            session,
            deadline: Instant::now() + Duration::from_millis(timeout_ms),
            turn: None,
            acted: AtomicBool::new(false),
        })
    }

    /// Waits until no other action runs in the tab.
    pub async fn wait_for_turn(&mut self) -> Result<(), Failure> {
        let turn = self.with_tab(|tab| tab.turn.clone())?;
        let busy = |_| {
            Code::Timeout
                .because(format!("Another action kept {} busy.", self.place.tab))
                .then("Nothing was done. Call again when it has ended.")
        };
        self.turn = Some(
            timeout_at(self.deadline + SETTLE_GRACE / 2, turn.lock_owned())
                .await
                .map_err(busy)?,
        );
        Ok(())
    }

    /// From here on, what happens in the tab may be attributed to this command.
    pub fn begin_action(&self) -> Result<(), Failure> {
        self.with_tab(|tab| {
            tab.refused_submit = None;
            tab.causes.begin(self.result.action)
        })
    }

    pub fn with_tab<T>(&self, look: impl FnOnce(&mut Tab) -> T) -> Result<T, Failure> {
        self.browser.state().tab(self.place.tab).map(look)
    }

    /// Waits until `find` has an answer, or the tab has gone.
    pub async fn wait_until<T>(
        &self,
        mut find: impl FnMut(&mut Tab) -> Option<T>,
    ) -> Result<T, Failure> {
        self.browser
            .wait_until(|state| state.tab(self.place.tab).map(&mut find).transpose())
            .await
    }

    pub async fn main_document(&self) -> Result<Arc<Document>, Failure> {
        self.wait_until(|tab| tab.document(&tab.target)).await
    }

    pub fn set_phase(&self, phase: Phase) {
        self.acted.store(phase != Phase::Preparing, Relaxed);
        self.with_tab(|tab| {
            if let Some(activity) = &mut tab.causes.activity {
                activity.phase = phase;
            }
        })
        .ok();
    }
}

/// However a command ends, its result says where the tab stands and what the action started.
impl Drop for Page<'_> {
    fn drop(&mut self) {
        let state = &mut *self.browser.state();
        let Some(tab) = state.tabs.get_mut(&self.place.tab) else {
            let closed = PageState {
                tab_id: self.place.tab,
                context_id: self.place.context,
                url: String::new(),
                page_version: 0,
            };
            self.result.edit(|result| {
                result.page.get_or_insert(closed);
            });
            return;
        };
        self.result
            .edit(|result| result.page = Some(tab.page_state()));
        let loading = tab.is_loading(LoadStage::Loaded);
        if self.turn.is_none() {
            return;
        }
        let ended = tab.causes.end(loading);
        let Some(activity) = ended.filter(|activity| activity.phase != Phase::Preparing) else {
            return;
        };
        let navigation = match &tab.navigation {
            Some(Navigation::Started { url, .. }) => Some(format!("navigation to {url}")),
            _ => (tab.stage < LoadStage::Ready).then(|| format!("the document at {}", tab.url)),
        };
        let requests = if activity.awaited.is_empty() {
            Vec::new()
        } else {
            self.browser
                .describe_pending(state, &activity.awaited, LISTED_PENDING)
        };
        self.result.edit(|result| {
            result.popup = activity.popup;
            result.download = activity.download;
            result.pending.extend(
                navigation
                    .filter(|_| activity.navigated)
                    .into_iter()
                    .chain(requests),
            );
        });
        self.browser.check_cookies(state, self.place.context);
    }
}
