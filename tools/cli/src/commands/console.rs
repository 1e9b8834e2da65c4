//! `sakshi console`

use std::{net::Ipv4Addr, sync::Arc};

use tokio::net::TcpListener;

use super::serve::stop_signal;
use crate::{
    consoles::Notice,
    output::print,
    problem::{Problem, Result},
    site::Site,
    viewer::console_routes,
};

#[derive(clap::Args)]
pub struct Flags {
    /// The loopback port to listen on [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
}

pub async fn run(site: Site, Flags { port }: Flags) -> Result {
    let stop = stop_signal();
    // A wrong --project is reported here, and not only in the browser.
    drop(site.store()?);
    let unusable = |cause| {
        Problem::failed(
            format!("The console cannot listen: {cause}."),
            "Give --port a free port, or leave it out.",
        )
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0)))
        .await
        .map_err(unusable)?;
    let port = listener.local_addr().map_err(unusable)?.port();
    let _notice = Notice::give(&site, port).await?;
    // The token lives in this process and on this terminal: never in the project, which the agent
    // can read.
    let token = sakshi_journal::random_hex();
    print(format!("http://127.0.0.1:{port}/#token={token}\n"))?;
    eprintln!(
        "Open that address in your own browser, and keep it from the agent. Ctrl-C stops the console."
    );
    let listener =
        axum::serve::ListenerExt::tap_io(listener, |stream| _ = stream.set_nodelay(true));
    tokio::select! {
        served = axum::serve(listener, console_routes(Arc::new(site), port, &token)) => served.map_err(unusable),
        () = stop => Ok(()),
    }
}
