//! The one gate: the scope, a pause, the testing windows and approvals. A command asks it before it
//! acts, and an exchange before each thing that it sends.

mod approvals;
#[cfg(test)]
mod tests;
mod window;

use std::{sync::Arc, time::Duration};

pub(crate) use approvals::{ANSWER_WITHIN, Approvals, awaiting_approval};
use jiff::Timestamp;
use sakshi_journal::{Code, Failure, Journal, Kind, kind, model::ScopeRules};
use tokio::sync::watch;
use window::Windows;

use crate::scope::Scope;

/// A timer does not count the time for which the machine sleeps, so the clock is read this often.
const CLOCK_CHECK: Duration = Duration::from_secs(10);

/// The operator's rules, parsed.
pub(crate) struct Rules {
    pub scope: Scope,
    windows: Windows,
}

impl Rules {
    pub fn new(rules: &ScopeRules) -> Result<Self, Failure> {
        Ok(Self {
            scope: Scope::new(rules)?,
            windows: Windows::parse(&rules.windows)?,
        })
    }
}

struct GateState {
    rules: Arc<Rules>,
    /// The operator's reason.
    pause: Option<String>,
    is_stopping: bool,
    /// What the journal last said of the windows.
    is_in_window: Option<bool>,
}

pub(crate) struct Gate {
    journal: Journal,
    state: watch::Sender<GateState>,
    pub approvals: Approvals,
}

impl GateState {
    fn check_open(&self) -> Result<(), Failure> {
        if self.is_stopping {
            return Err(Code::Paused
                .because("The operator has stopped the server.")
                .then("Do not start it again unless they ask you to."));
        }
        match self.pause.as_deref() {
            Some("") => Err(Code::Paused.because("The operator has paused all work.")),
            Some(reason) => {
                Err(Code::Paused.because(format!("The operator has paused all work: {reason}")))
            }
            None => self.rules.windows.check(Timestamp::now()),
        }
    }
}

impl Gate {
    /// `pause` is the reason of one that holds from an earlier run.
    pub fn new(journal: Journal, rules: Arc<Rules>, pause: Option<String>) -> Self {
        Self {
            state: watch::Sender::new(GateState {
                rules,
                pause,
                is_stopping: false,
                is_in_window: None,
            }),
            approvals: Approvals::new(journal.clone()),
            journal,
        }
    }

    pub fn rules(&self) -> Arc<Rules> {
        self.state.borrow().rules.clone()
    }

    pub fn replace_rules(&self, rules: Arc<Rules>) {
        self.state.send_modify(|state| state.rules = rules);
    }

    /// Fails if nothing may be sent now.
    pub fn check_open(&self) -> Result<(), Failure> {
        self.state.borrow().check_open()
    }

    /// Resolves, with the reason, once nothing may be sent.
    pub async fn closed(&self) -> Failure {
        self.wait_for(|state| state.check_open().err()).await
    }

    pub fn is_paused(&self) -> bool {
        self.state.borrow().pause.is_some()
    }

    pub async fn not_paused(&self) {
        self.wait_for(|state| state.pause.is_none().then_some(()))
            .await;
    }

    pub async fn stop_asked(&self) {
        self.wait_for(|state| state.is_stopping.then_some(())).await;
    }

    async fn wait_for<T>(&self, find: impl Fn(&GateState) -> Option<T>) -> T {
        let mut changes = self.state.subscribe();
        loop {
            if let Some(found) = find(&changes.borrow_and_update()) {
                return found;
            }
            changes.changed().await.ok();
        }
    }

    /// It holds even if the journal cannot be written.
    pub fn pause(&self, reason: String) {
        self.state.send_modify(|state| {
            self.journal.append(kind::Paused {}.sealing(&reason));
            state.pause = Some(reason);
        });
    }

    /// Says whether there was a pause.
    pub fn resume(&self) -> bool {
        self.state.send_if_modified(|state| {
            let was_paused = state.pause.take().is_some();
            if was_paused {
                self.journal.append(Kind::Resumed {});
            }
            was_paused
        })
    }

    pub fn ask_to_stop(&self) {
        self.state.send_modify(|state| {
            self.journal.append(Kind::StopAsked {});
            state.is_stopping = true;
        });
    }

    /// Records each opening and closing of the windows, and wakes those who wait. It never ends.
    pub async fn follow_windows(&self) {
        let mut changes = self.state.subscribe();
        loop {
            let now = Timestamp::now();
            let rules = changes.borrow_and_update().rules.clone();
            let is_open = rules.windows.is_open(now);
            self.state.send_if_modified(|state| {
                let is_news = match state.is_in_window {
                    Some(was_open) => was_open != is_open,
                    None => !rules.windows.is_empty(),
                };
                if is_news {
                    self.journal.append(Kind::WindowChanged { is_open });
                    state.is_in_window = Some(is_open);
                }
                is_news
            });
            let next = rules.windows.next_change(now);
            let left = next.map_or(CLOCK_CHECK, |next| now.duration_until(next).unsigned_abs());
            tokio::time::timeout(left.min(CLOCK_CHECK), changes.changed())
                .await
                .ok();
        }
    }
}
