//! Opening a WebSocket without a page. It passes the proxy, and is recorded, like any other.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use hudsucker::Body;
use hyper::{StatusCode, Version};
use sakshi_journal::{
    ActionId, ExchangeId, Failure,
    model::{Header, RequestHead},
};
use tokio::{io::DuplexStream, sync::oneshot, time::timeout};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{Message, handshake::client::generate_key, protocol::Role},
};

use super::{
    CallerKind, Proxy, exchange,
    request::{ClientRequest, ClientSocket, HeaderCase},
    upload::Upload,
};

const BUFFER_BYTES: usize = 64 << 10;
/// For the handshake and the closing, beyond the time spent listening.
const HANDSHAKE_TIME: Duration = Duration::from_secs(15);
/// An origin that never falls silent is listened to this many times as long.
const LISTENING_ROUNDS: u32 = 4;

impl Proxy {
    /// Sends the handshake and the message, listens until the origin is silent for `silence`, and
    /// closes.
    pub async fn open_socket(
        &self,
        mut head: RequestHead,
        message: Option<Message>,
        action: ActionId,
        silence: Duration,
    ) -> (ExchangeId, Option<Failure>) {
        let replaced = [
            "connection",
            "sec-websocket-key",
            "sec-websocket-extensions",
        ];
        head.headers
            .retain(|header| !replaced.iter().any(|name| header.is(name)));
        head.headers.extend([
            Header::new("Connection", "Upgrade"),
            Header::new("Sec-WebSocket-Key", generate_key()),
        ]);
        let (ours, theirs) = tokio::io::duplex(BUFFER_BYTES);
        let request = ClientRequest {
            pinned: Default::default(),
            head,
            version: Version::HTTP_11,
            header_case: HeaderCase::Exact,
            upgrade: Some(ClientSocket::Local(theirs)),
        };
        let caller = self.new_caller(CallerKind::Resend {
            context: None,
            action,
        });
        let (reply, replied) = oneshot::channel();
        let time_limit = Some(HANDSHAKE_TIME + silence * LISTENING_ROUNDS);
        let sending = self.0.tasks.spawn(async move {
            exchange::run(
                &caller,
                request,
                &mut Upload::new(Body::empty()),
                reply,
                time_limit,
            )
            .await
        });
        match replied.await {
            Ok(response) if response.status() == StatusCode::SWITCHING_PROTOCOLS => {
                converse(ours, message, silence).await
            }
            Ok(response) => super::resend::drain(response).await,
            Err(_) => {}
        }
        sending
            .await
            .unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)))
    }
}

/// Whatever goes wrong here, the exchange records.
async fn converse(stream: DuplexStream, message: Option<Message>, silence: Duration) {
    let mut socket = WebSocketStream::from_raw_socket(stream, Role::Client, None).await;
    if let Some(message) = message {
        socket.send(message).await.ok();
    }
    let listen = async { while let Ok(Some(Ok(_))) = timeout(silence, socket.next()).await {} };
    timeout(silence * LISTENING_ROUNDS, listen).await.ok();
    socket.close(None).await.ok();
    timeout(silence, async {
        while let Some(Ok(_)) = socket.next().await {}
    })
    .await
    .ok();
}
