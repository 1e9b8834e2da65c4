//! The recorded traffic as HAR 1.2.

mod format;
mod text;

use std::{
    cell::RefCell, collections::BTreeSet, io::Write, net::SocketAddr, ops::RangeInclusive,
    sync::Arc,
};

use sakshi_journal::{model::*, *};

use self::{format::*, text::Text};
use crate::{
    Answer, Exchange, List, MASK, Projection, Relation, ShownHeader,
    streamed::{Streamed, write_document},
};

/// HAR's word for a size that was not measured.
const UNKNOWN: i64 = -1;

impl Projection {
    /// Writes the traffic of a trace, or of the whole project. The same position always gives the
    /// same bytes. `progress` gets the events done and their total.
    pub fn write_har(
        &self,
        trace: Option<TraceId>,
        out: impl Write,
        progress: &mut dyn FnMut(Seq, Seq),
    ) -> Answer<()> {
        let range = trace.map_or(Ok(1..=self.view.position()), |trace| {
            self.trace_range(trace)
        })?;
        let (from, to) = (*range.start(), *range.end());
        // A stream can outlast its trace, and what it carries afterwards is no part of it.
        let then = Self {
            view: self.view.at(to),
            ..self.clone()
        };
        let earlier = if trace.is_some() {
            then.sockets_in_use(&range)?
        } else {
            BTreeSet::new()
        };
        let requests = earlier.into_iter().map(|id| Ok(then.view.known(id.0)?));
        let progress = RefCell::new(progress);
        let log = Log {
            version: "1.2",
            creator: Creator {
                name: "Sakshi",
                version: env!("CARGO_PKG_VERSION"),
            },
            comment: format!(
                "Events {from} to {to} of journal {}, with credentials {}.",
                self.view.journal_id(),
                if self.reveal { "revealed" } else { "masked" }
            ),
            entries: Streamed::of(
                requests.chain(then.list(List::Exchanges, range)?),
                |request| {
                    progress.borrow_mut()(request.seq.saturating_sub(from), to + 1 - from);
                    then.har_entry(then.exchange_of(request)?, from).map(Some)
                },
            ),
        };
        write_document("HAR file", &Archive { log }, out)
    }

    /// The WebSockets that opened before a range, and carried a message within it.
    fn sockets_in_use(&self, range: &RangeInclusive<Seq>) -> Answer<BTreeSet<ExchangeId>> {
        let mut sockets = BTreeSet::new();
        for event in self.view.events(range.clone())? {
            if let Kind::Message { exchange, .. } = event?.kind {
                sockets.extend((exchange.0 < *range.start()).then_some(exchange));
            }
        }
        Ok(sockets)
    }

    fn har_entry(&self, exchange: Exchange, from: Seq) -> Answer<Entry> {
        let (mut asked, mut answer) = self.heads(&exchange)?;
        // A cookie's value can come back in a token header, a query, a form or a message.
        let headers = asked
            .headers
            .iter()
            .chain(answer.iter().flat_map(|head| &head.headers));
        let hiding = Self {
            masker: Arc::new(self.hiding_credentials_of(headers)),
            ..self.clone()
        };
        let opened_earlier = exchange.id.0 < from;
        if opened_earlier {
            asked.headers.clear();
            answer.iter_mut().for_each(|head| head.headers.clear());
        }
        let fetch = self
            .fetch_of(exchange.id)?
            .filter(|_| !opened_earlier)
            .map(|fetch| fetch.kind);
        let (action, resource_type) = match (fetch, &exchange.request.kind) {
            (
                Some(Kind::Fetch {
                    evidence,
                    resource_type,
                    ..
                }),
                _,
            ) => {
                let caused = self.relate(evidence)?.0 == Relation::Caused;
                (
                    evidence.action.filter(|_| caused),
                    Some(resource_type.to_lowercase()),
                )
            }
            (_, Kind::Request { action, .. }) => (*action, None),
            _ => (None, None),
        };
        let is_socket = exchange.status == Some(101);
        let (timings, time) = timings(&exchange);
        Ok(Entry {
            id: exchange.id,
            source: exchange.source,
            context: exchange.context,
            action,
            scope: exchange.decision,
            state: exchange.state(),
            resource_type: if is_socket {
                Some("websocket".into())
            } else {
                resource_type
            },
            started_date_time: exchange.request.time.to_string(),
            time,
            timings,
            cache: Cache {},
            server_address: answer
                .as_ref()
                .and_then(|head| Some(head.peer.as_ref()?.parse::<SocketAddr>().ok()?.ip())),
            request: hiding.har_request(&exchange, asked)?,
            response: hiding.har_response(&exchange, answer)?,
            comment: opened_earlier
                .then_some("It opened before the trace, so its headers are left out."),
            messages: is_socket
                .then(|| hiding.har_messages(exchange.id, from))
                .transpose()?,
        })
    }

