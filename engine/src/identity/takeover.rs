//! A takeover is a period in which the operator drives one tab, with its openers and popups. The
//! agent can neither read those nor act in them meanwhile.

use std::sync::Arc;

use parking_lot::Mutex;
use sakshi_journal::{
    Code, Failure, Kind, TabId, TakeoverId, kind,
    model::{Place, TakeoverEnd},
};

use crate::browser::{Browser, state::State};

#[derive(Clone)]
pub(crate) struct Takeover {
    pub id: TakeoverId,
    pub place: Place,
    browser: Arc<Browser>,
}

impl Takeover {
    pub fn refusal(&self) -> Failure {
        Code::HumanTakeoverActive.because(format!(
            "The operator has {} ({}).",
            self.place.tab, self.id
        ))
    }
}

/// Starts and ends takeovers. At most one is active.
#[derive(Clone, Default)]
pub(crate) struct Takeovers(Arc<Mutex<Option<Takeover>>>);

impl Takeovers {
    pub fn active(&self) -> Option<Takeover> {
        self.0.lock().clone()
    }

    /// Without a reason, it is the operator who takes the tab.
    pub fn begin(
        &self,
        browser: &Arc<Browser>,
        tab: TabId,
        reason: Option<String>,
    ) -> Result<TakeoverId, Failure> {
        let mut active = self.0.lock();
        if let Some(takeover) = &*active {
            return Err(takeover.refusal());
        }
        let by_operator = reason.is_none();
        let reason = reason.unwrap_or_else(|| "The operator took the tab.".into());
        let (id, place) = browser.update(|state| {
            let place = state.tab(tab)?.place;
            let seq = browser.record(kind::TakeoverStarted { place, by_operator }.sealing(&reason));
            browser.hand_to_operator(state, tab);
            Ok::<_, Failure>((TakeoverId(seq), place))
        })?;
        *active = Some(Takeover {
            id,
            place,
            browser: browser.clone(),
        });
        tokio::spawn(self.clone().end_with_last_tab(id, browser.clone()));
        Ok(id)
    }

    async fn end_with_last_tab(self, id: TakeoverId, browser: Arc<Browser>) {
        let find_end = |state: &mut State| match state.check_running() {
            Ok(()) => state
                .operators_tabs()
                .next()
                .is_none()
                .then_some(TakeoverEnd::TabClosed),
            Err(_) => Some(TakeoverEnd::BrowserEnded),
        };
        self.end(id, browser.wait_until(find_end).await);
    }

    /// Does nothing if that takeover has ended.
    pub fn end(&self, id: TakeoverId, how: TakeoverEnd) {
        let mut active = self.0.lock();
        let Some(Takeover { place, browser, .. }) = active.take_if(|takeover| takeover.id == id)
        else {
            return;
        };
        browser.update(|state| {
            browser.record(Kind::TakeoverEnded {
                takeover: id,
                how: Some(how),
            });
            browser.hand_to_agent(state);
            browser.check_cookies(state, place.context);
        });
    }

    pub fn end_any(&self, how: TakeoverEnd) {
        if let Some(takeover) = self.active() {
            self.end(takeover.id, how);
        }
    }
}
