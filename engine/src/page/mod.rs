//! A command's hold on one tab: its turn, its deadline, and what may interrupt it.

mod brief;
mod document;
mod keyboard;
mod locate;
mod pointer;
mod settle;
mod snapshot;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

pub(crate) use document::{Document, Evaluated, Found, Obstacle, SCRIPT, WORLD};
pub(crate) use keyboard::{Chord, modifier_bits};
pub(crate) use locate::{Located, Wanted};
pub(crate) use pointer::{Aim, Point, Press, mouse_event};
use sakshi_journal::{model::*, *};
use serde_json::json;
use tokio::{
    sync::OwnedMutexGuard,
    time::{Instant, timeout, timeout_at},
};

use crate::{
    browser::{
        Browser,
        cause::Phase,
        cdp::Session,
        state::{Navigation, Stage, State, Tab},
    },
    run::Run,
};

/// How long an action waits for its element, unless told otherwise.
pub(crate) const ELEMENT_WAIT_MS: u64 = 3000;

/// A call answers within 5 s of its timeout. A navigation that it caused may use most of that.
const SETTLE_GRACE: Duration = Duration::from_millis(4000);
const HARD_GRACE: Duration = Duration::from_millis(4400);
const LISTED_PENDING: usize = 10;

pub(crate) struct Page<'a> {
    pub run: &'a Run,
    pub browser: Arc<Browser>,
    pub place: Place,
    pub session: Session,
    /// When the caller's own timeout ends.
    pub deadline: Instant,
    /// Held by an action; a read does not queue.
    turn: Option<OwnedMutexGuard<()>>,
    /// The action has done its part. Kept here, since the tab may be gone by the time that matters.
    acted: AtomicBool,
}

enum Interruption {
    Dialog(TabId, Dialog),
    Gone(Failure),
}

impl<'a> Page<'a> {
    pub fn new(
        run: &'a Run,
        browser: Arc<Browser>,
        tab: TabId,
        timeout_ms: u64,
    ) -> Result<Self, Failure> {
        let (place, session) = browser
            .state()
            .tab(tab)
            .map(|tab| (tab.place, tab.session.clone()))?;
        Ok(Self {
            run,
            browser,
            place,
            session,
            deadline: Instant::now() + Duration::from_millis(timeout_ms),
            turn: None,
            acted: AtomicBool::new(false),
        })
    }

    /// Waits until no other action runs in the tab.
    pub async fn take_turn(mut self) -> Result<Self, Failure> {
        let turn = self.with(|tab| tab.turn.clone())?;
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
        self.run.engine.check_no_takeover()?;
        self.with(|tab| tab.causes.begin(self.run.id))?;
        Ok(self)
    }

    pub fn with<T>(&self, look: impl FnOnce(&mut Tab) -> T) -> Result<T, Failure> {
        self.browser.state().tab(self.place.tab).map(look)
    }

    /// Waits until `find` has an answer, or the tab has gone.
    pub async fn until<T>(
        &self,
        mut find: impl FnMut(&mut Tab) -> Option<T>,
    ) -> Result<T, Failure> {
        self.browser
            .until(|state| state.tab(self.place.tab).map(&mut find).transpose())
            .await
    }

    pub async fn main_document(&self) -> Result<Arc<Document>, Failure> {
        self.until(|tab| tab.document(&tab.target)).await
    }

    pub fn enter(&self, phase: Phase) {
        self.acted.store(phase != Phase::Preparing, Relaxed);
        self.with(|tab| {
            tab.causes
                .activity
                .iter_mut()
                .for_each(|activity| activity.phase = phase)
        })
        .ok();
    }

