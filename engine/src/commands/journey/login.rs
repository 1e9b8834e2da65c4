//! Submitting a journey's credentials, at most once.

use std::time::Duration;

use sakshi_journal::{
    Code, Command, Failure, Seq,
    command::{
        Click, Condition, Fill, JourneyStep, LoginControl, PressKey, StepKind, Target, WaitFor,
    },
    model::{Detail, EnsureStatus, LoginMethod, LoginStage},
};
use sakshi_projections::List;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::timeout;

use super::JourneyRun;
use crate::{
    commands::{HandlerResult, takeover::operator_instructions},
    gate::awaiting_approval,
    identity::logins::PausedLogin,
    page::ElementQuery,
};

const AFTER_LOGIN_MS: u64 = 5000;
const NEXT_PAGE_MS: u64 = 10_000;
/// Clients give up on a call after about a minute.
const APPROVAL_WAIT: Duration = Duration::from_secs(45);

impl JourneyRun<'_> {
    pub(super) async fn log_in(&self, first_step: usize) -> HandlerResult {
        if first_step == 0 {
            self.record_stage(LoginMethod::Login, LoginStage::Started);
        }
        let steps = self.journey.steps.as_deref().unwrap_or_default();
        if steps.is_empty() {
            self.default_steps().await?;
        }
        let has_form = steps.iter().any(|step| step.kind == StepKind::FillPassword);
        let mut is_code_sent = false;
        for (index, step) in steps.iter().enumerate().skip(first_step) {
            // A page that has sent the code by itself would send it again at a click.
            if std::mem::take(&mut is_code_sent) && step.kind == StepKind::Click {
                continue;
            }
            if step.kind == StepKind::ManualMfa {
                let takeover = self.call.server.takeovers.begin(
                    &self.call.server.running_browser()?,
                    self.place.tab,
                    Some(format!(
                        "The login \"{}\" needs its second factor.",
                        self.journey.name
                    )),
                )?;
                self.call.server.logins.pause(PausedLogin {
                    journey: self.id,
                    takeover,
                    tab: self.place.tab,
                    next_step: index + 1,
                });
                let tell_operator = Some(operator_instructions(&self.call.server.settings()));
                return Ok(Some(Detail::Ensured {
                    status: EnsureStatus::MfaRequired,
                    method: LoginMethod::Login,
                    takeover_id: Some(takeover),
                    tell_operator,
                    warning: self.warning.clone(),
                }));
            }
            let stepped = async {
                is_code_sent = matches!(
                    self.step(step).await?,
                    Some(Detail::CodeTyped { was_sent: true })
                );
                if !has_form {
                    self.log_in_at_prompt().await?;
                }
                Ok::<_, Failure>(())
            };
            if let Err(failure) = stepped.await {
                let submitted = steps[..index]
                    .iter()
                    .any(|step| step.kind == StepKind::FillPassword)
                    && matches!(step.kind, StepKind::Wait | StepKind::FillTotp);
                let message = format!(
                    "Step {} ({}) of the login failed: {}",
                    index + 1,
                    step.kind,
                    failure.message
                );
                return Err(if submitted {
                    self.fail(message)
                } else {
                    Failure { message, ..failure }
                });
            }
        }
        match self.failed_check(AFTER_LOGIN_MS, true).await? {
            None => self.record_success(LoginMethod::Login).await,
            Some(failed_check) => Err(self.fail(format!(
                "The credentials were submitted once, and the login does not \
                 verify: {failed_check}."
            ))),
        }
    }

    pub(super) fn fail(&self, message: String) -> Failure {
        self.record_stage(LoginMethod::Login, LoginStage::Failed);
        Code::AuthFailed.because(message)
    }

    async fn default_steps(&self) -> Result<(), Failure> {
        let plain = |kind, timeout_ms| JourneyStep {
            kind,
            url: None,
            selector: None,
            condition: None,
            target: None,
            timeout_ms,
        };
        self.step(&plain(StepKind::Navigate, None)).await?;
        if self.log_in_at_prompt().await? {
            return Ok(());
        }
        if self.journey.username_env_var_id.is_some() {
            self.step(&plain(StepKind::FillUsername, None)).await?;
            if !self.shows(LoginControl::Password).await? {
                self.step(&plain(StepKind::Click, None)).await?;
            }
        }
        self.step(&plain(StepKind::FillPassword, Some(NEXT_PAGE_MS)))
            .await?;
        self.step(&plain(StepKind::Click, None)).await?;
        if self.journey.totp_env_var_id.is_some() && self.asks_for_code().await? {
            let typed = self.step(&plain(StepKind::FillTotp, None)).await?;
            if !matches!(typed, Some(Detail::CodeTyped { was_sent: true })) {
                self.step(&plain(StepKind::Click, None)).await?;
            }
        }
        Ok(())
    }

    /// A site that remembers the browser lets the user in without a code.
    async fn asks_for_code(&self) -> Result<bool, Failure> {
        let mut backoff = self
            .call
            .page(Some(self.place.tab), AFTER_LOGIN_MS)?
            .backoff();
        while !self.shows(LoginControl::Code).await? {
            if self.failed_check(0, false).await?.is_none() || !backoff.wait().await {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Waits for the operator's word on the writes that this context has sent since that position.
    async fn wait_for_approvals(&self, since: Seq) -> Result<(), Failure> {
        let gate = self.call.proxy().gate();
        if !gate.rules().scope.guards_writes() {
            return Ok(());
        }
        let mut asked = Vec::new();
        {
            let record = self.call.server.read().await?;
            for request in record.list(List::Exchanges, since..=record.position())? {
                let exchange = record.exchange_of(request?)?;
                if exchange.context == Some(self.place.context) && exchange.approval.is_some() {
                    asked.push(exchange.id);
                }
            }
        }
        for id in &asked {
            timeout(APPROVAL_WAIT, gate.approvals.answered(*id))
                .await
                .map_err(|_| awaiting_approval(*id))?;
            if self.call.server.read().await?.exchange(*id)?.was_withheld() {
                return Err(Code::PermissionDenied
                    .because(format!(
                        "The operator did not approve {id}, so the login was not sent."
                    ))
                    .then("Ask the operator."));
            }
        }
        Ok(())
    }

    async fn shows(&self, control: LoginControl) -> Result<bool, Failure> {
        let page = self.call.page(Some(self.place.tab), 0)?;
        let query = ElementQuery::Login(control);
        let nothing = json!([]);
        Ok(timeout(
            Duration::from_secs(3),
            page.try_on_element::<IgnoredAny>(&query, "resolve", &nothing),
        )
        .await
        .is_ok_and(|found| found.is_ok()))
    }

    async fn step(&self, step: &JourneyStep) -> HandlerResult {
        let tab_id = Some(self.place.tab);
        let timeout_ms = step.timeout_ms;
        let target = |control| Target {
            selector: step.selector.clone(),
            login: Some(control),
            ..Target::default()
        };
        let fill = |control, variable| Fill {
            target: target(control),
            value: None,
            value_env_var_id: variable,
            timeout_ms,
            tab_id,
        };
        let command: Command = match step.kind {
            StepKind::Navigate => {
                return self
                    .navigate(
                        step.url.as_ref().unwrap_or(&self.journey.login_url),
                        timeout_ms,
                    )
                    .await
                    .map(|()| None);
            }
            StepKind::FillUsername => {
                fill(LoginControl::Username, self.journey.username_env_var_id).into()
            }
            StepKind::FillPassword => fill(
                LoginControl::Password,
                Some(self.journey.password_env_var_id),
            )
            .into(),
            StepKind::FillTotp => Fill {
                timeout_ms: timeout_ms.or(Some(NEXT_PAGE_MS)),
                ..fill(LoginControl::Code, self.journey.totp_env_var_id)
            }
            .into(),
            StepKind::Click
                if step.selector.is_none() && !self.shows(LoginControl::Submit).await? =>
            {
                PressKey {
                    key: "Enter".into(),
                    target: Target::default(),
                    tab_id,
                }
                .into()
            }
            StepKind::Click => Click {
                target: target(LoginControl::Submit),
                timeout_ms,
                tab_id,
                ..Click::default()
            }
            .into(),
            StepKind::Wait | StepKind::ManualMfa => WaitFor {
                condition: step.condition.unwrap_or(Condition::ElementVisible),
                target: step.target.clone().or(step.selector.clone()),
                timeout_ms,
                tab_id,
            }
            .into(),
        };
        let began = self.call.server.read().await?.position();
        let result = self.call.step(command).await?;
        // From here on the page may send it, whatever becomes of the later steps.
        if step.kind == StepKind::FillPassword {
            self.record_stage(LoginMethod::Login, LoginStage::PasswordEntered);
        }
        self.wait_for_approvals(began).await?;
        self.pass_shared_prompt().await?;
        Ok(result.detail)
    }
}
