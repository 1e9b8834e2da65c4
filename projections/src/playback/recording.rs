//! What the record's pages asked for, and as whom.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ops::Range,
};

use sakshi_journal::{
    ContextId, Event, Kind, Seq, kind,
    model::{Decision, Direction, Fault, Part, is_write},
};

use super::likeness::{GivenWords, shape_of};
use crate::{
    Exchange, Record, Result, Shown,
    credentials::LoginId,
    fields::{query_fields, splice},
    record::ALL,
    verdict::{cause::Cause, changes::is_sent_data, intent::Intent, visits::Visit},
};

/// Of an answer, this much is read for the words that it gives.
const READ_BYTES: usize = 8 << 20;
/// A request that a page made by itself, and that took longer, was waiting for news.
pub(super) const LONG_POLL_MS: f64 = 2000.0;
/// The names of query fields that only defeat a cache.
const CACHE_BUSTERS: [&str; 6] = ["_", "nocache", "cachebust", "cachebuster", "rand", "rnd"];

/// Whose pages a context showed at a host.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Identity {
    /// The first login of this user.
    User(LoginId),
    /// No known user, from this event until the next login, logout or applied profile.
    Visitor(Seq),
}

/// One request of a page.
pub(super) struct Recorded {
    pub exchange: Exchange,
    pub context: ContextId,
    pub identity: Identity,
    pub url: String,
    pub is_asset: bool,
    pub is_write: bool,
    pub is_page: bool,
    /// An action caused it.
    pub is_caused: bool,
    /// It is a WebSocket, an event stream or a long poll, whose news must wait for their step.
    pub brings_news: bool,
}

impl Recorded {
    pub fn seq(&self) -> Seq {
        self.exchange.id.0
    }

    /// The page left before the answer was whole.
    pub fn is_abandoned(&self) -> bool {
        let has_left = matches!(
            self.exchange.fault,
            Some(Fault::ClientLeft | Fault::Interrupted)
        );
        (has_left || self.exchange.finished.is_none()) && !self.brings_news
    }
}

#[derive(Default)]
pub struct Recording {
    /// Oldest first.
    pub(super) requests: Vec<Recorded>,
    /// Indexes into `requests`.
    by_shape: HashMap<(String, String, u64), Vec<usize>>,
    /// The requests and messages that may have changed the target, whoever sent them.
    changes: BTreeSet<Seq>,
    /// Those of the changes that a page sent.
    pub(super) changes_by_pages: BTreeSet<Seq>,
    pub(super) given: GivenWords,
    /// Each change of identity, oldest first.
    identities: HashMap<ContextId, Vec<IdentityChange>>,
    users: Vec<LoginId>,
    read_assets: HashSet<String>,
}

struct IdentityChange {
    at: Seq,
    /// Absent if it holds for every host.
    host: Option<String>,
    identity: Identity,
}

/// A URL without its escapes and cache busters, as it is compared.
pub(super) fn plain_url(url: &str) -> Vec<u8> {
    let fields = query_fields(url);
    let busters = fields
        .iter()
        .filter(|field| CACHE_BUSTERS.contains(&&*field.name.to_lowercase()));
    let url = splice(url.as_bytes(), busters.map(|field| field.set("")).collect());
    percent_encoding::percent_decode(&url).collect()
}

impl Recording {
    /// Reads the whole record, since a page may have had an answer in its cache from long before.
    pub fn of(record: &Record, shown: &Shown) -> Result<Self> {
        let mut recording = Self::default();
        for event in record.events(ALL)? {
            recording.read(record, shown, event?)?;
        }
        Ok(recording)
    }

    fn read(&mut self, record: &Record, shown: &Shown, event: Event) -> Result<()> {
        let seq = event.seq;
        if let Kind::Request { decision, .. } = event.kind
            && decision.passes()
        {
            if let Some(visit) = Visit::of(record, shown, record.exchange_of(event)?)? {
                self.add(record, shown, visit)?;
            }
        } else if let Kind::Command { .. } = event.kind {
            let command = serde_json::json!(record.payload::<kind::Command>(&event)?);
            self.given.add(&plain_url(&command.to_string()), seq);
        } else if let Kind::Message {
            direction: Direction::Received,
            ..
        } = event.kind
        {
            self.given.add(&record.whole_content(&event)?, seq);
        } else if is_sent_data(record, &event) {
            self.changes.insert(seq);
            self.changes_by_pages.insert(seq);
        } else if let Kind::IdentityApplied { context, .. } = event.kind {
            self.change_identity(context, seq, None, Identity::Visitor(seq));
        }
        Ok(())
    }

