//! The browser's requests: recording each hop, and what the running action must wait for.

mod join;

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    time::{Duration, Instant},
};

pub(super) use join::ContextWatcher;
use join::release_if_done;
use sakshi_journal::{model::*, *};
use serde::Deserialize;

use super::{
    Browser,
    cause::{Initiator, Stack},
    state::{Navigation, State},
};

/// How many requests and exchanges are remembered for joining. Older ones stay recorded, unjoined.
const REMEMBERED: usize = 4096;
/// Of each URL and method, only this much is remembered. The journal has them whole.
const REMEMBERED_BYTES: usize = 4096;

/// An action does not wait for these: they may never end, or the page did not ask for them.
const NEVER_AWAITED: [&str; 6] = [
    "EventSource",
    "Media",
    "Other",
    "Prefetch",
    "Manifest",
    "Preflight",
];

#[derive(Default)]
pub(crate) struct Network {
    requests: HashMap<String, Request>,
    arrivals: VecDeque<String>,
    exchanges: BTreeMap<ExchangeId, Seen>,
}

/// One request id: a hop for each redirect.
#[derive(Default)]
struct Request {
    hops: Vec<Hop>,
    /// Marks that came before their hop did.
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
    status: Option<u16>,
    error: Option<String>,
    cached: bool,
    /// When the page's script asked for it, if one did.
    asked_at: Option<Instant>,
    ended: bool,
}

/// An exchange as the proxy announced it.
struct Seen {
    context: ContextId,
    method: String,
    address: String,
    /// The tab and fetch that it is joined to, and whether the page has had its head.
    joined: Option<(TabId, Seq, bool)>,
    ended: bool,
    refusal: Option<Failure>,
}

