//! A request that has passed the scope check, on its way to the origin, and the response on its way
//! back.

use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http_body_util::BodyExt;
use hudsucker::Body;
use hyper::{
    Response, StatusCode, Version,
    body::{Body as _, Frame, Incoming},
    upgrade::OnUpgrade,
};
use sakshi_journal::{ExchangeId, model::*};

use super::{
    Caller, Lane,
    call::{Call, Target},
    exchange::Reply,
    headers,
    pipe::{Inlet, pipe},
    record::{Closing, Record},
    reel::Reel,
    stop::{Stop, explain},
    upload::Upload,
    upstream::{self, Answer, Outbound},
    websocket,
};

/// A stream that pauses this long has its bytes recorded, so that it can be read while it is open.
const STREAM_IDLE: Duration = Duration::from_millis(100);

/// The same for a body of known length, where a piece cut short by a slow network would be stored
/// twice.
const FILE_IDLE: Duration = Duration::from_secs(1);

/// A client may leave once it has seen the status. What the origin answered is evidence all the
/// same, so a short rest of known length is waited for.
const REST_BYTES: u64 = 1 << 20;
const REST_PATIENCE: Duration = Duration::from_secs(1);

/// What the client gets only after `Finished` is appended, so that whoever has a whole response
/// finds a whole record.
pub(super) enum Last {
    Head(Response<Body>),
    Frame(Inlet, Option<Frame<Bytes>>),
    Nothing,
}

/// What outlives the work of an exchange, wherever that is stopped.
pub(super) struct Transit<'a> {
    lane: &'a Lane,
    record: &'a Record<'a>,
    /// Taken when the origin's head goes to the client.
    pub reply: Option<Reply>,
    pub reel: Reel,
    pub closing: Closing,
}

impl<'a> Transit<'a> {
    pub fn new(lane: &'a Lane, record: &'a Record<'a>, reply: Reply) -> Self {
        Self {
            lane,
            record,
            reply: Some(reply),
            reel: Reel::new(STREAM_IDLE),
            closing: Closing::default(),
        }
    }

    /// Nothing is resolved or dialled until the request is durable.
    pub async fn carry(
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
        let markers = if decision == Decision::InScope {
            &lane.core.policy.markers[..]
        } else {
            &[]
        };
        let outbound = Outbound::new(&call, &target, markers)?;
        let receiving = async {
            let Answer {
                response,
                head,
                link,
            } = self
                .ask(&outbound, body.unwrap_or_else(Body::empty))
                .await?;
            record.response(response.status().as_u16(), &head);
            Ok::<_, Stop>((
                self.pass(response, &head, call.version, client).await?,
                link,
            ))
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
        let Some(reply) = &mut self.reply else {
            return Err(Stop::client_left());
        };
        tokio::select! {
            biased;
            answer = upstream::ask(self.lane, outbound, body, &mut self.closing.ending.cause) => answer,
            () = reply.closed() => Err(Stop::client_left()),
        }
    }

    /// Hands the origin's response to a client that speaks `version`.
    async fn pass(
        &mut self,
        mut response: Response<Incoming>,
        head: &ResponseHead,
        version: Version,
        client: Option<OnUpgrade>,
    ) -> Result<Last, Stop> {
        let upgraded = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        let origin = upgraded.then(|| hyper::upgrade::on(&mut response));
        let (mut parts, mut body) = response.into_parts();
        let marked = matches!(self.lane.caller, Caller::Browser { .. });
        parts.headers = headers::for_client(&parts.headers, version, upgraded, marked);
        parts.version = version;
        if let Some((origin, client)) = origin.zip(client) {
            self.answer(Response::from_parts(parts, Body::empty()));
            websocket::relay(
                &self.lane.core,
                self.record,
                &head.headers,
                client,
                origin,
                &mut self.closing,
            )
            .await?;
            return Ok(Last::Nothing);
        }
        if body.is_end_stream() {
            return Ok(Last::Head(Response::from_parts(parts, Body::empty())));
        }
        let (client, passed) = pipe();
        self.answer(Response::from_parts(parts, passed));
        let ended = self.download(&mut body, client).await;
        let rest = body.size_hint().exact().filter(|rest| *rest <= REST_BYTES);
        if rest.is_some()
            && ended
                .as_ref()
                .is_err_and(|stop| stop.fault == Fault::ClientLeft)
        {
            tokio::time::timeout(REST_PATIENCE, self.record_rest(&mut body))
                .await
                .ok();
        }
        ended
    }

    async fn record_rest(&mut self, body: &mut Incoming) {
        while let Some(Ok(Ok(data))) = body.frame().await.map(|frame| frame.map(Frame::into_data)) {
            self.wind(data);
        }
    }

    fn wind(&mut self, mut data: Bytes) {
        while self.reel.fill(&mut data) {
            self.record.body(Part::Response, self.reel.take());
        }
    }

    fn answer(&mut self, response: Response<Body>) {
        if let Some(reply) = self.reply.take() {
            answer(self.lane, self.record.id, reply, response);
        }
    }

    /// Passes the response's body on as it comes, and records it in pieces.
    async fn download(&mut self, body: &mut Incoming, client: Inlet) -> Result<Last, Stop> {
        if body.size_hint().exact().is_some() {
            self.reel.idle = FILE_IDLE;
        }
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
                        self.closing.ending.trailers =
                            frame.trailers_ref().map(headers::lines).unwrap_or_default();
                        return Ok(Last::Frame(client, Some(frame)));
                    }
                },
                Some(Err(error)) => {
                    let message = format!("The response broke off: {}.", explain(&error));
                    return Err(Stop::new(Fault::ResponseCut, message));
                }
            };
            self.wind(data.clone());
            if body.is_end_stream() {
                return Ok(Last::Frame(client, Some(Frame::data(data))));
            }
            self.record
                .admit("The response's body", self.reel.total())
                .await?;
            self.flushing(client.send(data))
                .await
                .map_err(|_| Stop::client_left())?;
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
    call.head
        .headers
        .iter()
        .any(|line| line.is("transfer-encoding"))
}

/// Every head that a client gets, the origin's or Sakshi's, goes through here.
pub(super) fn answer(
    lane: &Lane,
    exchange: ExchangeId,
    reply: Reply,
    mut response: Response<Body>,
) {
    if let Caller::Browser { .. } = lane.caller {
        headers::mark(response.headers_mut(), exchange);
    }
    reply.send(response).ok();
}
