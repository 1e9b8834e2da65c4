//! A review: all that one identity did, as the others.
//!
//! Each row is an event as soon as it is judged. A call that is cancelled, or pauses to reply in
//! time, therefore loses nothing: the same call again goes on where it ended.

use std::{collections::HashSet, time::Duration};

use sakshi_journal::{
    ActionId, Code, Command, ExchangeId, Failure, Kind, Seq,
    command::{Arguments, Expected, Review},
    model::{Detail, LeftOut},
};
use sakshi_projections::{
    List, Record,
    verdict::{access::select_for_review, visits::Visit},
};
use serde_json::json;
use tokio::time::Instant;

use super::{Checker, trial::is_read};
use crate::{
    commands::{Call, HandlerResult},
    resend,
};

/// Clients give up at about 60 s, and the request under way must still end.
const USUAL_TIME_MS: u64 = 30_000;
/// Logins are checked, and rows recorded, at least this often.
const BATCH_TIME: Duration = Duration::from_secs(3);
const BATCH_ROWS: usize = 50;

pub(crate) async fn review(call: &Call, arguments: Review) -> HandlerResult {
    let deadline =
        Instant::now() + Duration::from_millis(arguments.timeout_ms.unwrap_or(USUAL_TIME_MS));
    let record = call.server.read().await?;
    record.introduced(arguments.context_id, |kind| {
        matches!(kind, Kind::ContextOpened {})
    })?;
    let review_id = first_call(&record, call.id, &arguments)?;
    let done = judged(&record, review_id)?;
    drop(record);

    let mut checker = Checker::new(call).await?;
    checker.check = review_id;
    checker.markers = arguments.markers.clone().unwrap_or_default();
    checker
        .add_others(arguments.profile_ids.clone(), arguments.include_anonymous)
        .await?;
    let mut expected = arguments.expected.clone().unwrap_or_default();
    expected.extend(checker.others.iter().map(|other| Expected {
        profile_id: other.profile_id,
        paths: call.server.settings().expected_paths(&other.name),
    }));
    let visits = checker.visits.clone();
    let select = call.server.conclude(move |_, shown| {
        let selection = select_for_review(shown, &visits, &arguments, review_id.0)?;
        Ok((
            selection.tried.into_iter().cloned().collect::<Vec<Visit>>(),
            selection.left_out,
        ))
    });
    let (mut tried, mut left_out) = select.await?;
    let record = call.server.read().await?;
    let was_sent = |write: &Visit| {
        let mut checks = checker
            .visits
            .0
            .iter()
            .filter(|visit| visit.is_check && visit.id().0 > review_id.0);
        checks.any(|sent| {
            !done.rows.contains(&sent.id())
                && !is_read(sent)
                && sent.exchange.method == write.exchange.method
                && sent.url.path() == write.url.path()
        })
    };
    tried.retain(|visit| {
        let reason = match resend::url_in_scope(call.proxy(), visit.url.as_str()) {
            Err(_) => LeftOut::OutOfScope,
            Ok(_) if resend::recorded_request(&record, &visit.exchange).is_err() => {
                LeftOut::TooLarge
            }
            Ok(_)
                if !is_read(visit) && !done.originals.contains(&visit.id()) && was_sent(visit) =>
            {
                LeftOut::Interrupted
            }
            Ok(_) => return true,
        };
        *left_out.entry(reason).or_default() += 1;
        false
    });
    drop(record);
    if tried.is_empty() {
        return Err(Code::InvalidArgument
            .because(format!(
                "That context sent nothing to review. Left out: {}.",
                json!(left_out)
            ))
            .then("Browse as the privileged user first, and give that context's id."));
    }

    let everyone: Vec<usize> = (0..checker.others.len()).collect();
    let requests = tried.len();
    tried.retain(|visit| !done.originals.contains(&visit.id()));
    let mut remaining = tried.iter().peekable();
    while remaining.peek().is_some() {
        let batch_end = deadline.min(Instant::now() + BATCH_TIME);
        let mut attempts = Vec::new();
        while let Some(visit) = remaining.next() {
            attempts.extend(checker.attempt(visit, &everyone).await?);
            // A write is recorded at once, so that no later call sends it again.
            let ends_batch = !is_read(visit) || remaining.peek().is_some_and(|next| !is_read(next));
            if ends_batch || attempts.len() >= BATCH_ROWS || Instant::now() >= batch_end {
                break;
            }
        }
        checker.settle(attempts).await?;
        if Instant::now() >= deadline {
            break;
        }
    }
    Ok(Some(Detail::Review {
        review_id,
        requests,
        remaining: remaining.count(),
        left_out,
        expected,
    }))
}

/// The call that began this review: an earlier one with the same terms that did not finish, or
/// else this one.
fn first_call(record: &Record, call: ActionId, arguments: &Review) -> Result<ActionId, Failure> {
    let terms = |review: &Review| {
        json!(Review {
            timeout_ms: None,
            expected: None,
            ..review.clone()
        })
    };
    let mut first = call;
    for event in record
        .list(List::Actions, arguments.context_id.0..=call.0 - 1)?
        .rev()
    {
        let event = event?;
        if !matches!(&event.kind, Kind::Command { tool, .. } if tool == Review::TOOL) {
            continue;
        }
        let earlier = record.action(ActionId(event.seq))?;
        if !matches!(&earlier.command, Command::Review(asked) if terms(asked) == terms(arguments)) {
            continue;
        }
        let Some(result) = &earlier.result else {
            return Err(Code::InvalidArgument
                .because(format!(
                    "The same review is still running, as {}.",
                    earlier.id
                ))
                .then("Wait for it, and call again."));
        };
        let was_cut = result.failure.as_ref().is_some_and(|failure| {
            matches!(
                failure.code,
                Code::Cancelled | Code::Interrupted | Code::Timeout
            )
        });
        match result.detail {
            Some(Detail::Review { remaining: 0, .. }) => break,
            Some(Detail::Review { review_id, .. }) => return Ok(review_id),
            _ if was_cut => first = earlier.id,
            _ => {}
        }
    }
    Ok(first)
}

/// What a review has rows for.
#[derive(Default)]
struct Judged {
    originals: HashSet<ExchangeId>,
    rows: HashSet<ExchangeId>,
}

fn judged(record: &Record, review: ActionId) -> Result<Judged, Failure> {
    let mut judged = Judged::default();
    for event in record.list(List::Verdicts, review.0..=Seq::MAX)? {
        if let Kind::AccessJudged {
            check,
            original,
            exchange,
            ..
        } = event?.kind
        {
            judged.rows.insert(exchange);
            judged
                .originals
                .extend((check == review).then_some(original));
        }
    }
    Ok(judged)
}
