//! One exchange, from the gate to its `Finished` event.
//!
//! It runs as a task of its own, because hyper drops a handler whose client has gone, and stops
//! polling a body whose client does not read. Neither may keep an exchange from being closed.

use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use hudsucker::Body;
use hyper::Response;
use sakshi_journal::{
    Code, ExchangeId, Failure,
    model::{Decision, Fault},
};
use tokio::{
    sync::{SemaphorePermit, oneshot},
    time::{sleep, timeout},
};

use super::{
    Caller, CallerKind,
    admission::Admission,
    error::ExchangeError,
    forwarder::{Forwarder, ResponseEnd, send_head},
    recorder::ExchangeRecorder,
    request::{ClientRequest, Target},
    upload::Upload,
};

/// Where the client waits for the head of its response.
pub(super) type ResponseSender = oneshot::Sender<Response<Body>>;

/// Runs an exchange for a listener's client. Even a refused request is recorded, if the journal can
/// still take it.
pub(super) async fn serve(
    caller: &Caller,
    request: ClientRequest,
    body: Body,
    reply: ResponseSender,
) {
    let mut upload = Upload::new(body);
    // While the journal cannot be written, events queue in memory. Once that queue is full,
    // requests are refused without a record.
    match caller.proxy.journal.check() {
        _ if caller.cancellation.is_cancelled() => {
            reply.send(ExchangeError::interrupted().response()).ok();
        }
        Err(error)
            if caller
                .proxy
                .journal
                .wait_for_capacity_despite_failure()
                .now_or_never()
                .is_none() =>
        {
            reply.send(ExchangeError::from(error).response()).ok();
        }
        _ => {
            run(caller, request, &mut upload, reply, None).await;
        }
    }
    caller
        .cancellation
        .run_until_cancelled(upload.drain())
        .await;
}

/// Returns the exchange, and the failure if Sakshi answered in the origin's place.
pub(super) async fn run(
    caller: &Caller,
    request: ClientRequest,
    upload: &mut Upload,
    reply: ResponseSender,
    time_limit: Option<Duration>,
) -> (ExchangeId, Option<Failure>) {
    let (decision, passed) = ask_gate(caller, &request);
    let admitted = caller
        .cancellation
        .run_until_cancelled(wait_for_slot(caller, upload))
        .await
        .unwrap_or_else(|| Err(ExchangeError::interrupted()));
    let first_piece = admitted
        .as_ref()
        .map(|(_, first_piece)| first_piece.clone())
        .unwrap_or_default();
    let source = caller.source_of(&request.head.url).await;
    let recorder = ExchangeRecorder::open(caller, source, &request.head, decision, first_piece);
    let id = recorder.id;
    let mut forwarder = Forwarder::new(caller, &recorder, reply);

    let forwarding = async {
        let (target, mut admission) = passed?;
        let (_slot, first_piece) = admitted?;
        upload.check()?;
        caller
            .proxy
            .holds
            .check(&caller.kind, &request.head, &first_piece)?;
        if admission.lacks_approval() {
            tokio::select! {
                approval = admission.get_approval(&recorder, upload) => approval?,
                () = forwarder.client_left() => return Err(ExchangeError::client_left()),
            }
        }
        tokio::select! {
            biased;
            end = forwarder.forward(request, target, &admission, upload, first_piece) => end,
            error = time_out(time_limit) => Err(error),
        }
    };
    let outcome = tokio::select! {
        biased;
        () = caller.cancellation.cancelled() => Err(ExchangeError::interrupted()),
        outcome = forwarding => outcome,
    };

    let Forwarder {
        reply,
        mut chunker,
        mut summary,
        ..
    } = forwarder;
    summary.request_bytes += upload.recorded_bytes();
    summary.response_bytes += chunker.total();
    if summary.rest.is_empty() {
        summary.rest = chunker.take();
    }
    let (end, failure) = match outcome {
        Ok(end) => (end, None),
        Err(error) => {
            summary = summary.stopped(&error);
            let client_is_told = match error.fault {
                Fault::Blocked | Fault::Held => true,
                Fault::ClientLeft if !matches!(caller.kind, CallerKind::Resend { .. }) => false,
                _ => reply.as_ref().is_some_and(|reply| !reply.is_closed()),
            };
            (
                ResponseEnd::Head(error.response()),
                client_is_told.then_some(error.failure),
            )
        }
    };
    recorder.finish(summary, failure.clone());
    match (end, reply) {
        (ResponseEnd::Head(response), Some(reply)) => send_head(caller, id, reply, response),
        (ResponseEnd::Frame(client, frame), _) => client.close(frame),
        _ => {}
    }
    (id, failure)
}

/// Returns the decision for the record, and the target if the request may be sent.
fn ask_gate<'a>(
    caller: &'a Caller,
    request: &ClientRequest,
) -> (Decision, Result<(Target, Admission<'a>), ExchangeError>) {
    let target = match request.target() {
        Ok(target) => target,
        Err(error) => {
            let url = url::Url::parse(&request.head.url);
            let decision = url.map_or(Decision::OutOfScope, |url| caller.decide(&url, url.path()));
            return (decision, Err(error));
        }
    };
    let admission = Admission::of(caller, request, &target);
    let (decision, passed) = admission.decide();
    (decision, passed.map(|()| (target, admission)))
}

/// Waits until there is room for one more exchange, and reads the start of its body.
async fn wait_for_slot<'a>(
    caller: &'a Caller,
    upload: &mut Upload,
) -> Result<(SemaphorePermit<'a>, Bytes), ExchangeError> {
    let limits = &caller.proxy.limits;
    let Ok(Ok(slot)) = timeout(limits.queueing, caller.slots.acquire()).await else {
        let message = format!(
            "This client already has {} exchanges open, which is the limit.",
            limits.open_exchanges
        );
        let failure = Code::NavigationFailed
            .because(message)
            .then("Close the tabs or streams that hold them.");
        return Err(ExchangeError {
            fault: Fault::TooLarge,
            failure,
        });
    };
    caller.proxy.journal.wait_for_capacity().await?;
    Ok((slot, upload.first_piece().await))
}

/// Resolves when the time limit has passed, and never if there is none.
async fn time_out(time_limit: Option<Duration>) -> ExchangeError {
    let Some(time_limit) = time_limit else {
        return std::future::pending().await;
    };
    sleep(time_limit).await;
    let message = format!(
        "The response was not complete after {} ms.",
        time_limit.as_millis()
    );
    let next = "The request may have reached the origin. Look at its effects before you repeat it.";
    ExchangeError {
        fault: Fault::ClientLeft,
        failure: Code::Timeout.because(message).then(next),
    }
}
