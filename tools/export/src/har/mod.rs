//! The recorded traffic as HAR 1.2.

mod entries;
mod format;
mod text;
mod url;

use std::{collections::BTreeSet, io::Write, net::SocketAddr, ops::RangeInclusive};

use sakshi_journal::{
    ExchangeId, Kind, Seq, TraceId,
    model::{Direction, Opcode, Part, RequestHead, ResponseHead},
};
use sakshi_projections::{
    Disclosure, Exchange, Heads, List, Result, Shown, ShownHeader, Streamed,
    verdict::cause::{Cause, Relation},
    write_document,
};

pub(crate) use self::url::valid_url;
use self::{
    entries::Entries,
    format::{
        Archive, Cache, Creator, Entry, Log, Message, PostData, Request, Response, ResponseContent,
        Timings,
    },
    text::Text,
    url::query_fields,
};
use crate::{Phase, Progress};

/// HAR's word for a size that was not measured.
const UNKNOWN: i64 = -1;

/// Writes the traffic of a trace, or of the whole project. The same position always gives the same
/// bytes.
pub fn write_har(
    shown: &Shown,
    trace: Option<TraceId>,
    out: &mut dyn Write,
    progress: Progress,
) -> Result<()> {
    let range = shown.range_of(trace)?;
    let (from, to) = range.clone().into_inner();
    // A stream can outlast its trace, and what it carries afterwards is no part of it.
    let shown = &shown.for_export()?.up_to(to);
    let earlier_sockets = match trace {
        Some(_) => sockets_in_use(shown, &range)?,
        None => BTreeSet::new(),
    };
    let requests = earlier_sockets
        .into_iter()
        .map(|id| Ok(id.0))
        .chain(shown.positions(List::Exchanges, range)?);
    write_entries(shown, requests, from..=to, out, progress)
}

/// Writes the traffic among some events.
pub(crate) fn write_har_of(
    shown: &Shown,
    events: &BTreeSet<Seq>,
    out: &mut dyn Write,
    progress: Progress,
) -> Result<()> {
    let requests = shown.positions(List::Exchanges, 1..=shown.position())?;
    let requests = requests.filter(|seq| seq.as_ref().map_or(true, |seq| events.contains(seq)));
    write_entries(shown, requests, 1..=shown.position(), out, progress)
}

fn write_entries(
    shown: &Shown,
    requests: impl Iterator<Item = Result<Seq>>,
    range: RangeInclusive<Seq>,
    out: &mut dyn Write,
    progress: Progress,
) -> Result<()> {
    let (from, to) = range.into_inner();
    let mut progress = |seq: Seq| {
        progress(
            Phase::WritingTraffic,
            seq.saturating_sub(from),
            to + 1 - from,
        )
    };
    let credentials = match shown.disclosure() {
        Disclosure::Masked => "masked",
        Disclosure::Revealed => "revealed",
        Disclosure::Unmasked => "unmasked",
    };
    let log = Log {
        version: "1.2",
        creator: Creator {
            name: "Sakshi",
            version: env!("CARGO_PKG_VERSION"),
        },
        comment: format!(
            "Events {from} to {to} of journal {}, with credentials {credentials}. {}{}",
            shown.journal_id(),
            shown.damage().map_or(String::new(), |breach| format!(
                "The journal is damaged{breach} "
            )),
            shown.statement()
        ),
        entries: Entries::new(shown, from, requests, &mut progress),
    };
    write_document("HAR file", &Archive { log }, out)
}

/// The WebSockets that opened before a range, and carried a message within it.
fn sockets_in_use(shown: &Shown, range: &RangeInclusive<Seq>) -> Result<BTreeSet<ExchangeId>> {
    let mut sockets = BTreeSet::new();
    for event in shown.events(range.clone())? {
        if let Kind::Message { exchange, .. } = event?.kind
            && exchange.0 < *range.start()
        {
            sockets.insert(exchange);
        }
    }
    Ok(sockets)
}

