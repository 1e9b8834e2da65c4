//! One HTTP exchange, gathered from its events.

use std::borrow::Cow;

use sakshi_journal::{
    ContextId, Event, ExchangeId, Id, Kind, Seq, kind,
    model::{Approval, Decision, Fault, Header, Part, RequestHead, ResponseHead, Source},
};
use serde::Serialize;

use super::{ALL, BodyFormat, Content, Envelopes, Record};
use crate::{
    List, Result,
    fields::{Place, Syntax},
};

/// How many events may follow an exchange's end: a join, and the last of a stream that was cut.
const AFTER_THE_END: usize = 8;

/// The open facts of an exchange. Heads and bodies are unsealed only when asked for.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub id: ExchangeId,
    pub request: Event,
    pub source: Source,
    pub context: Option<ContextId>,
    pub decision: Decision,
    pub method: String,
    pub origin: String,
    pub response: Option<Event>,
    pub status: Option<u16>,
    pub finished: Option<Event>,
    pub fault: Option<Fault>,
    /// Present if it had to wait for the operator. It is `Unanswered` while it does.
    pub approval: Option<Approval>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ExchangeState {
    Open,
    Complete,
    #[serde(untagged)]
    Failed(Fault),
}

/// Once the request has gone out, its headers are those that the origin saw.
pub struct Heads {
    pub request: RequestHead,
    pub response: Option<ResponseHead>,
}

impl Heads {
    /// Empty if there was no response.
    pub fn response_headers(self) -> Vec<Header> {
        self.response.map(|head| head.headers).unwrap_or_default()
    }
}

/// What became of a request that the browser began.
#[derive(Default)]
pub struct FetchFate {
    /// Absent if it never reached the proxy, as with a cache hit.
    pub exchange: Option<Exchange>,
    /// Its `FetchEnded` event.
    pub ended: Option<Event>,
    pub status: Option<u16>,
}

impl Exchange {
    /// Takes in one of its later events.
    fn take(&mut self, event: Event) {
        match event.kind {
            Kind::ApprovalAsked { .. } => self.approval = Some(Approval::Unanswered),
            Kind::ApprovalAnswered { answer, .. } => self.approval = Some(answer),
            Kind::Response { status, .. } => {
                self.status = Some(status);
                self.response = Some(event);
            }
            Kind::Finished { fault, .. } => {
                self.fault = fault;
                self.finished = Some(event);
            }
            _ => {}
        }
    }

    pub fn state(&self) -> ExchangeState {
        match (self.fault, &self.finished) {
            (Some(fault), _) => ExchangeState::Failed(fault),
            (None, Some(_)) => ExchangeState::Complete,
            (None, None) => ExchangeState::Open,
        }
    }

    pub fn duration_ms(&self) -> Option<f64> {
        Some(self.finished.as_ref()?.time.millis_since(self.request.time))
    }

    /// Sakshi kept it from the target, or still does.
    pub fn was_withheld(&self) -> bool {
        !self.decision.passes()
            || self.status.is_none() && matches!(self.fault, Some(Fault::Blocked | Fault::Held))
            || self
                .approval
                .is_some_and(|answer| answer != Approval::Approved)
    }

    /// No byte of it has reached the target.
    pub fn is_undelivered(&self) -> bool {
        let never_left = matches!(
            self.fault,
            Some(Fault::Connect | Fault::Tls | Fault::Journal)
        );
        self.was_withheld() || self.status.is_none() && never_left
    }

    pub fn awaits_approval(&self) -> bool {
        self.finished.is_none() && self.approval == Some(Approval::Unanswered)
    }

    pub fn is_web_socket(&self) -> bool {
        self.status == Some(101)
    }
}

impl Heads {
    pub(crate) fn new(mut request: RequestHead, response: Option<ResponseHead>) -> Self {
        if let Some(response) = response
            .as_ref()
            .filter(|head| !head.sent_headers.is_empty())
        {
            request.headers.clone_from(&response.sent_headers);
        }
        Self { request, response }
    }
}

