//! The engine's life: starting on a journal, following its commands, and stopping.

use std::{
    collections::HashMap,
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use sakshi_journal::{model::*, *};
use sakshi_projections::{Projection, Projector};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    BrowserSettings, WireSettings,
    browser::{Browser, Services, profile::Profile, state::Life},
    identity::Logins,
    proxy::{Listener, Policy, Proxy},
    replay::Previews,
    run::Run,
    secrets::Secrets,
};

const USUAL_PROXY_PORT: u16 = 8080;

/// What the operator has decided. No command can change it.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub permissions: Permissions,
    pub wire: WireSettings,
    pub browser: BrowserSettings,
    pub proxy_port: Option<u16>,
    /// The project's folder, for telling the operator which command to run.
    pub project: PathBuf,
}

/// Settings that are known to work, with the port that they name already held.
pub struct CheckedSettings {
    settings: Settings,
    policy: Policy,
    port: Option<TcpListener>,
}

impl Settings {
    /// Finds every mistake that can be found before the journal is touched.
    pub fn check(self) -> Result<CheckedSettings, Failure> {
        if let Some(path) = &self.browser.path {
            crate::find_browser(Some(path))?;
        }
        let policy = Policy::new(&self.wire)?;
        // A busy port is the machine's state, and no mistake in the settings.
        let port = self
            .proxy_port
            .map(bind)
            .transpose()
            .map_err(|busy| Failure {
                code: Code::Internal,
                ..busy
            })?;
        Ok(CheckedSettings {
            policy,
            port,
            settings: self,
        })
    }
}

fn bind(port: u16) -> Result<TcpListener, Failure> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|cause| {
        Code::InvalidArgument
            .because(format!("The proxy cannot listen on port {port}: {cause}."))
            .then("Stop what holds the port, or choose another proxy port.")
    })
}

/// Runs the journal's commands. It says what happened only by appending events.
pub struct Engine {
    pub(crate) settings: Settings,
    pub(crate) services: Services,
    pub(crate) logins: Logins,
    pub(crate) previews: Previews,
    /// Screenshots for running traces that are still being taken.
    pub(crate) pictures: TaskTracker,
    /// Held while a trace is started, noted or stopped, so that two calls cannot cross.
    pub(crate) labelling: tokio::sync::Mutex<()>,
    pub(crate) traces: Mutex<std::collections::BTreeSet<TraceId>>,
    projector: Projector,
    browser: Mutex<Option<Arc<Browser>>>,
    /// Held while the browser, the first context or a context's first tab is being made.
    pub(crate) opening: tokio::sync::Mutex<()>,
    shared_listener: Mutex<Option<Listener>>,
    last_ref: AtomicU64,
    running: Mutex<HashMap<ActionId, CancellationToken>>,
    /// The running commands and the sweep of old profiles, for which a stop waits.
    commands: TaskTracker,
    stopping: CancellationToken,
}

impl Engine {
    /// Records the start, closes what a crash left open, and follows the journal from then on.
    pub async fn start(
        journal: Journal,
        CheckedSettings {
            settings,
            policy,
            port,
        }: CheckedSettings,
        launch: &Launch,
    ) -> Result<Arc<Self>, Failure> {
        let mut orders = journal.follow();
        let projector = Projector::new(
            journal.store().clone(),
            settings.permissions.reveal_credentials,
        );
        let past = projector.now()?;
        let (state, secrets) = (past.state()?, Arc::new(Secrets::new(past.secrets()?)));
        let started = Kind::Started {
            version: env!("CARGO_PKG_VERSION").into(),
            scope: settings.wire.scope.clone(),
            permissions: settings.permissions,
        };
        journal.append(started.sealing(launch));
        close_what_a_crash_left(&journal, &past)?;
        let proxy = Proxy::new(
            journal.clone(),
            policy,
            &authority(&journal)?,
            secrets.clone(),
        )?;
        let engine = Arc::new(Self {
            settings,
            services: Services {
                journal,
                proxy,
                secrets,
            },
            logins: Logins::default(),
            previews: Previews::default(),
            pictures: TaskTracker::new(),
            labelling: Default::default(),
            traces: Mutex::new(state.running_traces),
            projector,
            browser: Mutex::default(),
            opening: Default::default(),
            shared_listener: Mutex::default(),
            last_ref: AtomicU64::new(state.last_ref),
            running: Mutex::default(),
            commands: TaskTracker::new(),
            stopping: CancellationToken::new(),
        });
        port.map(|port| engine.listen(port)).transpose()?;
        engine.commands.spawn_blocking(Profile::sweep);
        let follower = engine.clone();
        tokio::spawn(
            engine
                .stopping
                .clone()
                .run_until_cancelled_owned(async move {
                    while let Some(order) = orders.recv().await {
                        follower.obey(order);
                    }
                }),
        );
        engine.services.journal.flush().await?;
        Ok(engine)
    }

    fn obey(self: &Arc<Self>, order: Order) {
        match order {
            Order::Run(id) => {
                let (engine, cancelled) = (self.clone(), self.stopping.child_token());
                self.running.lock().insert(id, cancelled.clone());
                self.commands.spawn(async move {
                    Run::new(engine.clone(), id).see_through(cancelled).await;
                    engine.running.lock().remove(&id);
                });
            }
            Order::Abandon(id) => {
                _ = self.services.journal.conclude(
                    id,
                    &Code::JournalUnavailable
                        .because("The journal failed, so the command was not run.")
                        .into(),
                )
            }
            Order::Cancel(id) => self
                .running
                .lock()
                .get(&id)
                .into_iter()
                .for_each(CancellationToken::cancel),
        }
    }

