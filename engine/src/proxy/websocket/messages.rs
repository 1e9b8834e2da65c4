//! Joins frames into messages and inflates them (RFC 7692), within the limits.

use std::sync::Arc;

use flate2::{Decompress, FlushDecompress, Status};
use sakshi_journal::model::{Fault, Opcode};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::frames::{FrameParser, Piece, Violation};
use crate::proxy::{Limits, error::ExchangeError};

/// A sender leaves these bytes off the end of each compressed message.
const DEFLATE_TAIL: [u8; 4] = [0, 0, 0xff, 0xff];

/// How far back deflate can refer.
const WINDOW_BYTES: usize = 32 << 10;

#[derive(Debug, PartialEq)]
pub(super) struct Message {
    pub opcode: Opcode,
    pub content: Vec<u8>,
    /// The full length, including what was cut from `content`.
    pub length: u64,
    pub cut: bool,
}

/// The messages of one direction.
pub(super) struct MessageAssembler {
    frames: FrameParser,
    /// Present if compression was agreed. One state serves whether or not the sender keeps its own.
    inflater: Option<Inflater>,
    /// The payload so far of a control frame, which may come between the fragments of a message.
    control: Vec<u8>,
    open: Option<PartialMessage>,
    limits: Limits,
    memory: Arc<Semaphore>,
}

struct PartialMessage {
    message: Message,
    compressed: bool,
    /// Its share of the memory for unfinished messages.
    held: Option<OwnedSemaphorePermit>,
}

impl MessageAssembler {
    pub fn new(deflate: bool, limits: Limits, memory: Arc<Semaphore>) -> Self {
        let inflater = deflate.then(|| Inflater {
            state: Decompress::new(false),
            window: Vec::new(),
            ended: false,
        });
        Self {
            frames: FrameParser::default(),
            inflater,
            control: Vec::new(),
            open: None,
            limits,
            memory,
        }
    }

    /// Takes bytes from `input` up to the end of a message, or all of them.
    pub fn next(&mut self, input: &mut &[u8]) -> Result<Option<Message>, ExchangeError> {
        while let Some(piece) = self.frames.next(input).map_err(malformed)? {
            let message = self.add(piece).map_err(malformed)?;
            if self
                .open
                .as_ref()
                .is_some_and(|open| open.message.length > self.limits.message_bytes)
            {
                return Err(ExchangeError::too_large(
                    "A WebSocket message",
                    self.limits.message_bytes,
                ));
            }
            if message.is_some() {
                return Ok(message);
            }
        }
        Ok(None)
    }

    /// The message that has begun and not ended.
    pub fn unfinished(&mut self) -> Option<Message> {
        self.open.take().map(|open| Message {
            cut: true,
            ..open.message
        })
    }

    fn add(&mut self, piece: Piece) -> Result<Option<Message>, Violation> {
        let Piece {
            head,
            data,
            starts_frame,
            ends_frame,
        } = piece;
        if let Some(opcode) = head.opcode.filter(|_| head.is_control()) {
            self.control.extend(data);
            let content = ends_frame.then(|| std::mem::take(&mut self.control));
            return Ok(content.map(|content| Message {
                opcode,
                length: content.len() as u64,
                content,
                cut: false,
            }));
        }
        if let Some(opcode) = head.opcode.filter(|_| starts_frame) {
            if self.open.is_some() {
                return Err("a message begins inside another");
            }
            let message = Message {
                opcode,
                content: Vec::new(),
                length: 0,
                cut: false,
            };
            self.open = Some(PartialMessage {
                message,
                compressed: head.compressed,
                held: None,
            });
        }
        let open = self
            .open
            .as_mut()
            .ok_or("a fragment continues no message")?;
        let ends = ends_frame && head.last;
        let inflater = self.inflater.as_mut().filter(|_| open.compressed);
        let mut keep =
            |bytes: &[u8]| open.keep(bytes, self.limits.kept_message_bytes, &self.memory);
        match inflater {
            Some(inflater) => {
                inflater.inflate(&data, &mut keep)?;
                if ends {
                    inflater.end_message(&mut keep)?;
                }
            }
            None => keep(&data),
        }
        Ok(self.open.take_if(|_| ends).map(|open| open.message))
    }
}

impl PartialMessage {
    fn keep(&mut self, bytes: &[u8], limit: usize, memory: &Arc<Semaphore>) {
        let message = &mut self.message;
        message.length += bytes.len() as u64;
        if message.cut {
            return;
        }
        let count = bytes.len().min(limit - message.content.len());
        // A small message is always kept, so that large ones on other sockets cannot hide it.
        if message.content.len() + count > WINDOW_BYTES {
            match (
                memory.clone().try_acquire_many_owned(count as u32),
                &mut self.held,
            ) {
                (Ok(more), Some(held)) => held.merge(more),
                (Ok(first), held) => *held = Some(first),
                (Err(_), _) => {
                    message.cut = true;
                    return;
                }
            }
        }
        message.content.extend_from_slice(&bytes[..count]);
        message.cut = count < bytes.len();
    }
}

struct Inflater {
    state: Decompress,
    /// At least the last [`WINDOW_BYTES`] that came out.
    window: Vec<u8>,
    /// This message had a final block, after which the state takes no more.
    ended: bool,
}

impl Inflater {
    fn inflate(&mut self, mut input: &[u8], keep: &mut impl FnMut(&[u8])) -> Result<(), Violation> {
        let mut output = [0; 8 << 10];
        while !self.ended {
            let read = self.state.total_in();
            let written = self.state.total_out();
            let status = self
                .state
                .decompress(input, &mut output, FlushDecompress::None);
            self.ended =
                status.map_err(|_| "a compressed message does not inflate")? == Status::StreamEnd;
            let read = self.state.total_in() - read;
            let written = self.state.total_out() - written;
            if read == 0 && written == 0 {
                break;
            }
            input = &input[read as usize..];
            keep(&output[..written as usize]);
            if self.window.len() > 2 * WINDOW_BYTES {
                self.window.drain(..self.window.len() - WINDOW_BYTES);
            }
            self.window.extend_from_slice(&output[..written as usize]);
        }
        Ok(())
    }

    fn end_message(&mut self, keep: &mut impl FnMut(&[u8])) -> Result<(), Violation> {
        self.inflate(&DEFLATE_TAIL, keep)?;
        if !std::mem::take(&mut self.ended) {
            return Ok(());
        }
        // The next message may still refer back, so a new state is given the window as a stored
        // block.
        self.state.reset(false);
        let window = self
            .window
            .split_off(self.window.len().saturating_sub(WINDOW_BYTES));
        let length = window.len() as u16;
        self.window.clear();
        self.inflate(
            &[
                &[0][..],
                &length.to_le_bytes(),
                &(!length).to_le_bytes(),
                &window,
            ]
            .concat(),
            &mut |_| {},
        )
    }
}

fn malformed(why: Violation) -> ExchangeError {
    ExchangeError::new(
        Fault::Malformed,
        format!("The WebSocket was closed because {why}."),
    )
}
