//! The ports on which the proxy takes requests.

use std::{
    convert::Infallible,
    io,
    net::{Ipv4Addr, TcpListener},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use hudsucker::Body;
use hyper::{
    Method, Request, Response,
    body::Incoming,
    header::{CONNECTION, HeaderValue},
    service::service_fn,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use sakshi_journal::{Code, ContextId, Failure, model::Fault};
use tokio::{
    net::TcpStream,
    sync::oneshot,
    time::{sleep, timeout},
};
use tokio_util::sync::DropGuard;

use super::{
    Caller, CallerKind, Proxy, Watcher, account::Refusal, error::ExchangeError, exchange, headers,
    request::ClientRequest, tunnel, upload::Upload, upstream::PinnedConnection,
};

/// The pause after a failed `accept`, which would fail again at once if no descriptor is free.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// How long a refused connection is kept, for its client to send a request and read the answer.
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(5);

/// Dropping it closes the port and the connections that came through it.
pub(crate) struct Listener {
    port: u16,
    _open: DropGuard,
}

impl Listener {
    pub fn port(&self) -> u16 {
        self.port
    }
}

impl Proxy {
    /// Serves clients other than the browser.
    pub fn listen_shared(&self, socket: TcpListener) -> Result<Listener, Failure> {
        self.listen(Ok(socket), Some(self.new_caller(CallerKind::Client)))
    }

    /// A listener for one browser context alone, so the port tells whose request each one is.
    pub fn listen_for(
        &self,
        context: ContextId,
        watcher: Arc<dyn Watcher>,
    ) -> Result<Listener, Failure> {
        self.listen(
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)),
            Some(self.new_caller(CallerKind::Browser { context, watcher })),
        )
    }

    /// Refuses everything and records nothing: the place for Chromium's own background requests.
    pub fn dead_end(&self) -> Result<Listener, Failure> {
        self.listen(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)), None)
    }

    fn listen(
        &self,
        socket: io::Result<TcpListener>,
        caller: Option<Arc<Caller>>,
    ) -> Result<Listener, Failure> {
        let cancellation = caller.as_ref().map_or_else(
            || self.0.cancellation.child_token(),
            |caller| caller.cancellation.clone(),
        );
        let (port, socket) = socket.and_then(prepare).map_err(|error| {
            Code::Internal.because(format!("The proxy cannot listen: {error}."))
        })?;
        self.forbid_port(port);
        let proxy = self.0.clone();
        let open = cancellation.clone().drop_guard();
        self.0.tasks.spawn(async move {
            let accepting = accept_connections(socket, caller);
            cancellation.run_until_cancelled(accepting).await;
            let mut ports = proxy.own_ports.write();
            if let Some(at) = ports.iter().position(|&own| own == port) {
                ports.swap_remove(at);
            }
        });
        Ok(Listener { port, _open: open })
    }
}

fn prepare(socket: TcpListener) -> io::Result<(u16, tokio::net::TcpListener)> {
    let port = socket.local_addr()?.port();
    socket.set_nonblocking(true)?;
    // Accepted sockets inherit this. Without it, each small response waits 40 ms for an
    // acknowledgement.
    socket2::SockRef::from(&socket).set_tcp_nodelay(true)?;
    Ok((port, tokio::net::TcpListener::from_std(socket)?))
}

/// Without a `caller`, every request is refused.
///
/// This is not hudsucker's loop because that hides the accepted socket, which the check of the
/// client's account needs.
async fn accept_connections(socket: tokio::net::TcpListener, caller: Option<Arc<Caller>>) {
    loop {
        let Ok((stream, _)) = socket.accept().await else {
            sleep(ACCEPT_RETRY).await;
            continue;
        };
        match &caller {
            Some(caller) => tokio::spawn(serve_connection(stream, caller.clone())),
            None => {
                let error = ExchangeError::new(Fault::Blocked, "This listener leads nowhere.");
                tokio::spawn(refuse_connection(stream, error))
            }
        };
    }
}

async fn serve_connection(stream: TcpStream, caller: Arc<Caller>) {
    if let Err(refusal) = check_account(&stream, &caller).await {
        // Not recorded, so that another account cannot write to the journal.
        tracing::debug!("The proxy refused a connection. {refusal}");
        return refuse_connection(stream, ExchangeError::wrong_account(&refusal)).await;
    }
    let Ok(address) = stream.local_addr() else {
        return;
    };
    // A request that names only a path is for the listener itself, and is refused as such.
    let own_origin = Arc::<str>::from(format!("http://{address}"));
    let pinned = PinnedConnection::default();
    let service = service_fn(|request: Request<Incoming>| {
        let pinned = pinned.clone();
        let caller = caller.clone();
        let own_origin = own_origin.clone();
        async move {
            let request = request.map(Body::from);
            let response = match *request.method() {
                Method::CONNECT => tunnel::open(caller, request),
                _ => respond(caller, request, &own_origin, pinned).await,
            };
            Ok::<_, Infallible>(response)
        }
    });
    let server = server();
    let mut serving = pin!(server.serve_connection_with_upgrades(TokioIo::new(stream), service));
    if caller
        .cancellation
        .run_until_cancelled(&mut serving)
        .await
        .is_none()
    {
        // A request that is under way still gets its answer.
        serving.as_mut().graceful_shutdown();
        serving.await.ok();
    }
}

async fn check_account(stream: &TcpStream, caller: &Caller) -> Result<(), Refusal> {
    let policy = caller.proxy.policy();
    if policy.shared_with_all_users && matches!(caller.kind, CallerKind::Client) {
        return Ok(());
    }
    policy.operator.check_is_peer(stream).await
}

/// Answers one request with `error`, and closes the connection.
async fn refuse_connection(stream: TcpStream, error: ExchangeError) {
    let service = service_fn(|request: Request<Incoming>| {
        let mut response = error.response();
        response
            .headers_mut()
            .insert(CONNECTION, HeaderValue::from_static("close"));
        async move {
            Upload::new(request.into_body().into()).drain().await;
            Ok::<_, Infallible>(response)
        }
    });
    let server = server();
    let serving = server.serve_connection(TokioIo::new(stream), service);
    timeout(REFUSAL_TIMEOUT, serving).await.ok();
}

/// The HTTP server that clients talk to, on a listener and inside a tunnel.
pub(super) fn server() -> auto::Builder<TokioExecutor> {
    let mut server = auto::Builder::new(TokioExecutor::new());
    server
        .http1()
        .preserve_header_case(true)
        .title_case_headers(true)
        .auto_date_header(false)
        .max_headers(headers::MAX_LINES);
    server
        .http2()
        .auto_date_header(false)
        .max_header_list_size(headers::MAX_BYTES)
        .max_concurrent_streams(100)
        .max_send_buf_size(64 << 10);
    server
}

/// Starts an exchange, and waits for the head of its response.
pub(super) async fn respond(
    caller: Arc<Caller>,
    request: Request<Body>,
    base: &str,
    pinned: PinnedConnection,
) -> Response<Body> {
    let (parts, body) = request.into_parts();
    let request = ClientRequest::received(parts, base, pinned);
    let (reply, replied) = oneshot::channel();
    caller
        .proxy
        .tasks
        .clone()
        .spawn(async move { exchange::serve(&caller, request, body, reply).await });
    replied
        .await
        .unwrap_or_else(|_| ExchangeError::interrupted().response())
}