    /// Ends every command, the browser and all traffic, and records the stop.
    pub async fn shutdown(&self) {
        self.stopping.cancel();
        self.commands.close();
        self.commands.wait().await;
        self.end_takeover();
        if let Some(browser) = self.browser() {
            let contexts: Vec<ContextId> = browser.state().contexts.keys().copied().collect();
            let last_cookies = futures_util::future::join_all(
                contexts
                    .into_iter()
                    .map(|context| browser.record_cookies(context)),
            );
            tokio::time::timeout(Duration::from_secs(1), last_cookies)
                .await
                .ok();
            browser.close().await;
        }
        self.shared_listener.lock().take();
        self.services.proxy.shutdown().await;
        // A command that arrived as the engine stopped was never begun.
        for action in self
            .read()
            .await
            .and_then(|now| now.state())
            .map(|state| state.open_actions)
            .unwrap_or_default()
        {
            self.services.journal.conclude(
                action,
                &Code::Cancelled
                    .because("The server stopped before the command ran.")
                    .into(),
            );
        }
        self.services.journal.append(Kind::Stopped {});
    }

    /// Keeps the browser from one of Sakshi's own loopback ports, whatever the scope.
    pub fn forbid_port(&self, port: u16) {
        self.services.proxy.forbid_port(port);
    }

    /// Keeps a secret that the operator has just set out of open envelopes.
    pub fn learn_secret(&self, value: &str) {
        self.services.secrets.learn(value);
    }

    /// The journal with all that has been appended so far.
    pub(crate) async fn read(&self) -> Result<Projection, Failure> {
        self.services.journal.flush().await?;
        self.projector.now()
    }

    pub(crate) fn fresh_ref(&self) -> Ref {
        Ref(self.last_ref.fetch_add(1, Ordering::Relaxed) + 1)
    }

    pub(crate) fn last_ref(&self) -> u64 {
        self.last_ref.load(Ordering::Relaxed)
    }

    /// The browser, running or crashed.
    pub(crate) fn browser(&self) -> Option<Arc<Browser>> {
        self.browser.lock().clone()
    }

    pub(crate) fn running_browser(&self) -> Result<Arc<Browser>, Failure> {
        let absent = || {
            Code::TabClosed
                .because("No tab is open: the browser has not been launched.")
                .then("Open a page with ogma_browser_navigate.")
        };
        let browser = self.browser().ok_or_else(absent)?;
        browser.state().check_running()?;
        Ok(browser)
    }

    /// The browser, launched now if it has not been.
    pub(crate) async fn launched_browser(&self) -> Result<Arc<Browser>, Failure> {
        let _opening = self.opening.lock().await;
        if self.browser().is_none() {
            let browser = Browser::launch(self.services.clone(), &self.settings.browser).await?;
            *self.browser.lock() = Some(browser);
            if self.proxy_address().is_none() {
                self.listen(bind(USUAL_PROXY_PORT).or_else(|_| bind(0))?)?;
            }
        }
        self.running_browser()
    }

    /// Lets go of a crashed browser, so that the next launch starts a new one. Returns whether
    /// there was one.
    pub(crate) fn forget_crashed_browser(&self) -> bool {
        let crashed = self
            .browser
            .lock()
            .take_if(|browser| browser.state().life != Life::Running)
            .is_some();
        if crashed {
            self.end_takeover();
            self.services
                .journal
                .append(Kind::BrowserExited { crashed: false });
        }
        crashed
    }

    pub(crate) fn proxy_address(&self) -> Option<String> {
        self.shared_listener
            .lock()
            .as_ref()
            .map(|listener| format!("127.0.0.1:{}", listener.port()))
    }

    /// Opens the shared listener on `port`, unless it is open already.
    pub(crate) fn listen_on(&self, port: u16) -> Result<(), Failure> {
        if self.proxy_address().is_some() {
            Ok(())
        } else {
            self.listen(bind(port)?)
        }
    }

    fn listen(&self, port: TcpListener) -> Result<(), Failure> {
        *self.shared_listener.lock() = Some(self.services.proxy.listen_shared(port)?);
        self.services.journal.append(Kind::Listening {
            address: self.proxy_address().unwrap_or_default(),
        });
        Ok(())
    }
}

/// The project's certificate authority, made and recorded on first use.
pub fn authority(journal: &Journal) -> Result<Authority, Failure> {
    if let Some(known) = Projector::new(journal.store().clone(), false)
        .now()?
        .authority()?
    {
        return Ok(known);
    }
    let authority = crate::proxy::new_authority()?;
    journal.append(Kind::AuthorityCreated {}.sealing(&authority));
    Ok(authority)
}

/// A command that has no outcome may or may not have run, so it is reported and never run again.
fn close_what_a_crash_left(journal: &Journal, past: &Projection) -> Result<(), Failure> {
    let state = past.state()?;
    for action in state.open_actions {
        journal.conclude(
            action,
            &Code::Interrupted
                .because("The server stopped while this command was under way.")
                .into(),
        );
    }
    for id in state.open_exchanges {
        let exchange = past.exchange(id)?;
        let size = |part| past.body(&exchange, part).map(|body| body.stored_bytes());
        journal.append(Kind::Finished {
            exchange: id,
            fault: Some(Fault::Interrupted),
            request_bytes: size(Part::Request)?,
            response_bytes: size(Part::Response)?,
        });
    }
    for download in state.open_downloads {
        journal.append(Kind::DownloadEnded {
            download,
            artifact: None,
        });
    }
    if let Some((takeover, _)) = state.takeover {
        journal.append(Kind::TakeoverEnded { takeover });
    }
    Ok(())
}
