//! The authorisation matrix: one captured request, sent once as each identity.

use std::time::Duration;

use sakshi_journal::{command::Matrix, model::*, *};
use sakshi_projections::{Exchange, Projection};

use super::{
    tokens::as_identity,
    verdict::{Answer, judge},
};
use crate::{
    proxy::Payload,
    run::{Done, Run},
};

const COMPARED_BYTES: usize = 512 << 10;
const ROW_PATIENCE: Duration = Duration::from_secs(15);

pub(crate) async fn test(
    run: &Run,
    Matrix {
        entry_id,
        profile_ids,
        include_anonymous,
        allow_state_change,
    }: Matrix,
) -> Done {
    let now = run.engine.read().await?;
    let exchange = now.exchange(entry_id)?;
    let (head, body) = super::recorded(&now, &exchange)?;
    if !["GET", "HEAD", "OPTIONS"].contains(&head.method.as_str())
        && allow_state_change != Some(true)
    {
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
    let (url, original) = (
        super::in_scope(run, &head.url)?,
        answer_of(&now, &exchange)?.ok_or_else(unanswered)?,
    );
    let mut identities: Vec<(Option<ProfileId>, Option<Identity>)> = Vec::new();
    for id in profile_ids.unwrap_or_default() {
        if identities.iter().all(|(known, _)| *known != Some(id)) {
            identities.push((Some(id), Some(now.identity(id.0, id, KeptAs::Profile)?)));
        }
    }
    identities.extend((include_anonymous == Some(true)).then_some((None, None)));
    if identities.is_empty() {
        return Err(
            Code::InvalidArgument.because("Give `profile_ids`, or `include_anonymous: true`.")
        );
    }
    drop(now);
    let mut rows = Vec::new();
    for (profile_id, identity) in identities {
        let (head, body, lacks_token) = as_identity(head.clone(), &body, &url, identity.as_ref());
        let (ogma_history_id, failure) = run
            .engine
            .services
            .proxy
            .send(
                head,
                Payload::Bytes(body.into()),
                None,
                run.id,
                ROW_PATIENCE,
            )
            .await;
        let now = run.engine.read().await?;
        let answer = answer_of(&now, &now.exchange(ogma_history_id)?)?;
        let (verdict, mut reason) = match &answer {
            Some(answer) => judge(&original, answer),
            None => (
                AccessVerdict::Differs,
                format!(
                    "no response: {}",
                    failure.map(|failure| failure.message).unwrap_or_default()
                ),
            ),
        };
        if verdict == AccessVerdict::CsrfRejected && identity.is_some() {
            reason += if lacks_token {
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

fn answer_of(now: &Projection, exchange: &Exchange) -> Result<Option<Answer>, Failure> {
    let Some((status, head)) = exchange.status.zip(now.heads(exchange)?.1) else {
        return Ok(None);
    };
    let location = Header::find(&head.headers, "location")
        .unwrap_or_default()
        .into_owned();
    Ok(Some(Answer {
        status,
        location,
        body: now
            .body(exchange, Part::Response)?
            .slice(0, COMPARED_BYTES)
            .data,
    }))
}
