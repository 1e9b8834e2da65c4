//! Keeping a journey from locking its account.

use std::ops::RangeInclusive;

use sakshi_journal::{
    Code, ContextId, Failure, Kind, Seq, VariableId,
    model::{LoginMethod, LoginStage},
};
use sakshi_projections::{List, Record};

use super::JourneyRun;

/// Accounts commonly lock at the third failure, so the same credentials are never tried a third
/// time in a row.
const MAX_FAILURES: usize = 2;

impl JourneyRun<'_> {
    pub(super) async fn check_not_locking_out(&self) -> Result<(), Failure> {
        let record = self.call.server.read_past().await?;
        if self.unverified_logins(&record)? < MAX_FAILURES {
            return Ok(());
        }
        Err(Code::AuthFailed
            .because(format!(
                "The last {MAX_FAILURES} logins with these credentials were not seen to succeed, \
                 and another could lock the account. Nothing was submitted."
            ))
            .then(
                "Have the operator set the password again with `sakshi env set`, or \
                 record a corrected journey.",
            ))
    }

    /// The last event that set one of the journey's variables again.
    fn credentials_changed(&self, record: &Record) -> Result<Seq, Failure> {
        let journey = &self.journey;
        let variables = [
            Some(journey.password_env_var_id),
            journey.username_env_var_id,
            journey.totp_env_var_id,
            journey.http_username_env_var_id,
            journey.http_password_env_var_id,
        ];
        let mut changed = 0;
        for VariableId(variable) in variables.into_iter().flatten() {
            let last = record.about(variable)?.next_back().transpose()?;
            changed = changed.max(last.map_or(0, |event| event.seq));
        }
        Ok(changed)
    }

    /// How many logins may have reached the target since the last one that succeeded.
    fn unverified_logins(&self, record: &Record) -> Result<usize, Failure> {
        let changed = self.credentials_changed(record)?;
        let (mut entered, mut failed) = (0, 0);
        // The events are read backwards, so a login's start comes after its password.
        let mut end = record.position();
        let mut entered_after_start = 0;
        for event in record.about(self.id.0)?.rev() {
            let event = event?;
            let Kind::Login {
                method: LoginMethod::Login,
                stage,
                context,
                ..
            } = event.kind
            else {
                continue;
            };
            match stage {
                _ if event.seq <= changed => break,
                LoginStage::Verified => break,
                LoginStage::Failed => failed += 1,
                LoginStage::PasswordEntered => entered_after_start += 1,
                LoginStage::Started => {
                    if !was_kept_back(record, context, event.seq..=end)? {
                        entered += entered_after_start;
                    }
                    (end, entered_after_start) = (event.seq, 0);
                }
            }
        }
        // Release 0.1 recorded only the failures.
        Ok(failed.max(entered + entered_after_start))
    }
}

/// Whether the context tried to post something in that range, and none of it left.
fn was_kept_back(
    record: &Record,
    context: ContextId,
    range: RangeInclusive<Seq>,
) -> Result<bool, Failure> {
    let mut has_tried = false;
    for request in record.list(List::Exchanges, range)? {
        let exchange = record.exchange_of(request?)?;
        if exchange.context == Some(context) && exchange.method != "GET" {
            if !exchange.was_withheld() || exchange.awaits_approval() {
                return Ok(false);
            }
            // A blocked beacon to a third party says nothing of the login.
            has_tried |= exchange.approval.is_some();
        }
    }
    Ok(has_tried)
}
