//! The authorisation matrix: one captured request, as each identity.

use sakshi_journal::{Code, command::Matrix, model::Detail};

use super::{Checker, trial::is_read};
use crate::{
    commands::{Call, HandlerResult},
    resend,
};

pub(crate) async fn matrix(call: &Call, arguments: Matrix) -> HandlerResult {
    let entry_id = arguments.entry_id;
    let mut checker = Checker::new(call).await?;
    let visit = checker.visit(entry_id).await?;
    if !is_read(&visit) && arguments.allow_state_change != Some(true) {
        return Err(Code::InvalidArgument
            .because(format!(
                "{entry_id} is a {}, which may change data once for each row. Nothing was sent.",
                visit.exchange.method
            ))
            .then("Pass allow_state_change: true if that is acceptable."));
    }
    resend::url_in_scope(call.proxy(), visit.url.as_str())?;
    if visit.exchange.status.is_none() && !visit.is_held() {
        return Err(Code::InvalidArgument.because(format!(
            "{entry_id} got no response, so there is nothing to compare with."
        )));
    }
    checker.tries_own_user = true;
    checker.markers = arguments.markers.unwrap_or_default();
    checker
        .add_others(arguments.profile_ids, arguments.include_anonymous)
        .await?;
    let everyone: Vec<usize> = (0..checker.others.len()).collect();
    let attempts = checker.attempt(&visit, &everyone).await?;
    let rows = checker.settle(attempts).await?;
    if rows.is_empty() {
        return Err(Code::InvalidArgument
            .because(format!(
                "{entry_id} is a write by that profile's own user. Nothing was sent."
            ))
            .then("Give another user's profile, or another user's request."));
    }
    Ok(Some(Detail::Matrix {
        original_status: visit.exchange.status,
        rows,
    }))
}
