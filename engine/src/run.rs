//! One command, from its durable event to its outcome.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;
use parking_lot::Mutex;
use sakshi_journal::{command::Effect, model::*, *};
use tokio_util::sync::CancellationToken;

use crate::{Engine, browser::Browser, commands, page::Page};

/// What a command's handler returns. The rest of its report is noted along the way.
pub(crate) type Done = Result<Option<Detail>, Failure>;

pub(crate) struct Run {
    pub engine: Arc<Engine>,
    pub id: ActionId,
    report: Mutex<Report>,
}

impl Run {
    pub fn new(engine: Arc<Engine>, id: ActionId) -> Self {
        Self {
            engine,
            id,
            report: Mutex::default(),
        }
    }

    /// Every command ends: a panic or a cancellation is an outcome too.
    pub async fn see_through(self, cancelled: CancellationToken) {
        let mut effect = Effect::Notes;
        let work = AssertUnwindSafe(async {
            let view = self.journal().store().view()?;
            let command: Command = view.payload(&view.known(self.id.0)?)?;
            drop(view);
            effect = command.effect();
            self.admit(effect)?;
            commands::perform(&self, command).await
        });
        let done = match cancelled.run_until_cancelled(work.catch_unwind()).await {
            Some(Ok(done)) => done,
            Some(Err(_)) => Err(Code::Internal.because("The command's handler panicked.")),
            None => Err(Code::Cancelled.because("The call was cancelled, or the server stopped.")),
        };
        let mut report = std::mem::take(&mut *self.report.lock());
        match done {
            Ok(detail) => report.detail = detail,
            Err(failure) => report.failure = Some(failure),
        }
        if let (Effect::Acts | Effect::RunsScript, Some(page)) = (effect, &report.page) {
            self.engine.picture_for_traces(self.id, page.tab_id);
        }
        self.journal().conclude(self.id, &report);
    }

    /// The one place where permissions and takeovers are enforced.
    fn admit(&self, effect: Effect) -> Result<(), Failure> {
        let granted = self.engine.settings.permissions;
        let needs = |what: &str, flag: &str| {
            Err(Code::PermissionDenied
                .because(format!("{what} needs {flag}."))
                .then(format!(
                    "Ask the operator to restart the server with {flag}."
                )))
        };
        match effect {
            Effect::Observes | Effect::Notes => Ok(()),
            Effect::RunsScript if !granted.run_scripts => {
                needs("Running scripts", "--allow-scripts")
            }
            _ if !granted.send_requests => needs(
                "Driving the browser or creating requests",
                "--allow-send-requests",
            ),
            Effect::Resumes => Ok(()),
            Effect::Acts | Effect::RunsScript => self.engine.check_no_takeover(),
        }
    }

    pub fn journal(&self) -> &Journal {
        &self.engine.services.journal
    }

    pub fn note<T>(&self, change: impl FnOnce(&mut Report) -> T) -> T {
        change(&mut self.report.lock())
    }

    /// A hold on a tab for reading, which does not queue behind actions. The default is the active
    /// tab.
    pub fn page(&self, tab: Option<TabId>, timeout_ms: u64) -> Result<Page<'_>, Failure> {
        let browser = self.engine.running_browser()?;
        let none = || {
            Code::TabClosed
                .because("The active context has no open tab.")
                .then("Open a page with ogma_browser_navigate, or pick a tab with ogma_browser_select_tab.")
        };
        let tab = tab.or(browser.state().active_tab).ok_or_else(none)?;
        Page::new(self, browser, tab, timeout_ms)
    }

    /// A hold on a tab for acting.
    pub async fn turn(&self, tab: Option<TabId>, timeout_ms: u64) -> Result<Page<'_>, Failure> {
        self.page(tab, timeout_ms)?.take_turn().await
    }

    /// The active context, with the browser launched and a first context made if need be.
    pub async fn active_context(&self) -> Result<(Arc<Browser>, ContextId), Failure> {
        let browser = self.engine.launched_browser().await?;
        let _opening = self.engine.opening.lock().await;
        let open = {
            let state = browser.state();
            state
                .active_context
                .filter(|context| state.contexts.contains_key(context))
        };
        let context = match open {
            Some(context) => context,
            None => browser.open_context("default").await?,
        };
        browser.state().active_context = Some(context);
        Ok((browser, context))
    }

    /// The given tab, or else the active one, which is made if there is none.
    pub async fn tab_or_new(&self, tab: Option<TabId>) -> Result<TabId, Failure> {
        if let Some(tab) = tab {
            return Ok(tab);
        }
        let (browser, context) = self.active_context().await?;
        let _opening = self.engine.opening.lock().await;
        if let Some(tab) = browser.state().active_tab {
            return Ok(tab);
        }
        let place = browser.open_blank_tab(context).await?;
        browser.state().activate(place);
        Ok(place.tab)
    }

    /// Runs a command as a step of this one, through the journal like any other.
    pub async fn step(&self, command: impl Into<Command>) -> Result<Report, Failure> {
        let outcome = self
            .journal()
            .submit(&command.into(), Some(self.id))?
            .outcome()
            .await?;
        let view = self.journal().store().view()?;
        let mut report: Report = view.payload(&view.known(outcome)?)?;
        report.failure.take().map_or(Ok(report), Err)
    }

    /// Masks a typed password from here on. It must be known before any request can carry it.
    pub fn keep_secret(&self, password: &str) {
        if self.engine.services.secrets.learn(password) {
            self.journal()
                .append(Kind::SecretTyped {}.sealing(&password));
        }
    }
}
