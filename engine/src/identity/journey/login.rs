//! Submitting a journey's credentials, at most once.

use std::time::Duration;

use sakshi_journal::{command::*, model::*, *};
use serde::de::IgnoredAny;
use serde_json::json;

use super::Attempt;
use crate::{identity::Paused, page::Wanted, run::Done};

/// Accounts commonly lock at the third failure, so the same credentials are never tried a third
/// time in a row.
const MAX_FAILURES: usize = 2;
const AFTER_LOGIN_MS: u64 = 5000;

impl Attempt<'_> {
    pub(super) async fn check_not_locking_out(&self) -> Result<(), Failure> {
        let now = self.run.engine.read().await?;
        let changed = |id: VariableId| {
            now.about(id.0)?
                .next_back()
                .transpose()
                .map(|event| event.map_or(0, |event| event.seq))
        };
        let credentials_changed = changed(self.journey.username_env_var_id)?
            .max(changed(self.journey.password_env_var_id)?);
        let stages = now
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
        if stages
            .take_while(|stage| *stage != LoginStage::Verified)
            .filter(|stage| *stage == LoginStage::Failed)
            .count()
            < MAX_FAILURES
        {
            return Ok(());
        }
        Err(Code::AuthFailed
            .because(format!("The last {MAX_FAILURES} logins with these credentials failed, and another could lock the account. Nothing was submitted."))
            .then("Have the operator set the password again with `sakshi env set`, or record a corrected journey."))
    }

    pub(super) async fn log_in(&self, first_step: usize) -> Done {
        if first_step == 0 {
            self.mark(LoginMethod::Login, LoginStage::Started);
        }
        let steps = self.journey.steps.as_deref().unwrap_or_default();
        if steps.is_empty() {
            self.usual_steps().await?;
        }
        for (index, step) in steps.iter().enumerate().skip(first_step) {
            if step.kind == StepKind::ManualMfa {
                let takeover = self.run.engine.begin_takeover(
                    self.place,
                    format!(
                        "The login \"{}\" needs its second factor.",
                        self.journey.name
                    ),
                )?;
                *self.run.engine.logins.paused.lock() = Some(Paused {
                    journey: self.id,
                    takeover,
                    tab: self.place.tab,
                    next_step: index + 1,
                });
                let tell_operator = Some(self.run.engine.what_to_tell_the_operator());
                return Ok(Some(Detail::Ensured {
                    status: EnsureStatus::MfaRequired,
                    method: LoginMethod::Login,
                    takeover_id: Some(takeover),
                    tell_operator,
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
        match self.unmet(AFTER_LOGIN_MS, true).await? {
            None => self.succeed(LoginMethod::Login).await,
            Some(unmet) => Err(self.fail(format!(
                "The credentials were submitted once, and the login does not verify: {unmet}."
            ))),
        }
    }

    fn fail(&self, message: String) -> Failure {
        self.mark(LoginMethod::Login, LoginStage::Failed);
        Code::AuthFailed.because(message)
    }

    async fn usual_steps(&self) -> Result<(), Failure> {
        let plain = |kind, timeout_ms| JourneyStep {
            kind,
            url: None,
            selector: None,
            condition: None,
            target: None,
            timeout_ms,
        };
        self.step(&plain(StepKind::Navigate, None)).await?;
        self.step(&plain(StepKind::FillUsername, None)).await?;
        if !self.shows(LoginControl::Password).await? {
            self.step(&plain(StepKind::Click, None)).await?;
        }
        self.step(&plain(StepKind::FillPassword, Some(10_000)))
            .await?;
        self.step(&plain(StepKind::Click, None)).await
    }

    async fn shows(&self, control: LoginControl) -> Result<bool, Failure> {
        let page = self.run.page(Some(self.place.tab), 0)?;
        let (wanted, nothing) = (Wanted::Login(control), json!([]));
        Ok(tokio::time::timeout(
            Duration::from_secs(3),
            page.try_on_element::<IgnoredAny>(&wanted, "resolve", &nothing),
        )
        .await
        .is_ok_and(|found| found.is_ok()))
    }

    async fn step(&self, step: &JourneyStep) -> Result<(), Failure> {
        let (tab_id, timeout_ms) = (Some(self.place.tab), step.timeout_ms);
        let target = |control| Target {
            selector: step.selector.clone(),
            login: Some(control),
            ..Target::default()
        };
        let fill = |control, variable| Fill {
            target: target(control),
            value: None,
            value_env_var_id: Some(variable),
            timeout_ms,
            tab_id,
        };
        let command: Command = match step.kind {
            StepKind::Navigate => {
                return self
                    .go(
                        step.url.as_ref().unwrap_or(&self.journey.login_url),
                        timeout_ms,
                    )
                    .await
                    .map(drop);
            }
            StepKind::FillUsername => {
                fill(LoginControl::Username, self.journey.username_env_var_id).into()
            }
            StepKind::FillPassword => {
                fill(LoginControl::Password, self.journey.password_env_var_id).into()
            }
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
        self.run.step(command).await.map(drop)
    }
}
