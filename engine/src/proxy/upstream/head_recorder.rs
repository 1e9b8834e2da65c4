//! The heads of an HTTP/1 connection as bytes.
//!
//! hyper shows headers in lower case and grouped by name, and cannot be told how to spell them.
//! [`HeadRecorder`] wraps the socket under hyper. It writes header lines as they were given, and
//! keeps the bytes of both heads for the record. Answers pass through [`super::lenient`].

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::{Buf, Bytes};
use memchr::memchr;
use parking_lot::Mutex;
use sakshi_journal::model::Header;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    time::{Sleep, sleep},
};

use super::lenient::{AnswerReader, head_end, lines};

/// The rest of an answer that cannot be read is awaited this long, so that it can be kept.
const UNREADABLE_WAIT: Duration = Duration::from_millis(200);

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
    answer: AnswerReader,
}

impl RecordedHeads {
    /// Call it before each request.
    pub fn expect(&self, rewrite: Rewrite) {
        *self.0.lock() = State {
            rewrite: Some(rewrite),
            answer: AnswerReader::new(),
            ..State::default()
        };
    }

    pub fn sent(&self) -> Vec<Header> {
        lines(&self.0.lock().sent)
    }

    /// The final head, or what has come of the answer, with the reason if that is unreadable.
    pub fn take_received(&self) -> Received {
        let answer = &mut self.0.lock().answer;
        Received {
            bytes: std::mem::take(&mut answer.received),
            flaw: answer.flaw(),
        }
    }
}

#[derive(Default)]
pub(super) struct Received {
    pub bytes: Vec<u8>,
    pub flaw: Option<&'static str>,
}

impl State {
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

pub(super) struct HeadRecorder<S> {
    stream: S,
    heads: RecordedHeads,
    /// What hyper has yet to read.
    tidied: Bytes,
    giving_up: Option<Pin<Box<Sleep>>>,
}

impl<S> HeadRecorder<S> {
    pub fn new(stream: S, heads: RecordedHeads) -> Self {
        Self {
            stream,
            heads,
            tidied: Bytes::new(),
            giving_up: None,
        }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for HeadRecorder<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self {
            stream,
            heads,
            tidied,
            giving_up,
        } = self.get_mut();
        let answer = &mut heads.0.lock().answer;
        while tidied.is_empty() {
            if let Some(flaw) = answer.flaw() {
                let timer = giving_up.get_or_insert_with(|| Box::pin(sleep(UNREADABLE_WAIT)));
                if answer.has_kept_enough() || timer.as_mut().poll(cx).is_ready() {
                    return Poll::Ready(Err(io::Error::other(flaw)));
                }
            }
            let before = buf.filled().len();
            if buf.remaining() <= READ_BYTES {
                ready!(Pin::new(&mut *stream).poll_read(cx, buf))?;
            } else {
                let mut part = ReadBuf::new(buf.initialize_unfilled_to(READ_BYTES));
                ready!(Pin::new(&mut *stream).poll_read(cx, &mut part))?;
                let count = part.filled().len();
                buf.advance(count);
            }
            let read = &buf.filled()[before..];
            if read.is_empty() || answer.passes_bytes_unchanged() {
                return Poll::Ready(Ok(()));
            }
            let mut out = Vec::with_capacity(read.len());
            answer.take(read, &mut out);
            *tidied = out.into();
            buf.set_filled(before);
        }
        let count = tidied.len().min(buf.remaining());
        buf.put_slice(&tidied[..count]);
        tidied.advance(count);
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for HeadRecorder<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let Self { stream, heads, .. } = self.get_mut();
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
