//! Who a call comes from, and the order in which one client's commands are appended.
//!
//! rmcp runs each call as a task of its own, so calls that are sent together start in any order.
//! Each therefore takes a place in its client's line as it is read.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, MaybeDone, maybe_done},
};
use parking_lot::Mutex;
use rmcp::{
    RoleServer,
    model::{ClientRequest, JsonRpcMessage},
    service::{RequestContext, RxJsonRpcMessage, TxJsonRpcMessage},
    transport::Transport,
};
use sakshi_journal::{ClientId, Code, Failure};
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;

use crate::running::RunningActions;

/// Clients of the newest protocol have no session. Two with the same name differ by this header.
const CLIENT_HEADER: &str = "sakshi-client";
const MAX_HTTP_CLIENTS: usize = 100_000;

#[derive(Default)]
pub(crate) struct Clients {
    count: AtomicU64,
    over_http: Mutex<HashMap<[u8; 32], Client>>,
}

#[derive(Clone)]
pub(crate) struct Client {
    id: ClientId,
    /// It is fair: places are served in the order in which they were taken.
    line: Arc<tokio::sync::Mutex<()>>,
}

/// Cancelled when the connection that carried a call has ended. An HTTP server puts one into each
/// request's extensions.
#[derive(Clone, Default)]
pub struct Disconnected(pub CancellationToken);

/// A place in a client's line. Dropping it lets the next call go.
pub(crate) struct Place(MaybeDone<BoxFuture<'static, OwnedMutexGuard<()>>>);

/// What is known of a call as it is read.
pub(crate) struct Arrival {
    pub client: ClientId,
    pub place: Place,
    pub disconnected: Disconnected,
}

/// An arrival, in the form that rmcp can carry to the handler.
#[derive(Clone)]
struct Carried(Arc<Mutex<Option<Arrival>>>);

impl Clients {
    pub fn add(&self) -> Client {
        Client {
            id: ClientId(self.count.fetch_add(1, Ordering::Relaxed) + 1),
            line: Arc::default(),
        }
    }

    pub fn arrival(&self, call: &RequestContext<RoleServer>) -> Result<Arrival, Failure> {
        let carried = call.extensions.get::<Carried>();
        if let Some(arrival) = carried.and_then(|carried| carried.0.lock().take()) {
            return Ok(arrival);
        }
        let request = call.extensions.get::<http::request::Parts>();
        let header = |name| request.and_then(|request| request.headers.get(name));
        let name = match header(CLIENT_HEADER).or(header("mcp-session-id")) {
            Some(value) => blake3::hash(value.as_bytes()),
            None => blake3::hash(format!("{:?}", call.meta.client_info()).as_bytes()),
        };
        let mut known = self.over_http.lock();
        if known.len() >= MAX_HTTP_CLIENTS && !known.contains_key(name.as_bytes()) {
            return Err(Code::TooLarge
                .because(format!("The server has had {MAX_HTTP_CLIENTS} clients."))
                .then("Ask the operator to restart it."));
        }
        let client = known.entry(name.into()).or_insert_with(|| self.add());
        let disconnected = request.and_then(|request| request.extensions.get().cloned());
        Ok(client.arrive(disconnected.unwrap_or_default()))
    }
}

impl Client {
    fn arrive(&self, disconnected: Disconnected) -> Arrival {
        // The first poll takes the place, and a task that has used up its budget would skip that.
        let locking = tokio::task::unconstrained(self.line.clone().lock_owned());
        let mut place = maybe_done(locking.boxed());
        (&mut place).now_or_never();
        Arrival {
            client: self.id,
            place: Place(place),
            disconnected,
        }
    }
}

impl Place {
    /// Waits until every earlier call of the client has dropped its place.
    pub async fn reach_front(&mut self) {
        (&mut self.0).await;
    }
}

/// The connection of one client, such as stdio.
pub(crate) struct ClientTransport<T> {
    pub transport: T,
    pub client: Client,
    pub disconnected: Disconnected,
    pub running: Arc<RunningActions>,
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for ClientTransport<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        self.transport.send(message)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        let Some(mut message) = self.transport.receive().await else {
            self.running.disconnect(self.client.id, &self.disconnected);
            return None;
        };
        if let JsonRpcMessage::Request(request) = &mut message
            && let ClientRequest::CallToolRequest(call) = &mut request.request
        {
            let arrival = self.client.arrive(self.disconnected.clone());
            call.extensions
                .insert(Carried(Arc::new(Mutex::new(Some(arrival)))));
        }
        Some(message)
    }

    fn close(&mut self) -> impl Future<Output = Result<(), Self::Error>> + Send {
        self.transport.close()
    }
}
