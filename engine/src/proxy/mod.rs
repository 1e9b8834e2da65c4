//! The recording proxy: the one way out for the browser, other clients and resends.
//!
//! A listener turns each request into a [`request::ClientRequest`]. One task then takes it through
//! [`exchange`]: it asks the gate, makes the request durable, forwards it to the origin and
//! records the response. `docs/proxy.md` states what passes unchanged.

mod account;
mod admission;
mod authority;
mod body_channel;
mod chunker;
mod error;
mod exchange;
mod forwarder;
mod headers;
mod hold;
mod listener;
mod policy;
mod rate_limit;
mod recorded;
mod recorder;
mod request;
mod resend;
mod socket_resend;
#[cfg(test)]
mod tests;
mod tunnel;
mod upload;
mod upstream;
mod websocket;

use std::{
    net::{IpAddr, UdpSocket},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

pub use authority::new_authority;
pub use error::RESTORE_SANDBOX;
use futures_util::future::BoxFuture;
pub use hold::WriteGuard;
pub(crate) use listener::Listener;
use parking_lot::RwLock;
pub use policy::{Policy, WireSettings};
pub use recorded::RecordedOrigin;
pub(crate) use resend::Payload;
use sakshi_journal::{
    ActionId, ContextId, ExchangeId, Failure, Journal,
    model::{Authority, Challenge, Decision, Source},
};
use sakshi_projections::Record;
use tokio::sync::Semaphore;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use url::Url;

use crate::{
    gate::Gate,
    scope::{Address, CanonicalHost},
};

/// Is told about the exchanges of one browser context. It is called on the proxy's tasks, and must
/// not block.
pub(crate) trait Watcher: Send + Sync {
    /// Whether the request for this URL comes from a tab that the operator has taken over.
    fn is_operators<'a>(&'a self, url: &'a str) -> BoxFuture<'a, bool>;

    fn began(&self, exchange: ExchangeId, method: &str, url: &str);

    /// The exchange has begun to wait for the operator's approval.
    fn waits(&self, exchange: ExchangeId) -> BoxFuture<'_, ()>;

    /// Whether the browser has credentials for this challenge. Without them it would wait for good.
    fn will_answer<'a>(
        &'a self,
        exchange: ExchangeId,
        url: &'a str,
        challenge: &'a Challenge,
        had_credentials: bool,
    ) -> BoxFuture<'a, bool>;

    /// Called once for each `began`, after the `Finished` event is appended. There is a failure
    /// only if Sakshi answers in the origin's place, and then the browser has not had that answer
    /// yet.
    fn ended(&self, exchange: ExchangeId, failure: Option<Failure>);
}

/// What one client can make the proxy hold or record.
#[derive(Clone, Copy, Debug)]
struct Limits {
    /// The most exchanges that one listener has open at once.
    open_exchanges: usize,
    /// How long a request waits while its listener is at that limit.
    queueing: Duration,
    /// The most bytes in a body, or in one direction of a WebSocket.
    stream_bytes: u64,
    /// How much of a WebSocket message is recorded.
    kept_message_bytes: usize,
    /// A longer message ends its WebSocket.
    message_bytes: u64,
    /// The memory for all WebSocket messages that are still arriving.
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
pub(crate) struct Proxy(Arc<ProxyState>);

/// What all listeners and exchanges share.
struct ProxyState {
    journal: Journal,
    gate: Gate,
    policy: RwLock<Arc<Policy>>,
    /// Goes up with each new policy, so that no connection of the old one is used again.
    policy_number: AtomicU64,
    limits: Limits,
    playback: Option<Arc<RecordedOrigin>>,
    issuer: authority::CertificateIssuer,
    holds: hold::Holds,
    own_ports: RwLock<Vec<u16>>,
    /// The browser has no sandbox, and the operator has not allowed that.
    browser_is_confined: AtomicBool,
    /// A permit for each byte of [`Limits::unfinished_message_bytes`].
    message_memory: Arc<Semaphore>,
    cancellation: CancellationToken,
    /// Everything that may still append an event.
    tasks: TaskTracker,
}

/// Whose requests these are.
enum CallerKind {
    Client,
    /// The proxy itself, for a certificate that a chain lacks.
    Proxy,
    Browser {
        context: ContextId,
        watcher: Arc<dyn Watcher>,
    },
    Resend {
        context: Option<ContextId>,
        action: ActionId,
    },
}

/// What the exchanges of one caller share. Callers share no connection to an origin, since a server
/// may tie a login to a connection.
struct Caller {
    proxy: Arc<ProxyState>,
    kind: CallerKind,
    pool: upstream::Pool,
    slots: Semaphore,
    cancellation: CancellationToken,
}

impl Proxy {
    pub fn new(journal: Journal, policy: Policy, authority: &Authority) -> Result<Self, Failure> {
        // A playback sends nothing, so a pause of its project does not hold it.
        let pause = Record::of(journal.store())?.pause_reason()?;
        let pause = pause.filter(|_| policy.playback.is_none());
        Ok(Self(Arc::new(ProxyState {
            gate: Gate::new(journal.clone(), policy.rules.clone(), pause),
            journal,
            issuer: authority::CertificateIssuer::new(authority)?,
            holds: hold::Holds::default(),
            own_ports: RwLock::default(),
            browser_is_confined: AtomicBool::new(false),
            message_memory: Arc::new(Semaphore::new(policy.limits.unfinished_message_bytes)),
            cancellation: CancellationToken::new(),
            tasks: TaskTracker::new(),
            limits: policy.limits,
            playback: policy.playback.clone(),
            policy: RwLock::new(Arc::new(policy)),
            policy_number: AtomicU64::new(0),
        })))
    }