    fn har_request(&self, exchange: &Exchange, head: RequestHead) -> Answer<Request> {
        let (url, headers) = (self.shown_url(&head.url), self.shown_headers(&head.headers));
        let query = form_urlencoded::parse(
            url.split_once('?')
                .map_or("", |(_, query)| query)
                .as_bytes(),
        );
        let body = self.body(exchange, Part::Request)?;
        let body_size = body.stored_bytes();
        Ok(Request {
            method: head.method,
            query_string: query
                .map(|(name, value)| ShownHeader {
                    name: name.into(),
                    value: value.into(),
                })
                .collect(),
            // A URI cannot hold the mask's brackets.
            url: url.replace(
                MASK,
                &form_urlencoded::byte_serialize(MASK.as_bytes()).collect::<String>(),
            ),
            http_version: head.protocol,
            cookies: values(&headers, "cookie")
                .flat_map(|line| line.split(';'))
                .map(cookie)
                .collect(),
            post_data: (body_size > 0)
                .then(|| Text::of(body))
                .transpose()?
                .map(|text| PostData {
                    mime_type: values(&headers, "content-type")
                        .next()
                        .unwrap_or_default()
                        .into(),
                    encoding: text.encoding(),
                    comment: text.flaw.clone(),
                    text,
                }),
            headers,
            headers_size: UNKNOWN,
            body_size,
        })
    }

    fn har_response(&self, exchange: &Exchange, head: Option<ResponseHead>) -> Answer<Response> {
        let (reason, protocol, headers) = head
            .map(|head| {
                (
                    head.reason,
                    head.protocol,
                    self.shown_headers(&head.headers),
                )
            })
            .unwrap_or_default();
        let first = |name| values(&headers, name).next().unwrap_or_default().to_owned();
        let body = self.body(exchange, Part::Response)?;
        let (body_size, text) = (body.stored_bytes(), Text::of(body)?);
        Ok(Response {
            status: exchange.status.unwrap_or(0),
            status_text: self.mask(&reason),
            http_version: protocol,
            cookies: values(&headers, "set-cookie")
                .filter_map(|line| line.split(';').next())
                .map(cookie)
                .collect(),
            content: ResponseContent {
                size: text.size,
                mime_type: first("content-type"),
                encoding: text.encoding(),
                comment: text.flaw.clone(),
                text,
            },
            redirect_url: first("location"),
            headers,
            headers_size: UNKNOWN,
            body_size,
            error: self.exchange_error(exchange)?,
        })
    }

    /// Readers of HAR know only text and binary messages, so pings, pongs and closes stay in the
    /// journal.
    fn har_messages(&self, socket: ExchangeId, from: Seq) -> Answer<Streamed<'static, Message>> {
        let now = self.clone();
        Ok(Streamed::of(
            self.list(List::About(socket.0), from..=Seq::MAX)?,
            move |event| {
                let Kind::Message {
                    direction,
                    opcode: opcode @ (Opcode::Text | Opcode::Binary),
                    cut,
                    ..
                } = event.kind
                else {
                    return Ok(None);
                };
                Ok(Some(Message {
                    direction: if direction == Direction::Sent {
                        "send"
                    } else {
                        "receive"
                    },
                    time: event.time.0 as f64 / 1e6,
                    opcode: if opcode == Opcode::Text { 1 } else { 2 },
                    data: Text::declared(now.event_content(&event), opcode == Opcode::Binary),
                    cut,
                }))
            },
        ))
    }
}

/// The phases and their sum. The clock can be set back, and HAR has no negative times.
fn timings(exchange: &Exchange) -> (Timings, f64) {
    let began = exchange.request.time;
    let answered = exchange
        .response
        .as_ref()
        .or(exchange.finished.as_ref())
        .map_or(began, |event| event.time.max(began));
    let ended = exchange
        .finished
        .as_ref()
        .map_or(answered, |event| event.time.max(answered));
    (
        Timings {
            send: 0.0,
            wait: answered.millis_since(began),
            receive: ended.millis_since(answered),
        },
        ended.millis_since(began),
    )
}

fn values<'a>(headers: &'a [ShownHeader], name: &'a str) -> impl Iterator<Item = &'a str> {
    headers
        .iter()
        .filter(move |header| header.name.eq_ignore_ascii_case(name))
        .map(|header| header.value.as_str())
}

fn cookie(pair: &str) -> ShownHeader {
    let (name, value) = pair.split_once('=').unwrap_or(("", pair));
    ShownHeader {
        name: name.trim().into(),
        value: value.trim().into(),
    }
}