impl Envelopes {
    pub fn exchange(&self, id: ExchangeId) -> Result<Exchange> {
        self.exchange_of(self.introduced(id, |_| true)?)
    }

    /// The exchange that a request event began. It costs the same however long the bodies are.
    pub fn exchange_of(&self, request: Event) -> Result<Exchange> {
        let id = ExchangeId(request.seq);
        let Kind::Request {
            source,
            context,
            method,
            origin,
            decision,
            ..
        } = request.kind.clone()
        else {
            return Err(id.not_found());
        };
        let mut exchange = Exchange {
            id,
            request,
            source,
            context,
            decision,
            method,
            origin,
            response: None,
            status: None,
            finished: None,
            fault: None,
            approval: None,
        };
        let mut positions = self.positions(List::About(id.0), ALL)?;
        for seq in positions.by_ref() {
            exchange.take(self.known(seq?)?);
            if exchange.response.is_some() {
                break;
            }
        }
        let last: Vec<_> = positions.rev().take(AFTER_THE_END).collect();
        for seq in last.into_iter().rev() {
            exchange.take(self.known(seq?)?);
        }
        Ok(exchange)
    }

    pub fn fate_of(&self, fetch: &Event) -> Result<FetchFate> {
        let mut fate = FetchFate::default();
        let mut joined = None;
        for event in self.about(fetch.seq)? {
            let event = event?;
            // A provisional join is followed by the exact one, which then stands.
            if let Kind::Joined { exchange, .. } = event.kind {
                joined = Some(exchange);
            } else if let Kind::FetchEnded { status, .. } = event.kind {
                fate.status = status;
                fate.ended = Some(event);
            }
        }
        fate.exchange = joined.map(|id| self.exchange(id)).transpose()?;
        Ok(fate)
    }
}

impl Record {
    pub fn heads(&self, exchange: &Exchange) -> Result<Heads> {
        let response = exchange
            .response
            .as_ref()
            .map(|event| self.payload::<kind::Response>(event));
        Ok(Heads::new(
            self.payload::<kind::Request>(&exchange.request)?,
            response.transpose()?,
        ))
    }

    /// For a 304: the earlier exchange whose body the client was told to go on using.
    pub fn revalidated(&self, exchange: &Exchange) -> Result<Option<ExchangeId>> {
        const EXCHANGES_BACK: usize = 20_000;
        if exchange.status != Some(304) {
            return Ok(None);
        }
        let asked = self.payload::<kind::Request>(&exchange.request)?;
        let is_held = |headers: &[Header]| match Header::find(&asked.headers, "if-none-match") {
            Some(tags) => Header::find(headers, "etag")
                .is_some_and(|tag| tags.contains(tag.trim_start_matches("W/"))),
            None => {
                Header::find(&asked.headers, "if-modified-since")
                    == Header::find(headers, "last-modified")
            }
        };
        for request in self
            .list(List::Exchanges, 0..=exchange.id.0 - 1)?
            .rev()
            .take(EXCHANGES_BACK)
        {
            let request = request?;
            let is_near = matches!(&request.kind, Kind::Request { context, origin, method, .. }
                if *context == exchange.context && *origin == exchange.origin && method == "GET");
            if is_near && self.payload::<kind::Request>(&request)?.url == asked.url {
                let earlier = self.exchange_of(request)?;
                if earlier.status == Some(200) && is_held(&self.heads(&earlier)?.response_headers())
                {
                    return Ok(Some(earlier.id));
                }
            }
        }
        Ok(None)
    }

    /// The request's content type, and the decoded start of its body.
    pub fn request_body(&self, exchange: &Exchange) -> Result<(String, Vec<u8>)> {
        const READ_BYTES: usize = 1 << 20;
        let body = self.body(exchange, Part::Request)?;
        Ok((body.content_type().into(), body.start(READ_BYTES).bytes))
    }

