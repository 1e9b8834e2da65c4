//! The origin's side of an exchange. Only a request that is in scope and durable comes here.

mod client_certificate;
mod connection;
mod dial;
mod head_recorder;
mod issuers;
mod lenient;
mod outbound;
mod pool;
mod relay;
mod tls;
mod trust;

use bytes::Bytes;
use connection::{OriginConnection, SendError};
use head_recorder::Received;
use http_body_util::Full;
use hudsucker::Body;
use hyper::{
    Response, StatusCode,
    body::{Body as _, Incoming},
};
pub(super) use outbound::OutboundRequest;
pub(super) use pool::{PinnedConnection, Pool};
pub(super) use relay::UpstreamProxy;
use sakshi_journal::model::{Fault, ResponseHead};
pub(super) use tls::TlsPolicy;
pub(super) use trust::PROVIDER;

use super::{
    Caller,
    admission::Admission,
    error::{ExchangeError, causes, explain, host_and_port},
    recorder::ExchangeSummary,
};

const REPEATED: &str =
    "A kept connection closed without an answer, so the request was sent again on a new one.";

const REFUSED: &str =
    "The origin refused it unprocessed in HTTP/2, so it was sent again on a new connection.";
const MOST_REFUSALS: u32 = 3;

/// A response whose body is still to come.
pub(super) struct OriginResponse {
    pub response: Response<Incoming>,
    pub head: ResponseHead,
    /// Dropping it closes the connection.
    pub connection: OriginConnection,
}

/// Sends the request and waits for the response's head. `whole_body` is a copy of a small body.
/// The summary gets a remark if it was sent twice, and the bytes of an answer that cannot be read.
///
/// A server may close a kept connection just as a request leaves, which looks the same as one that
/// read the request and hung up. Only a safe method without a body is then sent again, once.
pub(super) async fn send_request(
    caller: &Caller,
    admission: &Admission<'_>,
    outbound: &OutboundRequest<'_>,
    mut body: Body,
    whole_body: Option<Bytes>,
    summary: &mut ExchangeSummary,
) -> Result<OriginResponse, ExchangeError> {
    let proxy = &caller.proxy;
    let policy = proxy.policy();
    let target = outbound.target;
    let repeatable = target.method.is_safe() && body.is_end_stream();
    policy.rate_limiter.wait(&target.address.host).await;
    admission.check()?;
    let mut connection = caller.pool.connection(caller, outbound, repeatable).await?;
    let mut refusals = 0;
    loop {
        proxy.journal.check()?;
        admission.check()?;
        body = match connection.send(outbound, body).await {
            Ok((response, _))
                if response.status() == StatusCode::SWITCHING_PROTOCOLS && !outbound.websocket =>
            {
                let message = format!("{} switched protocols unasked.", host_and_port(&target.url));
                return Err(ExchangeError::new(Fault::Malformed, message));
            }
            Ok((response, head)) => {
                return Ok(OriginResponse {
                    response,
                    head,
                    connection,
                });
            }
            Err(SendError::Unsendable(error)) => return Err(error),
            Err(SendError::Unsent(body, _)) if connection.is_reused() => body,
            Err(SendError::Failed(_, received))
                if connection.is_reused() && repeatable && received.bytes.is_empty() =>
            {
                policy.rate_limiter.wait(&target.address.host).await;
                summary.ending.cause = Some(REPEATED.into());
                Body::empty()
            }
            Err(SendError::Failed(error, _))
                if refusals < MOST_REFUSALS
                    && let Some(refusal) = refusal_in(&error)
                    && let Some(bytes) = whole_body.clone() =>
            {
                refusals += 1;
                if refusal == h2::Reason::HTTP_1_1_REQUIRED {
                    caller.pool.require_http1(&target.address);
                }
                policy.rate_limiter.wait(&target.address.host).await;
                summary.ending.cause = Some(REFUSED.into());
                Full::new(bytes).into()
            }
            Err(SendError::Unsent(_, error)) => {
                return Err(failure(outbound, &error, &Received::default()));
            }
            Err(SendError::Failed(error, received)) => {
                let error = failure(outbound, &error, &received);
                summary.response_bytes = received.bytes.len() as u64;
                summary.rest = received.bytes.into();
                return Err(error);
            }
        };
        connection = caller.pool.new_connection(caller, outbound).await?;
    }
}

/// The reason of an HTTP/2 origin that promises not to have processed the request. A `GOAWAY` fails
/// only the streams after the last that it names.
fn refusal_in(error: &hyper::Error) -> Option<h2::Reason> {
    let error = causes(error).find_map(|cause| cause.downcast_ref::<h2::Error>())?;
    let reason = error.reason().filter(|_| error.is_remote())?;
    let is_unprocessed =
        [h2::Reason::REFUSED_STREAM, h2::Reason::HTTP_1_1_REQUIRED].contains(&reason);
    (is_unprocessed || error.is_go_away()).then_some(reason)
}

fn failure(outbound: &OutboundRequest, error: &hyper::Error, received: &Received) -> ExchangeError {
    let url = &outbound.target.url;
    // In TLS 1.3 a server turns a client certificate down after the handshake has seemed to
    // succeed.
    if let Some(alert) = causes(error).find(|cause| cause.is::<openssl::ssl::Error>()) {
        return ExchangeError::tls(url, alert);
    }
    let host_port = host_and_port(url);
    let why = received.flaw.map_or_else(|| explain(error), String::from);
    if error.is_parse() || received.flaw.is_some() {
        // Only the first line: the rest may hold cookies, which would be shown unmasked here.
        let line = received
            .bytes
            .split(|byte| b"\r\n".contains(byte))
            .next()
            .unwrap_or_default();
        let line = line[..line.len().min(100)].escape_ascii();
        return ExchangeError::new(
            Fault::Malformed,
            format!(
                "The response of {host_port} is malformed ({why}). It began \"{line}\", and is kept as the body."
            ),
        );
    }
    let mut error = ExchangeError::new(
        Fault::ResponseCut,
        format!("{host_port} gave no response: {why}."),
    );
    error.failure.next =
        "The request may have reached it. Look at its effects before you repeat it.".into();
    error
}
