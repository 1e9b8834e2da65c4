//! The exact join of each of the browser's requests to the proxy's exchange.
//!
//! The proxy marks each response with its exchange id in a `Set-Cookie2` header, which the
//! browser reports and never shows to the page. A request that gets no response, and a worker's
//! script, carry no mark, and are matched by URL and order.

use std::sync::{Arc, Weak};

use sakshi_journal::*;

use super::{
    Network, NetworkEvent, REMEMBERED, REMEMBERED_BYTES, Seen, address, release, start_of,
};
use crate::{
    browser::{Browser, state::State},
    proxy::Watcher,
};

impl Browser {
    pub(in crate::browser) fn on_raw_headers(
        self: &Arc<Self>,
        state: &mut State,
        event: NetworkEvent,
    ) {
        let header = |wanted: &str| {
            event
                .headers
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
                .map(|(_, value)| value)
        };
        let Some(exchange) = header("set-cookie2")
            .and_then(|marks| marks.lines().next_back()?.strip_prefix("x=")?.parse().ok())
        else {
            return;
        };
        self.marked(state, &event.request_id, exchange);
        if let Some(context) = header("set-cookie")
            .and(state.network.exchanges.get(&exchange))
            .map(|seen| seen.context)
        {
            self.check_cookies(state, context);
        }
    }

    /// Joins a mark to its hop, which the browser may report before or after it.
    pub(super) fn marked(&self, state: &mut State, request_id: &str, exchange: ExchangeId) {
        let Some(wanted) = state
            .network
            .exchanges
            .get(&exchange)
            .map(|seen| seen.address.clone())
        else {
            return;
        };
        let request = state.network.request(request_id);
        if request
            .hops
            .iter()
            .any(|hop| hop.exact && hop.exchange == Some(exchange))
        {
            return;
        }
        match request
            .hops
            .iter()
            .position(|hop| !hop.exact && address(&hop.url) == wanted)
        {
            Some(index) => self.join(state, request_id, index, exchange, true),
            None => request.early.push(exchange),
        }
    }

    fn join(
        &self,
        state: &mut State,
        request_id: &str,
        index: usize,
        exchange: ExchangeId,
        exact: bool,
    ) {
        let Network {
            requests,
            exchanges,
            ..
        } = &mut state.network;
        let Some(hop) = requests
            .get_mut(request_id)
            .and_then(|request| request.hops.get_mut(index))
        else {
            return;
        };
        if let Some(guessed) = hop.exchange.and_then(|guessed| exchanges.get_mut(&guessed)) {
            guessed.joined.take_if(|(_, fetch, _)| *fetch == hop.fetch);
        }
        (hop.exchange, hop.exact) = (Some(exchange), exact);
        exchanges.entry(exchange).and_modify(|seen| {
            seen.joined = Some((hop.place.tab, hop.fetch, hop.status.is_some()))
        });
        self.record(Kind::Joined {
            fetch: hop.fetch,
            exchange,
            exact,
        });
        release_if_done(state, exchange);
    }

    /// Joins a request's last hop to the oldest free exchange that looks like it.
    pub(super) fn join_by_url(&self, state: &mut State, request_id: &str) {
        let Some(request) = state.network.requests.get(request_id) else {
            return;
        };
        let Some(hop) = request
            .hops
            .last()
            .filter(|hop| hop.exchange.is_none() && !hop.cached)
        else {
            return;
        };
        // The two reports race, so the exchange may have been recorded a little before the fetch.
        let mut candidates = state
            .network
            .exchanges
            .range(ExchangeId(hop.fetch.saturating_sub(256))..);
        let fits = |seen: &Seen| {
            seen.joined.is_none()
                && seen.context == hop.place.context
                && seen.method == hop.method
                && seen.address == address(&hop.url)
        };
        if let Some((&exchange, _)) = candidates.find(|(_, seen)| fits(seen)) {
            self.join(state, request_id, request.hops.len() - 1, exchange, false);
        }
    }
}

/// The browser never reports the end of a body that the page does not read, so the proxy's word is
/// taken.
pub(super) fn release_if_done(state: &mut State, exchange: ExchangeId) {
    if let Some(&Seen {
        joined: Some((tab, fetch, true)),
        ended: true,
        ..
    }) = state.network.exchanges.get(&exchange)
    {
        release(state, tab, fetch);
    }
}

/// Hears from one context's proxy listener.
pub(in crate::browser) struct ContextWatcher {
    pub browser: Weak<Browser>,
    pub context: ContextId,
}

impl Watcher for ContextWatcher {
    fn began(&self, exchange: ExchangeId, method: &str, url: &str) {
        let Some(browser) = self.browser.upgrade() else {
            return;
        };
        let exchanges = &mut browser.state().network.exchanges;
        exchanges.insert(
            exchange,
            Seen {
                context: self.context,
                method: start_of(method, REMEMBERED_BYTES).into(),
                address: address(url).into(),
                joined: None,
                ended: false,
                refusal: None,
            },
        );
        if exchanges.len() > REMEMBERED {
            exchanges.pop_first();
        }
    }

    fn ended(&self, exchange: ExchangeId, refusal: Option<Failure>) {
        let Some(browser) = self.browser.upgrade() else {
            return;
        };
        browser.update(|state| {
            state
                .network
                .exchanges
                .entry(exchange)
                .and_modify(|seen| (seen.ended, seen.refusal) = (true, refusal));
            release_if_done(state, exchange);
        });
    }
}
