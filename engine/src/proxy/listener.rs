//! The ports on which the proxy takes requests.

use std::{
    io,
    net::{Ipv4Addr, TcpListener},
    sync::Arc,
};

use hudsucker::{
    Body, HttpContext, HttpHandler, RequestOrResponse, certificate_authority::CertificateAuthority,
};
use hyper::{Method, Request, Response, http::uri::Authority};
use hyper_util::{client::legacy::connect::HttpConnector, rt::TokioExecutor, server::conn::auto};
use rustls::{ServerConfig, server::ResolvesServerCertUsingSni};
use sakshi_journal::{Code, ContextId, Failure, model::Fault};
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    Caller, Lane, Proxy, Watcher, authority::tls_server, call::Call, exchange, headers, stop::Stop,
    tunnel,
};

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
        self.listen(Ok(socket), Some(self.lane(Caller::Client)))
    }

    /// A listener for one browser context alone, so that its exchanges carry its identity by
    /// construction.
    pub fn listen_for(
        &self,
        context: ContextId,
        watcher: Arc<dyn Watcher>,
    ) -> Result<Listener, Failure> {
        self.listen(
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)),
            Some(self.lane(Caller::Browser { context, watcher })),
        )
    }

    /// Refuses everything and records nothing: the place for Chromium's own background requests.
    pub fn dead_end(&self) -> Result<Listener, Failure> {
        self.listen(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)), None)
    }

    fn listen(
        &self,
        socket: io::Result<TcpListener>,
        lane: Option<Arc<Lane>>,
    ) -> Result<Listener, Failure> {
        let closing = lane
            .as_ref()
            .map_or_else(|| self.0.closing.child_token(), |lane| lane.closing.clone());
        let (port, serving) = socket
            .and_then(|socket| frame(socket, lane, closing.clone()))
            .map_err(|error| {
                Code::Internal.because(format!("The proxy cannot listen: {error}."))
            })?;
        self.forbid_port(port);
        let (core, open) = (self.0.clone(), closing.clone().drop_guard());
        self.0.tasks.spawn(async move {
            // hudsucker would keep the port until its last connection has ended.
            closing.run_until_cancelled(serving).await;
            let mut ports = core.own_ports.write();
            if let Some(at) = ports.iter().position(|&own| own == port) {
                ports.swap_remove(at);
            }
        });
        Ok(Listener { port, _open: open })
    }
}

/// hudsucker accepts connections and calls the handler, which answers every request itself.
fn frame(
    socket: TcpListener,
    lane: Option<Arc<Lane>>,
    closing: CancellationToken,
) -> io::Result<(u16, impl Future<Output: Send> + Send + use<>)> {
    let address = socket.local_addr()?;
    socket.set_nonblocking(true)?;
    // Accepted sockets inherit this. Without it, each small response waits 40 ms for an
    // acknowledgement.
    socket2::SockRef::from(&socket).set_tcp_nodelay(true)?;
    let proxy = hudsucker::Proxy::builder()
        .with_listener(tokio::net::TcpListener::from_std(socket)?)
        .with_ca(NeverAsked)
        .with_http_connector(HttpConnector::new())
        .with_http_handler(Handler {
            lane,
            own_origin: format!("http://{address}").into(),
        })
        .with_server(server())
        .with_graceful_shutdown(closing.cancelled_owned())
        .build()
        .map_err(io::Error::other)?;
    Ok((address.port(), proxy.start()))
}

/// How clients are spoken to, on a listener and inside a tunnel.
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
pub(super) async fn respond(lane: Arc<Lane>, request: Request<Body>, base: &str) -> Response<Body> {
    let (parts, body) = request.into_parts();
    let (call, (reply, replied)) = (Call::received(parts, base), oneshot::channel());
    lane.core
        .tasks
        .clone()
        .spawn(async move { exchange::serve(&lane, call, body, reply).await });
    replied
        .await
        .unwrap_or_else(|_| Stop::interrupted().response())
}

#[derive(Clone)]
struct Handler {
    /// A dead end has none.
    lane: Option<Arc<Lane>>,
    /// A request that names only a path is for the listener itself, and is refused as such.
    own_origin: Arc<str>,
}

impl HttpHandler for Handler {
    async fn handle_request(
        &mut self,
        _: &HttpContext,
        request: Request<Body>,
    ) -> RequestOrResponse {
        RequestOrResponse::Response(match self.lane.clone() {
            None => Stop::new(Fault::Blocked, "This listener leads nowhere.").response(),
            Some(lane) if request.method() == Method::CONNECT => tunnel::open(lane, request),
            Some(lane) => respond(lane, request, &self.own_origin).await,
        })
    }
}

/// hudsucker wants an authority for tunnels, but never sees one: it would pass on blindly what it
/// cannot read.
struct NeverAsked;

impl CertificateAuthority for NeverAsked {
    async fn gen_server_config(&self, _: &Authority) -> Arc<ServerConfig> {
        let no_certificates = Arc::new(ResolvesServerCertUsingSni::new());
        Arc::new(tls_server().with_cert_resolver(no_certificates))
    }
}
