//! Appends the events of one exchange to the journal.

use bytes::Bytes;
use sakshi_journal::{
    ExchangeId, Failure, Journal, Kind, Seq, kind,
    model::{Decision, Direction, Ending, Fault, Opcode, Part, RequestHead, ResponseHead, Source},
};

use super::{Caller, CallerKind, error::ExchangeError};

/// An exchange whose `Request` event is appended. It gets its `Finished` event whatever happens.
pub(super) struct ExchangeRecorder<'a> {
    caller: &'a Caller,
    pub id: ExchangeId,
    finished: bool,
}

/// What the `Finished` event holds.
#[derive(Default)]
pub(super) struct ExchangeSummary {
    pub fault: Option<Fault>,
    pub ending: Ending,
    pub request_bytes: u64,
    pub response_bytes: u64,
    /// The part of the response's body that no event holds yet.
    pub rest: Bytes,
}

impl ExchangeSummary {
    /// Adds the error that ended the exchange, after any remark that is already there.
    pub fn stopped(mut self, error: &ExchangeError) -> Self {
        self.fault = Some(error.fault);
        let earlier = self
            .ending
            .cause
            .map_or_else(String::new, |remark| remark + " ");
        self.ending.cause = Some(earlier + &error.failure.message);
        self
    }
}

impl<'a> ExchangeRecorder<'a> {
    pub fn open(
        caller: &'a Caller,
        source: Source,
        head: &RequestHead,
        decision: Decision,
        body: Bytes,
    ) -> Self {
        let proxy = &caller.proxy;
        let (origin, path) = crate::origin::origin_and_path(&head.url);
        let method = head.method.clone();
        let request = kind::Request {
            source,
            context: caller.context(),
            action: caller.action(),
            method,
            origin,
            decision,
        };
        let id = ExchangeId(
            proxy
                .journal
                .append(request.sealing(head).at_path(path).holding(body)),
        );
        if let CallerKind::Browser { watcher, .. } = &caller.kind {
            watcher.began(id, &head.method, &head.url);
        }
        Self {
            caller,
            id,
            finished: false,
        }
    }

    fn journal(&self) -> &Journal {
        &self.caller.proxy.journal
    }

    /// Waits until the journal can take more of a stream that has had `bytes` so far.
    pub async fn wait_to_record(&self, what: &str, bytes: u64) -> Result<(), ExchangeError> {
        let limit = self.caller.proxy.limits.stream_bytes;
        if bytes > limit {
            return Err(ExchangeError::too_large(what, limit));
        }
        Ok(self.journal().wait_for_capacity().await?)
    }

    pub fn check_not_held(&self) -> Result<(), ExchangeError> {
        self.caller.proxy.holds.check_message(&self.caller.kind)
    }

    pub async fn durable(&self, seq: Seq) -> Result<(), ExchangeError> {
        Ok(self.journal().durable(seq).await?)
    }

    pub fn response(&self, status: u16, head: &ResponseHead) {
        self.journal().append(
            kind::Response {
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
    pub fn finish(mut self, summary: ExchangeSummary, failure: Option<Failure>) {
        self.append_finished(summary, failure);
    }

    fn append_finished(&mut self, summary: ExchangeSummary, failure: Option<Failure>) {
        self.finished = true;
        let ExchangeSummary {
            fault,
            ending,
            request_bytes,
            response_bytes,
            rest,
        } = summary;
        let kind = kind::Finished {
            exchange: self.id,
            fault,
            request_bytes,
            response_bytes,
        };
        let has_remarks = ending.cause.is_some() || !ending.trailers.is_empty();
        let draft = kind.sealing(&has_remarks.then_some(ending));
        self.journal().append(draft.holding(rest));
        if let CallerKind::Browser { watcher, .. } = &self.caller.kind {
            watcher.ended(self.id, failure);
        }
    }
}

impl Drop for ExchangeRecorder<'_> {
    fn drop(&mut self) {
        if !self.finished {
            self.append_finished(
                ExchangeSummary::default().stopped(&ExchangeError::interrupted()),
                None,
            );
        }
    }
}
