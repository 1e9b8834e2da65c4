//! `sakshi console`

use sakshi_engine::control::ConsoleRegistration;
use sakshi_projections::{Disclosure, Redactor};

use crate::{
    console::{Followed, Listener, console_routes},
    error::Result,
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
    let listener = Listener::bind(port).await?;
    let _registration = ConsoleRegistration::register(&workspace.project, listener.port).await?;
    let routes = console_routes(Followed {
        workspace,
        redactor,
    });
    let hint = "Open that address in your own browser, and keep it from the agent. \
        Ctrl-C stops the console.";
    listener.serve(routes, hint, stop).await
}
