//! Streamable HTTP, behind a bearer token and checks of `Host` and `Origin`.

use std::{
    io::{self, Write},
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::{
    Router,
    extract::Request,
    http::{Method, StatusCode, header},
    middleware::{self, Next},
    response::IntoResponse,
};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::local::LocalSessionManager,
};
use sakshi_mcp::Server;
use tokio::net::TcpListener;

use crate::{
    output::read_text,
    problem::{Problem, Result},
    site::Site,
};

const SHORTEST_TOKEN: usize = 16;

/// An agent can sit idle for hours, and not every client starts a new session by itself.
const IDLE_SESSION: Duration = Duration::from_secs(24 * 60 * 60);

/// A bound port, and the token that opens it.
pub struct Door {
    listener: TcpListener,
    pub address: SocketAddr,
    /// Hashes compare in constant time.
    token: blake3::Hash,
    token_source: String,
}

impl Door {
    pub async fn open(site: &Site, address: &str) -> Result<Self> {
        let bound = match address.trim_start_matches(':').parse::<u16>() {
            Ok(port) => TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await,
            Err(_) => TcpListener::bind(address).await,
        };
        let unusable = |cause: io::Error| {
            let problem = if cause.kind() == io::ErrorKind::InvalidInput {
                Problem::usage
            } else {
                Problem::failed
            };
            problem(
                format!("The server cannot listen on {address}: {cause}."),
                "Give --http a free port, like 7411 or 127.0.0.1:7411.",
            )
        };
        let listener = bound.map_err(unusable)?;
        let (token, token_source) = token(site)?;
        if token.len() < SHORTEST_TOKEN {
            return Err(Problem::usage(
                format!("The token in {token_source} is shorter than {SHORTEST_TOKEN} characters."),
                "Use a longer one.",
            ));
        }
        Ok(Self {
            address: listener.local_addr().map_err(unusable)?,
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
        let names = ["localhost", "127.0.0.1", "[::1]"]
            .map(|name| format!("{name}:{}", address.port()))
            .into_iter()
            .chain([address.to_string()]);
        let mut config = StreamableHttpServerConfig::default()
            .with_allowed_origins(names.clone().map(|name| format!("http://{name}")))
            .enforce_origin_validation();
        // On all interfaces, the names by which clients know this machine cannot be known here.
        config = if address.ip().is_unspecified() {
            config.disable_allowed_hosts()
        } else {
            config.with_allowed_hosts(names)
        };
        if !address.ip().is_loopback() {
            tracing::warn!(
                "{address} is not loopback, and the connection is not encrypted: put TLS in front of it"
            );
        }
        let guard = move |request: Request, next: Next| async move {
            let given = request
                .headers()
                .get(header::AUTHORIZATION)
                .and_then(|value| value.to_str().ok()?.split_once(' '));
            match given.is_some_and(|(scheme, given)| {
                scheme.eq_ignore_ascii_case("bearer")
                    && blake3::hash(given.trim().as_bytes()) == token
            }) {
                // rmcp answers the end of a session with 202, which the Python SDK reports as a
                // failure.
                true if request.method() == Method::DELETE => match next.run(request).await {
                    ended if ended.status() == StatusCode::ACCEPTED => {
                        StatusCode::NO_CONTENT.into_response()
                    }
                    other => other,
                },
                true => next.run(request).await,
                false => (
                    StatusCode::UNAUTHORIZED,
                    [(header::WWW_AUTHENTICATE, "Bearer")],
                    "Send the server's token as `Authorization: Bearer TOKEN`.\n",
                )
                    .into_response(),
            }
        };
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(IDLE_SESSION);
        let service =
            StreamableHttpService::new(move || Ok(server.clone()), Arc::new(sessions), config);
        tracing::info!(
            "serving MCP at http://{address}/mcp; the bearer token is in {token_source}"
        );
        let listener =
            axum::serve::ListenerExt::tap_io(listener, |stream| _ = stream.set_nodelay(true));
        axum::serve(
            listener,
            Router::new()
                .route_service("/mcp", service)
                .layer(middleware::from_fn(guard)),
        )
        .await
        .ok();
    }
}

/// The token, and where the operator finds it. It is never logged.
fn token(site: &Site) -> Result<(String, String)> {
    if let Ok(token) = std::env::var("SAKSHI_HTTP_TOKEN") {
        return Ok((token.trim().into(), "SAKSHI_HTTP_TOKEN".into()));
    }
    let path = site.home.join("http.token");
    if !path.exists() {
        std::fs::create_dir_all(&site.home).map_err(Problem::at(&site.home))?;
        crate::output::write_file(&path, |out| {
            writeln!(out, "{}", sakshi_journal::random_hex()).map_err(Problem::at(&path))
        })?;
    }
    Ok((read_text(&path)?.trim().into(), path.display().to_string()))
}
