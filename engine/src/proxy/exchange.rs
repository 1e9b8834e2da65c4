//! One exchange, from the scope check to its `Finished` event.
//!
//! It runs as a task of its own, because hyper drops a handler whose client has gone, and stops
//! polling a body whose client does not read. Neither may keep an exchange from being closed.

use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use hudsucker::Body;
use hyper::Response;
use sakshi_journal::{model::*, *};
use tokio::{
    sync::{SemaphorePermit, oneshot},
    time::{sleep, timeout},
};

use super::{
    Caller, Lane,
    call::{Call, Target},
    record::Record,
    stop::Stop,
    transit::{Last, Transit, answer},
    upload::Upload,
};

/// Where the client waits for the head of its response.
pub(super) type Reply = oneshot::Sender<Response<Body>>;

/// Runs an exchange for a listener's client. Its requests are recorded unless nothing can be.
pub(super) async fn serve(lane: &Lane, call: Call, body: Body, reply: Reply) {
    let mut upload = Upload::new(body);
    // While the journal cannot be written its events wait in memory, so there is an end to them.
    match lane.core.journal.check() {
        _ if lane.closing.is_cancelled() => drop(reply.send(Stop::interrupted().response())),
        Err(error) if lane.core.journal.room_at_last().now_or_never().is_none() => {
            reply.send(Stop::from(error).response()).ok();
        }
        _ => drop(run(lane, call, &mut upload, reply, None).await),
    }
    lane.closing.run_until_cancelled(upload.drain()).await;
}

/// Returns the exchange, and the failure if Sakshi answered in the origin's place.
pub(super) async fn run(
    lane: &Lane,
    call: Call,
    upload: &mut Upload,
    reply: Reply,
    patience: Option<Duration>,
) -> (ExchangeId, Option<Failure>) {
    let (decision, target) = judge(lane, &call);
    let admitted = lane
        .closing
        .run_until_cancelled(admit(lane, upload))
        .await
        .unwrap_or_else(|| Err(Stop::interrupted()));
    let opening = admitted
        .as_ref()
        .map(|(_, opening)| opening.clone())
        .unwrap_or_default();
    let record = Record::open(lane, &call.head, decision, opening);
    let id = record.id;
    let mut transit = Transit::new(lane, &record, reply);

    let carried = async {
        let (target, (_slot, opening)) = (target?, admitted?);
        upload.check()?;
        transit.carry(call, target, decision, upload, opening).await
    };
    let outcome = tokio::select! {
        biased;
        () = lane.closing.cancelled() => Err(Stop::interrupted()),
        outcome = carried => outcome,
        stop = run_out(patience) => Err(stop),
    };

    let Transit {
        reply,
        mut reel,
        mut closing,
        ..
    } = transit;
    closing.request_bytes += upload.recorded_bytes();
    closing.response_bytes += reel.total();
    closing.rest = reel.take();
    let (last, failure) = match outcome {
        Ok(last) => (last, None),
        Err(stop) => {
            closing = closing.stopped(&stop);
            let told = match stop.fault {
                Fault::Blocked => true,
                Fault::ClientLeft if !matches!(lane.caller, Caller::Replay { .. }) => false,
                _ => reply.as_ref().is_some_and(|reply| !reply.is_closed()),
            };
            (Last::Head(stop.response()), told.then_some(stop.failure))
        }
    };
    record.finish(closing, failure.clone());
    match (last, reply) {
        (Last::Head(response), Some(reply)) => answer(lane, id, reply, response),
        (Last::Frame(client, frame), _) => client.close(frame),
        _ => {}
    }
    (id, failure)
}

fn judge(lane: &Lane, call: &Call) -> (Decision, Result<Target, Stop>) {
    let target = match call.target() {
        Ok(target) => target,
        Err(stop) => {
            let url = url::Url::parse(&call.head.url);
            return (
                url.map_or(Decision::OutOfScope, |url| {
                    lane.core.decide(&url, url.path())
                }),
                Err(stop),
            );
        }
    };
    let decision = lane.core.decide(&target.url, target.path.path());
    let passes = match lane.caller {
        Caller::Replay { .. } => decision == Decision::InScope,
        _ => decision.passes(),
    };
    (
        decision,
        if passes {
            Ok(target)
        } else {
            Err(Stop::blocked(&target.url, decision))
        },
    )
}

/// Waits until there is room for one more exchange, and reads the start of its body.
async fn admit<'a>(
    lane: &'a Lane,
    upload: &mut Upload,
) -> Result<(SemaphorePermit<'a>, Bytes), Stop> {
    let limits = &lane.core.policy.limits;
    let Ok(Ok(slot)) = timeout(limits.queueing, lane.slots.acquire()).await else {
        let message = format!(
            "This client already has {} exchanges open, which is the limit.",
            limits.open_exchanges
        );
        let failure = Code::NavigationFailed
            .because(message)
            .then("Close the tabs or streams that hold them.");
        return Err(Stop {
            fault: Fault::TooLarge,
            failure,
        });
    };
    lane.core.journal.room().await?;
    Ok((slot, upload.opening().await))
}

async fn run_out(patience: Option<Duration>) -> Stop {
    let Some(patience) = patience else {
        return std::future::pending().await;
    };
    sleep(patience).await;
    let message = format!(
        "The response was not complete after {} ms.",
        patience.as_millis()
    );
    let next = "The request may have reached the origin. Look at its effects before you repeat it.";
    Stop {
        fault: Fault::ClientLeft,
        failure: Code::Timeout.because(message).then(next),
    }
}
