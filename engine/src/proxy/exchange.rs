//! One exchange, from the scope check to its `Finished` event.
//!
//! It runs as a task of its own, because hyper drops a handler whose client has gone, and stops
//! polling a body whose client does not read. Neither may keep an exchange from being closed.

use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http_body_util::BodyExt;
use hudsucker::Body;
use hyper::{
    Response, StatusCode,
    body::{Body as _, Frame, Incoming},
};
use sakshi_journal::{model::*, *};
use tokio::{
    sync::{SemaphorePermit, oneshot},
    time::{sleep, timeout},
};

use super::{
    Caller, Lane,
    call::{Call, Target},
    headers,
    pipe::{Inlet, pipe},
    record::{Closing, Record},
    reel::Reel,
    stop::{Stop, explain, host_and_port},
    upload::Upload,
    upstream::{self, Answer, Outbound},
    websocket,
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
    let admitted =
        lane.closing.run_until_cancelled(admit(lane, upload)).await.unwrap_or_else(|| Err(Stop::interrupted()));
    let opening = admitted.as_ref().map(|(_, opening)| opening.clone()).unwrap_or_default();
    let record = Record::open(lane, &call.head, decision, opening);
    let id = record.id;
    let mut exchange =
        Exchange { lane, record: &record, reply: Some(reply), reel: Reel::default(), closing: Closing::default() };

    let carried = async {
        let (target, (_slot, opening)) = (target?, admitted?);
        upload.check()?;
        exchange.carry(call, target, decision, upload, opening).await
    };
    let outcome = tokio::select! {
        biased;
        () = lane.closing.cancelled() => Err(Stop::interrupted()),
        outcome = carried => outcome,
        stop = run_out(patience) => Err(stop),
    };

    let Exchange { reply, mut reel, mut closing, .. } = exchange;
    closing.request_bytes += upload.recorded_bytes();
    closing.response_bytes += reel.total();
    closing.rest = reel.take();
    let (last, failure) = match outcome {
        Ok(last) => (last, None),
        Err(stop) => {
            closing = closing.stopped(&stop);
            let awaited = reply.as_ref().is_some_and(|reply| !reply.is_closed());
            let told = stop.fault == Fault::Blocked || awaited && stop.fault != Fault::ClientLeft;
            let told = told || stop.failure.code == Code::Timeout && awaited;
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
            return (url.map_or(Decision::OutOfScope, |url| lane.core.decide(&url, url.path())), Err(stop));
        }
    };
    let decision = lane.core.decide(&target.url, target.path.path());
    let passes = match lane.caller {
        Caller::Replay { .. } => decision == Decision::InScope,
        _ => decision.passes(),
    };
    (decision, if passes { Ok(target) } else { Err(Stop::blocked(&target.url, decision)) })
}

/// Waits until there is room for one more exchange, and reads the start of its body.
async fn admit<'a>(lane: &'a Lane, upload: &mut Upload) -> Result<(SemaphorePermit<'a>, Bytes), Stop> {
    let limits = &lane.core.policy.limits;
    let Ok(Ok(slot)) = timeout(limits.queueing, lane.slots.acquire()).await else {
        let message = format!("This client already has {} exchanges open, which is the limit.", limits.open_exchanges);
        let failure = Code::NavigationFailed.because(message).then("Close the tabs or streams that hold them.");
        return Err(Stop { fault: Fault::TooLarge, failure });
    };
    lane.core.journal.room().await?;
    Ok((slot, upload.opening().await))
}

async fn run_out(patience: Option<Duration>) -> Stop {
    let Some(patience) = patience else { return std::future::pending().await };
    sleep(patience).await;
    let message = format!("The response was not complete after {} ms.", patience.as_millis());
    let next = "The request may have reached the origin. Look at its effects before you repeat it.";
    Stop { fault: Fault::ClientLeft, failure: Code::Timeout.because(message).then(next) }
}

fn answer(lane: &Lane, exchange: ExchangeId, reply: Reply, mut response: Response<Body>) {
    if let Caller::Browser { .. } = lane.caller {
        headers::mark(response.headers_mut(), exchange);
    }
    reply.send(response).ok();
}

/// What the client gets only after `Finished` is appended, so that whoever has a whole response
/// finds a whole record.
enum Last {
    Head(Response<Body>),
    Frame(Inlet, Option<Frame<Bytes>>),
    Nothing,
}

/// What outlives the work of an exchange, wherever that is stopped.
struct Exchange<'a> {
    lane: &'a Lane,
    record: &'a Record<'a>,
    /// Taken when the origin's head goes to the client.
    reply: Option<Reply>,
    reel: Reel,
    closing: Closing,
}

