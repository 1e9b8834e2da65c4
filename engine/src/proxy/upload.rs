//! A request's body on its way from the client. No byte goes on before it is durable.

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;
use http_body_util::BodyExt;
use hudsucker::Body;
use hyper::body::{Body as _, Frame};
use sakshi_journal::model::{Fault, Part};
use tokio::time::{Instant, timeout, timeout_at};

use super::{
    admission::Admission,
    body_channel::BodySender,
    chunker::BodyChunker,
    error::{ExchangeError, explain},
    recorder::ExchangeRecorder,
};

/// Short, because the origin waits while a piece is held.
const IDLE: Duration = Duration::from_millis(25);

/// How long the rest of a body is read and dropped when it is not forwarded.
const DRAIN: Duration = Duration::from_secs(30);

/// How much of a body is read before the operator is asked, and for how long.
const AHEAD_BYTES: u64 = 8 << 20;
const AHEAD_TIME: Duration = Duration::from_secs(5);

pub(super) struct Upload {
    body: Body,
    /// Read from the client, and not yet given to the chunker.
    unchunked: Bytes,
    chunker: BodyChunker,
    /// Recorded before an approval, and not yet sent.
    read_ahead: VecDeque<Bytes>,
    end: Option<Result<(), ExchangeError>>,
}

impl Upload {
    pub fn new(body: Body) -> Self {
        Self {
            end: body.is_end_stream().then_some(Ok(())),
            body,
            unchunked: Bytes::new(),
            read_ahead: VecDeque::new(),
            chunker: BodyChunker::new(IDLE),
        }
    }

    /// Whether the client has sent all of it, and all of it has been handed out.
    pub fn is_complete(&self) -> bool {
        self.is_read() && self.read_ahead.is_empty()
    }

    fn is_read(&self) -> bool {
        matches!(self.end, Some(Ok(()))) && self.unchunked.is_empty()
    }

    /// Hands the next pieces to `record`, and keeps them to be sent. Says whether that was all.
    pub async fn read_ahead(&mut self, record: impl Fn(Bytes)) -> Result<bool, ExchangeError> {
        let deadline = Instant::now() + AHEAD_TIME;
        while !self.is_read() && self.chunker.total() < AHEAD_BYTES {
            self.check()?;
            let Ok(piece) = timeout_at(deadline, self.piece()).await else {
                return Ok(false);
            };
            if !piece.is_empty() {
                record(piece.clone());
                self.read_ahead.push_back(piece);
            }
        }
        Ok(self.is_read())
    }

    /// Fails if the client broke off.
    pub fn check(&self) -> Result<(), ExchangeError> {
        self.end.clone().unwrap_or(Ok(()))
    }

    pub fn recorded_bytes(&self) -> u64 {
        self.chunker.taken()
    }

    /// The part that is stored with the `Request` event: all of a small body, and the start of any
    /// other.
    pub async fn first_piece(&mut self) -> Bytes {
        if self.end.is_none() && timeout(IDLE, self.read()).await.is_err() {
            Bytes::new()
        } else {
            self.piece().await
        }
    }

    async fn piece(&mut self) -> Bytes {
        while !self.chunker.fill(&mut self.unchunked) && self.end.is_none() {
            tokio::select! {
                biased;
                frame = self.body.frame() => self.accept(frame),
                () = self.chunker.due() => break,
            }
        }
        self.chunker.take()
    }

    async fn read(&mut self) {
        let frame = self.body.frame().await;
        self.accept(frame);
    }

    fn accept(&mut self, frame: Option<Result<Frame<Bytes>, hudsucker::Error>>) {
        match frame {
            // Trailers have no place in the record, so they do not go on.
            Some(Ok(frame)) => self.unchunked = frame.into_data().unwrap_or_default(),
            Some(Err(error)) => {
                let message = format!("The request's body broke off: {}.", explain(&error));
                self.end = Some(Err(ExchangeError::new(Fault::ClientLeft, message)));
            }
            None => self.end = Some(Ok(())),
        }
    }

    /// Sends `first_piece`, which is already durable, then records and sends the rest.
    pub async fn forward(
        &mut self,
        first_piece: Bytes,
        recorder: &ExchangeRecorder<'_>,
        admission: &Admission<'_>,
        origin: BodySender,
    ) -> Result<(), ExchangeError> {
        let mut piece = first_piece;
        while !self.is_complete() {
            self.check()?;
            if !piece.is_empty() && origin.send(piece).await.is_err() {
                // The origin wants no more, but the client may not read its answer until it has
                // sent all.
                self.drain().await;
                return Ok(());
            }
            recorder
                .wait_to_record("The request's body", self.chunker.total())
                .await?;
            if let Some(recorded) = self.read_ahead.pop_front() {
                piece = recorded;
                admission.wait_to_go_on().await?;
                continue;
            }
            piece = self.piece().await;
            admission.wait_to_go_on().await?;
            if !piece.is_empty() {
                recorder
                    .durable(recorder.body(Part::Request, piece.clone()))
                    .await?;
            }
        }
        origin.close((!piece.is_empty()).then(|| Frame::data(piece)));
        Ok(())
    }

    /// Reads and drops the rest. Closing on unread bytes would reset the connection, and the
    /// client would lose its answer.
    pub async fn drain(&mut self) {
        if self.end.is_none() {
            timeout(DRAIN, async {
                while let Some(Ok(_)) = self.body.frame().await {}
            })
            .await
            .ok();
        }
    }
}
