//! The connections that a lane keeps for its next requests.

use std::{
    collections::HashMap,
    sync::{Arc, Once, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use sakshi_journal::model::Fault;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout},
};

use super::{Outbound, dial::dial, link::Link, tls::Terms};
use crate::{
    proxy::{
        Core,
        stop::{Stop, explain, host_and_port},
    },
    scope::Address,
};

const KEPT_LINKS: usize = 64;
const KEPT_FOR: Duration = Duration::from_secs(60);

/// A request that cannot be repeated takes an HTTP/1 connection only this soon after its last use,
/// long before a server would close it as idle.
const SURELY_OPEN_FOR: Duration = Duration::from_millis(500);

/// For resolving, connecting and the TLS handshake together.
const DIAL_TIME: Duration = Duration::from_secs(30);

/// Requests on one route may share a connection.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Route {
    pub address: Address,
    pub terms: Terms,
    pub offers_h2: bool,
    pub websocket: bool,
}

#[derive(Default)]
pub(in crate::proxy) struct Pool {
    /// With the time of their last use, oldest first.
    kept: Mutex<Vec<(Link, Instant)>>,
    gates: Mutex<HashMap<Route, Weak<Gate>>>,
}

/// An HTTP/2 client asks for a hundred things at once. One of them dials, and the rest share its
/// connection; if the origin turns out to speak HTTP/1, they dial six at a time as a browser would.
struct Gate {
    dials: Semaphore,
    widened: Once,
}

impl Pool {
    /// A kept connection if there is one to trust, else a new one.
    pub(super) async fn link(
        &self,
        core: &Core,
        outbound: &Outbound<'_>,
        repeatable: bool,
    ) -> Result<Link, Stop> {
        let route = route(core, outbound);
        if let Some(link) = self.take(&route, repeatable) {
            return Ok(link);
        }
        let gate = route.offers_h2.then(|| self.gate(&route));
        let opening = async {
            let Some(gate) = &gate else {
                return self.open(core, outbound, route).await;
            };
            let _turn = gate.dials.acquire().await;
            if let Some(link) = self.take(&route, repeatable) {
                return Ok(link);
            }
            let link = self.open(core, outbound, route).await?;
            gate.widened.call_once(|| gate.dials.add_permits(5));
            Ok(link)
        };
        in_time(outbound, opening).await
    }

    pub(super) async fn new_link(
        &self,
        core: &Core,
        outbound: &Outbound<'_>,
    ) -> Result<Link, Stop> {
        in_time(outbound, self.open(core, outbound, route(core, outbound))).await
    }

    /// Takes back a connection whose exchange is complete.
    pub fn keep(&self, link: Link) {
        if link.is_closed() || link.route().websocket {
            return;
        }
        let mut kept = self.kept.lock();
        kept.retain(|(other, since)| {
            !other.is_same(&link) && !other.is_closed() && since.elapsed() < KEPT_FOR
        });
        if kept.len() == KEPT_LINKS {
            kept.remove(0);
        }
        kept.push((link.kept(), Instant::now()));
    }

    fn take(&self, route: &Route, repeatable: bool) -> Option<Link> {
        let mut kept = self.kept.lock();
        let at = kept
            .iter()
            .rposition(|(link, _)| link.route() == route && link.is_ready())?;
        let (link, idle) = (&kept[at].0, kept[at].1.elapsed());
        if idle >= KEPT_FOR {
            return None;
        }
        link.share()
            .or_else(|| (repeatable || idle < SURELY_OPEN_FOR).then(|| kept.remove(at).0))
    }

    fn gate(&self, route: &Route) -> Arc<Gate> {
        let mut gates = self.gates.lock();
        gates.retain(|_, gate| gate.strong_count() > 0);
        gates.get(route).and_then(Weak::upgrade).unwrap_or_else(|| {
            let gate = Arc::new(Gate {
                dials: Semaphore::new(1),
                widened: Once::new(),
            });
            gates.insert(route.clone(), Arc::downgrade(&gate));
            gate
        })
    }

    async fn open(&self, core: &Core, outbound: &Outbound<'_>, route: Route) -> Result<Link, Stop> {
        let url = &outbound.target.url;
        // Boxed because a TLS handshake's state is large, and most exchanges never dial.
        let dialled = Box::pin(dial(core, url, &route)).await?;
        let link = Box::pin(Link::over(route, dialled))
            .await
            .map_err(|error| {
                Stop::new(
                    Fault::Connect,
                    format!(
                        "Cannot speak HTTP with {}: {}.",
                        host_and_port(url),
                        explain(&error)
                    ),
                )
            })?;
        if let Some(shared) = link.share() {
            self.keep(shared);
        }
        Ok(link)
    }
}

fn route(core: &Core, outbound: &Outbound) -> Route {
    Route {
        address: outbound.target.address.clone(),
        terms: core.policy.trust.terms(&outbound.target.url),
        offers_h2: outbound.offers_h2(),
        websocket: outbound.websocket,
    }
}

async fn in_time(
    outbound: &Outbound<'_>,
    opening: impl Future<Output = Result<Link, Stop>>,
) -> Result<Link, Stop> {
    timeout(DIAL_TIME, opening).await.unwrap_or_else(|_| {
        let (place, seconds) = (host_and_port(&outbound.target.url), DIAL_TIME.as_secs());
        Err(Stop::new(
            Fault::Connect,
            format!("Cannot connect to {place} within {seconds} s."),
        ))
    })
}
