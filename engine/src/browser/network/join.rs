//! The exact join of each of the browser's requests to the proxy's exchange.
//!
//! The proxy marks each response with its exchange id in a `Set-Cookie2` header, which the
//! browser reports and never shows to the page. A request that gets no response, and a worker's
//! script, carry no mark, and are matched by URL and order.

use std::sync::Arc;

use sakshi_journal::{ExchangeId, Kind};

use super::{Hop, Network, ProxiedExchange, address, events::NetworkEvent, release};
use crate::browser::{Browser, state::State};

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
        self.join_by_mark(state, &event.request_id, exchange);
        let Network {
            exchanges, cached, ..
        } = &mut state.network;
        if let Some(proxied) = exchanges
            .get(&exchange)
            .filter(|proxied| proxied.method == "GET")
            && ![304, 206].contains(&event.status_code)
        {
            cached.note(proxied.context, &proxied.address, &event.headers, exchange);
        }
        if let Some(context) = header("set-cookie")
            .and(state.network.exchanges.get(&exchange))
            .map(|proxied| proxied.context)
        {
            self.check_cookies(state, context);
        }
    }

    /// Joins the exchange that a response's mark names to its hop. The browser may report the mark
    /// before the hop.
    pub(super) fn join_by_mark(&self, state: &mut State, request_id: &str, exchange: ExchangeId) {
        let Some(wanted) = state
            .network
            .exchanges
            .get(&exchange)
            .map(|proxied| proxied.address.clone())
        else {
            return;
        };
        state.network.request(request_id);
        let Network {
            requests,
            exchanges,
            ..
        } = &mut state.network;
        let Some(request) = requests.get_mut(request_id) else {
            return;
        };
        if request
            .hops
            .iter()
            .any(|hop| hop.exact && hop.exchange == Some(exchange))
        {
            return;
        }
        let is_repeated = |id: ExchangeId| {
            id < exchange
                && exchanges
                    .get(&id)
                    .is_some_and(|earlier| earlier.is_repeated)
        };
        let is_free = |hop: &Hop| !hop.exact || hop.exchange.is_some_and(is_repeated);
        match request
            .hops
            .iter()
            .position(|hop| is_free(hop) && address(&hop.url) == wanted)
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
            guessed.joined.take_if(|joined| joined.fetch == hop.fetch);
        }
        hop.exchange = Some(exchange);
        hop.exact = exact;
        if let Some(proxied) = exchanges.get_mut(&exchange) {
            proxied.joined = Some(hop.as_joined());
        }
        self.record(Kind::Joined {
            fetch: hop.fetch,
            exchange,
            exact,
        });
        release_if_done(state, exchange);
    }

    /// Joins an exchange to the oldest free hop that looks like it. Absent while there is none.
    pub(super) fn join_to_open_hop(&self, state: &mut State, exchange: ExchangeId) -> Option<()> {
        let network = &state.network;
        let proxied = network.exchanges.get(&exchange)?;
        if proxied.joined.is_some() {
            return Some(());
        }
        let fits = |hop: &Hop| !hop.ended && hop.exchange.is_none() && proxied.looks_like(hop);
        let id = network
            .arrivals
            .iter()
            .find(|id| network.last_hop(id).is_some_and(fits))?
            .clone();
        let last = network.requests.get(&id)?.hops.len() - 1;
        self.join(state, &id, last, exchange, false);
        Some(())
    }

    /// Joins a request's last hop to the oldest free exchange that looks like it.
    pub(super) fn join_by_url(&self, state: &mut State, request_id: &str) {
        let Some(request) = state.network.requests.get(request_id) else {
            return;
        };
        let Some(hop) = request
            .hops
            .last()
            .filter(|hop| hop.exchange.is_none() && hop.served_by.is_none())
        else {
            return;
        };
        // The two reports race, so the exchange may have been recorded a little before the fetch.
        let mut candidates = state
            .network
            .exchanges
            .range(ExchangeId(hop.fetch.saturating_sub(256))..);
        let fits = |proxied: &ProxiedExchange| proxied.joined.is_none() && proxied.looks_like(hop);
        if let Some((&exchange, _)) = candidates.find(|(_, proxied)| fits(proxied)) {
            self.join(state, request_id, request.hops.len() - 1, exchange, false);
        }
    }
}

/// The browser never reports the end of a body that the page does not read, so a fetch also counts
/// as ended when the proxy has ended its exchange.
pub(super) fn release_if_done(state: &mut State, exchange: ExchangeId) {
    if let Some(proxied) = state.network.exchanges.get(&exchange)
        && proxied.ended
        && let Some(hop) = proxied.joined
        && hop.has_response
    {
        release(state, hop.tab, hop.fetch);
    }
}
