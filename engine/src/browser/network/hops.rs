//! Recording each hop of a request, and noting which ones the running action must wait for.

use std::{collections::BTreeSet, time::Instant};

use sakshi_journal::{
    Seq, kind,
    model::{Address, Link, ServedBy},
};

use super::{
    Hop, REMEMBERED_BYTES, address,
    events::{NetworkEvent, RequestFields, ResponseFields},
    join::release_if_done,
    release, start_of,
};
use crate::browser::{Browser, initiator::Initiator, state::State};

/// An action does not wait for these: they may never end, or the page did not ask for them.
const NEVER_AWAITED: [&str; 6] = [
    "EventSource",
    "Media",
    "Other",
    "Prefetch",
    "Manifest",
    "Preflight",
];

impl Browser {
    pub(in crate::browser) fn on_web_socket(
        &self,
        state: &mut State,
        session: &str,
        mut event: NetworkEvent,
    ) {
        event.request.url = std::mem::take(&mut event.url);
        event.request.method = "GET".into();
        event.resource_type = Some("WebSocket".into());
        self.on_request(state, session, event);
    }

    /// A tab that the browser opens itself, as for a link clicked with Control, asks for its first
    /// document before it can be attached to.
    pub(in crate::browser) fn on_first_document(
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
                request: RequestFields {
                    url: url.into(),
                    method: "GET".into(),
                    ..RequestFields::default()
                },
                ..NetworkEvent::default()
            };
            self.on_request(state, session, event);
            self.join_by_url(state, loader);
        }
    }

    pub(in crate::browser) fn on_request(
        &self,
        state: &mut State,
        session: &str,
        event: NetworkEvent,
    ) {
        let NetworkEvent {
            request_id,
            loader_id,
            frame_id,
            request:
                RequestFields {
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
            self.record_response(state, &request_id, response);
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
        let place = tab.place;
        let resource_type = event.resource_type.unwrap_or_else(|| "Other".into());
        let (origin, path) = crate::origin::origin_and_path(&url);
        let is_document = resource_type == "Document";
        // A frame's document is asked for by its parent's; a WebSocket or a worker names no loader.
        let parent = tab
            .frames
            .get(&frame_id)
            .and_then(|frame| tab.frames.get(frame.parent.as_ref()?))
            .filter(|_| is_document);
        let inherited = match parent {
            Some(parent) => parent.loader.clone(),
            None if loader_id.is_empty() => tab.loader().to_owned(),
            None => String::new(),
        };
        let stack = event.initiator.stack.as_ref();
        let initiator = Initiator::of(
            stack,
            tab.loader(),
            &format!("{method} {origin}{path}"),
            &self.recorder.journal,
        );
        let (mut evidence, background) = tab
            .causes
            .evidence_for(&initiator, &[&loader_id, &inherited]);
        match earlier {
            Some(earlier) => {
                evidence = earlier;
                if earlier.link.is_some() && event.redirect_response.is_some() {
                    evidence.link = Some(Link::Redirect);
                }
            }
            None if path == "/favicon.ico" && resource_type == "Other" => evidence.link = None,
            None => {}
        }
        if is_document {
            tab.causes.load_began(&loader_id, evidence);
        }
        // A load's images and fonts are not waited for, unless they are out of scope: the proxy
        // refuses those at once, and the reply should name them.
        let passes =
            || url::Url::parse(&url).is_ok_and(|url| self.recorder.proxy.decide(&url).passes());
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
            kind::Fetch {
                place,
                method: method.clone(),
                origin,
                resource_type,
                evidence,
            }
            .sealing(&Address(url.clone()))
            .at_path(path),
        );
        if let Some(activity) = tab
            .causes
            .acting()
            .filter(|activity| awaited && evidence.action == Some(activity.action))
        {
            activity.awaited.insert(fetch);
            activity.awaited_ever += 1;
        }
        if let Some(context) = state.contexts.get_mut(&place.context) {
            context.remember_tokens(&url, headers);
        }
        let hop = Hop {
            fetch,
            place,
            evidence,
            method: start_of(&method, REMEMBERED_BYTES).into(),
            url: start_of(&url, REMEMBERED_BYTES).into(),
            exchange: None,
            exact: false,
            has_tried_url_user: false,
            status: None,
            error: None,
            served_by: None,
            copy_of: None,
            asked_at,
            ended: false,
        };
        let request = state.network.request(&request_id);
        request.hops.push(hop);
        for exchange in std::mem::take(&mut request.early) {
            self.join_by_mark(state, &request_id, exchange);
        }
    }

    /// Describes requests that are still in flight, and joins them for now, so that they can be
    /// looked up.
    pub fn describe_pending(
        &self,
        state: &mut State,
        fetches: &BTreeSet<Seq>,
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
        for id in &ids {
            self.join_by_url(state, id);
        }
        descriptions
    }

    pub(in crate::browser) fn on_response(&self, state: &mut State, event: NetworkEvent) {
        self.record_response(state, &event.request_id, &event.response);
        if event.response.status == 101 {
            self.end_hop(state, &event.request_id, None);
        }
    }

    /// A hit in the page's own memory.
    pub(in crate::browser) fn on_served_from_cache(&self, state: &mut State, event: NetworkEvent) {
        let request = state.network.requests.get_mut(&event.request_id);
        if let Some(hop) = request.and_then(|request| request.hops.last_mut()) {
            hop.served_by = Some(ServedBy::Cache);
        }
    }

    fn record_response(&self, state: &mut State, request_id: &str, response: &ResponseFields) {
        let Some(hop) = state
            .network
            .requests
            .get_mut(request_id)
            .and_then(|request| request.hops.last_mut())
        else {
            return;
        };
        hop.status = Some(response.status);
        if response.from_service_worker {
            hop.served_by = Some(ServedBy::ServiceWorker);
        } else if response.from_disk_cache {
            hop.served_by = Some(ServedBy::Cache);
        }
        // What a service worker takes from its own store may be of its own making.
        let is_copy = !response.from_service_worker
            || ["network", "http-cache"].contains(&&*response.service_worker_response_source);
        if hop.served_by.is_some() && is_copy && hop.method == "GET" {
            hop.copy_of =
                state
                    .network
                    .cached
                    .find(hop.place.context, address(&hop.url), &response.headers);
        }
        if let Some(exchange) = hop.exchange {
            if let Some(proxied) = state.network.exchanges.get_mut(&exchange) {
                proxied.joined = Some(hop.as_joined());
            }
            release_if_done(state, exchange);
        }
    }

    pub(in crate::browser) fn on_loading_ended(&self, state: &mut State, event: NetworkEvent) {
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
                let ended = tab
                    .navigation
                    .take_if(|navigation| navigation.loader() == Some(&event.request_id));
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
            let ended = kind::FetchEnded {
                fetch: hop.fetch,
                status: hop.status,
                failed: error.is_some(),
                served_by: hop.served_by,
                copy_of: hop.copy_of,
            };
            self.record(ended.sealing(&error));
        }
        hop.ended = true;
        hop.error = error;
        let tab = hop.place.tab;
        let fetch = hop.fetch;
        release(state, tab, fetch);
    }
}
