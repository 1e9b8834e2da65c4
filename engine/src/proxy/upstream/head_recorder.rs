//! The heads of an HTTP/1 connection as bytes.
//!
//! hyper shows headers in lower case and grouped by name, and cannot be told how to spell them.
//! [`HeadRecorder`] wraps the socket under hyper. It writes header lines as they were given, and
//! keeps the bytes of both heads for the record.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use memchr::{memchr, memchr_iter};
use parking_lot::Mutex;
use sakshi_journal::model::Header;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// The most bytes in one read. hyper's buffer grows for as long as reads fill it, and a page can
/// hold many connections open.
const READ_BYTES: usize = 64 << 10;

/// What to do to the header lines that hyper writes. The body's framing must stay as it is.
pub(super) enum Rewrite {
    Append(Vec<Header>),
    Replace(Vec<Header>),
}

/// The heads of the connection's current exchange.
#[derive(Clone, Default)]
pub(super) struct RecordedHeads(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// Present until hyper begins to write.
    rewrite: Option<Rewrite>,
    sent: Vec<u8>,
    /// While `sent` is being written: the bytes written so far, and the length of hyper's head,
    /// which `sent` replaces.
    writing: Option<(usize, usize)>,
    received: Vec<u8>,
    /// True until the response's final head is complete.
    collecting: bool,
}

impl RecordedHeads {
    /// Call it before each request.
    pub fn expect(&self, rewrite: Rewrite) {
        *self.0.lock() = State {
            rewrite: Some(rewrite),
            collecting: true,
            ..State::default()
        };
    }

    pub fn sent(&self) -> Vec<Header> {
        lines(&self.0.lock().sent)
    }

    /// The final head, or what has come of it.
    pub fn take_received(&self) -> Vec<u8> {
        std::mem::take(&mut self.0.lock().received)
    }
}

impl State {
    /// Collects the response's head, and skips interim (1xx) responses.
    fn collect_response_head(&mut self, bytes: &[u8]) {
        let mut searched = self.received.len().saturating_sub(2);
        self.received.extend_from_slice(bytes);
        while self.collecting {
            let blank = self
                .received
                .iter()
                .take_while(|byte| b"\r\n".contains(byte))
                .count();
            self.received.drain(..blank);
            let Some(end) = head_end(&self.received, searched) else {
                return;
            };
            let status = self
                .received
                .split(|&byte| byte == b' ')
                .filter(|word| !word.is_empty())
                .nth(1);
            if status.is_some_and(|status| status.starts_with(b"1") && !status.starts_with(b"101"))
            {
                self.received.drain(..end);
                searched = 0;
            } else {
                self.received.truncate(end);
                self.collecting = false;
            }
        }
    }

    /// hyper's first write for a request begins with the whole head.
    fn rewrite_request_head(&mut self, rewrite: Rewrite, written: &[u8]) -> io::Result<()> {
        let end = head_end(written, 0)
            .ok_or_else(|| io::Error::other("a request's head was written in parts"))?;
        let (kept, lines) = match rewrite {
            Rewrite::Append(lines) => (end - "\r\n".len(), lines),
            Rewrite::Replace(lines) => (memchr(b'\n', written).map_or(0, |at| at + 1), lines),
        };
        self.sent = written[..kept].to_vec();
        for line in &lines {
            self.sent.extend(
                [line.name.as_bytes(), b": ", &line.value, b"\r\n"]
                    .into_iter()
                    .flatten(),
            );
        }
        self.sent.extend(b"\r\n");
        self.writing = Some((0, end));
        Ok(())
    }
}

/// The position after the first blank line that begins at `from` or later.
fn head_end(bytes: &[u8], from: usize) -> Option<usize> {
    memchr_iter(b'\n', bytes.get(from..)?).find_map(|at| match bytes[from + at + 1..] {
        [b'\n', ..] => Some(from + at + 2),
        [b'\r', b'\n', ..] => Some(from + at + 3),
        _ => None,
    })
}

/// The header lines of a head. A folded line is joined to the one before it.
pub(super) fn lines(head: &[u8]) -> Vec<Header> {
    let mut lines: Vec<Header> = Vec::new();
    for line in head.split(|&byte| byte == b'\n').skip(1) {
        if let ([b' ' | b'\t', ..], Some(last)) = (line, lines.last_mut()) {
            last.value.push(b' ');
            last.value.extend(line.trim_ascii());
        } else if let Some(colon) = memchr(b':', line) {
            let name = String::from_utf8_lossy(line[..colon].trim_ascii());
            lines.push(Header::new(name, line[colon + 1..].trim_ascii()));
        }
    }
    lines
}

pub(super) struct HeadRecorder<S> {
    pub stream: S,
    pub heads: RecordedHeads,
}

impl<S: AsyncRead + Unpin> AsyncRead for HeadRecorder<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buf.filled().len();
        if buf.remaining() <= READ_BYTES {
            ready!(Pin::new(&mut self.stream).poll_read(cx, buf))?;
        } else {
            let mut part = ReadBuf::new(buf.initialize_unfilled_to(READ_BYTES));
            ready!(Pin::new(&mut self.stream).poll_read(cx, &mut part))?;
            let count = part.filled().len();
            buf.advance(count);
        }
        let mut state = self.heads.0.lock();
        if state.collecting {
            state.collect_response_head(&buf.filled()[before..]);
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for HeadRecorder<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let Self { stream, heads } = self.get_mut();
        let mut state = heads.0.lock();
        if let Some(rewrite) = state.rewrite.take() {
            state.rewrite_request_head(rewrite, buf)?;
        }
        while let Some((done, replaced)) = state.writing {
            if done == state.sent.len() {
                state.writing = None;
                return Poll::Ready(Ok(replaced));
            }
            match ready!(Pin::new(&mut *stream).poll_write(cx, &state.sent[done..]))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => state.writing = Some((done + count, replaced)),
            }
        }
        Pin::new(stream).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
