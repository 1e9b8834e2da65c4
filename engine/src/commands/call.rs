//! One command, from its durable event to its outcome.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::OptionFuture};
use sakshi_journal::{
    ActionId, ClientId, Code, Command, ContextId, Failure, Id, Journal, Kind, TabId,
    command::{Argument, Declared, Effect, Fill, LoginControl, Target, TextUse},
    kind,
    model::{ActionResult, Detail, Place},
};
use sakshi_projections::holds_mask;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::ServerState;
use crate::{
    browser::{Browser, http_login::HttpUser},
    page::{Page, SharedResult},
    proxy::Proxy,
};

const COMMAND_LIMIT: Duration = Duration::from_secs(90);
/// For commands whose work grows with their input.
const LONG_COMMAND_LIMIT: Duration = Duration::from_secs(30 * 60);

/// What a command's handler returns. It writes the rest of its result to `Call::result` as it goes.
pub(crate) type HandlerResult = Result<Option<Detail>, Failure>;

/// One command while it runs. Every handler gets it, and reaches the server through it.
pub(crate) struct Call {
    pub server: Arc<ServerState>,
    pub id: ActionId,
    pub client: Option<ClientId>,
    /// The command that this one is a step of.
    pub parent: Option<ActionId>,
    pub result: SharedResult,
}

impl Call {
    /// Reads a command from the journal.
    pub fn load(server: Arc<ServerState>, id: ActionId) -> Result<(Self, Command), Failure> {
        let view = server.recorder.journal.store().view()?;
        let event = view.known(id.0)?;
        let Kind::Command { parent, client, .. } = event.kind else {
            return Err(id.not_found());
        };
        let result = SharedResult::new(id);
        Ok((
            Self {
                server,
                id,
                client,
                parent,
                result,
            },
            view.payload::<kind::Command>(&event)?,
        ))
    }

    /// Runs the command once `its_turn` has come, and records its outcome. A panic, a cancellation
    /// or a missed deadline is an outcome too.
    pub async fn execute(
        self,
        mut command: Command,
        its_turn: impl Future<Output = Result<(), Failure>>,
        cancelled: &CancellationToken,
    ) {
        let effect = command.effect();
        let is_gated = effect.acts() || matches!(command, Command::JourneyResume(_));
        let work = AssertUnwindSafe(async {
            self.check_permitted(effect)?;
            check_no_mask(&mut command)?;
            let gate = self.proxy().gate();
            if is_gated {
                gate.check_open()?;
            }
            let run = async {
                its_turn.await?;
                self.run_in_time(command).await
            };
            tokio::select! {
                biased;
                mut closed = gate.closed(), if is_gated => {
                    closed.next.insert_str(0, "This call was cut short, and may have had effects. ");
                    Err(closed)
                }
                done = run => done,
            }
        });
        // The cancellation comes first: if its turn has come as well, the command must not begin.
        let done = tokio::select! {
            biased;
            () = cancelled.cancelled() => {
                Err(Code::Cancelled.because("The call was cancelled, or the server stopped."))
            }
            done = work.catch_unwind() => done.unwrap_or_else(|_| {
                Err(Code::Internal.because("The command's handler panicked."))
            }),
        };
        let mut result = self.result.into_result();
        match done {
            Ok(detail) => result.detail = detail,
            Err(failure) => result.failure = Some(failure),
        }
        if let Some(page) = result.page.as_ref().filter(|_| effect.acts()) {
            self.server.picture_for_traces(self.id, page.tab_id);
        }
        self.server
            .recorder
            .journal
            .record_outcome(self.id, &result);
    }

    async fn run_in_time(&self, mut command: Command) -> HandlerResult {
        let limit = time_limit(&mut command);
        let browser = self
            .server
            .browser()
            .filter(|_| needs_answers_from_browser(&command));
        let frozen = OptionFuture::from(browser.as_deref().map(Browser::stays_frozen));
        tokio::select! {
            biased;
            Some(failure) = frozen => Err(failure),
            done = super::dispatch(self, command) => done,
            () = sleep(limit) => Err(Code::Timeout
                .because(format!("The command had not ended after {} s.", limit.as_secs()))
                .then("It may have had effects. Look before you repeat it.")),
        }
    }

