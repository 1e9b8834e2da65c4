//! The requests of one step, and how those of two runs differ.
//!
//! Which action a request is tied to can turn on timing. So a request that one run's step caused
//! counts as made by the other's if it was sent at all before that run's next step.

use std::{collections::BTreeMap, fmt};

use sakshi_journal::{
    Event, ExchangeId, Kind, Seq, kind,
    model::{Fault, is_write},
};

use crate::{
    Action, List, Record, Result, Shown,
    verdict::{cause::Cause, varying::steady_address},
};

/// The other types are a page's assets, which a cache may or may not ask for.
const DELIBERATE: [&str; 5] = ["Document", "XHR", "Fetch", "WebSocket", "EventSource"];

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Status(u16),
    Blocked,
    Unreachable,
    Unanswered,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => status.fmt(f),
            Self::Blocked => f.write_str("blocked by the scope"),
            Self::Unreachable => f.write_str("unreachable"),
            Self::Unanswered => f.write_str("unanswered"),
        }
    }
}

struct Request {
    exchange: Option<ExchangeId>,
    method: String,
    origin: String,
    path: String,
    /// The path without its generated ids.
    route: String,
    ending: Ending,
    caused: bool,
    asset: bool,
    /// From the step's start.
    ended_ms: f64,
}

impl Request {
    /// From the browser's `fetch` event, or from the `request` event of what a tool sent itself.
    fn of(record: &Record, action: &Action, event: &Event) -> Result<Option<Self>> {
        let (Kind::Fetch { method, origin, .. } | Kind::Request { method, origin, .. }) =
            &event.kind
        else {
            return Ok(None);
        };
        let mut cached = None;
        let mut caused = true;
        let mut asset = false;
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
            (_, Some(sent)) if !sent.decision.passes() => Ending::Blocked,
            (_, Some(sent)) if matches!(sent.fault, Some(Fault::Connect | Fault::Tls)) => {
                Ending::Unreachable
            }
            _ => Ending::Unanswered,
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
            ended_ms: ended.millis_since(action.time),
        }))
    }

    fn is_write(&self) -> bool {
        is_write(&self.method)
    }

    /// Whether the other run must have made it too.
    fn is_required(&self) -> bool {
        match self.ending {
            Ending::Blocked => false,
            _ if self.is_write() => true,
            ending => !self.asset && ending != Ending::Unanswered,
        }
    }

    fn has_route_of(&self, other: &Self) -> bool {
        (&self.method, &self.route) == (&other.method, &other.route)
    }

    fn is_repeated_by(&self, new: &Self) -> bool {
        let had_no_answer = matches!(self.ending, Ending::Blocked | Ending::Unanswered);
        self.has_route_of(new) && (had_no_answer || self.ending == new.ending)
    }
}

pub struct Traffic(Vec<Request>);

impl Traffic {
    /// What is tied to the action, and whatever else its identity sent from then up to `until`.
    pub fn of(record: &Record, action: &Action, until: Seq) -> Result<Self> {
        let context = action
            .result
            .as_ref()
            .and_then(|result| result.page.as_ref())
            .map(|page| page.context_id);
        let is_own = |event: &Result<Event>| match event {
            Ok(Event {
                kind: Kind::Fetch { place, .. },
                ..
            }) => Some(place.context) == context,
            _ => true,
        };
        let meanwhile = record
            .list(List::Fetches, action.id.0..=until.max(action.id.0))?
            .filter(is_own);
        let events = record
            .about(action.id.0)?
            .chain(meanwhile)
            .map(|event| event.map(|event| (event.seq, event)));
        let events = events.collect::<Result<BTreeMap<_, _>>>()?;
        events
            .values()
            .filter_map(|event| Request::of(record, action, event).transpose())
            .collect::<Result<_>>()
            .map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each write's method and masked address.
    pub fn writes(&self, shown: &Shown) -> impl Iterator<Item = String> {
        let writes = self.0.iter().filter(|request| request.is_write());
        writes.map(|write| {
            format!(
                "{} {}{}",
                write.method,
                write.origin,
                shown.url(&write.path)
            )
        })
    }

    /// How many requests the comparison holds the other run to.
    pub fn required(&self) -> usize {
        self.0
            .iter()
            .filter(|request| request.caused && request.is_required())
            .count()
    }

    /// How long after the step's start the last of those was answered.
    pub fn took_ms(&self) -> u64 {
        let required = self
            .0
            .iter()
            .filter(|request| request.caused && request.is_required());
        required
            .map(|request| request.ended_ms as u64)
            .max()
            .unwrap_or(0)
    }

    /// Whether `new` has made and got an answer to all that this one caused, the same answer or
    /// not.
    pub fn is_answered_by(&self, new: &Self) -> bool {
        let ended = |old: &Request, new: &Request| {
            old.is_repeated_by(new) || old.has_route_of(new) && new.ending != Ending::Unanswered
        };
        self.unmatched(new, ended)
            .iter()
            .all(|old| !old.is_required())
    }

    pub fn differences(&self, new: &Self, shown: &Shown) -> Vec<String> {
        let mut appeared = new.unmatched(self, |new, old| old.is_repeated_by(new));
        let mut lines = Vec::new();
        for old in self.unmatched(new, Request::is_repeated_by) {
            let instead = appeared
                .iter()
                .position(|new| old.has_route_of(new))
                .map(|at| appeared.remove(at));
            let instead = instead.or(new
                .0
                .iter()
                .find(|new| old.has_route_of(new) && old.ending != new.ending));
            let now = match instead.map(|new| new.ending) {
                Some(ending) if old.is_required() || matches!(ending, Ending::Status(_)) => {
                    ending.to_string()
                }
                None if old.is_required() => "not sent".into(),
                _ => continue,
            };
            lines.push(format!(
                "{} {}: was {}, now {now}",
                old.method,
                shown.url(&old.path),
                old.ending
            ));
        }
        let added = appeared.into_iter().filter(|new| new.is_required());
        lines.extend(added.map(|new| {
            format!(
                "{} {}: was not sent, now {}",
                new.method,
                shown.url(&new.path),
                new.ending
            )
        }));
        lines.dedup();
        lines
    }

    /// The caused requests that have no like in `other`. Reads may be repeated freely; each write
    /// counts.
    fn unmatched(&self, other: &Self, alike: impl Fn(&Request, &Request) -> bool) -> Vec<&Request> {
        let mut free = Vec::from_iter(&other.0);
        let mut take = |own: &Request| {
            let found = free.iter().position(|theirs| alike(own, theirs));
            if let Some(at) = found.filter(|_| own.is_write()) {
                free.remove(at);
            }
            found.is_some()
        };
        self.0
            .iter()
            .filter(|own| own.caused && !take(own))
            .collect()
    }

    /// Each exchange with the one that took its place.
    pub fn counterparts(&self, new: &Self) -> Vec<(ExchangeId, ExchangeId)> {
        let mut free = Vec::from_iter(&new.0);
        let pair = |old: &Request| {
            let exact = free
                .iter()
                .position(|new| old.has_route_of(new) && old.path == new.path);
            let at = exact.or_else(|| free.iter().position(|new| old.has_route_of(new)))?;
            old.exchange.zip(free.remove(at).exchange)
        };
        self.0.iter().filter_map(pair).collect()
    }
}
