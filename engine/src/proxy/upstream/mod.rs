//! The origin's side of an exchange. Only a request that is in scope and durable comes here.

mod connection;
mod dial;
mod head_recorder;
mod outbound;
mod pool;
mod tls;

use connection::{OriginConnection, SendError};
pub(super) use dial::UpstreamProxy;
use hudsucker::Body;
use hyper::{
    Response, StatusCode,
    body::{Body as _, Incoming},
};
pub(super) use outbound::OutboundRequest;
pub(super) use pool::{PinnedConnection, Pool};
use sakshi_journal::model::{Fault, ResponseHead};
pub(super) use tls::{PROVIDER, TlsPolicy};

use super::{
    Caller,
    admission::Admission,
    error::{ExchangeError, causes, explain, host_and_port},
};

const REPEATED: &str =
    "A kept connection closed without an answer, so the request was sent again on a new one.";

/// A response whose body is still to come.
pub(super) struct OriginResponse {
    pub response: Response<Incoming>,
    pub head: ResponseHead,
    /// Dropping it closes the connection.
    pub connection: OriginConnection,
}

/// Sends the request and waits for the response's head. `remark` is set if it was sent twice.
///
/// A server may close a kept connection just as a request leaves, which looks the same as one that
/// read the request and hung up. Only a safe method without a body is then sent again, once.
pub(super) async fn send_request(
    caller: &Caller,
    admission: &Admission<'_>,
    outbound: &OutboundRequest<'_>,
    mut body: Body,
    remark: &mut Option<String>,
) -> Result<OriginResponse, ExchangeError> {
    let proxy = &caller.proxy;
    let policy = proxy.policy();
    let target = outbound.target;
    let repeatable = target.method.is_safe() && body.is_end_stream();
    policy.rate_limiter.wait(&target.address.host).await;
    admission.check()?;
    let mut connection = caller.pool.connection(caller, outbound, repeatable).await?;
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
                if connection.is_reused() && repeatable && received.is_empty() =>
            {
                policy.rate_limiter.wait(&target.address.host).await;
                *remark = Some(REPEATED.into());
                Body::empty()
            }
            Err(SendError::Unsent(_, error)) => return Err(failure(outbound, &error, &[])),
            Err(SendError::Failed(error, received)) => {
                return Err(failure(outbound, &error, &received));
            }
        };
        connection = caller.pool.new_connection(caller, outbound).await?;
    }
}

fn failure(outbound: &OutboundRequest, error: &hyper::Error, received: &[u8]) -> ExchangeError {
    let url = &outbound.target.url;
    // In TLS 1.3 a server turns a client certificate down after the handshake has seemed to
    // succeed.
    if let Some(alert) = causes(error).find(|cause| cause.is::<rustls::Error>()) {
        return ExchangeError::tls(url, alert);
    }
    let host_port = host_and_port(url);
    let why = explain(error);
    if error.is_parse() {
        // Only the first line: the rest may hold cookies, which would be shown unmasked here.
        let line = received
            .split(|byte| b"\r\n".contains(byte))
            .next()
            .unwrap_or_default();
        let line = line[..line.len().min(100)].escape_ascii();
        return ExchangeError::new(
            Fault::Malformed,
            format!("The response of {host_port} is malformed ({why}). It began \"{line}\"."),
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
