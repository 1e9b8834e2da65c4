//! What became of a write, as far as its answer and the pages that it led to say.

use serde::Serialize;
use url::Url;

use super::{answer::Answer, visits::Visit};
use crate::{Exchange, List, Record, Result, credentials::names::words, patterns::patterns};

/// How many redirects after a write are followed.
const HOPS: usize = 5;
/// The request that follows a redirect is looked for among this many.
const NEXT_REQUESTS: usize = 30;

patterns! {
    /// These words only keep a write from being called done.
    REBUFF = r"\b(errors?|denied|forbidden|unauthori[sz]ed|invalid|failed|failure)\b";
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Succeeded,
    /// It reached the target, which did not clearly say that it was done.
    Unknown,
}

/// Absent if it never reached the target, or was refused.
pub(super) fn outcome_of(record: &Record, write: &Visit) -> Result<Option<Outcome>> {
    let Some(answer) = Answer::of(record, &write.exchange)? else {
        return Ok((!write.exchange.is_undelivered()).then_some(Outcome::Unknown));
    };
    if !answer.is_success() && answer.status < 500 {
        return Ok(None);
    }
    // These ask for the same write at another address.
    let was_passed_on = [307, 308].contains(&answer.status);
    let is_done = write.exchange.method != "GET"
        && !was_passed_on
        && ends_well(record, write.exchange.clone(), write.url.clone(), answer)?;
    Ok(Some(match is_done {
        true => Outcome::Succeeded,
        false => Outcome::Unknown,
    }))
}

/// Whether no doubt is raised by this answer, or by those that its redirects led to.
fn ends_well(
    record: &Record,
    mut exchange: Exchange,
    mut url: Url,
    mut answer: Answer,
) -> Result<bool> {
    for _ in 0..HOPS {
        if !answer.is_success() || answer.is_failure() || answer.values.complains() {
            return Ok(false);
        }
        if !(300..400).contains(&answer.status) || answer.location.is_empty() {
            return Ok(true);
        }
        if answer.leads_to_hurdle() {
            return Ok(false);
        }
        let Ok(joined) = url.join(&answer.location) else {
            return Ok(false);
        };
        url = joined;
        url.set_fragment(None);
        if REBUFF.is_match(&words(&url[url::Position::BeforePath..])) {
            return Ok(false);
        }
        let Some(next) = request_after(record, &exchange, &url)? else {
            return Ok(true);
        };
        let Some(next_answer) = Answer::of(record, &next)? else {
            return Ok(true);
        };
        (exchange, answer) = (next, next_answer);
    }
    Ok(false)
}

/// The request with which the same client followed a redirect.
fn request_after(record: &Record, redirect: &Exchange, url: &Url) -> Result<Option<Exchange>> {
    let Some(response) = &redirect.response else {
        return Ok(None);
    };
    let later = record.list(List::Exchanges, response.seq..=record.position())?;
    for request in later.take(NEXT_REQUESTS) {
        let next = record.exchange_of(request?)?;
        let is_same_client = (next.source, next.context) == (redirect.source, redirect.context);
        if is_same_client && record.heads(&next)?.request.url == url.as_str() {
            return Ok(Some(next));
        }
    }
    Ok(None)
}