    /// The one place where permissions are enforced.
    fn check_permitted(&self, effect: Effect) -> Result<(), Failure> {
        let granted = self.server.settings().permissions;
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
            Effect::Acts | Effect::RunsScript | Effect::Resumes => Ok(()),
        }
    }

    pub fn journal(&self) -> &Journal {
        &self.server.recorder.journal
    }

    pub fn proxy(&self) -> &Proxy {
        &self.server.recorder.proxy
    }

    /// The given tab, or else the active one, for acting in.
    pub async fn turn(&self, tab: Option<TabId>, timeout_ms: u64) -> Result<Page<'_>, Failure> {
        self.take_turn(self.page(tab, timeout_ms)?).await
    }

    /// Waits until no other action runs in the tab. Every action gets its tab through here.
    pub async fn take_turn<'a>(&self, mut page: Page<'a>) -> Result<Page<'a>, Failure> {
        page.wait_for_turn().await?;
        page.with_tab(|tab| tab.check_is_agents())??;
        page.begin_action()?;
        Ok(page)
    }

    /// Fails if the operator has one of the tabs that a command would change.
    pub fn check_not_taken_over(&self, changes: impl Fn(Place) -> bool) -> Result<(), Failure> {
        let (Some(takeover), Some(browser)) =
            (self.server.takeovers.active(), self.server.browser())
        else {
            return Ok(());
        };
        if browser
            .state()
            .tabs
            .values()
            .any(|tab| tab.is_operators && changes(tab.place))
        {
            return Err(takeover.refusal());
        }
        Ok(())
    }

    /// Fails if the context has an HTTP login that would stay when it is given another identity.
    pub fn check_no_http_login(
        &self,
        context: ContextId,
        is_in_the_way: impl Fn(&str, &HttpUser) -> bool,
    ) -> Result<(), Failure> {
        let browser = self.server.running_browser()?;
        let mut state = browser.state();
        let mut logins = state.context(context)?.http_logins.iter();
        match logins.find(|((origin, _), user)| !user.is_shared && is_in_the_way(origin, user)) {
            Some(((origin, _), user)) => Err(Code::InvalidArgument
                .because(format!("{context} is logged in to {origin} by HTTP as {:?}, which the browser cannot forget.", user.name))
                .then("Use a new context for another identity.")),
            None => Ok(()),
        }
    }

    /// Runs a command as a step of this one, through the journal like any other.
    pub async fn step(&self, command: impl Into<Command>) -> Result<ActionResult, Failure> {
        self.step_as(command.into(), self.client).await
    }

    /// The same, with another client's active tab.
    pub async fn step_as(
        &self,
        command: Command,
        client: Option<ClientId>,
    ) -> Result<ActionResult, Failure> {
        let outcome = self
            .journal()
            .submit(&command, Some(self.id), client)?
            .outcome()
            .await?;
        let view = self.journal().store().view()?;
        let mut result = view.payload::<kind::Outcome>(&view.known(outcome)?)?;
        match result.failure.take() {
            Some(failure) => Err(failure),
            None => Ok(result),
        }
    }

    /// Masks a typed password from here on. It must be known before any request can carry it.
    pub fn keep_secret(&self, password: &str) {
        if !password.is_empty() {
            self.journal()
                .append(kind::SecretTyped {}.sealing(&password.into()));
        }
    }
}

fn needs_answers_from_browser(command: &Command) -> bool {
    match command {
        Command::TraceStart(_) => true,
        Command::SetVariable(set) => set.selector.is_some(),
        Command::Recover(_)
        | Command::HistoryToReplay(_)
        | Command::PreviewReplay(_)
        | Command::SendReplay(_)
        | Command::HttpRequest(_)
        | Command::SendSocketMessage(_)
        | Command::Review(_)
        | Command::Retest(_)
        | Command::Matrix(_) => false,
        other => !matches!(other.effect(), Effect::Notes),
    }
}

/// The deadline for whatever a command's own timeouts do not cover.
fn time_limit(command: &mut Command) -> Duration {
    let mut limit = match command {
        Command::JourneyEnsure(_)
        | Command::JourneyResume(_)
        | Command::Matrix(_)
        | Command::Review(_)
        | Command::Retest(_)
        | Command::SendSocketMessage(_)
        | Command::SendReplay(_)
        | Command::MultipartUpload(_)
        | Command::FileUpload(_)
        | Command::TypeText(_)
        | Command::Fill(Fill {
            target:
                Target {
                    login: Some(LoginControl::Code),
                    ..
                },
            ..
        })
        | Command::TraceExport(_) => LONG_COMMAND_LIMIT,
        _ => COMMAND_LIMIT,
    };
    command.visit(&mut |argument| {
        if let Argument::Timeout(Some(own)) = argument {
            limit = limit.saturating_add(Duration::from_millis(*own));
        }
    });
    limit
}

/// A mask that was copied from a reply would reach the target in place of the true value.
fn check_no_mask(command: &mut Command) -> Result<(), Failure> {
    let mut found = false;
    command.visit(&mut |argument| match argument {
        Argument::Text(TextUse::Kept, _) => {}
        Argument::Text(_, text) => found |= holds_mask(text),
        Argument::Header { name, value } | Argument::Field { name, value } => {
            found |= holds_mask(name) || holds_mask(value)
        }
        Argument::Id(..)
        | Argument::Tab(_)
        | Argument::Context(_)
        | Argument::Target(_)
        | Argument::Timeout(_) => {}
    });
    if !found {
        return Ok(());
    }
    Err(Code::InvalidArgument
        .because("An argument holds a mask, which would be sent as it stands. Nothing was done.")
        .then(
            "Click the link, or leave that part of a replay out to keep the original. A variable \
             goes in by `value_env_var_id`, or as {{NAME}} in a replay.",
        ))
}