/// How the load of a document went.
#[derive(Default)]
pub(crate) struct Load {
    pub exchange: Option<ExchangeId>,
    pub status: Option<u16>,
    pub error: Option<String>,
    /// Sakshi answered in the origin's place.
    pub refusal: Option<Failure>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct NetworkEvent {
    request_id: String,
    loader_id: String,
    frame_id: String,
    #[serde(rename = "type")]
    resource_type: Option<String>,
    url: String,
    request: Sent,
    initiator: Issuer,
    redirect_response: Option<Received>,
    response: Received,
    headers: HashMap<String, String>,
    error_text: Option<String>,
    blocked_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sent {
    url: String,
    method: String,
    headers: HashMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Issuer {
    stack: Option<Stack>,
    /// For a preflight, the request that needs it.
    request_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Received {
    status: u16,
    from_disk_cache: bool,
    from_service_worker: bool,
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
            if self.arrivals.len() > REMEMBERED {
                self.arrivals
                    .pop_front()
                    .and_then(|oldest| self.requests.remove(&oldest));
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

    /// A request of the tab's scripts that is younger than `age`, and has no response yet.
    pub fn unanswered_in(&self, tab: TabId, age: Duration) -> Option<String> {
        let mut hops = self
            .requests
            .values()
            .filter_map(|request| request.hops.last());
        let is_open = |hop: &&Hop| hop.place.tab == tab && !hop.ended && hop.status.is_none();
        let hop =
            hops.find(|hop| is_open(hop) && hop.asked_at.is_some_and(|time| time.elapsed() < age))?;
        Some(hop.url.split('?').next()?.into())
    }

    pub fn evidence_of(&self, request: &str) -> Option<Evidence> {
        self.last_hop(request).map(|hop| hop.evidence)
    }
}

impl Browser {
    pub(super) fn on_web_socket(&self, state: &mut State, session: &str, mut event: NetworkEvent) {
        (event.request.url, event.request.method) = (std::mem::take(&mut event.url), "GET".into());
        event.resource_type = Some("WebSocket".into());
        self.on_request(state, session, event);
    }

    /// A tab that the browser opens itself, as for a link clicked with Control, asks for its first
    /// document before it can be attached to.
    pub(super) fn on_first_document(
        &self,
        state: &mut State,
        session: &str,
        frame: &str,
        loader: &str,
        url: &str,
    ) {
        if state.network.last_hop(loader).is_none() {
            let event = NetworkEvent {
                request_id: loader.into(),
                loader_id: loader.into(),
                frame_id: frame.into(),
                resource_type: Some("Document".into()),
                request: Sent {
                    url: url.into(),
                    method: "GET".into(),
                    ..Sent::default()
                },
                ..NetworkEvent::default()
            };
            self.on_request(state, session, event);
            self.join_by_url(state, loader);
        }
    }

    pub(super) fn on_request(&self, state: &mut State, session: &str, event: NetworkEvent) {
        let NetworkEvent {
            request_id,
            loader_id,
            frame_id,
            request:
                Sent {
                    url,
                    method,
                    headers,
                },
            ..
        } = event;
        if !["http:", "https:", "ws:", "wss:"]
            .iter()
            .any(|scheme| url.starts_with(scheme))
        {
            return;
        }
        let earlier = state
            .network
            .evidence_of(event.initiator.request_id.as_ref().unwrap_or(&request_id));
        if let Some(response) = &event.redirect_response {
            self.answered(state, &request_id, response);
            self.end_hop(state, &request_id, None);
        } else if state
            .network
            .last_hop(&request_id)
            .is_some_and(|hop| hop.url == start_of(&url, REMEMBERED_BYTES) && !hop.ended)
        {
            // Two sessions can report one request.
            return;
        }
        let Some(tab) = state.tab_of(session).filter(|tab| !tab.offline) else {
            return;
        };
        let (place, resource_type) = (
            tab.place,
            event.resource_type.unwrap_or_else(|| "Other".into()),
        );
        let (origin, path) = self.services.secrets.open_parts(&url);
        let is_document = resource_type == "Document";
        // A frame's document is asked for by its parent's; a WebSocket or a worker names no loader.
        let parent = tab
            .frames
            .get(&frame_id)
            .and_then(|frame| tab.frames.get(frame.parent.as_ref()?))
            .filter(|_| is_document);
        let inherited = parent
            .map_or(
                if loader_id.is_empty() {
                    tab.loader()
                } else {
                    ""
                },
                |parent| &parent.loader,
            )
            .to_owned();
        let stack = event.initiator.stack.as_ref();
        let initiator = Initiator::of(
            stack,
            tab.loader(),
            &format!("{method} {origin}{path}"),
            &self.services.journal,
        );
        let (mut evidence, background) = tab.causes.judge(&initiator, &[&loader_id, &inherited]);
        match earlier {
            Some(earlier) => {
                evidence = Evidence {
                    link: earlier.link.map(|link| {
                        if event.redirect_response.is_some() {
                            Link::Redirect
                        } else {
                            link
                        }
                    }),
                    ..earlier
                }
            }
            None if path == "/favicon.ico" && resource_type == "Other" => evidence.link = None,
            None => {}
        }
        if is_document {
            tab.causes.load_began(&loader_id, evidence);
        }
        // A refusal comes at once, and the reply should name it.
        let passes =
            || url::Url::parse(&url).is_ok_and(|url| self.services.proxy.decide(&url).passes());
        let decorative = evidence.link == Some(Link::Navigation)
            && ["Image", "Font", "Ping"].contains(&resource_type.as_str())
            && passes();
        let awaited = !(background
            || decorative
            || is_document && frame_id == tab.target
            || NEVER_AWAITED.contains(&resource_type.as_str()));
        let asked_at = ["XHR", "Fetch"]
            .contains(&resource_type.as_str())
            .then(Instant::now);
        let fetch = self.record(
            Kind::Fetch {
                place,
                method: method.clone(),
                origin,
                path,
                resource_type,
                evidence,
            }
            .sealing(&url),
        );
        if let Some(activity) = tab
            .causes
            .acting()
            .filter(|activity| awaited && evidence.action == Some(activity.action))
        {
            activity.awaited.insert(fetch);
            activity.awaited_ever += 1;
        }
        state
            .contexts
            .entry(place.context)
            .and_modify(|context| context.remember_tokens(&url, headers));
        let hop = Hop {
            fetch,
            place,
            evidence,
            method: start_of(&method, REMEMBERED_BYTES).into(),
            url: start_of(&url, REMEMBERED_BYTES).into(),
            exchange: None,
            exact: false,
            status: None,
            error: None,
            cached: false,
            asked_at,
            ended: false,
        };
        let request = state.network.request(&request_id);
        request.hops.push(hop);
        for exchange in std::mem::take(&mut request.early) {
            self.marked(state, &request_id, exchange);
        }
    }

    /// Describes requests that are still in flight, and joins them for now, so that they can be
    /// looked up.
    pub fn describe_pending(
        &self,
        state: &mut State,
        fetches: &std::collections::BTreeSet<Seq>,
        limit: usize,
    ) -> Vec<String> {
        let open = state.network.arrivals.iter().filter_map(|id| {
            Some((
                id,
                state
                    .network
                    .last_hop(id)
                    .filter(|hop| fetches.contains(&hop.fetch))?,
            ))
        });
        let (ids, descriptions): (Vec<String>, _) = open
            .take(limit)
            .map(|(id, hop)| (id.clone(), format!("{} {}", hop.method, hop.url)))
            .unzip();
        ids.iter().for_each(|id| self.join_by_url(state, id));
        descriptions
    }

    pub(super) fn on_response(&self, state: &mut State, event: NetworkEvent) {
        self.answered(state, &event.request_id, &event.response);
        if event.response.status == 101 {
            self.end_hop(state, &event.request_id, None);
        }
    }

    fn answered(&self, state: &mut State, request_id: &str, response: &Received) {
        let Some(hop) = state
            .network
            .requests
            .get_mut(request_id)
            .and_then(|request| request.hops.last_mut())
        else {
            return;
        };
        (hop.status, hop.cached) = (
            Some(response.status),
            response.from_disk_cache || response.from_service_worker,
        );
        if let Some(exchange) = hop.exchange {
            state
                .network
                .exchanges
                .entry(exchange)
                .and_modify(|seen| seen.joined = Some((hop.place.tab, hop.fetch, true)));
            release_if_done(state, exchange);
        }
    }

    pub(super) fn on_loading_ended(&self, state: &mut State, event: NetworkEvent) {
        let error = event.error_text.map(|error| {
            event
                .blocked_reason
                .map_or(error, |reason| format!("blocked by the browser ({reason})"))
        });
        if error.as_deref() == Some("net::ERR_ABORTED") {
            let became_download = state
                .network
                .last_hop(&event.request_id)
                .is_some_and(|hop| hop.status == Some(200));
            for tab in state.tabs.values_mut() {
                let ended = tab.navigation.take_if(|navigation| matches!(navigation, Navigation::Started { loader, .. } if *loader == event.request_id));
                if let Some(activity) = ended.and(tab.causes.acting()) {
                    activity.download_announced = became_download;
                }
            }
        }
        self.end_hop(state, &event.request_id, error);
    }

    fn end_hop(&self, state: &mut State, request_id: &str, error: Option<String>) {
        self.join_by_url(state, request_id);
        let Some(hop) = state
            .network
            .requests
            .get_mut(request_id)
            .and_then(|request| request.hops.last_mut())
            .filter(|hop| !hop.ended)
        else {
            return;
        };
        if error.is_some() || hop.exchange.is_none() {
            let ended = Kind::FetchEnded {
                fetch: hop.fetch,
                status: hop.status,
                failed: error.is_some(),
            };
            self.record(match &error {
                Some(error) => ended.sealing(error),
                None => ended.into(),
            });
        }
        (hop.ended, hop.error) = (true, error);
        let (tab, fetch) = (hop.place.tab, hop.fetch);
        release(state, tab, fetch);
    }
}

fn release(state: &mut State, tab: TabId, fetch: Seq) {
    if let Some(activity) = state.tabs.get_mut(&tab).and_then(|tab| tab.causes.acting()) {
        activity.awaited.remove(&fetch);
    }
}
