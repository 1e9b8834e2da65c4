//! The recording proxy: the one way out for the browser, other clients and replays.
//!
//! A listener turns each request into a [`call::Call`], and one task carries that through
//! [`exchange`]: scope check, durable record, origin, record again. `docs/proxy.md` states what
//! passes unchanged and what the limits are.

mod authority;
mod call;
mod exchange;
mod headers;
mod listener;
mod pace;
mod pipe;
mod policy;
mod record;
mod reel;
mod replay;
mod stop;
#[cfg(test)]
mod tests;
mod transit;
mod tunnel;
mod upload;
mod upstream;
mod websocket;

use std::{
    net::{IpAddr, UdpSocket},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

pub use authority::new_authority;
pub(crate) use listener::Listener;
use parking_lot::RwLock;
pub use policy::{Policy, WireSettings};
pub(crate) use replay::Payload;
use sakshi_journal::{model::*, *};
use tokio::sync::Semaphore;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use url::Url;

use crate::{
    scope::{Address, Machine},
    secrets::Secrets,
};

/// Follows the exchanges of one browser context. It is called on the proxy's tasks, and must not
/// block.
pub(crate) trait Watcher: Send + Sync {
    fn began(&self, exchange: ExchangeId, method: &str, url: &str);

    /// Follows every `began`, once the `Finished` event is appended. There is a failure only if
    /// Sakshi answers in the origin's place, and then the browser has not had that answer yet.
    fn ended(&self, exchange: ExchangeId, failure: Option<Failure>);
}

/// What one client can make the proxy hold or record.
#[derive(Clone, Copy, Debug)]
struct Limits {
    /// For each listener.
    open_exchanges: usize,
    /// How long a request waits to become one of those.
    queueing: Duration,
    /// Of a body, or of all that goes one way over a WebSocket.
    stream_bytes: u64,
    /// How much of a WebSocket message is recorded.
    kept_message_bytes: usize,
    /// A longer message ends its WebSocket.
    message_bytes: u64,
    /// Of all the WebSocket messages that are still arriving.
    unfinished_message_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            open_exchanges: 256,
            queueing: Duration::from_secs(10),
            stream_bytes: 4 << 30,
            kept_message_bytes: 16 << 20,
            message_bytes: 256 << 20,
            unfinished_message_bytes: 64 << 20,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Proxy(Arc<Core>);

struct Core {
    journal: Journal,
    policy: Policy,
    mint: authority::Mint,
    secrets: Arc<Secrets>,
    pace: pace::Pace,
    own_ports: RwLock<Vec<u16>>,
    takeover: AtomicBool,
    /// A permit for each byte of [`Limits::unfinished_message_bytes`].
    message_room: Arc<Semaphore>,
    closing: CancellationToken,
    /// Everything that may still append an event.
    tasks: TaskTracker,
}

/// Whose requests these are.
enum Caller {
    Client,
    Browser {
        context: ContextId,
        watcher: Arc<dyn Watcher>,
    },
    Replay {
        context: Option<ContextId>,
        action: ActionId,
    },
}

/// One caller's way through the proxy. Lanes share no connection, since a server may tie a login to
/// one.
struct Lane {
    core: Arc<Core>,
    caller: Caller,
    pool: upstream::Pool,
    slots: Semaphore,
    closing: CancellationToken,
}

impl Proxy {
    pub fn new(
        journal: Journal,
        policy: Policy,
        authority: &Authority,
        secrets: Arc<Secrets>,
    ) -> Result<Self, Failure> {
        Ok(Self(Arc::new(Core {
            journal,
            mint: authority::Mint::new(authority)?,
            secrets,
            pace: pace::Pace::new(policy.interval),
            own_ports: RwLock::default(),
            takeover: AtomicBool::new(false),
            message_room: Arc::new(Semaphore::new(policy.limits.unfinished_message_bytes)),
            closing: CancellationToken::new(),
            tasks: TaskTracker::new(),
            policy,
        })))
    }

    /// For Chromium's `--ignore-certificate-errors-spki-list`.
    pub fn spki_hash(&self) -> String {
        self.0.mint.spki_hash()
    }

    /// Resolves no name. One that turns out to lead to Sakshi itself is refused when it is dialled.
    pub fn decide(&self, url: &Url) -> Decision {
        self.0.decide(url, url.path())
    }

    /// Why a URL is refused, and the flag that would allow it.
    pub fn refusal(&self, url: &Url, decision: Decision) -> Failure {
        stop::out_of_scope(url, decision)
    }

    /// Keeps all traffic away from a port of this machine on which Sakshi listens.
    pub fn forbid_port(&self, port: u16) {
        self.0.own_ports.write().push(port);
    }

    /// While this is on, the browser's requests are recorded as the operator's.
    pub fn set_takeover(&self, active: bool) {
        self.0.takeover.store(active, Ordering::Relaxed);
    }

    /// Stops all traffic, and returns when every open exchange has its `Finished` event appended.
    pub async fn shutdown(&self) {
        self.0.closing.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
    }

    fn lane(&self, caller: Caller) -> Arc<Lane> {
        Arc::new(Lane {
            core: self.0.clone(),
            caller,
            pool: upstream::Pool::default(),
            slots: Semaphore::new(self.0.policy.limits.open_exchanges),
            closing: self.0.closing.child_token(),
        })
    }
}

impl Core {
    fn decide(&self, url: &Url, sent_path: &str) -> Decision {
        let own = Address::of(url).is_some_and(|Address { machine, port, .. }| match machine {
            Machine::Ip(ip) => self.listens_at(ip, port),
            name => name.is_loopback() && self.listens_on(port),
        });
        if own {
            Decision::OwnListener
        } else {
            self.policy.scope.decide(url, sent_path)
        }
    }

    fn listens_on(&self, port: u16) -> bool {
        self.own_ports.read().contains(&port)
    }

    fn listens_at(&self, ip: IpAddr, port: u16) -> bool {
        let ip = ip.to_canonical();
        // Only an address of this machine can be bound.
        self.listens_on(port)
            && (ip.is_loopback() || ip.is_unspecified() || UdpSocket::bind((ip, 0)).is_ok())
    }
}
