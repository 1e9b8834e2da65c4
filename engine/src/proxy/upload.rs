//! A request's body on its way from the client. No byte goes on before it is durable.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hudsucker::Body;
use hyper::body::{Body as _, Frame};
use sakshi_journal::model::{Fault, Part};
use tokio::time::timeout;

use super::{
    pipe::Inlet,
    record::Record,
    reel::Reel,
    stop::{Stop, explain},
};

/// Short, because the origin waits while a piece is held.
const IDLE: Duration = Duration::from_millis(25);

/// How long a body that nobody wants is still read.
const DRAIN: Duration = Duration::from_secs(30);

pub(super) struct Upload {
    body: Body,
    /// Read from the client, and not yet on the reel.
    unwound: Bytes,
    reel: Reel,
    end: Option<Result<(), Stop>>,
}

impl Upload {
    pub fn new(body: Body) -> Self {
        Self {
            end: body.is_end_stream().then_some(Ok(())),
            body,
            unwound: Bytes::new(),
            reel: Reel::new(IDLE),
        }
    }

    /// Whether the client has sent all of it, and all of it has been handed out.
    pub fn is_complete(&self) -> bool {
        matches!(self.end, Some(Ok(()))) && self.unwound.is_empty()
    }

    /// Fails if the client broke off.
    pub fn check(&self) -> Result<(), Stop> {
        self.end.clone().unwrap_or(Ok(()))
    }

    pub fn recorded_bytes(&self) -> u64 {
        self.reel.taken()
    }

    /// What rides on the `Request` event: all of a small body, and the start of any other.
    pub async fn opening(&mut self) -> Bytes {
        if self.end.is_none() && timeout(IDLE, self.read()).await.is_err() {
            Bytes::new()
        } else {
            self.piece().await
        }
    }

    async fn piece(&mut self) -> Bytes {
        while !self.reel.fill(&mut self.unwound) && self.end.is_none() {
            tokio::select! {
                biased;
                frame = self.body.frame() => self.accept(frame),
                () = self.reel.due() => break,
            }
        }
        self.reel.take()
    }

    async fn read(&mut self) {
        let frame = self.body.frame().await;
        self.accept(frame);
    }

    fn accept(&mut self, frame: Option<Result<Frame<Bytes>, hudsucker::Error>>) {
        match frame {
            // Trailers have no place in the record, so they do not go on.
            Some(Ok(frame)) => self.unwound = frame.into_data().unwrap_or_default(),
            Some(Err(error)) => {
                let message = format!("The request's body broke off: {}.", explain(&error));
                self.end = Some(Err(Stop::new(Fault::ClientLeft, message)));
            }
            None => self.end = Some(Ok(())),
        }
    }

    /// Sends on `opening`, which is durable, then records and sends the rest.
    pub async fn forward(
        &mut self,
        opening: Bytes,
        record: &Record<'_>,
        origin: Inlet,
    ) -> Result<(), Stop> {
        let mut piece = opening;
        while !self.is_complete() {
            self.check()?;
            if !piece.is_empty() && origin.send(piece).await.is_err() {
                // The origin wants no more, but the client may not read its answer until it has
                // sent all.
                self.drain().await;
                return Ok(());
            }
            record
                .admit("The request's body", self.reel.total())
                .await?;
            piece = self.piece().await;
            if !piece.is_empty() {
                record
                    .durable(record.body(Part::Request, piece.clone()))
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
