//! What the engine remembers of journeys (recorded logins) while it runs.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use sakshi_journal::{ContextId, JourneyId, TabId, TakeoverId};

/// A browser context, and an origin that it may be logged in to.
pub(crate) type LoginSite = (ContextId, String);

#[derive(Default)]
pub(crate) struct Logins {
    /// Held while a one-time code is chosen, so that two logins cannot take the same.
    pub claiming_code: tokio::sync::Mutex<()>,
    paused: Mutex<Option<PausedLogin>>,
    /// Which journey last logged in at each site.
    last_journeys: Mutex<HashMap<LoginSite, JourneyId>>,
    locks: Mutex<HashMap<JourneyId, Arc<tokio::sync::Mutex<()>>>>,
}

/// A journey that waits for the operator to enter a second factor.
#[derive(Clone, Copy)]
pub(crate) struct PausedLogin {
    pub journey: JourneyId,
    pub takeover: TakeoverId,
    pub tab: TabId,
    pub next_step: usize,
}

impl Logins {
    /// Waits until no other call runs this journey, so that two cannot both submit its credentials.
    pub async fn lock(&self, journey: JourneyId) -> tokio::sync::OwnedMutexGuard<()> {
        let lock = self.locks.lock().entry(journey).or_default().clone();
        lock.lock_owned().await
    }

    pub fn pause(&self, login: PausedLogin) {
        *self.paused.lock() = Some(login);
    }

    /// Takes the paused login, if it is this journey's and waits in this takeover.
    pub fn take_paused(&self, journey: JourneyId, takeover: TakeoverId) -> Option<PausedLogin> {
        self.paused
            .lock()
            .take_if(|paused| paused.journey == journey && paused.takeover == takeover)
    }

    pub fn last_journey_at(&self, site: &LoginSite) -> Option<JourneyId> {
        self.last_journeys.lock().get(site).copied()
    }

    pub fn record_login(&self, site: LoginSite, journey: JourneyId) {
        self.last_journeys.lock().insert(site, journey);
    }

    /// For when a context is given another identity.
    pub fn forget_context(&self, context: ContextId) {
        self.last_journeys
            .lock()
            .retain(|(other, _), _| *other != context);
    }
}
