//! `sakshi console`

use std::net::Ipv4Addr;

use axum::serve::ListenerExt;
use sakshi_engine::control::ConsoleRegistration;
use sakshi_projections::{Disclosure, Redactor};
use tokio::net::TcpListener;

use crate::{
    console::{self, Followed},
    error::{CliError, Result},
    output::print,
    signals::stop_signal,
    workspace::Workspace,
};

#[derive(clap::Args)]
pub struct Flags {
    /// The loopback port to listen on [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
}

pub async fn run(workspace: Workspace, Flags { port }: Flags) -> Result {
    let stop = stop_signal();
    // A wrong --project is reported here, and not only in the browser.
    let redactor = Redactor::new(workspace.store()?, Disclosure::Masked);
    let cannot_listen = |cause| {
        CliError::failed(
            format!("The console cannot listen: {cause}."),
            "Give --port a free port, or leave it out.",
        )
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0)))
        .await
        .map_err(cannot_listen)?;
    let port = listener.local_addr().map_err(cannot_listen)?.port();
    let _registration = ConsoleRegistration::register(&workspace.project, port).await?;
    // The token lives in this process and on this terminal: never in the project, which the agent
    // can read.
    let token = sakshi_journal::random_hex();
    print(format!("http://127.0.0.1:{port}/#token={token}\n"))?;
    eprintln!(
        "Open that address in your own browser, and keep it from the agent. \
         Ctrl-C stops the console."
    );
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    let router = console::router(
        Followed {
            workspace,
            redactor,
        },
        port,
        &token,
    );
    tokio::select! {
        served = axum::serve(listener, router) => served.map_err(cannot_listen),
        () = stop => Ok(()),
    }
}
