//! What the proxy tells the browser's model of a context's exchanges, and asks it.

use std::{sync::Weak, time::Duration};

use futures_util::future::BoxFuture;
use percent_encoding::percent_decode_str;
use sakshi_journal::{ContextId, ExchangeId, Failure, model::Challenge};
use url::Url;

use super::{
    ProxiedExchange, REMEMBERED, REMEMBERED_BYTES, address, join::release_if_done, release,
    start_of,
};
use crate::{
    browser::{
        Browser,
        http_login::{Challenged, will_answer},
        state::State,
    },
    origin::origin_of,
    proxy::Watcher,
};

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

/// The id of the open request that an exchange may belong to.
fn open_request_like(state: &State, exchange: ExchangeId) -> Option<String> {
    let network = &state.network;
    let proxied = network.exchanges.get(&exchange)?;
    let fits = |id: &&String| {
        network
            .last_hop(id)
            .is_some_and(|hop| !hop.ended && hop.status.is_none() && proxied.looks_like(hop))
    };
    network.arrivals.iter().rev().find(fits).cloned()
}

/// The user of a URL such as `http://user:password@host/`.
fn user_in(url: &str) -> Option<String> {
    let url = Url::parse(url)
        .ok()
        .filter(|url| !url.username().is_empty())?;
    Some(
        percent_decode_str(url.username())
            .decode_utf8_lossy()
            .into(),
    )
}

impl Watcher for ContextWatcher {
    fn will_answer<'a>(
        &'a self,
        exchange: ExchangeId,
        url: &'a str,
        challenge: &'a Challenge,
        had_credentials: bool,
    ) -> BoxFuture<'a, bool> {
        Box::pin(async move {
            let Some(browser) = self.browser.upgrade() else {
                return false;
            };
            let announced = browser.wait_until(|state| open_request_like(state, exchange));
            let id = tokio::time::timeout(ANNOUNCED_WITHIN, announced)
                .await
                .unwrap_or_default();
            browser.update(
                |State {
                     network,
                     tabs,
                     contexts,
                     ..
                 }| {
                    let hop = network
                        .requests
                        .get_mut(&id)
                        .and_then(|request| request.hops.last_mut());
                    let tab = hop.as_ref().and_then(|hop| tabs.get_mut(&hop.place.tab));
                    let untried = hop.filter(|hop| !hop.has_tried_url_user);
                    let request = Challenged {
                        origin: origin_of(&url.replacen(
                            "ws",
                            "http",
                            usize::from(url.starts_with("ws")),
                        )),
                        challenge,
                        had_credentials,
                        is_for_page: tab
                            .as_ref()
                            .and_then(|tab| tab.navigation.as_ref()?.loader())
                            == Some(&id),
                        user_in_url: untried.and_then(|hop| {
                            hop.has_tried_url_user = true;
                            user_in(&hop.url)
                        }),
                    };
                    let answers = contexts
                        .get_mut(&self.context)
                        .is_some_and(|context| will_answer(context, tab, request));
                    if let Some(proxied) = network.exchanges.get_mut(&exchange) {
                        proxied.is_repeated = answers;
                    }
                    answers
                },
            )
        })
    }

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
                is_repeated: false,
            },
        );
        if exchanges.len() > REMEMBERED {
            exchanges.pop_first();
        }
    }

    /// The operator is to see what caused it, so it is joined now, and its action ends.
    fn waits(&self, exchange: ExchangeId) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let Some(browser) = self.browser.upgrade() else {
                return;
            };
            let joined = browser.wait_until(|state| browser.join_to_open_hop(state, exchange));
            tokio::time::timeout(ANNOUNCED_WITHIN, joined).await.ok();
            browser.update(|state| {
                let hop = state
                    .network
                    .exchanges
                    .get(&exchange)
                    .and_then(|proxied| proxied.joined);
                if let Some(hop) = hop {
                    release(state, hop.tab, hop.fetch);
                }
            });
        })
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
