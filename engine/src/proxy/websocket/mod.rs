//! An upgraded connection. Its bytes pass unchanged, and its messages are read on the way.

mod frames;
mod messages;
#[cfg(test)]
mod tests;

use std::{io, pin::pin, time::Duration};

use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use messages::{Message, MessageAssembler};
use sakshi_journal::{
    Seq,
    model::{Direction, Fault, Header, Opcode},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream, ReadHalf, WriteHalf, split},
    time::timeout,
};
use tokio_util::either::Either;

use super::{
    ProxyState,
    admission::Admission,
    error::ExchangeError,
    headers,
    recorder::{ExchangeRecorder, ExchangeSummary},
    request::ClientSocket,
};

/// Deflate expands a thousandfold at most, so this also bounds the work that one read can cause.
const READ_BYTES: usize = 16 << 10;

/// What a message costs the journal even when it is empty, and so counts towards the limit.
const EVENT_BYTES: u64 = 256;

/// How long one side may go on after the other has hung up.
const LINGER: Duration = Duration::from_secs(5);

type Socket = Either<TokioIo<Upgraded>, DuplexStream>;

/// Copies both ways until the connection ends. `agreed` are the headers of the origin's 101.
pub(super) async fn copy_both_ways(
    proxy: &ProxyState,
    recorder: &ExchangeRecorder<'_>,
    admission: &Admission<'_>,
    agreed: &[Header],
    client: ClientSocket,
    origin: OnUpgrade,
    summary: &mut ExchangeSummary,
) -> Result<(), ExchangeError> {
    let (from_client, to_client) = split(match client {
        ClientSocket::Upgraded(client) => Either::Left(TokioIo::new(
            client.await.map_err(|_| ExchangeError::client_left())?,
        )),
        ClientSocket::Local(client) => Either::Right(client),
    });
    let (from_origin, to_origin) = split(Either::Left(TokioIo::new(
        origin.await.map_err(origin_left)?,
    )));
    let deflate = agreed
        .iter()
        .filter(|line| line.is("sec-websocket-extensions"))
        .any(|line| {
            line.value
                .split(|&byte| byte == b';')
                .any(|part| headers::lists(part, "permessage-deflate"))
        });
    let copier = |direction, bytes| MessageCopier {
        recorder,
        admission,
        direction,
        messages: MessageAssembler::new(deflate, proxy.limits, proxy.message_memory.clone()),
        bytes,
        saw_close_frame: false,
    };
    let mut sent = copier(Direction::Sent, &mut summary.request_bytes);
    let mut received = copier(Direction::Received, &mut summary.response_bytes);
    let first_to_end = {
        let mut sending = pin!(sent.copy(from_client, to_origin));
        let mut receiving = pin!(received.copy(from_origin, to_client));
        let (ended, rest) = tokio::select! {
            ended = &mut sending => (ended?, receiving),
            ended = &mut receiving => (ended?, sending),
        };
        if let Ok(Err(error)) = timeout(LINGER, rest).await {
            return Err(error);
        }
        ended
    };
    match first_to_end {
        _ if sent.saw_close_frame || received.saw_close_frame => Ok(()),
        Side::Client => Err(ExchangeError::client_left()),
        Side::Origin => Err(origin_left("it sent no close frame")),
    }
}

fn origin_left(why: impl std::fmt::Display) -> ExchangeError {
    ExchangeError::new(
        Fault::ResponseCut,
        format!("The origin dropped the WebSocket: {why}."),
    )
}

enum Side {
    Client,
    Origin,
}

/// One direction of a WebSocket.
struct MessageCopier<'a> {
    recorder: &'a ExchangeRecorder<'a>,
    admission: &'a Admission<'a>,
    direction: Direction,
    messages: MessageAssembler,
    /// The total length of the messages so far, inflated.
    bytes: &'a mut u64,
    saw_close_frame: bool,
}

impl MessageCopier<'_> {
    /// Returns the side that hung up. The bytes that complete a message go to the origin only once
    /// it is durable.
    async fn copy(
        &mut self,
        mut from: ReadHalf<Socket>,
        mut to: WriteHalf<Socket>,
    ) -> Result<Side, ExchangeError> {
        let (reader, writer) = match self.direction {
            Direction::Sent => (Side::Client, Side::Origin),
            Direction::Received => (Side::Origin, Side::Client),
        };
        let mut buffer = vec![0; READ_BYTES];
        let mut on_wire = 0;
        let mut events = 0;
        while let Ok(count @ 1..) = from.read(&mut buffer).await {
            if self.direction == Direction::Sent {
                self.admission.wait_to_go_on().await?;
            }
            on_wire += count as u64;
            let mut unread = &buffer[..count];
            let mut newest = None;
            loop {
                self.recorder
                    .wait_to_record(
                        "The WebSocket",
                        on_wire.max(*self.bytes) + events * EVENT_BYTES,
                    )
                    .await?;
                let Some(message) = self.messages.next(&mut unread)? else {
                    break;
                };
                if self.direction == Direction::Sent
                    && matches!(message.opcode, Opcode::Text | Opcode::Binary)
                {
                    self.recorder.check_not_held()?;
                }
                newest = Some(self.append(message));
                events += 1;
            }
            if let (Some(seq), Direction::Sent) = (newest, self.direction) {
                self.recorder.durable(seq).await?;
            }
            if write(&mut to, &buffer[..count]).await.is_err() {
                return Ok(writer);
            }
            // Inflating does not count towards tokio's budget for a task, so yield by hand.
            tokio::task::yield_now().await;
        }
        to.shutdown().await.ok();
        Ok(reader)
    }

    fn append(&mut self, message: Message) -> Seq {
        let Message {
            opcode,
            content,
            length,
            cut,
        } = message;
        *self.bytes += length;
        self.saw_close_frame |= opcode == Opcode::Close;
        self.recorder.message(self.direction, opcode, cut, content)
    }
}

impl Drop for MessageCopier<'_> {
    /// However the connection ends, what came of its last message is recorded.
    fn drop(&mut self) {
        if let Some(message) = self.messages.unfinished() {
            self.append(message);
        }
    }
}

async fn write(to: &mut WriteHalf<Socket>, bytes: &[u8]) -> io::Result<()> {
    to.write_all(bytes).await?;
    to.flush().await
}
