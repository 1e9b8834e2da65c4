//! One run of the browser: its process, the model of its contexts and tabs, and the task that
//! turns its events into journal events.

pub(crate) mod cause;
pub(crate) mod cdp;
mod console;
mod contexts;
mod downloads;
mod events;
mod frames;
pub(crate) mod network;
pub(crate) mod process;
pub(crate) mod profile;
pub(crate) mod state;
mod targets;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use cdp::{Inbox, Session};
use chromiumoxide::cdp::browser_protocol::browser::GetVersionParams;
use parking_lot::{Mutex, MutexGuard};
use process::{BrowserSettings, ProxyFacts};
use profile::Profile;
use sakshi_journal::{Code, Failure, Journal, Kind};
use serde_json::json;
use state::{Life, State};
use tokio::{process::Child, sync::watch};

use crate::{
    proxy::{Listener, Proxy},
    secrets::Secrets,
};

const START_WITHIN: Duration = Duration::from_secs(40);

/// What the browser needs of the rest of the engine.
#[derive(Clone)]
pub(crate) struct Services {
    pub journal: Journal,
    pub proxy: Proxy,
    pub secrets: Arc<Secrets>,
}

pub(crate) struct Browser {
    pub root: Session,
    pub services: Services,
    pub product: String,
    pub user_agent: String,
    pub headed: bool,
    state: Mutex<State>,
    /// Ticks whenever `state` may have changed.
    changed: watch::Sender<()>,
    process: Mutex<Option<Child>>,
    pub profile: Profile,
    _dead_end: Listener,
}

impl Browser {
    pub async fn launch(
        services: Services,
        settings: &BrowserSettings,
    ) -> Result<Arc<Self>, Failure> {
        // Chromium refuses its sandbox to root, and some machines forbid what the sandbox needs.
        let sandboxed = !rustix::process::geteuid().is_root();
        match Self::start(services.clone(), settings, sandboxed).await {
            Err(failure) if sandboxed && failure.message.contains("sandbox") => {
                tracing::warn!(
                    "this machine does not allow Chromium's sandbox, so the browser runs without it"
                );
                Self::start(services, settings, false).await
            }
            other => other,
        }
    }

    async fn start(
        services: Services,
        settings: &BrowserSettings,
        sandboxed: bool,
    ) -> Result<Arc<Self>, Failure> {
        let program = process::find_browser(settings.path.as_deref())?;
        let unavailable = |cause: &dyn std::fmt::Display| {
            Code::BrowserUnavailable
                .because(format!("{} did not start: {cause}.", program.display()))
        };
        let (profile, dead_end) = (
            Profile::create().map_err(|cause| unavailable(&cause))?,
            services.proxy.dead_end()?,
        );
        let facts = ProxyFacts {
            dead_end_port: dead_end.port(),
            authority_hash: services.proxy.spki_hash(),
        };
        let (child, output, input) =
            process::spawn(&program, settings.headed, sandboxed, &profile, &facts)
                .map_err(|cause| unavailable(&cause))?;
        let (root, mut inbox) = cdp::connect(output, input);
        let version = root.send(GetVersionParams {});
        let answered = tokio::time::timeout(START_WITHIN, inbox.step(|_| {})).await == Ok(true);
        let Some(Ok(version)) = futures_util::FutureExt::now_or_never(version).filter(|_| answered)
        else {
            process::kill(child).await;
            return Err(unavailable(&profile.last_words()));
        };
        services.journal.append(Kind::BrowserLaunched {
            product: version.product.clone(),
            sandboxed,
        });
        let browser = Arc::new(Self {
            root,
            services,
            product: version.product,
            user_agent: version.user_agent,
            headed: settings.headed,
            state: Mutex::default(),
            changed: watch::Sender::default(),
            process: Mutex::new(Some(child)),
            profile,
            _dead_end: dead_end,
        });
        tokio::spawn(browser.clone().listen(inbox));
        browser.root.tell(
            "Target.setDiscoverTargets",
            json!({"discover": true, "filter": [{"type": "page"}]}),
        );
        let kinds =
            json!([{"type": "page"}, {"type": "service_worker"}, {"type": "shared_worker"}]);
        browser.root.tell(
            "Target.setAutoAttach",
            json!({"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": kinds}),
        );
        Ok(browser)
    }

    async fn listen(self: Arc<Self>, mut inbox: Inbox) {
        while inbox.step(|incoming| self.handle(incoming)).await {
            self.services.journal.room_at_last().await;
        }
        self.end(Life::Crashed).await;
    }

    /// Stops the browser in order.
    pub async fn close(&self) {
        self.end(Life::Closed).await;
    }

    async fn end(&self, how: Life) {
        let contexts = self.update(|state| {
            if state.life == Life::Running {
                state.life = how;
                self.abandon_downloads(state);
                state
                    .tabs
                    .values_mut()
                    .for_each(|tab| tab.console_flood.close(self, tab.place));
                self.record(Kind::BrowserExited {
                    crashed: how == Life::Crashed,
                });
            }
            (state.tabs, state.sessions) = Default::default();
            std::mem::take(&mut state.contexts)
        });
        let child = self.process.lock().take();
        if let Some(child) = child {
            process::kill(child).await;
        }
        drop(contexts);
        let folder = self.profile.path("");
        tokio::task::spawn_blocking(move || Profile::remove(&folder))
            .await
            .ok();
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Changes the state, and wakes all who wait on it.
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.changed.send_replace(());
        result
    }

    /// Waits until `find` has an answer.
    pub async fn until<T>(&self, mut find: impl FnMut(&mut State) -> Option<T>) -> T {
        let mut changes = self.changed.subscribe();
        loop {
            if let Some(found) = find(&mut self.state()) {
                return found;
            }
            changes.changed().await.ok();
        }
    }

    pub fn record(&self, event: impl Into<sakshi_journal::Draft>) -> u64 {
        self.services.journal.append(event)
    }
}