    pub(crate) fn stored_request_body(&self, exchange: &Exchange) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for seq in self.body(exchange, Part::Request)?.events() {
            bytes.extend(self.whole_content(&self.known(seq)?)?);
        }
        Ok(bytes)
    }

    /// A field of the response's body, or else one of its headers, by name.
    pub fn answer_field(&self, exchange: &Exchange, name: &str) -> Result<Option<String>> {
        const READ_BYTES: usize = 8 << 20;
        let body = self.body(exchange, Part::Response)?;
        let bytes = body.start(READ_BYTES).bytes;
        let fields = Syntax::of(body.content_type(), &bytes).map(|syntax| syntax.fields(&bytes));
        let named = fields
            .iter()
            .flatten()
            .filter(|field| field.name == name && field.place != Place::JsonContainer);
        let headers = self.heads(exchange)?.response_headers();
        let in_body = named
            .min_by_key(|field| field.depth)
            .map(|field| field.value());
        Ok(in_body.or(Header::find(&headers, name)).map(String::from))
    }

    /// Whether the response's headers or decoded body hold this very text.
    pub fn answer_holds(&self, id: ExchangeId, text: &str) -> Result<bool> {
        const READ_BYTES: usize = 32 << 20;
        let exchange = self.exchange(id)?;
        let headers = self.heads(&exchange)?.response_headers();
        let body = self
            .body(&exchange, Part::Response)?
            .start(READ_BYTES)
            .bytes;
        let in_header =
            |header: &Header| format!("{}: {}", header.name, header.text()).contains(text);
        Ok(headers.iter().any(in_header) || memchr::memmem::find(&body, text.as_bytes()).is_some())
    }

    pub fn body(&self, exchange: &Exchange, wanted: Part) -> Result<Content> {
        self.body_of(exchange, wanted, self.pieces_of(exchange, wanted)?)
    }

    /// Absent if it is empty. Nothing is unsealed to tell that.
    pub(crate) fn body_if_any(&self, exchange: &Exchange, wanted: Part) -> Result<Option<Content>> {
        let pieces = self.pieces_of(exchange, wanted)?;
        (!pieces.is_empty())
            .then(|| self.body_of(exchange, wanted, pieces))
            .transpose()
    }

    fn pieces_of(&self, exchange: &Exchange, wanted: Part) -> Result<Vec<(Seq, u64)>> {
        let mut pieces = Vec::new();
        if wanted == Part::Request && exchange.request.size > 0 {
            pieces.push((exchange.id.0, exchange.request.size));
        }
        for seq in self.positions(List::About(exchange.id.0), ALL)? {
            let seq = seq?;
            let at_hand = [&exchange.response, &exchange.finished]
                .into_iter()
                .flatten()
                .find(|event| event.seq == seq);
            let event = match at_hand {
                Some(event) => Cow::Borrowed(event),
                None => Cow::Owned(self.known(seq)?),
            };
            let part = match event.kind {
                Kind::Response { .. } | Kind::Finished { .. } => Part::Response,
                Kind::Body { part, .. } => part,
                _ => continue,
            };
            if part == wanted && event.size > 0 {
                pieces.push((event.seq, event.size));
            }
        }
        Ok(pieces)
    }

    fn body_of(
        &self,
        exchange: &Exchange,
        wanted: Part,
        pieces: Vec<(Seq, u64)>,
    ) -> Result<Content> {
        let headers = match (wanted, &exchange.response) {
            (Part::Request, _) => self.payload::<kind::Request>(&exchange.request)?.headers,
            (Part::Response, Some(event)) => self.payload::<kind::Response>(event)?.headers,
            (Part::Response, None) => Vec::new(),
        };
        Ok(self.content_of(pieces, BodyFormat::of(&headers)))
    }
}