    pub fn gate(&self) -> &Gate {
        &self.0.gate
    }

    /// It also holds for what open exchanges have yet to send.
    pub fn replace_policy(&self, policy: Policy) {
        let rules = policy.rules.clone();
        *self.0.policy.write() = Arc::new(policy);
        self.0.policy_number.fetch_add(1, Ordering::SeqCst);
        self.0.gate.replace_rules(rules);
    }

    /// For Chromium's `--ignore-certificate-errors-spki-list`.
    pub fn spki_hash(&self) -> String {
        self.0.issuer.spki_hash()
    }

    /// Resolves no name. One that turns out to lead to Sakshi itself is refused when it is dialled.
    pub fn decide(&self, url: &Url) -> Decision {
        self.0.decide(url, url.path())
    }

    /// Why a URL is refused, and the flag that would allow it.
    pub fn refusal(&self, url: &Url, decision: Decision) -> Failure {
        error::out_of_scope(url, decision)
    }

    /// Keeps all traffic away from a port of this machine on which Sakshi listens.
    pub fn forbid_port(&self, port: u16) {
        self.0.own_ports.write().push(port);
    }

    /// The record, if that is played in place of all origins.
    pub fn playback(&self) -> Option<&Arc<RecordedOrigin>> {
        self.0.playback.as_ref()
    }

    /// Lets the browser load loopback only.
    pub fn confine_browser(&self, confined: bool) {
        self.0
            .browser_is_confined
            .store(confined, Ordering::Relaxed);
    }

    /// Stops all traffic, and returns when every open exchange has its `Finished` event appended.
    pub async fn shutdown(&self) {
        self.0.cancellation.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
    }

    fn new_caller(&self, kind: CallerKind) -> Arc<Caller> {
        Arc::new(Caller {
            proxy: self.0.clone(),
            kind,
            pool: upstream::Pool::default(),
            slots: Semaphore::new(self.0.limits.open_exchanges),
            cancellation: self.0.cancellation.child_token(),
        })
    }
}

impl Caller {
    fn context(&self) -> Option<ContextId> {
        match self.kind {
            CallerKind::Client | CallerKind::Proxy => None,
            CallerKind::Browser { context, .. } => Some(context),
            CallerKind::Resend { context, .. } => context,
        }
    }

    /// The action that sends without a page.
    fn action(&self) -> Option<ActionId> {
        match self.kind {
            CallerKind::Resend { action, .. } => Some(action),
            CallerKind::Client | CallerKind::Proxy | CallerKind::Browser { .. } => None,
        }
    }

    fn decide(&self, url: &Url, sent_path: &str) -> Decision {
        let decision = self.proxy.decide(url, sent_path);
        let is_confined = matches!(self.kind, CallerKind::Browser { .. })
            && self.proxy.browser_is_confined.load(Ordering::Relaxed);
        let is_loopback = || Address::of(url).is_some_and(|address| address.host.is_loopback());
        if decision.passes() && is_confined && !is_loopback() {
            Decision::NoSandbox
        } else {
            decision
        }
    }

    async fn source_of(&self, url: &str) -> Source {
        match &self.kind {
            CallerKind::Client => Source::Client,
            CallerKind::Proxy => Source::Proxy,
            CallerKind::Resend { .. } => Source::Replay,
            CallerKind::Browser { watcher, .. } if watcher.is_operators(url).await => {
                Source::Operator
            }
            CallerKind::Browser { .. } => Source::Browser,
        }
    }
}

impl ProxyState {
    fn policy(&self) -> Arc<Policy> {
        self.policy.read().clone()
    }

    fn decide(&self, url: &Url, sent_path: &str) -> Decision {
        let own = Address::of(url).is_some_and(|Address { host, port, .. }| match host {
            CanonicalHost::Ip(ip) => self.listens_at(ip, port),
            name => name.is_loopback() && self.listens_on(port),
        });
        if own {
            Decision::OwnListener
        } else {
            self.gate.rules().scope.decide(url, sent_path)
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
