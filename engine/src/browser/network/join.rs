//! The exact join of each of the browser's requests to the proxy's exchange.
//!
//! The proxy marks each response with its exchange id in a `Set-Cookie2` header, which the
//! browser reports and never shows to the page. A request that gets no response, and a worker's
//! script, carry no mark, and are matched by URL and order.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::future::BoxFuture;
use sakshi_journal::{ContextId, ExchangeId, Failure, Kind};

use super::{
    Network, ProxiedExchange, REMEMBERED, REMEMBERED_BYTES, address, events::NetworkEvent, release,
    start_of,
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
        self.join_by_mark(state, &event.request_id, exchange);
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
        let fits = |proxied: &ProxiedExchange| {
            proxied.joined.is_none()
                && proxied.context == hop.place.context
                && proxied.method == hop.method
                && proxied.address == address(&hop.url)
        };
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

/// Is told by one context's proxy listener when an exchange begins and ends.
pub(in crate::browser) struct ContextWatcher {
    pub browser: Weak<Browser>,
    pub context: ContextId,
}

/// The browser's word of a request comes about when the request itself does.
const ANNOUNCED_WITHIN: Duration = Duration::from_millis(500);

impl ContextWatcher {
    /// Absent while the context has tabs of both the agent and the operator, and none of them has
    /// announced the request. If both have, it counts as the operator's, which masks more.
    fn is_announced_by_operator(&self, state: &State, url: &str) -> Option<bool> {
        let tabs = || {
            state
                .tabs
                .values()
                .filter(|tab| tab.place.context == self.context)
        };
        let operators = tabs().filter(|tab| tab.is_operators).count();
        if operators == 0 || operators == tabs().count() {
            return Some(operators > 0);
        }
        let hops = state
            .network
            .requests
            .values()
            .filter_map(|request| request.hops.last());
        hops.filter(|hop| !hop.ended && hop.exchange.is_none() && address(&hop.url) == address(url))
            .filter_map(|hop| tabs().find(|tab| tab.place == hop.place))
            .map(|tab| tab.is_operators)
            .max()
    }
}

impl Watcher for ContextWatcher {
    fn is_operators<'a>(&'a self, url: &'a str) -> BoxFuture<'a, bool> {
        Box::pin(async move {
            let Some(browser) = self.browser.upgrade() else {
                return false;
            };
            let announced = browser.wait_until(|state| self.is_announced_by_operator(state, url));
            let waited = tokio::time::timeout(ANNOUNCED_WITHIN, announced).await;
            let last_look = || self.is_announced_by_operator(&browser.state(), url);
            waited.ok().or_else(last_look).unwrap_or(true)
        })
    }

    fn began(&self, exchange: ExchangeId, method: &str, url: &str) {
        let Some(browser) = self.browser.upgrade() else {
            return;
        };
        let exchanges = &mut browser.state().network.exchanges;
        exchanges.insert(
            exchange,
            ProxiedExchange {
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
            if let Some(proxied) = state.network.exchanges.get_mut(&exchange) {
                proxied.ended = true;
                proxied.refusal = refusal;
            }
            release_if_done(state, exchange);
        });
    }
}
