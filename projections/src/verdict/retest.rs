//! Whether a finding is still open. It is `fixed` only where the target has shown that: the data
//! is still there for its user, and the other identity is logged in and does not get it.

use sakshi_journal::model::{Access, CheckOutcome, MatrixRow, RetestResult};

use super::answer::Answer;

const RECOGNISED_KEYS: usize = 8;

/// One open check keeps a finding open, and all must be fixed for it to be.
pub fn overall(checks: &[CheckOutcome]) -> RetestResult {
    let has = |result| checks.iter().any(|check| check.result == result);
    if has(RetestResult::Open) {
        RetestResult::Open
    } else if checks.is_empty() || has(RetestResult::Inconclusive) {
        RetestResult::Inconclusive
    } else {
        RetestResult::Fixed
    }
}

pub fn of_row(row: &MatrixRow) -> (RetestResult, String) {
    let reason = format!("as {}: {}", row.name, row.reason);
    match row.access {
        Some(Access::Exposed) => (RetestResult::Open, reason),
        Some(Access::Protected) if row.evidence.withheld > 0 => (RetestResult::Fixed, reason),
        Some(Access::Protected) => (
            RetestResult::Inconclusive,
            format!("{reason}; but nothing shows that the data is still there"),
        ),
        Some(Access::Unclear) | None => (RetestResult::Inconclusive, reason),
    }
}

/// For a check of text in an answer, which `now` lacks. `then` is the answer that had it.
pub fn without_text(then: &Answer, now: &Answer) -> (RetestResult, String) {
    let status = now.status;
    let kept = then.keys().intersection(now.keys()).count();
    // A long page that has lost all it had may be a notice that stands in for the whole site.
    let is_recognised = then.keys().len() < RECOGNISED_KEYS || 4 * kept >= then.keys().len();
    let is_same_page = now.ends_like(then)
        && now.media_type == then.media_type
        && is_recognised
        && !now.is_failure();
    let is_turned_down = [400, 422].contains(&status) && !now.names_csrf;
    if now.is_whole && (is_same_page || is_turned_down) {
        (
            RetestResult::Fixed,
            format!("the {status} does not hold the text"),
        )
    } else {
        (
            RetestResult::Inconclusive,
            format!(
                "it got a {status} that is unlike the original {}",
                then.status
            ),
        )
    }
}
