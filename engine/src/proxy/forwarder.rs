//! Forwards a request that has passed the gate, and passes the response to the client.

use std::time::Duration;

use bytes::Bytes;

use http_body_util::BodyExt;
use hudsucker::Body;
use hyper::{
    Response, StatusCode, Version,
    body::{Body as _, Frame, Incoming},
};
use sakshi_journal::{
    ExchangeId,
    model::{Challenge, Decision, Fault, Part, ResponseHead},
};

use super::{
    Caller, CallerKind,
    admission::Admission,
    body_channel::{BodySender, body_channel},
    chunker::BodyChunker,
    error::{ExchangeError, explain},
    exchange::ResponseSender,
    headers,
    recorder::{ExchangeRecorder, ExchangeSummary},
    request::{ClientRequest, ClientSocket, Target},
    upload::Upload,
    upstream::{self, OriginResponse, OutboundRequest},
    websocket,
};

/// A stream that pauses this long has its bytes recorded, so that it can be read while it is open.
const STREAM_IDLE: Duration = Duration::from_millis(100);

/// The same for a body of known length, where a piece cut short by a slow network would be stored
/// twice.
const FILE_IDLE: Duration = Duration::from_secs(1);

/// A client may leave once it has seen the status. The origin's answer is still evidence, so the
/// rest of it is recorded if its length is known and at most this.
const REST_BYTES: u64 = 1 << 20;

/// How long that rest is waited for.
const REST_TIMEOUT: Duration = Duration::from_secs(1);

/// The end of a response. The client gets it only after `Finished` is appended, so a client that
/// has a whole response can rely on a whole record.
pub(super) enum ResponseEnd {
    Head(Response<Body>),
    Frame(BodySender, Option<Frame<Bytes>>),
    Nothing,
}

/// Holds what the `Finished` event needs, so that it survives when forwarding is cancelled.
pub(super) struct Forwarder<'a> {
    caller: &'a Caller,
    recorder: &'a ExchangeRecorder<'a>,
    /// Taken when the origin's head goes to the client.
    pub reply: Option<ResponseSender>,
    pub chunker: BodyChunker,
    pub summary: ExchangeSummary,
}

impl<'a> Forwarder<'a> {
    pub fn new(
        caller: &'a Caller,
        recorder: &'a ExchangeRecorder<'a>,
        reply: ResponseSender,
    ) -> Self {
        Self {
            caller,
            recorder,
            reply: Some(reply),
            chunker: BodyChunker::new(STREAM_IDLE),
            summary: ExchangeSummary::default(),
        }
    }

    /// Nothing is resolved or dialled until the request is durable.
    pub async fn forward(
        &mut self,
        mut request: ClientRequest,
        target: Target,
        admission: &Admission<'_>,
        upload: &mut Upload,
        first_piece: Bytes,
    ) -> Result<ResponseEnd, ExchangeError> {
        let caller = self.caller;
        let recorder = self.recorder;
        recorder.durable(recorder.id.0).await?;
        let bodiless = upload.is_complete() && first_piece.is_empty() && !is_chunked(&request);
        let whole_body = upload.is_complete().then(|| first_piece.clone());
        let (origin, body) = if bodiless {
            (None, Body::empty())
        } else {
            let (origin, body) = body_channel();
            (Some(origin), body)
        };
        let sending = async {
            match origin {
                Some(origin) => {
                    upload
                        .forward(first_piece, recorder, admission, origin)
                        .await
                }
                None => Ok(()),
            }
        };
        let client = request.upgrade.take();
        let policy = caller.proxy.policy();
        let operator_headers = if admission.decide().0 == Decision::InScope {
            &policy.operator_headers[..]
        } else {
            &[]
        };
        let outbound = OutboundRequest::new(&request, &target, operator_headers)?;
        let receiving = async {
            let OriginResponse {
                mut response,
                head,
                connection,
            } = self
                .send_request(admission, &outbound, body, whole_body)
                .await?;
            recorder.response(response.status().as_u16(), &head);
            if response.status() == StatusCode::UNAUTHORIZED
                && self.would_hang_on(&request, &head).await
            {
                headers::disguise_challenges(response.headers_mut());
            }
            let end = self
                .pass_response(admission, response, &head, request.version, client)
                .await?;
            Ok::<_, ExchangeError>((end, connection))
        };
        let mut sent = false;
        let sending = async {
            sending.await?;
            sent = true;
            Ok(())
        };
        let (end, connection) = tokio::select! {
            biased;
            Err(error) = sending => return Err(error),
            received = receiving => received?,
        };
        if sent && upload.is_complete() {
            caller.pool.take_back(connection, &outbound);
        }
        Ok(end)
    }

    /// Whether the answer is a challenge to a browser that has no credentials for it.
    async fn would_hang_on(&self, request: &ClientRequest, answer: &ResponseHead) -> bool {
        let (CallerKind::Browser { watcher, .. }, Some(challenge)) =
            (&self.caller.kind, Challenge::strongest(&answer.headers))
        else {
            return false;
        };
        let had_credentials = request.auth_scheme().is_some();
        !watcher
            .will_answer(
                self.recorder.id,
                &request.head.url,
                &challenge,
                had_credentials,
            )
            .await
    }

    /// Resolves if the client leaves before it has a response.
    pub async fn client_left(&mut self) {
        if let Some(reply) = &mut self.reply {
            reply.closed().await;
        }
    }

