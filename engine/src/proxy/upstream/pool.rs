//! The connections that are kept for one caller's next requests.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Once, Weak, atomic::Ordering},
    time::Duration,
};

use parking_lot::Mutex;
use sakshi_journal::model::Fault;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout},
};

use super::{OutboundRequest, connection::OriginConnection, dial::dial, tls::TlsOptions};
use crate::{
    proxy::{
        Caller, ProxyState,
        error::{ExchangeError, explain, host_and_port},
    },
    scope::Address,
};

const KEPT_CONNECTIONS: usize = 64;
const KEPT_FOR: Duration = Duration::from_secs(60);

/// A request that cannot be repeated takes an HTTP/1 connection only this soon after its last use,
/// long before a server would close it as idle.
const SURELY_OPEN_FOR: Duration = Duration::from_millis(500);

/// For resolving, connecting and the TLS handshake together.
const DIAL_TIMEOUT: Duration = Duration::from_secs(30);

/// Requests on one route may share a connection.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Route {
    pub address: Address,
    policy_number: u64,
    pub tls_options: TlsOptions,
    pub offers_h2: bool,
    pub websocket: bool,
}

#[derive(Default)]
pub(in crate::proxy) struct Pool {
    /// With the time of their last use, oldest first.
    kept: Mutex<Vec<(OriginConnection, Instant)>>,
    dial_limiters: Mutex<HashMap<Route, Weak<DialLimiter>>>,
    /// These have refused HTTP/2.
    http1_only: Mutex<HashSet<Address>>,
}

/// An HTTP/2 client asks for a hundred things at once. One of them dials, and the rest share its
/// connection; if the origin turns out to speak HTTP/1, they dial six at a time as a browser would.
struct DialLimiter {
    dials: Semaphore,
    widened: Once,
}

/// The origin connection on which a client connection has logged in. The two end together.
#[derive(Clone, Default)]
pub(in crate::proxy) struct PinnedConnection(Arc<Mutex<Option<OriginConnection>>>);

impl Pool {
    /// A kept connection if one is safe for this request, else a new one.
    pub(super) async fn connection(
        &self,
        caller: &Caller,
        outbound: &OutboundRequest<'_>,
        repeatable: bool,
    ) -> Result<OriginConnection, ExchangeError> {
        let route = self.route(&caller.proxy, outbound);
        let pinned = outbound
            .request
            .pinned
            .0
            .lock()
            .take_if(|pinned| *pinned.route() == route && !pinned.is_closed());
        if let Some(connection) = pinned.or_else(|| self.take(&route, repeatable)) {
            return Ok(connection);
        }
        let dial_limiter = route.offers_h2.then(|| self.dial_limiter(&route));
        let opening = async {
            let Some(dial_limiter) = &dial_limiter else {
                return self.open(caller, outbound, route).await;
            };
            let _permit = dial_limiter.dials.acquire().await;
            if let Some(connection) = self.take(&route, repeatable) {
                return Ok(connection);
            }
            let connection = self.open(caller, outbound, route).await?;
            dial_limiter
                .widened
                .call_once(|| dial_limiter.dials.add_permits(5));
            Ok(connection)
        };
        with_dial_timeout(outbound, opening).await
    }

    pub(super) async fn new_connection(
        &self,
        caller: &Caller,
        outbound: &OutboundRequest<'_>,
    ) -> Result<OriginConnection, ExchangeError> {
        with_dial_timeout(
            outbound,
            self.open(caller, outbound, self.route(&caller.proxy, outbound)),
        )
        .await
    }

    /// Takes back a connection whose exchange is complete.
    pub fn take_back(&self, mut connection: OriginConnection, outbound: &OutboundRequest) {
        connection.is_private |= outbound.request.logs_in_connection();
        match connection.is_private {
            true => *outbound.request.pinned.0.lock() = Some(connection.into_reused()),
            false => self.keep(connection),
        }
    }

    fn keep(&self, connection: OriginConnection) {
        if connection.is_closed() || connection.route().websocket {
            return;
        }
        let mut kept = self.kept.lock();
        kept.retain(|(other, since)| {
            !other.is_same(&connection) && !other.is_closed() && since.elapsed() < KEPT_FOR
        });
        if kept.len() == KEPT_CONNECTIONS {
            kept.remove(0);
        }
        kept.push((connection.into_reused(), Instant::now()));
    }

    fn take(&self, route: &Route, repeatable: bool) -> Option<OriginConnection> {
        let mut kept = self.kept.lock();
        let at = kept
            .iter()
            .rposition(|(connection, _)| connection.route() == route && connection.is_ready())?;
        let connection = &kept[at].0;
        let idle = kept[at].1.elapsed();
        if idle >= KEPT_FOR {
            return None;
        }
        connection
            .share()
            .or_else(|| (repeatable || idle < SURELY_OPEN_FOR).then(|| kept.remove(at).0))
    }

    pub(super) fn require_http1(&self, address: &Address) {
        self.http1_only.lock().insert(address.clone());
    }

    fn route(&self, proxy: &ProxyState, outbound: &OutboundRequest) -> Route {
        Route {
            address: outbound.target.address.clone(),
            policy_number: proxy.policy_number.load(Ordering::SeqCst),
            tls_options: proxy.policy().tls_policy.tls_options(&outbound.target.url),
            offers_h2: outbound.offers_h2()
                && !self.http1_only.lock().contains(&outbound.target.address),
            websocket: outbound.websocket,
        }
    }

    fn dial_limiter(&self, route: &Route) -> Arc<DialLimiter> {
        let mut dial_limiters = self.dial_limiters.lock();
        dial_limiters.retain(|_, dial_limiter| dial_limiter.strong_count() > 0);
        dial_limiters
            .get(route)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                let dial_limiter = Arc::new(DialLimiter {
                    dials: Semaphore::new(1),
                    widened: Once::new(),
                });
                dial_limiters.insert(route.clone(), Arc::downgrade(&dial_limiter));
                dial_limiter
            })
    }

    async fn open(
        &self,
        caller: &Caller,
        outbound: &OutboundRequest<'_>,
        route: Route,
    ) -> Result<OriginConnection, ExchangeError> {
        let url = &outbound.target.url;
        // Boxed because a TLS handshake's state is large, and most exchanges never dial.
        let dialled = Box::pin(dial(caller, url, &route)).await?;
        let connection = Box::pin(OriginConnection::over(route, dialled))
            .await
            .map_err(|error| {
                ExchangeError::new(
                    Fault::Connect,
                    format!(
                        "Cannot speak HTTP with {}: {}.",
                        host_and_port(url),
                        explain(&error)
                    ),
                )
            })?;
        if let Some(shared) = connection.share() {
            self.keep(shared);
        }
        Ok(connection)
    }
}

async fn with_dial_timeout(
    outbound: &OutboundRequest<'_>,
    opening: impl Future<Output = Result<OriginConnection, ExchangeError>>,
) -> Result<OriginConnection, ExchangeError> {
    timeout(DIAL_TIMEOUT, opening).await.unwrap_or_else(|_| {
        let host_port = host_and_port(&outbound.target.url);
        let seconds = DIAL_TIMEOUT.as_secs();
        Err(ExchangeError::new(
            Fault::Connect,
            format!("Cannot connect to {host_port} within {seconds} s."),
        ))
    })
}
