//! A takeover is a period in which the operator drives one tab, and the tabs that it opens. The
//! agent may not act in those meanwhile.

use std::sync::Arc;

use parking_lot::Mutex;
use sakshi_journal::{Code, Failure, Kind, TakeoverId, kind, model::Place};

use crate::browser::{Browser, Recorder};

#[derive(Clone)]
pub(crate) struct Takeover {
    pub id: TakeoverId,
    pub place: Place,
    pub reason: String,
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
pub(crate) struct Takeovers {
    recorder: Recorder,
    active: Mutex<Option<Takeover>>,
}

impl Takeovers {
    pub fn new(recorder: Recorder) -> Self {
        Self {
            recorder,
            active: Mutex::default(),
        }
    }

    pub fn active(&self) -> Option<Takeover> {
        self.active.lock().clone()
    }

    pub fn is_active(&self, id: TakeoverId) -> bool {
        self.active().is_some_and(|takeover| takeover.id == id)
    }

    pub fn begin(
        &self,
        browser: &Browser,
        place: Place,
        reason: String,
    ) -> Result<TakeoverId, Failure> {
        let mut active = self.active.lock();
        if let Some(takeover) = &*active {
            return Err(takeover.refusal());
        }
        browser.state().tab(place.tab)?.is_operators = true;
        let started = kind::TakeoverStarted { place }.sealing(&reason);
        let id = TakeoverId(self.recorder.journal.append(started));

        *active = Some(Takeover { id, place, reason });
        Ok(id)
    }

    /// The operator may have changed anything, so the element refs of their tabs go stale.
    pub fn end(&self, browser: Option<Arc<Browser>>) {
        let Some(takeover) = self.active.lock().take() else {
            return;
        };

        self.recorder.journal.append(Kind::TakeoverEnded {
            takeover: takeover.id,
        });
        let Some(browser) = browser else {
            return;
        };
        browser.update(|state| {
            for tab in state.tabs.values_mut() {
                if std::mem::take(&mut tab.is_operators) {
                    tab.documents().for_each(|document| document.forget_refs());
                }
            }
            state.stop_screencast();
            browser.check_cookies(state, takeover.place.context);
        });
    }
}
