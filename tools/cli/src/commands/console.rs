//! `sakshi console`

use std::{fs::DirBuilder, os::unix::fs::DirBuilderExt};

use sakshi_engine::control::ConsoleRegistration;

use crate::{
    console::{Followed, Listener, console_routes},
    error::{CliError, Result},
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
    let followed = Followed::new(workspace.clone());
    if workspace.has_journal() {
        followed.now()?;
    } else {
        // The server that comes must find the console's port, which is filed under the folder.
        let folder = workspace.project.folder();
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)
            .map_err(CliError::file(folder))?;
        eprintln!(
            "note: {} has no journal yet, so the console waits for a server",
            folder.display()
        );
    }
    let listener = Listener::bind(port).await?;
    let _registration = ConsoleRegistration::register(&workspace.project, listener.port).await?;
    let routes = console_routes(followed);
    let hint = "Open that address in your own browser, and keep it from the agent. \
        Ctrl-C stops the console.";
    listener.serve(routes, hint, stop).await
}