/// `from` is the export's first event.
fn entry(shown: &Shown, exchange: &Exchange, from: Seq) -> Result<Entry> {
    let Heads {
        request: mut request_head,
        response: mut response_head,
    } = shown.heads(exchange)?;
    let opened_earlier = exchange.id.0 < from;
    if opened_earlier {
        request_head.headers.clear();
        if let Some(head) = &mut response_head {
            head.headers.clear();
        }
    }
    let fetch = shown.fetch_of(exchange.id)?.filter(|_| !opened_earlier);
    let (action, resource_type) = match (fetch.map(|fetch| fetch.kind), &exchange.request.kind) {
        (
            Some(Kind::Fetch {
                evidence,
                resource_type,
                ..
            }),
            _,
        ) => {
            let is_caused = Cause::of(shown, evidence)?.relation == Relation::Caused;
            (
                evidence.action.filter(|_| is_caused),
                Some(resource_type.to_lowercase()),
            )
        }
        (_, Kind::Request { action, .. }) => (*action, None),
        _ => (None, None),
    };
    let is_socket = exchange.is_web_socket();
    let (timings, time) = timings(exchange);
    let peer = response_head
        .as_ref()
        .and_then(|head| head.peer.as_ref()?.parse::<SocketAddr>().ok());
    Ok(Entry {
        id: exchange.id,
        source: exchange.source,
        context: exchange.context,
        sent_as: shown.sender(&exchange.request)?.sent_as,
        close: shown.closing(exchange)?,
        action,
        scope: exchange.decision,
        state: exchange.state(),
        resource_type: is_socket.then(|| "websocket".into()).or(resource_type),
        started_date_time: exchange.request.time.to_string(),
        time,
        timings,
        cache: Cache {},
        server_address: peer.map(|peer| peer.ip()),
        request: request(shown, exchange, request_head)?,
        response: response(shown, exchange, response_head)?,
        comment: opened_earlier
            .then_some("It opened before the trace, so its headers are left out."),
        messages: is_socket
            .then(|| messages(shown, exchange.id, from))
            .transpose()?,
    })
}

fn request(shown: &Shown, exchange: &Exchange, head: RequestHead) -> Result<Request> {
    let url = valid_url(&head.url);
    let headers = ShownHeader::list(&head.headers);
    let body = shown.body(exchange, Part::Request)?;
    let body_size = body.stored_bytes();
    let text = (body_size > 0).then(|| Text::of(body)).transpose()?;
    Ok(Request {
        method: head.method,
        query_string: query_fields(&url),
        url,
        http_version: head.protocol,
        cookies: values(&headers, "cookie")
            .flat_map(|line| line.split(';'))
            .map(cookie)
            .collect(),
        post_data: text.map(|text| PostData {
            mime_type: first_value(&headers, "content-type").into(),
            encoding: text.encoding(),
            comment: text.flaw.clone(),
            text,
        }),
        headers,
        headers_size: UNKNOWN,
        body_size,
    })
}

fn response(shown: &Shown, exchange: &Exchange, head: Option<ResponseHead>) -> Result<Response> {
    let (status_text, http_version, headers) = match head {
        Some(head) => (head.reason, head.protocol, ShownHeader::list(&head.headers)),
        None => Default::default(),
    };
    let body = shown.body(exchange, Part::Response)?;
    let body_size = body.stored_bytes();
    let text = Text::of(body)?;
    Ok(Response {
        status: exchange.status.unwrap_or(0),
        status_text,
        http_version,
        cookies: values(&headers, "set-cookie")
            .filter_map(|line| line.split(';').next())
            .map(cookie)
            .collect(),
        content: ResponseContent {
            size: text.size,
            mime_type: first_value(&headers, "content-type").into(),
            encoding: text.encoding(),
            comment: text.flaw.clone(),
            text,
        },
        redirect_url: valid_url(first_value(&headers, "location")),
        headers,
        headers_size: UNKNOWN,
        body_size,
        error: shown.exchange_error(exchange)?,
    })
}

/// Readers of HAR know only text and binary messages, so pings, pongs and closes are left out.
fn messages(shown: &Shown, socket: ExchangeId, from: Seq) -> Result<Streamed<'static, Message>> {
    Ok(Streamed::of(
        shown.messages(socket, from..=Seq::MAX)?,
        |message| {
            let is_binary = message.opcode == Opcode::Binary;
            Ok(message.is_data().then(|| Message {
                direction: if message.direction == Direction::Sent {
                    "send"
                } else {
                    "receive"
                },
                time: message.time.0 as f64 / 1e6,
                opcode: if is_binary { 2 } else { 1 },
                data: Text::declared(message.content, is_binary),
                cut: message.cut,
            }))
        },
    ))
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
    let timings = Timings {
        send: 0.0,
        wait: answered.millis_since(began),
        receive: ended.millis_since(answered),
    };
    (timings, ended.millis_since(began))
}

fn values<'a>(headers: &'a [ShownHeader], name: &'a str) -> impl Iterator<Item = &'a str> {
    headers
        .iter()
        .filter(move |header| header.name.eq_ignore_ascii_case(name))
        .map(|header| header.value.as_str())
}

fn first_value<'a>(headers: &'a [ShownHeader], name: &'a str) -> &'a str {
    values(headers, name).next().unwrap_or_default()
}

fn cookie(pair: &str) -> ShownHeader {
    let (name, value) = pair.split_once('=').unwrap_or(("", pair));
    ShownHeader {
        name: name.trim().into(),
        value: value.trim().into(),
    }
}