    fn add(&mut self, record: &Record, shown: &Shown, visit: Visit) -> Result<()> {
        let Visit {
            exchange, intent, ..
        } = visit;
        let seq = exchange.id.0;
        let changes_login =
            intent == Intent::Logout || intent == Intent::Login && is_write(&exchange.method);
        let is_write = intent == Intent::Write || changes_login;
        let is_change =
            is_write && exchange.decision == Decision::InScope && exchange.status.is_some();
        if is_change && intent == Intent::Write {
            self.changes.insert(seq);
        }
        let Some(context) = exchange.context else {
            return Ok(());
        };
        if is_change {
            self.changes_by_pages.insert(seq);
        }
        if let Some(login) = visit.login {
            let user = self.user_of(shown, login);
            self.change_identity(context, seq, Some(&exchange.origin), user);
        }
        let identity = self.identity_at(context, &exchange.origin, seq);
        if changes_login {
            let nobody = Identity::Visitor(seq);
            self.change_identity(context, seq + 1, Some(&exchange.origin), nobody);
        }

        let url = record.payload::<kind::Request>(&exchange.request)?.url;
        let is_asset = intent == Intent::Asset;
        if !is_asset || self.read_assets.insert(url.clone()) {
            self.read_given_words(record, &exchange)?;
        }
        let fetch = record.fetch_of(exchange.id)?.map(|fetch| fetch.kind);
        let (is_caused, is_page) = match fetch {
            Some(Kind::Fetch {
                evidence,
                resource_type,
                ..
            }) => (
                Cause::of(record, evidence)?.is_caused(),
                resource_type == "Document",
            ),
            _ => (false, false),
        };
        let is_slow = exchange.duration_ms().is_none_or(|ms| ms > LONG_POLL_MS);
        let is_long_poll = is_slow && !(is_caused || is_page || is_asset || is_write);
        let key = shape_key(&exchange.method, &url);
        let same_shape = self.by_shape.entry(key).or_default();
        same_shape.push(self.requests.len());
        self.requests.push(Recorded {
            brings_news: exchange.is_web_socket() || visit.is_stream || is_long_poll,
            exchange,
            context,
            identity,
            url,
            is_asset,
            is_write,
            is_page,
            is_caused,
        });
        Ok(())
    }

    fn read_given_words(&mut self, record: &Record, exchange: &Exchange) -> Result<()> {
        let Some(response) = &exchange.response else {
            return Ok(());
        };
        for header in record.payload::<kind::Response>(response)?.headers {
            self.given.add(&plain_url(&header.text()), response.seq);
        }
        let body = record.body(exchange, Part::Response)?;
        if !body.format.is_media() {
            self.given.add(&body.start(READ_BYTES).bytes, response.seq);
        }
        Ok(())
    }

    fn user_of(&mut self, shown: &Shown, login: LoginId) -> Identity {
        let is_same = |user: &&LoginId| shown.is_same_user(Some(**user), Some(login));
        let known = self.users.iter().find(is_same).copied();
        if known.is_none() {
            self.users.push(login);
        }
        Identity::User(known.unwrap_or(login))
    }

    fn change_identity(
        &mut self,
        context: ContextId,
        at: Seq,
        origin: Option<&str>,
        identity: Identity,
    ) {
        if origin.is_none_or(|origin| self.identity_at(context, origin, at) != identity) {
            let changes = self.identities.entry(context).or_default();
            changes.push(IdentityChange {
                at,
                host: origin.map(|origin| host_of(origin).into()),
                identity,
            });
        }
    }

    pub(super) fn identity_at(&self, context: ContextId, origin: &str, at: Seq) -> Identity {
        let mut changes = self.identities.get(&context).into_iter().flatten();
        let holds = |change: &&IdentityChange| {
            change.at <= at
                && change
                    .host
                    .as_deref()
                    .is_none_or(|own| own == host_of(origin))
        };
        changes
            .rfind(holds)
            .map_or(Identity::Visitor(context.0), |change| change.identity)
    }

    /// The requests that could be alike to this one, oldest first.
    pub(super) fn shaped_like(&self, method: &str, url: &str) -> impl Iterator<Item = &Recorded> {
        let indexes = self.by_shape.get(&shape_key(method, url));
        indexes.into_iter().flatten().map(|at| &self.requests[*at])
    }

    /// The last of the changes within a range.
    pub(super) fn last_change(&self, range: Range<Seq>) -> Option<Seq> {
        let mut within = self.changes.range(range.start..range.end.max(range.start));
        within.next_back().copied()
    }
}

fn shape_key(method: &str, url: &str) -> (String, String, u64) {
    let origin = url.split('/').take(3).collect();
    (method.into(), origin, shape_of(&plain_url(url)))
}

/// With its port. A site's pages and its sockets differ in their scheme.
fn host_of(origin: &str) -> &str {
    origin.rsplit('/').next().unwrap_or(origin)
}
