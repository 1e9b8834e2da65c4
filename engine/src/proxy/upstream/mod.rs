//! The origin's leg of an exchange. Only a request that is in scope and durable comes here.

mod dial;
mod link;
mod outbound;
mod pool;
mod tap;
mod tls;

pub(super) use dial::Relay;
use hudsucker::Body;
use hyper::{
    Response, StatusCode,
    body::{Body as _, Incoming},
};
use link::{Link, Unanswered};
pub(super) use outbound::Outbound;
pub(super) use pool::Pool;
use sakshi_journal::model::{Fault, ResponseHead};
pub(super) use tls::{PROVIDER, Trust};

use super::{
    Lane,
    stop::{Stop, causes, explain, host_and_port},
};

const REPEATED: &str =
    "A kept connection closed without an answer, so the request was sent again on a new one.";

/// A response whose body is still to come.
pub(super) struct Answer {
    pub response: Response<Incoming>,
    pub head: ResponseHead,
    /// Dropping it closes the connection.
    pub link: Link,
}

/// Sends the request and waits for the response's head. `remark` is set if it was sent twice.
///
/// A server may close a kept connection just as a request leaves, which looks the same as one that
/// read the request and hung up. Only a safe method without a body is then sent again, once.
pub(super) async fn ask(
    lane: &Lane,
    outbound: &Outbound<'_>,
    mut body: Body,
    remark: &mut Option<String>,
) -> Result<Answer, Stop> {
    let (core, target) = (&lane.core, outbound.target);
    let repeatable = target.method.is_safe() && body.is_end_stream();
    core.pace.wait(&target.address.machine).await;
    let mut link = lane.pool.link(core, outbound, repeatable).await?;
    loop {
        core.journal.check()?;
        body = match link.send(outbound, body).await {
            Ok((response, _))
                if response.status() == StatusCode::SWITCHING_PROTOCOLS && !outbound.websocket =>
            {
                let message = format!("{} switched protocols unasked.", host_and_port(&target.url));
                return Err(Stop::new(Fault::Malformed, message));
            }
            Ok((response, head)) => {
                return Ok(Answer {
                    response,
                    head,
                    link,
                });
            }
            Err(Unanswered::Unsendable(stop)) => return Err(stop),
            Err(Unanswered::Unsent(body, _)) if link.is_reused() => body,
            Err(Unanswered::Failed(_, received))
                if link.is_reused() && repeatable && received.is_empty() =>
            {
                core.pace.wait(&target.address.machine).await;
                *remark = Some(REPEATED.into());
                Body::empty()
            }
            Err(Unanswered::Unsent(_, error)) => return Err(failure(outbound, &error, &[])),
            Err(Unanswered::Failed(error, received)) => {
                return Err(failure(outbound, &error, &received));
            }
        };
        link = lane.pool.new_link(core, outbound).await?;
    }
}

fn failure(outbound: &Outbound, error: &hyper::Error, received: &[u8]) -> Stop {
    let url = &outbound.target.url;
    // In TLS 1.3 a server turns a client certificate down after the handshake has seemed to
    // succeed.
    if let Some(alert) = causes(error).find(|cause| cause.is::<rustls::Error>()) {
        return Stop::tls(url, alert);
    }
    let (place, why) = (host_and_port(url), explain(error));
    if error.is_parse() {
        // Only the first line: the rest may hold cookies, which would be shown unmasked here.
        let line = received
            .split(|byte| b"\r\n".contains(byte))
            .next()
            .unwrap_or_default();
        let line = line[..line.len().min(100)].escape_ascii();
        return Stop::new(
            Fault::Malformed,
            format!("The response of {place} is malformed ({why}). It began \"{line}\"."),
        );
    }
    let mut stop = Stop::new(
        Fault::ResponseCut,
        format!("{place} gave no response: {why}."),
    );
    stop.failure.next =
        "The request may have reached it. Look at its effects before you repeat it.".into();
    stop
}