    async fn send_request(
        &mut self,
        admission: &Admission<'_>,
        outbound: &OutboundRequest<'_>,
        body: Body,
        whole_body: Option<Bytes>,
    ) -> Result<OriginResponse, ExchangeError> {
        let Some(reply) = &mut self.reply else {
            return Err(ExchangeError::client_left());
        };
        let summary = &mut self.summary;
        tokio::select! {
            biased;
            sent = upstream::send_request(self.caller, admission, outbound, body, whole_body, summary) => sent,
            () = reply.closed() => Err(ExchangeError::client_left()),
        }
    }

    /// Hands the origin's response to a client that speaks `version`.
    async fn pass_response(
        &mut self,
        admission: &Admission<'_>,
        mut response: Response<Incoming>,
        head: &ResponseHead,
        version: Version,
        client: Option<ClientSocket>,
    ) -> Result<ResponseEnd, ExchangeError> {
        let upgraded = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        let origin = upgraded.then(|| hyper::upgrade::on(&mut response));
        let (mut parts, mut body) = response.into_parts();
        let for_browser = matches!(self.caller.kind, CallerKind::Browser { .. });
        parts.headers = headers::for_client(&parts.headers, parts.status, version, for_browser);
        parts.version = version;
        if let Some((origin, client)) = origin.zip(client) {
            self.send_head(Response::from_parts(parts, Body::empty()));
            websocket::copy_both_ways(
                &self.caller.proxy,
                self.recorder,
                admission,
                &head.headers,
                client,
                origin,
                &mut self.summary,
            )
            .await?;
            return Ok(ResponseEnd::Nothing);
        }
        if body.is_end_stream() {
            return Ok(ResponseEnd::Head(Response::from_parts(
                parts,
                Body::empty(),
            )));
        }
        let (client, passed) = body_channel();
        self.send_head(Response::from_parts(parts, passed));
        let ended = self.download(&mut body, client).await;
        let rest = body.size_hint().exact().filter(|rest| *rest <= REST_BYTES);
        if rest.is_some()
            && ended
                .as_ref()
                .is_err_and(|error| error.fault == Fault::ClientLeft)
        {
            tokio::time::timeout(REST_TIMEOUT, self.record_rest(&mut body))
                .await
                .ok();
        }
        ended
    }

    async fn record_rest(&mut self, body: &mut Incoming) {
        while let Some(Ok(Ok(data))) = body.frame().await.map(|frame| frame.map(Frame::into_data)) {
            self.record_data(data);
        }
    }

    fn record_data(&mut self, mut data: Bytes) {
        while self.chunker.fill(&mut data) {
            self.recorder.body(Part::Response, self.chunker.take());
        }
    }

    fn send_head(&mut self, response: Response<Body>) {
        if let Some(reply) = self.reply.take() {
            send_head(self.caller, self.recorder.id, reply, response);
        }
    }

    /// Passes the response's body on as it comes, and records it in pieces.
    async fn download(
        &mut self,
        body: &mut Incoming,
        client: BodySender,
    ) -> Result<ResponseEnd, ExchangeError> {
        if body.size_hint().exact().is_some() {
            self.chunker.idle = FILE_IDLE;
        }
        loop {
            let next = async {
                tokio::select! {
                    biased;
                    frame = body.frame() => Ok(frame),
                    () = client.receiver_dropped() => Err(ExchangeError::client_left()),
                }
            };
            let data = match self.record_while_waiting(next).await? {
                None => return Ok(ResponseEnd::Frame(client, None)),
                Some(Ok(frame)) => match frame.into_data() {
                    Ok(data) => data,
                    Err(frame) => {
                        let trailers = frame.into_trailers().unwrap_or_default();
                        self.summary.ending.trailers = headers::lines(&trailers);
                        let passed = Frame::trailers(headers::trailers_for_client(&trailers));
                        return Ok(ResponseEnd::Frame(client, Some(passed)));
                    }
                },
                Some(Err(error)) => {
                    let message = format!("The response broke off: {}.", explain(&error));
                    return Err(ExchangeError::new(Fault::ResponseCut, message));
                }
            };
            self.record_data(data.clone());
            if body.is_end_stream() {
                return Ok(ResponseEnd::Frame(client, Some(Frame::data(data))));
            }
            self.recorder
                .wait_to_record("The response's body", self.chunker.total())
                .await?;
            self.record_while_waiting(client.send(data))
                .await
                .map_err(|_| ExchangeError::client_left())?;
        }
    }

    /// Waits for `work`, and records the held bytes if that takes a while.
    async fn record_while_waiting<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        tokio::select! {
            biased;
            done = &mut work => return done,
            () = self.chunker.due() => self.recorder.body(Part::Response, self.chunker.take()),
        };
        work.await
    }
}

fn is_chunked(request: &ClientRequest) -> bool {
    request
        .head
        .headers
        .iter()
        .any(|line| line.is("transfer-encoding"))
}

/// Every head that a client gets, the origin's or Sakshi's, goes through here.
pub(super) fn send_head(
    caller: &Caller,
    exchange: ExchangeId,
    reply: ResponseSender,
    mut response: Response<Body>,
) {
    if let CallerKind::Browser { .. } = caller.kind {
        headers::add_exchange_id(response.headers_mut(), exchange);
    }
    reply.send(response).ok();
}
