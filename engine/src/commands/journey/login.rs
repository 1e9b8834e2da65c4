//! Submitting a journey's credentials, at most once.

use std::time::Duration;

use sakshi_journal::{
    Code, Command, Failure, Kind, VariableId,
    command::{
        Click, Condition, Fill, JourneyStep, LoginControl, PressKey, StepKind, Target, WaitFor,
    },
    model::{Detail, EnsureStatus, LoginMethod, LoginStage},
};
use serde::de::IgnoredAny;
use serde_json::json;

use super::JourneyRun;
use crate::{
    commands::{HandlerResult, takeover::operator_instructions},
    identity::logins::PausedLogin,
    page::ElementQuery,
};

/// Accounts commonly lock at the third failure, so the same credentials are never tried a third
/// time in a row.
const MAX_FAILURES: usize = 2;
const AFTER_LOGIN_MS: u64 = 5000;

impl JourneyRun<'_> {
    pub(super) async fn check_not_locking_out(&self) -> Result<(), Failure> {
        let record = self.call.server.read_past().await?;
        let changed = |id: VariableId| {
            record
                .about(id.0)?
                .next_back()
                .transpose()
                .map(|event| event.map_or(0, |event| event.seq))
        };
        let credentials_changed = changed(self.journey.password_env_var_id)?
            .max(self.journey.username_env_var_id.map_or(Ok(0), changed)?);
        let stages = record
            .about(self.id.0)?
            .rev()
            .flatten()
            .take_while(|event| event.seq > credentials_changed)
            .filter_map(|event| match event.kind {
                Kind::Login {
                    method: LoginMethod::Login,
                    stage,
                    ..
                } => Some(stage),
                _ => None,
            });
        let stages: Vec<_> = stages
            .take_while(|stage| *stage != LoginStage::Verified)
            .collect();
        let count = |wanted| stages.iter().filter(|stage| **stage == wanted).count();
        // Release 0.1 recorded only the failures.
        if count(LoginStage::PasswordEntered).max(count(LoginStage::Failed)) < MAX_FAILURES {
            return Ok(());
        }
        Err(Code::AuthFailed
            .because(format!(
                "The last {MAX_FAILURES} logins with these credentials did not succeed, and \
                 another \
                 could lock the account. Nothing was submitted."
            ))
            .then(
                "Have the operator set the password again with `sakshi env set`, or \
                 record a corrected journey.",
            ))
    }

    pub(super) async fn log_in(&self, first_step: usize) -> HandlerResult {
        if first_step == 0 {
            self.record_stage(LoginMethod::Login, LoginStage::Started);
        }
        let steps = self.journey.steps.as_deref().unwrap_or_default();
        if steps.is_empty() {
            self.default_steps().await?;
        }
        for (index, step) in steps.iter().enumerate().skip(first_step) {
            if step.kind == StepKind::ManualMfa {
                let takeover = self.call.server.takeovers.begin(
                    &*self.call.server.running_browser()?,
                    self.place,
                    format!(
                        "The login \"{}\" needs its second factor.",
                        self.journey.name
                    ),
                )?;
                self.call.server.logins.pause(PausedLogin {
                    journey: self.id,
                    takeover,
                    tab: self.place.tab,
                    next_step: index + 1,
                });
                let tell_operator = Some(operator_instructions(&self.call.server.settings));
                return Ok(Some(Detail::Ensured {
                    status: EnsureStatus::MfaRequired,
                    method: LoginMethod::Login,
                    takeover_id: Some(takeover),
                    tell_operator,
                    warning: self.warning.clone(),
                }));
            }
            if let Err(failure) = self.step(step).await {
                let submitted = steps[..index]
                    .iter()
                    .any(|step| step.kind == StepKind::FillPassword)
                    && step.kind == StepKind::Wait;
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

    fn fail(&self, message: String) -> Failure {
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
        if self.journey.username_env_var_id.is_some() {
            self.step(&plain(StepKind::FillUsername, None)).await?;
            if !self.shows(LoginControl::Password).await? {
                self.step(&plain(StepKind::Click, None)).await?;
            }
        }
        self.step(&plain(StepKind::FillPassword, Some(10_000)))
            .await?;
        self.step(&plain(StepKind::Click, None)).await
    }

    async fn shows(&self, control: LoginControl) -> Result<bool, Failure> {
        let page = self.call.page(Some(self.place.tab), 0)?;
        let query = ElementQuery::Login(control);
        let nothing = json!([]);
        Ok(tokio::time::timeout(
            Duration::from_secs(3),
            page.try_on_element::<IgnoredAny>(&query, "resolve", &nothing),
        )
        .await
        .is_ok_and(|found| found.is_ok()))
    }

    async fn step(&self, step: &JourneyStep) -> Result<(), Failure> {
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
                    .map(drop);
            }
            StepKind::FillUsername => {
                fill(LoginControl::Username, self.journey.username_env_var_id).into()
            }
            StepKind::FillPassword => fill(
                LoginControl::Password,
                Some(self.journey.password_env_var_id),
            )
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
        self.call.step(command).await?;
        // From here on the page may send it, whatever becomes of the later steps.
        if step.kind == StepKind::FillPassword {
            self.record_stage(LoginMethod::Login, LoginStage::PasswordEntered);
        }
        Ok(())
    }
}
