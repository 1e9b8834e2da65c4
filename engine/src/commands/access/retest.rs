//! Running a finding's checks again.

use sakshi_journal::{
    Code, ExchangeId, Failure,
    command::Retest,
    kind,
    model::{CheckOutcome, Detail, FindingCheck, RetestResult},
};
use sakshi_projections::verdict::{access::Session, retest, visits::Visit};

use super::{Checker, trial::is_read};
use crate::{
    commands::{Call, HandlerResult},
    origin::origin_of,
    resend::{self, swap::mapped_url},
};

type Checked = (RetestResult, String, Option<ExchangeId>);

pub(crate) async fn retest(call: &Call, arguments: Retest) -> HandlerResult {
    let finding_id = arguments.finding_id;
    let record = call.server.read().await?;
    let finding = record.payload::<kind::FindingRecorded>(&record.latest_finding(finding_id)?)?;
    drop(record);
    if finding.checks.is_empty() {
        return Err(Code::InvalidArgument
            .because(format!(
                "{finding_id} has no check, so nothing can show whether it is fixed."
            ))
            .then("Give it a row as evidence, or a `check`, with ogma_update_finding."));
    }
    let mut checker = Checker::new(call).await?;
    checker.map = arguments.map.unwrap_or_default();
    let mut checks = Vec::new();
    for check in finding.checks {
        let visit = checker.visit(check.entry_id()).await?;
        let url = mapped_url(&checker.map, visit.url.as_str());
        let not_sent = |reason| (RetestResult::Inconclusive, reason, None);
        let (result, reason, ogma_history_id) = match resend::url_in_scope(call.proxy(), &url) {
            Err(failure) => not_sent(failure.message),
            Ok(_) if !is_read(&visit) && arguments.allow_state_change != Some(true) => {
                not_sent("the check is a write, and changes were not allowed".into())
            }
            Ok(_) => checker.run_check(&visit, check).await?,
        };
        checks.push(CheckOutcome {
            result,
            reason,
            ogma_history_id,
            origin: origin_of(&url),
        });
    }
    let result = retest::overall(&checks);
    call.journal().append(
        kind::Retested {
            finding: finding_id,
            result,
        }
        .sealing(&checks),
    );
    Ok(Some(Detail::Retested {
        finding_id,
        result,
        checks,
    }))
}

impl Checker<'_> {
    async fn run_check(&mut self, visit: &Visit, check: FindingCheck) -> Result<Checked, Failure> {
        match check {
            FindingCheck::Text { contains, .. } => self.check_text(visit, &contains).await,
            FindingCheck::Access {
                profile_id,
                exposed,
                markers,
                ..
            } => {
                self.earlier = exposed;
                self.markers = markers;
                let other = match self
                    .others
                    .iter()
                    .position(|known| known.profile_id == profile_id)
                {
                    Some(known) => known,
                    None => {
                        let other = self.other_user(profile_id).await?;
                        self.others.push(other);
                        self.others.len() - 1
                    }
                };
                let attempts = self.attempt(visit, &[other]).await?;
                let Some(row) = self.settle(attempts).await?.pop() else {
                    return Ok((
                        RetestResult::Inconclusive,
                        "the profile is the request's own user".into(),
                        None,
                    ));
                };
                let (result, reason) = retest::of_row(&row);
                Ok((result, reason, Some(row.ogma_history_id)))
            }
        }
    }

    async fn check_text(&mut self, visit: &Visit, text: &str) -> Result<Checked, Failure> {
        let mut user = self.take_original(visit.login).await?.account;
        let needs_login = visit.has_credentials && visit.login.is_some();
        let mut is_logged_in =
            !needs_login || self.session(&mut user, visit).await?.0 == Session::Live;
        is_logged_in = is_logged_in || self.log_in_again(&mut user).await;
        let sent = self.send_as_own_user(visit, &mut user).await?;
        let holds_text = self
            .call
            .server
            .read()
            .await?
            .answer_holds(sent.exchange, text)?;
        let (result, reason) = match (self.recorded_answer(visit).await?, &sent.answer) {
            _ if holds_text => (RetestResult::Open, "the answer still holds the text".into()),
            (Some(then), Some(now)) if is_logged_in => retest::without_text(&then, now),
            (_, Some(_)) => (
                RetestResult::Inconclusive,
                "nothing shows that its user is logged in".into(),
            ),
            (_, None) => (
                RetestResult::Inconclusive,
                format!(
                    "no response: {}",
                    sent.failure
                        .map(|failure| failure.message)
                        .unwrap_or_default()
                ),
            ),
        };
        Ok((result, reason, Some(sent.exchange)))
    }
}
