//! The browser's own account of its requests. A request has a hop for each redirect, and each hop
//! is joined to the exchange that the proxy recorded for it.

mod cached;
mod events;
mod hops;
mod join;
mod watcher;

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    time::{Duration, Instant},
};

use sakshi_journal::{
    ContextId, ExchangeId, Failure, Seq, TabId,
    model::{Evidence, Place, ServedBy},
};

use super::state::State;

pub(super) use watcher::ContextWatcher;

/// How many requests and exchanges are remembered for joining. Older ones stay recorded, unjoined.
const REMEMBERED: usize = 4096;
/// Of each URL and method, only this much is remembered. The journal has them whole.
const REMEMBERED_BYTES: usize = 4096;

#[derive(Default)]
pub(crate) struct Network {
    requests: HashMap<String, Request>,
    arrivals: VecDeque<String>,
    exchanges: BTreeMap<ExchangeId, ProxiedExchange>,
    cached: cached::CachedAnswers,
}

/// One request id: a hop for each redirect.
#[derive(Default)]
struct Request {
    hops: Vec<Hop>,
    /// Exchanges whose id the browser reported before it reported their hop.
    early: Vec<ExchangeId>,
}

struct Hop {
    fetch: Seq,
    place: Place,
    evidence: Evidence,
    method: String,
    url: String,
    exchange: Option<ExchangeId>,
    exact: bool,
    /// The browser has sent the credentials that its URL holds.
    has_tried_url_user: bool,
    status: Option<u16>,
    error: Option<String>,
    served_by: Option<ServedBy>,
    copy_of: Option<ExchangeId>,
    /// When the page's script asked for it, if one did.
    asked_at: Option<Instant>,
    ended: bool,
}

/// An exchange as the proxy announced it.
struct ProxiedExchange {
    context: ContextId,
    method: String,
    address: String,
    joined: Option<JoinedHop>,
    ended: bool,
    refusal: Option<Failure>,
    /// It got a challenge that the browser answers with another exchange of the same hop.
    is_repeated: bool,
}

/// The browser's hop that an exchange belongs to.
#[derive(Clone, Copy)]
struct JoinedHop {
    tab: TabId,
    fetch: Seq,
    /// The page has received the response's head.
    has_response: bool,
}

impl ProxiedExchange {
    fn looks_like(&self, hop: &Hop) -> bool {
        self.context == hop.place.context
            && self.method == hop.method
            && self.address == address(&hop.url)
    }
}

impl Hop {
    fn as_joined(&self) -> JoinedHop {
        JoinedHop {
            tab: self.place.tab,
            fetch: self.fetch,
            has_response: self.status.is_some(),
        }
    }
}

/// How the load of a document went.
#[derive(Default)]
pub(crate) struct Load {
    pub exchange: Option<ExchangeId>,
    pub status: Option<u16>,
    pub error: Option<String>,
    /// Why the proxy answered in place of the origin, if it did.
    pub refusal: Option<Failure>,
}

/// A URL less its scheme and fragment: the part on which browser and proxy always agree.
fn address(url: &str) -> &str {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let rest = rest.split('#').next().unwrap_or(rest);
    let host = rest[..rest.find('/').unwrap_or(rest.len())]
        .rfind('@')
        .map_or(0, |at| at + 1);
    // Half, which leaves a remembered URL room for its scheme and credentials.
    start_of(&rest[host..], REMEMBERED_BYTES / 2)
}

fn start_of(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

impl Network {
    fn request(&mut self, id: &str) -> &mut Request {
        if !self.requests.contains_key(id) {
            self.arrivals.push_back(id.into());
            if self.arrivals.len() > REMEMBERED
                && let Some(oldest) = self.arrivals.pop_front()
            {
                self.requests.remove(&oldest);
            }
        }
        self.requests.entry(id.into()).or_default()
    }

    fn last_hop(&self, id: &str) -> Option<&Hop> {
        self.requests.get(id)?.hops.last()
    }

    /// A document's request id is its loader id.
    pub fn load(&self, loader: &str) -> Load {
        let Some(hop) = self.last_hop(loader) else {
            return Load::default();
        };
        let refusal = hop
            .exchange
            .and_then(|id| self.exchanges.get(&id)?.refusal.clone());
        Load {
            exchange: hop.exchange,
            status: hop.status,
            error: hop.error.clone(),
            refusal,
        }
    }

    /// The address and exchange of a request of the tab's scripts that is younger than `age`, and
    /// has no response yet.
    pub fn unanswered_in(&self, tab: TabId, age: Duration) -> Option<(String, Option<ExchangeId>)> {
        let mut hops = self
            .requests
            .values()
            .filter_map(|request| request.hops.last());
        let is_open = |hop: &&Hop| hop.place.tab == tab && !hop.ended && hop.status.is_none();
        let hop =
            hops.find(|hop| is_open(hop) && hop.asked_at.is_some_and(|time| time.elapsed() < age))?;
        Some((hop.url.split('?').next()?.into(), hop.exchange))
    }

    /// Whether the tab has begun a request other than a GET since that position.
    pub fn has_written_since(&self, tab: TabId, since: Seq) -> bool {
        let mut hops = self.requests.values().flat_map(|request| &request.hops);
        hops.any(|hop| hop.place.tab == tab && hop.fetch > since && hop.method != "GET")
    }

    pub fn may_have_sent_since(&self, tab: TabId, since: Seq) -> bool {
        let is_open_socket = |hop: &Hop| {
            let exchange = hop.exchange.and_then(|id| self.exchanges.get(&id));
            hop.status == Some(101) && exchange.is_some_and(|exchange| !exchange.ended)
        };
        let mut hops = self.requests.values().flat_map(|request| &request.hops);
        hops.any(|hop| hop.place.tab == tab && (hop.fetch > since || is_open_socket(hop)))
    }

    pub fn evidence_of(&self, request: &str) -> Option<Evidence> {
        self.last_hop(request).map(|hop| hop.evidence)
    }
}

/// The tab's running action need not wait for this fetch any longer.
fn release(state: &mut State, tab: TabId, fetch: Seq) {
    if let Some(activity) = state.tabs.get_mut(&tab).and_then(|tab| tab.causes.acting()) {
        activity.awaited.remove(&fetch);
    }
}