impl Exchange<'_> {
    async fn carry(
        &mut self,
        mut call: Call,
        target: Target,
        decision: Decision,
        upload: &mut Upload,
        opening: Bytes,
    ) -> Result<Last, Stop> {
        let (lane, record) = (self.lane, self.record);
        record.durable(record.id.0).await?;
        let bodiless = upload.is_complete() && opening.is_empty() && !is_chunked(&call);
        let (origin, body) = (!bodiless).then(pipe).unzip();
        let sending = async {
            match origin {
                Some(origin) => upload.forward(opening, record, origin).await,
                None => Ok(()),
            }
        };
        let client = call.upgrade.take();
        let markers = if decision == Decision::InScope { &lane.core.policy.markers[..] } else { &[] };
        let outbound = Outbound::new(&call, &target, markers)?;
        let receiving = async {
            let Answer { mut response, head, link } = self.ask(&outbound, body.unwrap_or_else(Body::empty)).await?;
            let upgraded = response.status() == StatusCode::SWITCHING_PROTOCOLS;
            record.response(response.status().as_u16(), &head);
            let origin = upgraded.then(|| hyper::upgrade::on(&mut response));
            let (mut parts, body) = response.into_parts();
            let marked = matches!(lane.caller, Caller::Browser { .. });
            parts.headers = headers::for_client(&parts.headers, call.version, upgraded, marked);
            parts.version = call.version;
            let last = match origin.zip(client) {
                Some((origin, client)) => {
                    self.answer(Response::from_parts(parts, Body::empty()));
                    websocket::relay(&lane.core, record, &head.headers, client, origin, &mut self.closing).await?;
                    Last::Nothing
                }
                None if body.is_end_stream() => Last::Head(Response::from_parts(parts, Body::empty())),
                None => {
                    let (client, passed) = pipe();
                    self.answer(Response::from_parts(parts, passed));
                    self.download(body, client, &target).await?
                }
            };
            Ok::<_, Stop>((last, link))
        };
        let mut sent = false;
        let sending = sending.map(|outcome| outcome.inspect(|()| sent = true));
        let (last, link) = tokio::select! {
            biased;
            Err(stop) = sending => return Err(stop),
            received = receiving => received?,
        };
        if sent && upload.is_complete() {
            lane.pool.keep(link);
        }
        Ok(last)
    }

    async fn ask(&mut self, outbound: &Outbound<'_>, body: Body) -> Result<Answer, Stop> {
        let Some(reply) = &mut self.reply else { return Err(Stop::client_left()) };
        tokio::select! {
            biased;
            answer = upstream::ask(self.lane, outbound, body, &mut self.closing.ending.cause) => answer,
            () = reply.closed() => Err(Stop::client_left()),
        }
    }

    fn answer(&mut self, response: Response<Body>) {
        if let Some(reply) = self.reply.take() {
            answer(self.lane, self.record.id, reply, response);
        }
    }

    /// Passes the response's body on as it comes, and records it in pieces.
    async fn download(&mut self, mut body: Incoming, client: Inlet, target: &Target) -> Result<Last, Stop> {
        loop {
            let next = async {
                tokio::select! {
                    biased;
                    frame = body.frame() => Ok(frame),
                    () = client.gone() => Err(Stop::client_left()),
                }
            };
            let data = match self.flushing(next).await? {
                None => return Ok(Last::Frame(client, None)),
                Some(Ok(frame)) => match frame.into_data() {
                    Ok(data) => data,
                    Err(frame) => {
                        self.closing.ending.trailers = frame.trailers_ref().map(headers::lines).unwrap_or_default();
                        return Ok(Last::Frame(client, Some(frame)));
                    }
                },
                Some(Err(error)) => {
                    let message =
                        format!("The response of {} broke off: {}.", host_and_port(&target.url), explain(&error));
                    return Err(Stop::new(Fault::ResponseCut, message));
                }
            };
            let mut unwound = data.clone();
            while self.reel.fill(&mut unwound) {
                self.record.body(Part::Response, self.reel.take());
            }
            if body.is_end_stream() {
                return Ok(Last::Frame(client, Some(Frame::data(data))));
            }
            self.record.admit("The response's body", self.reel.total()).await?;
            self.flushing(client.send(data)).await.map_err(|_| Stop::client_left())?;
        }
    }

    /// Waits for `work`, and records the held bytes if that takes a while.
    async fn flushing<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        tokio::select! {
            biased;
            done = &mut work => return done,
            () = self.reel.due() => self.record.body(Part::Response, self.reel.take()),
        };
        work.await
    }
}

fn is_chunked(call: &Call) -> bool {
    call.head.headers.iter().any(|line| line.is("transfer-encoding"))
}
