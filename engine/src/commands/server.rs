//! What the commands of one running server share.

use std::{net::TcpListener, sync::Arc};

use parking_lot::Mutex;
use sakshi_journal::{Code, Failure, Kind, model::TakeoverEnd};
use sakshi_projections::{Record, Redactor, Shown};

use super::traces::RunningTraces;
use crate::{
    browser::{Browser, Recorder, state::BrowserStatus},
    identity::{logins::Logins, takeover::Takeovers},
    page::RefCounter,
    proxy::Listener,
    resend::Previews,
    settings::{Settings, bind_proxy_port},
};

const DEFAULT_PROXY_PORT: u16 = 8080;

pub(crate) struct ServerState {
    settings: Mutex<Arc<Settings>>,
    pub recorder: Recorder,
    pub(super) logins: Logins,
    pub takeovers: Takeovers,
    pub(super) previews: Previews,
    pub(super) traces: RunningTraces,
    pub(super) refs: RefCounter,
    /// Held while the browser, the first context or a context's first tab is being made.
    pub(super) opening: tokio::sync::Mutex<()>,
    pub redactor: Redactor,
    browser: Mutex<Option<Arc<Browser>>>,
    /// The proxy's port for clients other than the browser.
    shared_listener: Mutex<Option<Listener>>,
}

impl ServerState {
    /// Goes on from where the journal stands.
    pub fn new(
        settings: Settings,
        recorder: Recorder,
        redactor: Redactor,
    ) -> Result<Self, Failure> {
        let state = Record::of(recorder.journal.store())?.state()?;
        Ok(Self {
            settings: Mutex::new(Arc::new(settings)),
            takeovers: Takeovers::default(),
            recorder,
            logins: Logins::default(),
            previews: Previews::default(),
            traces: RunningTraces::new(state.running_traces),
            refs: RefCounter::after(state.last_ref),
            opening: Default::default(),
            redactor,
            browser: Mutex::default(),
            shared_listener: Mutex::default(),
        })
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.lock().clone()
    }

    pub fn replace_settings(&self, settings: Settings) {
        *self.settings.lock() = Arc::new(settings);
    }

    /// The journal with all that has been appended so far.
    pub async fn read(&self) -> Result<Record, Failure> {
        self.recorder.journal.flush().await?;
        Record::of(self.recorder.journal.store())
    }

    /// The same for what earlier logins left. A playback sees only those before its step.
    pub(super) async fn read_past(&self) -> Result<Record, Failure> {
        let record = self.read().await?;
        Ok(match self.recorder.proxy.playback() {
            Some(playback) => record.at(playback.player().step().start),
            None => record,
        })
    }

    /// The journal as the agent may see it. Nothing from it may be sent to a target.
    pub async fn shown(&self) -> Result<Shown, Failure> {
        self.conclude(|_, shown| Ok(shown.clone())).await
    }

    /// Reads the journal off the threads that carry traffic, with both handles at one position.
    pub async fn conclude<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Record, &Shown) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        self.recorder.journal.flush().await?;
        let redactor = self.redactor.clone();
        let store = self.recorder.journal.store().clone();
        let reading = tokio::task::spawn_blocking(move || {
            let shown = redactor.now()?;
            read(&Record::of(&store)?.at(shown.position()), &shown)
        });
        reading
            .await
            .unwrap_or_else(|_| Err(Code::Internal.because("Reading the journal panicked.")))
    }

    /// The browser, running or crashed.
    pub fn browser(&self) -> Option<Arc<Browser>> {
        self.browser.lock().clone()
    }

    pub fn running_browser(&self) -> Result<Arc<Browser>, Failure> {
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
    pub async fn launched_browser(&self) -> Result<Arc<Browser>, Failure> {
        let _opening = self.opening.lock().await;
        if self.browser().is_none() {
            let browser = Browser::launch(self.recorder.clone(), &self.settings().browser).await?;
            *self.browser.lock() = Some(browser);
            if self.proxy_address().is_none() && self.recorder.proxy.playback().is_none() {
                self.listen(bind_proxy_port(DEFAULT_PROXY_PORT).or_else(|_| bind_proxy_port(0))?)?;
            }
        }
        self.running_browser()
    }

    /// Lets go of a crashed browser, so that the next launch starts a new one.
    pub fn forget_crashed_browser(&self) {
        let crashed = self
            .browser
            .lock()
            .take_if(|browser| browser.state().status != BrowserStatus::Running)
            .is_some();
        if crashed {
            self.takeovers.end_any(TakeoverEnd::BrowserEnded);
            self.recorder
                .journal
                .append(Kind::BrowserExited { crashed: false });
        }
    }

    pub fn proxy_address(&self) -> Option<String> {
        self.shared_listener
            .lock()
            .as_ref()
            .map(|listener| format!("127.0.0.1:{}", listener.port()))
    }

    /// Opens the shared listener on `port`, unless it is open already.
    pub fn listen_on(&self, port: u16) -> Result<(), Failure> {
        if self.proxy_address().is_some() {
            Ok(())
        } else {
            self.listen(bind_proxy_port(port)?)
        }
    }

    pub fn listen(&self, port: TcpListener) -> Result<(), Failure> {
        *self.shared_listener.lock() = Some(self.recorder.proxy.listen_shared(port)?);
        self.recorder.journal.append(Kind::Listening {
            address: self.proxy_address().unwrap_or_default(),
        });
        Ok(())
    }

    pub fn stop_listening(&self) {
        self.shared_listener.lock().take();
    }
}
