//! One run of the browser: its process, the model of its contexts and tabs, and the task that
//! turns its events into journal events.

pub(crate) mod cause;
pub(crate) mod cdp;
mod clock;
mod console;
mod console_limit;
mod contexts;
mod cookies;
mod dialogs;
pub(crate) mod document;
mod downloads;
mod emulation;
mod events;
mod frames;
mod freezing;
mod hidden_nodes;
pub(crate) mod http_login;
mod initiator;
mod links;
pub(crate) mod network;
mod operator;
pub(crate) mod picture;
pub(crate) mod process;
pub(crate) mod profile;
pub(crate) mod screencast;
pub(crate) mod state;
mod tab_events;
mod targets;
#[cfg(test)]
mod tests;
mod text_layout;

use std::{fmt::Display, path::Path, sync::Arc, time::Duration};

use cdp::{Inbox, Session};
use chromiumoxide::cdp::browser_protocol::browser::{GetVersionParams, GetVersionReturns};
use futures_util::FutureExt;
use parking_lot::{Mutex, MutexGuard};
use process::{BrowserSettings, ProxyAccess};
use profile::{ExitReason, Profile};
use sakshi_journal::{Code, Draft, Failure, Journal, Kind, Seq};
use serde_json::json;
use state::{BrowserStatus, State};
use tokio::{process::Child, sync::watch};

use crate::proxy::{Listener, Proxy};

const START_WITHIN: Duration = Duration::from_secs(40);

/// All that it takes to put something on record: the journal, the proxy through which traffic is
/// recorded, and the secrets that are kept out of open envelopes.
#[derive(Clone)]
pub(crate) struct Recorder {
    pub journal: Journal,
    pub proxy: Proxy,
}

pub(crate) struct Browser {
    pub root: Session,
    pub recorder: Recorder,
    pub product: String,
    pub user_agent: String,
    pub headed: bool,
    state: Mutex<State>,
    /// Ticks whenever `state` may have changed.
    changed: watch::Sender<()>,
    process: Mutex<Option<Child>>,
    pub profile: Profile,
    /// The default context's proxy, which refuses everything. It must stay open as long as the
    /// browser.
    _dead_end: Listener,
}

enum StartError {
    /// The browser may still start without its sandbox.
    Sandbox(Failure),
    Other(Failure),
}

impl From<Failure> for StartError {
    fn from(failure: Failure) -> Self {
        Self::Other(failure)
    }
}

fn did_not_start(program: &Path, cause: &dyn Display) -> Failure {
    Code::BrowserUnavailable.because(format!("{} did not start: {cause}.", program.display()))
}

/// Starts the browser's process, and waits for its first answer.
async fn connect(
    program: &Path,
    headed: bool,
    sandboxed: bool,
    profile: &Profile,
    proxy: &ProxyAccess,
) -> Result<(Child, Session, Inbox, GetVersionReturns), StartError> {
    let (child, output, input) = process::spawn(program, headed, sandboxed, profile, proxy)
        .map_err(|cause| did_not_start(program, &cause))?;
    let (root, mut inbox) = cdp::connect(output, input);
    let version = root.send(GetVersionParams {});
    let answered = tokio::time::timeout(START_WITHIN, inbox.step(|_| {})).await == Ok(true);
    if let Some(Ok(version)) = version.now_or_never().filter(|_| answered) {
        return Ok((child, root, inbox, version));
    }
    process::kill(child).await;
    Err(match profile.exit_reason() {
        ExitReason::Sandbox(text) => StartError::Sandbox(did_not_start(program, &text)),
        ExitReason::Other(text) => StartError::Other(did_not_start(program, &text)),
    })
}

/// Finds out by starting the browser, with a proxy that leads nowhere.
pub async fn has_sandbox(program: &Path) -> Result<bool, Failure> {
    if rustix::process::geteuid().is_root() {
        return Ok(false);
    }
    let failed = |cause| did_not_start(program, &cause);
    let profile = Profile::create(program).map_err(failed)?;
    let dead_end = std::net::TcpListener::bind("127.0.0.1:0").map_err(failed)?;
    let proxy = ProxyAccess {
        dead_end_port: dead_end.local_addr().map_err(failed)?.port(),
        authority_hash: String::new(),
    };
    match connect(program, false, true, &profile, &proxy).await {
        Ok((child, ..)) => {
            process::kill(child).await;
            Ok(true)
        }
        Err(StartError::Sandbox(_)) => Ok(false),
        Err(StartError::Other(failure)) => Err(failure),
    }
}

