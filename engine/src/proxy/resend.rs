//! Resends: requests that the agent composed. They are checked and recorded like all others.

use std::{
    io::{self, Read},
    time::Duration,
};

use bytes::Bytes;
use futures_util::stream;
use http_body_util::{BodyExt, Full};
use hudsucker::Body;
use hyper::Version;
use sakshi_journal::{
    ActionId, CHUNK_BYTES, ContextId, ExchangeId, Failure,
    model::{Header, RequestHead},
};
use tokio::sync::{mpsc, oneshot};

use super::{
    CallerKind, Proxy, exchange, headers,
    request::{ClientRequest, HeaderCase},
    upload::Upload,
};

/// The body of a resend.
pub(crate) enum Payload {
    Bytes(Bytes),
    Reader {
        source: Box<dyn Read + Send>,
        length: u64,
    },
}

impl Proxy {
    /// Sends one request, once, on a connection of its own, and follows no redirect. The response
    /// is recorded to its end or until `time_limit` has passed. Running out of time is a failure
    /// only if no response had begun.
    pub async fn send(
        &self,
        mut head: RequestHead,
        body: Payload,
        context: Option<ContextId>,
        action: ActionId,
        time_limit: Duration,
    ) -> (ExchangeId, Option<Failure>) {
        let caller = self.new_caller(CallerKind::Resend { context, action });
        let (length, body) = body.open();
        set_length(&mut head, length);
        let version = [Version::HTTP_10, Version::HTTP_2]
            .into_iter()
            .find(|&version| headers::protocol(version) == head.protocol)
            .unwrap_or(Version::HTTP_11);
        let request = ClientRequest {
            pinned: Default::default(),
            head,
            version,
            header_case: HeaderCase::Exact,
            upgrade: None,
        };
        let (reply, replied) = oneshot::channel();
        // A task, so that the exchange is closed in good order even if this future is dropped.
        let sending = self.0.tasks.spawn(async move {
            exchange::run(
                &caller,
                request,
                &mut Upload::new(body),
                reply,
                Some(time_limit),
            )
            .await
        });
        if let Ok(response) = replied.await {
            drain(response).await;
        }
        sending
            .await
            .unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)))
    }
}

/// A response is recorded as it is read.
pub(super) async fn drain(mut response: hyper::Response<Body>) {
    while let Some(Ok(_)) = response.frame().await {}
}

/// Leaves one correct `Content-Length`, in the place of the first, and no `Transfer-Encoding`.
fn set_length(head: &mut RequestHead, length: u64) {
    let value = length.to_string().into_bytes();
    head.headers.retain(|line| !line.is("transfer-encoding"));
    let had_length = headers::replace_lines(&mut head.headers, "content-length", value.clone());
    let needs_length = length > 0 || ["POST", "PUT", "PATCH"].contains(&&*head.method);
    if needs_length && !had_length {
        head.headers.push(Header::new("Content-Length", value));
    }
}

impl Payload {
    fn open(self) -> (u64, Body) {
        match self {
            Self::Bytes(bytes) => (bytes.len() as u64, Full::new(bytes).into()),
            Self::Reader { length: 0, .. } => (0, Body::empty()),
            Self::Reader { source, length } => {
                let (pieces, mut read) = mpsc::channel(1);
                tokio::task::spawn_blocking(move || read_pieces(source, length, &pieces));
                (
                    length,
                    Body::from_stream(stream::poll_fn(move |cx| read.poll_recv(cx))),
                )
            }
        }
    }
}

fn read_pieces(mut source: impl Read, mut left: u64, pieces: &mpsc::Sender<io::Result<Vec<u8>>>) {
    while left > 0 {
        let mut piece = vec![0; left.min(CHUNK_BYTES as u64) as usize];
        left -= piece.len() as u64;
        let read = source.read_exact(&mut piece).map(|()| piece);
        let failed = read.is_err();
        if pieces.blocking_send(read).is_err() || failed {
            return;
        }
    }
}
