//! Reading an HTTP/1 answer as leniently as Chromium does. hyper is strict, so it is given a tidied
//! copy. The record keeps the head as it came.

mod chunks;
mod head;

use chunks::ChunkTidier;
pub(super) use head::{head_end, lines};

use crate::proxy::headers;

/// Of an answer that cannot be read, this much is kept.
const UNREADABLE_BYTES: usize = 256 << 10;

/// One answer on its way from the socket to hyper.
#[derive(Default)]
pub(super) struct AnswerReader {
    stage: Stage,
    /// The final head, or what has come of it. Of an unreadable answer, all that has come.
    pub received: Vec<u8>,
}

#[derive(Default)]
enum Stage {
    Head,
    Chunks(ChunkTidier),
    /// Bytes pass as they are.
    #[default]
    Plain,
    Unreadable(&'static str),
}

impl AnswerReader {
    pub fn new() -> Self {
        Self {
            stage: Stage::Head,
            received: Vec::new(),
        }
    }

    pub fn passes_bytes_unchanged(&self) -> bool {
        matches!(self.stage, Stage::Plain)
    }

    /// Why the answer cannot be read, if it cannot.
    pub fn flaw(&self) -> Option<&'static str> {
        match self.stage {
            Stage::Unreadable(why) => Some(why),
            _ => None,
        }
    }

    pub fn has_kept_enough(&self) -> bool {
        self.received.len() >= UNREADABLE_BYTES
    }

    /// Adds to `out` what hyper is to read for these bytes.
    pub fn take(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        match &mut self.stage {
            Stage::Plain => out.extend(bytes),
            Stage::Chunks(chunks) => chunks.pass(bytes, out),
            Stage::Unreadable(_) => self.received.extend(bytes),
            Stage::Head => {
                let searched = self.received.len().saturating_sub(2);
                self.received.extend(bytes);
                if let Err(why) = self.read_heads(searched, out) {
                    self.stage = Stage::Unreadable(why);
                }
            }
        }
    }

    /// Skips interim (1xx) responses.
    fn read_heads(&mut self, mut searched: usize, out: &mut Vec<u8>) -> Result<(), &'static str> {
        loop {
            let blank = self
                .received
                .iter()
                .take_while(|byte| b"\r\n".contains(byte))
                .count();
            self.received.drain(..blank);
            let Some(start) = head::status_line_start(&self.received)? else {
                return Ok(());
            };
            let end = head_end(&self.received, searched.max(start));
            if end.unwrap_or(self.received.len()) > headers::MAX_BYTES as usize {
                return Err("its head is too large");
            }
            let Some(end) = end else {
                return Ok(());
            };
            let tidy = head::tidy(&self.received[start..end])?;
            let rest = self.received.split_off(end);
            if tidy.status < 200 && tidy.status != 101 {
                (self.received, searched) = (rest, 0);
                continue;
            }
            self.received.drain(..start);
            out.extend(tidy.bytes);
            self.stage = match tidy.is_chunked && tidy.status != 101 {
                true => Stage::Chunks(ChunkTidier::default()),
                false => Stage::Plain,
            };
            self.take(&rest, out);
            return Ok(());
        }
    }
}
