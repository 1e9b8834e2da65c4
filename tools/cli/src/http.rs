//! Streamable HTTP, behind a bearer token and checks of `Host` and `Origin`.

use std::{
    io::{self, Write},
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    http::{Method, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    serve::ListenerExt,
};
use http_body_util::BodyExt;
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::local::LocalSessionManager,
};
use sakshi_mcp::{Disconnected, MAX_MESSAGE_BYTES, Server, mend_message};
use tokio::net::TcpListener;

use crate::{
    error::{CliError, Result},
    files::read_text,
    output_file::OutputFile,
    workspace::Workspace,
};

const MIN_TOKEN_BYTES: usize = 16;

/// An agent can sit idle for hours, and not every client starts a new session by itself.
const SESSION_IDLE_LIMIT: Duration = Duration::from_secs(24 * 60 * 60);

/// A bound port, and the bearer token that its clients must send.
pub struct HttpListener {
    listener: TcpListener,
    pub address: SocketAddr,
    /// Hashes compare in constant time.
    token: blake3::Hash,
    token_source: String,
}

impl HttpListener {
    pub async fn bind(workspace: &Workspace, address: &str) -> Result<Self> {
        let bound = match address.trim_start_matches(':').parse::<u16>() {
            Ok(port) => TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await,
            Err(_) => TcpListener::bind(address).await,
        };
        let cannot_listen = |cause: io::Error| {
            let message = format!("The server cannot listen on {address}: {cause}.");
            let next = "Give --http a free port, like 7411 or 127.0.0.1:7411.";
            match cause.kind() {
                io::ErrorKind::InvalidInput => CliError::usage(message, next),
                _ => CliError::failed(message, next),
            }
        };
        let listener = bound.map_err(cannot_listen)?;
        let (token, token_source) = load_token(workspace)?;
        if token.len() < MIN_TOKEN_BYTES {
            return Err(CliError::usage(
                format!(
                    "The token in {token_source} is shorter than {MIN_TOKEN_BYTES} characters."
                ),
                "Use a longer one.",
            ));
        }
        Ok(Self {
            address: listener.local_addr().map_err(cannot_listen)?,
            listener,
            token: blake3::hash(token.as_bytes()),
            token_source,
        })
    }

    pub async fn serve(self, server: Server) {
        let Self {
            listener,
            address,
            token,
            token_source,
        } = self;
        let names = [
            "localhost".into(),
            "127.0.0.1".into(),
            "[::1]".into(),
            address.ip().to_string(),
        ];
        let mut config = StreamableHttpServerConfig::default()
            .with_max_request_body_bytes(MAX_MESSAGE_BYTES)
            .with_allowed_origins(
                names
                    .iter()
                    .map(|name| format!("http://{name}:{}", address.port())),
            )
            .enforce_origin_validation();
        // Through a forwarded port, `Host` has another port, so only the name is checked.
        // On all interfaces, the names by which clients know this machine cannot be known here.
        config = if address.ip().is_unspecified() {
            config.disable_allowed_hosts()
        } else {
            config.with_allowed_hosts(names)
        };
        if !address.ip().is_loopback() {
            tracing::warn!(
                "{address} is not loopback, and the connection is not encrypted: \
                 put TLS in front of it"
            );
        }
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(SESSION_IDLE_LIMIT);
        let service =
            StreamableHttpService::new(move || Ok(server.clone()), Arc::new(sessions), config);
        tracing::info!(
            "serving MCP at http://{address}/mcp; the bearer token is in {token_source}"
        );
        let router = Router::new()
            .route_service("/mcp", service)
            .layer(middleware::from_fn(mend_body))
            .layer(middleware::from_fn(end_session_with_204))
            .layer(middleware::from_fn(notice_disconnection))
            .layer(middleware::from_fn_with_state(token, require_token));
        let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
        axum::serve(listener, router).await.ok();
    }
}

/// A call is cancelled when nobody reads its answer any more, so a dead client acts no more.
async fn notice_disconnection(mut request: Request, next: Next) -> Response {
    let disconnected = Disconnected::default();
    let guard = disconnected.0.clone().drop_guard();
    request.extensions_mut().insert(disconnected);
    next.run(request).await.map(|body| {
        Body::new(body.map_frame(move |frame| {
            let _held_by_the_body = &guard;
            frame
        }))
    })
}

async fn require_token(
    State(token): State<blake3::Hash>,
    request: Request,
    next: Next,
) -> Response {
    let authorization = request.headers().get(header::AUTHORIZATION);
    let credentials = authorization.and_then(|value| value.to_str().ok()?.split_once(' '));
    if let Some((scheme, given)) = credentials
        && scheme.eq_ignore_ascii_case("bearer")
        && blake3::hash(given.trim().as_bytes()) == token
    {
        return next.run(request).await;
    }
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
    let text = "Send the server's token as `Authorization: Bearer TOKEN`.\n";
    (StatusCode::UNAUTHORIZED, challenge, text).into_response()
}

async fn mend_body(request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let Ok(bytes) = axum::body::to_bytes(body, MAX_MESSAGE_BYTES).await else {
        let text = format!("A message has at most {} MiB.\n", MAX_MESSAGE_BYTES >> 20);
        return (StatusCode::PAYLOAD_TOO_LARGE, text).into_response();
    };
    let mut message = Vec::from(bytes);
    mend_message(&mut message);
    head.headers.remove(header::CONTENT_LENGTH);
    next.run(Request::from_parts(head, message.into())).await
}

/// rmcp answers the end of a session with 202, which the Python SDK reports as a failure.
async fn end_session_with_204(request: Request, next: Next) -> Response {
    let ends_session = request.method() == Method::DELETE;
    let response = next.run(request).await;
    if ends_session && response.status() == StatusCode::ACCEPTED {
        return StatusCode::NO_CONTENT.into_response();
    }
    response
}

/// The token, and where the operator finds it. It is never logged.
fn load_token(workspace: &Workspace) -> Result<(String, String)> {
    if let Ok(token) = std::env::var("SAKSHI_HTTP_TOKEN") {
        return Ok((token.trim().into(), "SAKSHI_HTTP_TOKEN".into()));
    }
    let path = workspace.home.join("http.token");
    if !path.exists() {
        std::fs::create_dir_all(&workspace.home).map_err(CliError::file(&workspace.home))?;
        let file = OutputFile::create(&path)?;
        file.write(|out| {
            writeln!(out, "{}", sakshi_journal::random_hex()).map_err(CliError::file(&path))
        })?;
        file.publish()?;
    }
    Ok((read_text(&path)?.trim().into(), path.display().to_string()))
}
