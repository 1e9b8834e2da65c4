//! The loopback port on which a person's browser finds the console or a playback.

use std::net::Ipv4Addr;

use axum::{Router, middleware, serve::ListenerExt};
use tokio::net::TcpListener;

use super::guard::{Guard, check_request};
use crate::{
    error::{CliError, Result},
    output::print,
};

pub struct Listener {
    socket: TcpListener,
    pub port: u16,
}

fn cannot_listen(cause: std::io::Error) -> CliError {
    CliError::failed(
        format!("Sakshi cannot listen: {cause}."),
        "Give --port a free port, or leave it out.",
    )
}

impl Listener {
    pub async fn bind(port: Option<u16>) -> Result<Self> {
        let address = (Ipv4Addr::LOCALHOST, port.unwrap_or(0));
        let socket = TcpListener::bind(address).await.map_err(cannot_listen)?;
        let port = socket.local_addr().map_err(cannot_listen)?.port();
        Ok(Self { socket, port })
    }

    /// Prints the address and the hint, and serves whoever has that address until `stop`.
    pub async fn serve(self, routes: Router, hint: &str, stop: impl Future<Output = ()>) -> Result {
        let Self { socket, port } = self;
        // The token lives in this process and on this terminal: never in the project, which the
        // agent can read.
        let token = sakshi_journal::random_hex();
        print(format!("http://127.0.0.1:{port}/#token={token}\n"))?;
        eprintln!("{hint}");
        let token = blake3::hash(token.as_bytes());
        let guard = middleware::from_fn_with_state(Guard { port, token }, check_request);
        let socket = socket.tap_io(|stream| _ = stream.set_nodelay(true));
        tokio::select! {
            served = axum::serve(socket, routes.layer(guard)) => served.map_err(cannot_listen),
            () = stop => Ok(()),
        }
    }
}
