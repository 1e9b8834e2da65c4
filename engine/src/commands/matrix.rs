//! The authorisation matrix: one captured request, sent once as each identity.

use std::time::Duration;

use sakshi_journal::{
    Code, ProfileId,
    command::Matrix,
    model::{AccessVerdict, Detail, Identity, KeptAs, MatrixRow, Part, is_write},
};
use sakshi_projections::verdict::access::{Response, judge};

use super::{Call, HandlerResult};
use crate::{
    proxy::Payload,
    resend::{self, swap::as_identity},
};

const ROW_TIMEOUT: Duration = Duration::from_secs(15);

pub(super) async fn test(
    call: &Call,
    Matrix {
        entry_id,
        profile_ids,
        include_anonymous,
        allow_state_change,
    }: Matrix,
) -> HandlerResult {
    let record = call.server.read().await?;
    let exchange = record.exchange(entry_id)?;
    let (head, body) = resend::recorded_request(&record, &exchange)?;
    if is_write(&head.method) && allow_state_change != Some(true) {
        return Err(Code::InvalidArgument
            .because(format!(
                "{entry_id} is a {}, which may change data once for each row. Nothing was sent.",
                head.method
            ))
            .then("Pass allow_state_change: true if that is acceptable."));
    }
    let unanswered = || {
        Code::InvalidArgument.because(format!(
            "{entry_id} got no response, so there is nothing to compare with."
        ))
    };
    let url = resend::url_in_scope(call.proxy(), &head.url)?;
    let original = Response::of(&record, &exchange)?.ok_or_else(unanswered)?;
    let mut identities: Vec<(Option<ProfileId>, Option<Identity>)> = Vec::new();
    for id in profile_ids.unwrap_or_default() {
        if identities.iter().all(|(known, _)| *known != Some(id)) {
            identities.push((Some(id), Some(record.identity(id, KeptAs::Profile)?)));
        }
    }
    identities.extend((include_anonymous == Some(true)).then_some((None, None)));
    if identities.is_empty() {
        return Err(
            Code::InvalidArgument.because("Give `profile_ids`, or `include_anonymous: true`.")
        );
    }
    drop(record);
    let mut rows = Vec::new();
    for (profile_id, identity) in identities {
        let swapped = as_identity(&head, &body, &url, identity.as_ref());
        let (ogma_history_id, failure) = call
            .server
            .recorder
            .proxy
            .send(
                swapped.head,
                Payload::Bytes(swapped.body.into()),
                None,
                call.id,
                ROW_TIMEOUT,
            )
            .await;
        let record = call.server.read().await?;
        let answer = Response::of(&record, &record.exchange(ogma_history_id)?)?;
        // The reason names words of the original, and a word may be part of a password.
        let shown_original = call.server.shown().await?.body(&exchange, Part::Response)?;
        let may_quote = |word: &str| !shown_original.search(word, 0, 1).is_empty();
        let (verdict, mut reason) = match &answer {
            Some(answer) => judge(&original, answer, may_quote),
            None => (
                AccessVerdict::Differs,
                format!(
                    "no response: {}",
                    failure.map(|failure| failure.message).unwrap_or_default()
                ),
            ),
        };
        if verdict == AccessVerdict::CsrfRejected && identity.is_some() {
            reason += if swapped.lacks_csrf_token {
                "; the profile has no token, so capture it on a page that holds the form"
            } else {
                "; the profile's token may have expired"
            };
        }
        let name = identity.map_or("anonymous".into(), |identity| identity.name);
        rows.push(MatrixRow {
            profile_id,
            name,
            status: answer.map(|answer| answer.status),
            ogma_history_id,
            verdict,
            reason,
        });
    }
    Ok(Some(Detail::Matrix {
        original_status: exchange.status,
        rows,
    }))
}
