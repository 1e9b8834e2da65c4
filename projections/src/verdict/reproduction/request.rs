//! A request of a step, as far as two runs can be compared by it.

use std::fmt;

use sakshi_journal::{
    Event, ExchangeId, Kind, kind,
    model::{Fault, Link},
};

use crate::{
    Action, Exchange, Record, Result,
    verdict::{
        cause::Cause,
        intent::{Asked, Intent},
        varying::steady_address,
    },
};

/// The other types are a page's assets, which a cache may or may not ask for, and its streams.
const DELIBERATE: [&str; 4] = ["Document", "XHR", "Fetch", "WebSocket"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Status(u16),
    Blocked,
    Unreachable,
    Unanswered,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => status.fmt(f),
            Self::Blocked => f.write_str("not let through"),
            Self::Unreachable => f.write_str("unreachable"),
            Self::Unanswered => f.write_str("unanswered"),
        }
    }
}

#[derive(Clone)]
pub(super) struct Request {
    pub exchange: Option<ExchangeId>,
    pub method: String,
    pub origin: String,
    pub path: String,
    /// The path without its generated ids.
    pub route: String,
    pub ending: Ending,
    pub caused: bool,
    pub asset: bool,
    pub is_write: bool,
    pub is_page: bool,
    pub is_redirected: bool,
    /// From the step's start.
    pub ended_ms: f64,
}

impl Request {
    /// From the browser's `fetch` event, or from the `request` event of what a tool sent itself.
    pub fn of(record: &Record, action: &Action, event: &Event) -> Result<Option<Self>> {
        let (Kind::Fetch { method, origin, .. } | Kind::Request { method, origin, .. }) =
            &event.kind
        else {
            return Ok(None);
        };
        let mut cached = None;
        let mut caused = true;
        let mut asset = false;
        let mut is_page = false;
        let mut is_redirected = false;
        let url;
        let sent;
        if let Kind::Fetch {
            evidence,
            resource_type,
            ..
        } = &event.kind
        {
            let fate = record.fate_of(event)?;
            caused =
                evidence.action == Some(action.id) && Cause::of(record, *evidence)?.is_caused();
            asset = !DELIBERATE.contains(&resource_type.as_str());
            is_page = resource_type == "Document";
            is_redirected = evidence.link == Some(Link::Redirect);
            cached = fate.status.filter(|_| fate.exchange.is_none());
            url = record.payload::<kind::Fetch>(event)?.0;
            sent = fate.exchange;
        } else {
            url = record.payload::<kind::Request>(event)?.url;
            sent = Some(record.exchange_of(event.clone())?);
        }
        let exchange = sent.as_ref().map(|sent| sent.id);
        let ending = match (sent.as_ref().and_then(|sent| sent.status).or(cached), &sent) {
            // It stands for the answer that the browser already had.
            (Some(304), _) => Ending::Status(200),
            (Some(status), _) => Ending::Status(status),
            (_, Some(sent)) if sent.was_withheld() => Ending::Blocked,
            (_, Some(sent)) if matches!(sent.fault, Some(Fault::Connect | Fault::Tls)) => {
                Ending::Unreachable
            }
            _ => Ending::Unanswered,
        };
        let is_write = match &sent {
            Some(sent) => is_write(record, sent)?,
            None => sakshi_journal::model::is_write(method),
        };
        let ended = sent
            .and_then(|sent| sent.response)
            .map_or(event.time, |response| response.time);
        let path = url::Url::parse(&url)
            .map(|url| url.path().to_owned())
            .unwrap_or_default();
        Ok(Some(Self {
            exchange,
            method: method.clone(),
            origin: origin.clone(),
            route: steady_address(&path),
            path,
            ending,
            caused,
            asset,
            is_write,
            is_page,
            is_redirected,
            ended_ms: ended.millis_since(action.time),
        }))
    }

    /// Whether the other run must have made it too.
    pub fn is_required(&self) -> bool {
        match self.ending {
            Ending::Blocked => false,
            _ if self.is_write => true,
            ending => !self.asset && ending != Ending::Unanswered,
        }
    }

    pub fn has_route_of(&self, other: &Self) -> bool {
        (&self.method, &self.route) == (&other.method, &other.route)
    }

    pub fn is_repeated_by(&self, new: &Self) -> bool {
        let had_no_answer = matches!(self.ending, Ending::Blocked | Ending::Unanswered);
        self.has_route_of(new) && (had_no_answer || self.ending == new.ending)
    }
}

/// A GraphQL query is no write, though it is a POST, and a link that deletes is one.
fn is_write(record: &Record, exchange: &Exchange) -> Result<bool> {
    let heads = record.heads(exchange)?;
    let asked = Asked {
        head: &heads.request,
        body: &record.request_body(exchange)?.1,
        status: exchange.status,
        response_headers: &heads.response.map(|head| head.headers).unwrap_or_default(),
    };
    Ok(match asked.intent() {
        Intent::Write | Intent::ReadByName => true,
        Intent::Login | Intent::Logout => sakshi_journal::model::is_write(&exchange.method),
        Intent::Read | Intent::Asset => false,
    })
}
