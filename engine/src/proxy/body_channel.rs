//! A body that one task fills while hyper sends it on.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http_body_util::BodyExt;
use hudsucker::Body;
use hyper::body::Frame;
use tokio::{
    sync::{mpsc, oneshot},
    time::{Sleep, sleep},
};

/// hyper discards what it has not yet written when a body fails. A browser that loses the
/// response's head that way sends its request again, so the failure is delayed to let hyper write.
const CUT_DELAY: Duration = Duration::from_millis(25);

/// The sending end. Dropped without [`BodySender::close`], it makes the body fail, so that a cut
/// message never looks whole.
pub(super) struct BodySender {
    frames: mpsc::Sender<Bytes>,
    end: oneshot::Sender<Option<Frame<Bytes>>>,
}

/// The reader has dropped the body.
pub(super) struct ReceiverDropped;

pub(super) fn body_channel() -> (BodySender, Body) {
    let (frames, queued) = mpsc::channel(1);
    let (end, ended) = oneshot::channel();
    let body = ChannelBody {
        queued,
        state: State::Open(ended),
    };
    (BodySender { frames, end }, body.boxed().into())
}

impl BodySender {
    pub async fn send(&self, data: Bytes) -> Result<(), ReceiverDropped> {
        self.frames.send(data).await.map_err(|_| ReceiverDropped)
    }

    pub async fn receiver_dropped(&self) {
        self.frames.closed().await;
    }

    /// Ends the body after one last frame, without waiting for the reader.
    pub fn close(self, last: Option<Frame<Bytes>>) {
        self.end.send(last).ok();
    }
}

struct ChannelBody {
    queued: mpsc::Receiver<Bytes>,
    state: State,
}

enum State {
    Open(oneshot::Receiver<Option<Frame<Bytes>>>),
    Cut(Pin<Box<Sleep>>),
    Ended,
}

impl hyper::body::Body for ChannelBody {
    type Data = Bytes;
    type Error = hudsucker::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        if let Some(data) = ready!(self.queued.poll_recv(cx)) {
            return Poll::Ready(Some(Ok(Frame::data(data))));
        }
        loop {
            match &mut self.state {
                State::Open(ended) => match ready!(Pin::new(ended).poll(cx)) {
                    Ok(last) => {
                        self.state = State::Ended;
                        return Poll::Ready(last.map(Ok));
                    }
                    Err(_) => self.state = State::Cut(Box::pin(sleep(CUT_DELAY))),
                },
                State::Cut(delay) => {
                    ready!(delay.as_mut().poll(cx));
                    return Poll::Ready(Some(Err(io::Error::other("the body was cut").into())));
                }
                State::Ended => return Poll::Ready(None),
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        matches!(self.state, State::Ended)
    }
}
