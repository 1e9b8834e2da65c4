//! The origin's end of a WebSocket that is played from the record.

use std::sync::Arc;

use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use sakshi_journal::model::Opcode;
use sakshi_projections::playback::Conversation;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Message,
        protocol::{CloseFrame, Role},
    },
};

use super::RecordedOrigin;

/// Ends when the page has gone, or the record cannot be read.
pub(super) async fn play(
    origin: Arc<RecordedOrigin>,
    upgrade: OnUpgrade,
    mut conversation: Conversation,
) -> Option<()> {
    let stream = TokioIo::new(upgrade.await.ok()?);
    let mut socket = WebSocketStream::from_raw_socket(stream, Role::Server, None).await;
    let mut moved = origin.moved.subscribe();
    loop {
        let due = origin.read(|player, record| conversation.due(player, record));
        for (opcode, content) in due.ok()? {
            socket.send(message(opcode, content)).await.ok()?;
        }
        let heard = tokio::select! {
            heard = socket.next() => heard?.ok()?,
            _ = moved.changed() => continue,
        };
        if heard.is_text() || heard.is_binary() {
            let content = heard.into_data();
            let time = origin.page_time();
            origin
                .read(|player, record| conversation.hear(player, record, &content, time))
                .ok()?;
            origin.moved.send_replace(());
        }
    }
}

fn message(opcode: Opcode, content: Vec<u8>) -> Message {
    match opcode {
        Opcode::Text => Message::text(String::from_utf8_lossy(&content).into_owned()),
        Opcode::Binary => Message::binary(content),
        Opcode::Ping => Message::Ping(content.into()),
        Opcode::Pong => Message::Pong(content.into()),
        Opcode::Close => {
            Message::Close(
                content
                    .split_first_chunk()
                    .map(|(code, reason)| CloseFrame {
                        code: u16::from_be_bytes(*code).into(),
                        reason: String::from_utf8_lossy(reason).into_owned().into(),
                    }),
            )
        }
    }
}
