//! The events of one exchange.

use std::sync::atomic::Ordering;

use bytes::Bytes;
use sakshi_journal::{model::*, *};

use super::{Caller, Lane, stop::Stop};

/// An exchange whose `Request` event is appended. It gets its `Finished` event whatever happens.
pub(super) struct Record<'a> {
    lane: &'a Lane,
    pub id: ExchangeId,
    finished: bool,
}

/// What the `Finished` event holds.
#[derive(Default)]
pub(super) struct Closing {
    pub fault: Option<Fault>,
    pub ending: Ending,
    pub request_bytes: u64,
    pub response_bytes: u64,
    /// The part of the response's body that no event holds yet.
    pub rest: Bytes,
}

impl Closing {
    pub fn stopped(mut self, stop: &Stop) -> Self {
        self.fault = Some(stop.fault);
        let earlier = self
            .ending
            .cause
            .map_or_else(String::new, |remark| remark + " ");
        self.ending.cause = Some(earlier + &stop.failure.message);
        self
    }
}

impl<'a> Record<'a> {
    pub fn open(lane: &'a Lane, head: &RequestHead, decision: Decision, body: Bytes) -> Self {
        let core = &lane.core;
        let (source, context, action) = match lane.caller {
            Caller::Client => (Source::Client, None, None),
            Caller::Browser { context, .. } if core.takeover.load(Ordering::Relaxed) => {
                (Source::Operator, Some(context), None)
            }
            Caller::Browser { context, .. } => (Source::Browser, Some(context), None),
            Caller::Replay { context, action } => (Source::Replay, context, Some(action)),
        };
        let ((origin, path), method) = (
            core.secrets.open_parts(&head.url),
            core.secrets.mask(&head.method),
        );
        let request = Kind::Request {
            source,
            context,
            action,
            method,
            origin,
            path,
            decision,
        };
        let id = ExchangeId(core.journal.append(request.sealing(head).holding(body)));
        if let Caller::Browser { watcher, .. } = &lane.caller {
            watcher.began(id, &head.method, &head.url);
        }
        Self {
            lane,
            id,
            finished: false,
        }
    }

    fn journal(&self) -> &Journal {
        &self.lane.core.journal
    }

    /// Waits until the journal can take more of a stream that has had `bytes` so far.
    pub async fn admit(&self, what: &str, bytes: u64) -> Result<(), Stop> {
        let limit = self.lane.core.policy.limits.stream_bytes;
        if bytes > limit {
            return Err(Stop::too_large(what, limit));
        }
        Ok(self.journal().room().await?)
    }

    pub async fn durable(&self, seq: Seq) -> Result<(), Stop> {
        Ok(self.journal().durable(seq).await?)
    }

    pub fn response(&self, status: u16, head: &ResponseHead) {
        self.journal().append(
            Kind::Response {
                exchange: self.id,
                status,
            }
            .sealing(head),
        );
    }

    pub fn body(&self, part: Part, piece: Bytes) -> Seq {
        self.journal().append(
            Kind::Body {
                exchange: self.id,
                part,
            }
            .holding(piece),
        )
    }

    pub fn message(
        &self,
        direction: Direction,
        opcode: Opcode,
        cut: bool,
        content: Vec<u8>,
    ) -> Seq {
        self.journal().append(
            Kind::Message {
                exchange: self.id,
                direction,
                opcode,
                cut,
            }
            .holding(content),
        )
    }

    /// `failure` is what the client is about to be told in the origin's place.
    pub fn finish(mut self, closing: Closing, failure: Option<Failure>) {
        self.append_finished(closing, failure);
    }

    fn append_finished(&mut self, closing: Closing, failure: Option<Failure>) {
        self.finished = true;
        let Closing {
            fault,
            ending,
            request_bytes,
            response_bytes,
            rest,
        } = closing;
        let kind = Kind::Finished {
            exchange: self.id,
            fault,
            request_bytes,
            response_bytes,
        };
        let draft = if ending.cause.is_some() || !ending.trailers.is_empty() {
            kind.sealing(&ending)
        } else {
            kind.into()
        };
        self.journal().append(draft.holding(rest));
        if let Caller::Browser { watcher, .. } = &self.lane.caller {
            watcher.ended(self.id, failure);
        }
    }
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        if !self.finished {
            self.append_finished(Closing::default().stopped(&Stop::interrupted()), None);
        }
    }
}