impl Browser {
    pub async fn launch(
        recorder: Recorder,
        settings: &BrowserSettings,
    ) -> Result<Arc<Self>, Failure> {
        // Chromium refuses its sandbox to root, and some machines forbid what the sandbox needs.
        let sandboxed = !rustix::process::geteuid().is_root();
        let started = match Self::start(recorder.clone(), settings, sandboxed).await {
            Err(StartError::Sandbox(_)) if sandboxed => {
                tracing::warn!(
                    "this machine does not allow Chromium's sandbox; see `sakshi doctor`"
                );
                Self::start(recorder, settings, false).await
            }
            other => other,
        };
        started.map_err(|(StartError::Sandbox(failure) | StartError::Other(failure))| failure)
    }

    async fn start(
        recorder: Recorder,
        settings: &BrowserSettings,
        sandboxed: bool,
    ) -> Result<Arc<Self>, StartError> {
        let program = process::find_browser(settings.path.as_deref())?;
        let profile = Profile::create(&program).map_err(|cause| did_not_start(&program, &cause))?;
        let dead_end = recorder.proxy.dead_end()?;
        let proxy = ProxyAccess {
            dead_end_port: dead_end.port(),
            authority_hash: recorder.proxy.spki_hash(),
        };
        let (child, root, inbox, version) =
            connect(&program, settings.headed, sandboxed, &profile, &proxy).await?;
        recorder.journal.append(Kind::BrowserLaunched {
            product: version.product.clone(),
            sandboxed,
        });
        let browser = Arc::new(Self {
            root,
            recorder,
            product: version.product,
            user_agent: version.user_agent,
            headed: settings.headed,
            state: Mutex::default(),
            changed: watch::Sender::default(),
            process: Mutex::new(Some(child)),
            profile,
            _dead_end: dead_end,
        });
        browser
            .recorder
            .proxy
            .confine_browser(!sandboxed && !settings.allow_no_sandbox);
        tokio::spawn(browser.clone().listen(inbox));
        tokio::spawn(browser.clone().watch_for_freezing());
        browser.root.send_and_forget(
            "Target.setDiscoverTargets",
            json!({"discover": true, "filter": [{"type": "page"}]}),
        );
        let kinds =
            json!([{"type": "page"}, {"type": "service_worker"}, {"type": "shared_worker"}]);
        browser.root.send_and_forget(
            "Target.setAutoAttach",
            json!({
                "autoAttach": true,
                "waitForDebuggerOnStart": true,
                "flatten": true,
                "filter": kinds,
            }),
        );
        Ok(browser)
    }

    async fn listen(self: Arc<Self>, mut inbox: Inbox) {
        while inbox.step(|incoming| self.handle(incoming)).await {
            self.recorder
                .journal
                .wait_for_capacity_despite_failure()
                .await;
        }
        self.end(BrowserStatus::Crashed).await;
    }

    /// Stops the browser, and records that it did not crash.
    pub async fn close(&self) {
        self.end(BrowserStatus::Closed).await;
    }

    async fn end(&self, how: BrowserStatus) {
        let contexts = self.update(|state| {
            if state.status == BrowserStatus::Running {
                state.status = how;
                self.abandon_downloads(state);
                for tab in state.tabs.values_mut() {
                    tab.console_limiter.close(self, tab.place);
                }
                self.record(Kind::BrowserExited {
                    crashed: how == BrowserStatus::Crashed,
                });
            }
            state.frozen_since = None;
            state.tabs.clear();
            state.sessions.clear();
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
    pub async fn wait_until<T>(&self, mut find: impl FnMut(&mut State) -> Option<T>) -> T {
        let mut changes = self.changed.subscribe();
        loop {
            if let Some(found) = find(&mut self.state()) {
                return found;
            }
            changes.changed().await.ok();
        }
    }

    pub fn record(&self, event: impl Into<Draft>) -> Seq {
        self.recorder.journal.append(event)
    }
}