    /// Runs `work` until it ends, or a dialog, a crash or the deadline stops it. Once an action has
    /// done its part, a dialog or a closed tab is its result and no failure.
    pub async fn guarded(
        &self,
        work: impl Future<Output = Result<Option<Detail>, Failure>>,
    ) -> Result<Option<Detail>, Failure> {
        let result = tokio::select! {
            biased;
            interruption = self.interruption() => Err(interruption),
            result = timeout_at(self.deadline + HARD_GRACE, work) => Ok(result.unwrap_or_else(|_| Err(self.unanswered()))),
        };
        let interruption = match result {
            // A call that fails because the tab went must say so, not name the symptom.
            Ok(Err(failure)) => {
                interruption_of(&mut self.browser.state(), self.place.tab).ok_or(failure)?
            }
            Ok(done) => return done,
            Err(interruption) => interruption,
        };
        let acted = self.acted.load(Relaxed);
        match interruption {
            Interruption::Gone(failure) if acted && failure.code == Code::TabClosed => Ok(None),
            Interruption::Gone(failure) => Err(failure),
            Interruption::Dialog(_, dialog) if acted => {
                self.run.note(|report| report.dialog = Some(dialog));
                Ok(None)
            }
            Interruption::Dialog(tab, dialog) => Err(Code::DialogOpen.because(format!(
                "A {} dialog is open in {tab}: {:?}.",
                dialog.kind, dialog.message
            ))),
        }
    }

    async fn interruption(&self) -> Interruption {
        let own = self
            .browser
            .until(|state| interruption_of(state, self.place.tab));
        tokio::select! {
            biased;
            interruption = own => interruption,
            interruption = self.held_by_neighbour() => interruption,
        }
    }

    /// A popup can share its opener's process, and then a dialog in one stops both.
    async fn held_by_neighbour(&self) -> Interruption {
        let neighbour = |state: &mut State| {
            let mut others = state
                .tabs
                .values()
                .filter(|tab| tab.place.context == self.place.context && tab.place != self.place);
            others.find_map(|tab| Some((tab.place.tab, tab.dialog.clone()?)))
        };
        loop {
            let (tab, dialog) = self.browser.until(neighbour).await;
            if !self.answers_within(Duration::from_millis(700)).await
                && self.with(|tab| tab.navigation.is_none()) == Ok(true)
            {
                return Interruption::Dialog(tab, dialog);
            }
            self.browser
                .until(|state| neighbour(state).is_none().then_some(()))
                .await;
        }
    }

    pub async fn answers_within(&self, patience: Duration) -> bool {
        timeout(
            patience,
            self.session
                .call::<serde::de::IgnoredAny>("Runtime.evaluate", &json!({"expression": "0"})),
        )
        .await
        .is_ok()
    }

    fn unanswered(&self) -> Failure {
        match self.with(|tab| tab.navigation.clone()) {
            Ok(Some(Navigation::Started { url, .. })) => Code::Timeout
                .because(format!("The tab is still waiting for {url}."))
                .then("Wait for navigation_complete, navigate elsewhere, or stop the load with ogma_browser_recover."),
            _ => Code::Timeout
                .because("The page does not answer: a script may be keeping it busy.")
                .then("The action may still happen. ogma_browser_recover stops the script."),
        }
    }
}

fn interruption_of(state: &mut State, id: TabId) -> Option<Interruption> {
    match state.tab(id) {
        Err(failure) => Some(Interruption::Gone(failure)),
        Ok(tab) if tab.crashed => Some(Interruption::Gone(
            Code::BrowserCrashed.because(format!("The page in {id} has crashed.")),
        )),
        Ok(tab) => tab
            .dialog
            .clone()
            .map(|dialog| Interruption::Dialog(id, dialog)),
    }
}

/// However a command ends, its report says where the tab stands and what the action set going.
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
            return self
                .run
                .note(|report| _ = report.page.get_or_insert(closed));
        };
        self.run.note(|report| report.page = Some(tab.page_state()));
        let loading = tab.is_loading(Stage::Loaded);
        let Some(activity) = self
            .turn
            .as_ref()
            .and_then(|_| tab.causes.end(loading))
            .filter(|activity| activity.phase != Phase::Preparing)
        else {
            return;
        };
        let navigation = match &tab.navigation {
            Some(Navigation::Started { url, .. }) => Some(format!("navigation to {url}")),
            _ => (tab.stage < Stage::Ready).then(|| format!("the document at {}", tab.url)),
        };
        let requests = if activity.awaited.is_empty() {
            Vec::new()
        } else {
            self.browser
                .describe_pending(state, &activity.awaited, LISTED_PENDING)
        };
        self.run.note(|report| {
            (report.popup, report.download) = (activity.popup, activity.download);
            report.pending.extend(
                navigation
                    .filter(|_| activity.navigated)
                    .into_iter()
                    .chain(requests),
            );
        });
        self.browser.check_cookies(state, self.place.context);
    }
}
