//! `sakshi serve`

use sakshi_engine::{
    control::{AttachHandler, ClientStream, Connection, SettingsReader},
    runtime::{Access, Runtime, StartOptions},
};
use sakshi_mcp::Server;
use sakshi_projections::{Disclosure, Redactor};
use tokio::io::AsyncWriteExt;

use crate::{
    error::{CliError, Result},
    http::HttpListener,
    settings::ServeFlags,
    signals::stop_signal,
    workspace::Workspace,
};

pub async fn run(workspace: &Workspace, given: ServeFlags) -> Result {
    let flags = given.clone().resolve(workspace)?;
    let groups = flags.groups()?;
    let folder = workspace.project.folder().to_owned();
    let disclosure = Disclosure::new(flags.reveals_credentials(), false);
    let stop = stop_signal();
    if flags.is_read_only() {
        let http = bind_http(workspace, &flags).await?;
        let redactor = Redactor::new(workspace.store()?, disclosure);
        if let Err(damage) = workspace.check_undamaged() {
            tracing::warn!("{}", damage.cause());
        }
        let server = Server::new(None, redactor, folder, groups);
        serve_mcp(server, http, stop).await;
        return Ok(());
    }
    // A running server holds the ports that the flags name, so attaching comes before the check.
    if let Some(connection) = workspace.connect().await {
        return attach(connection, workspace, &flags).await;
    }
    let description = flags.engagement.resolve(workspace)?;
    // Binding can write a new token file, and a mistake in the settings must change nothing.
    let settings = flags.engine_settings(workspace).check()?;
    let http = bind_http(workspace, &flags).await?;
    let journal = match workspace.open_for_writing().await? {
        Access::Local(journal) => journal,
        Access::Remote(connection) => return attach(connection, workspace, &flags).await,
    };
    let redactor = Redactor::new(journal.store().clone(), disclosure);
    let server = Server::new(
        Some(journal.clone().into()),
        redactor.clone(),
        folder,
        groups,
    );
    let shared = server.clone();
    let options = StartOptions {
        settings,
        redactor,
        launch: flags.launch(),
        forbidden_ports: http.iter().map(|http| http.address.port()).collect(),
        attach_handler: Some(AttachHandler::new(move |stream| {
            serve_attached_client(shared.clone(), stream)
        })),
        settings_reader: Some(settings_reader(workspace.clone(), given)),
    };
    let runtime = Runtime::start(&workspace.project, journal, options).await?;
    let described = description.record(runtime.journal()).await;
    if described.is_ok() {
        tokio::select! {
            () = serve_mcp(server, http, stop) => {}
            () = runtime.engine().stop_asked() => tracing::info!("the operator has stopped the server"),
        }
    }
    runtime.stop().await?;
    Ok(described?)
}

fn settings_reader(workspace: Workspace, given: ServeFlags) -> SettingsReader {
    Box::new(move || given.read_again(&workspace).map_err(CliError::into_failure))
}

async fn bind_http(workspace: &Workspace, flags: &ServeFlags) -> Result<Option<HttpListener>> {
    match flags.http() {
        Some(address) => Ok(Some(HttpListener::bind(workspace, address).await?)),
        None => Ok(None),
    }
}

/// Serves over HTTP or else stdio, until the stdio client leaves or `stop` resolves.
async fn serve_mcp(server: Server, http: Option<HttpListener>, stop: impl Future<Output = ()>) {
    let serving = async {
        match http {
            Some(http) => http.serve(server).await,
            None => serve_stdio(server).await,
        }
    };
    tokio::select! {
        () = serving => {}
        () = stop => {}
    }
}

async fn serve_stdio(server: Server) {
    if !server
        .serve_client(tokio::io::stdin(), tokio::io::stdout())
        .await
    {
        tracing::info!(
            "stdin ended, or held no MCP `initialize` request; \
             an MCP client should run this command"
        );
    }
}

async fn serve_attached_client(server: Server, stream: ClientStream) {
    let (from_client, to_client) = tokio::io::split(stream);
    server.serve_client(from_client, to_client).await;
}

/// Relays this process's stdio to the server that owns the project.
async fn attach(connection: Connection, workspace: &Workspace, flags: &ServeFlags) -> Result {
    if flags.http().is_some() {
        return Err(workspace.in_use_error());
    }
    let stream = connection.attach(flags.launch()).await?;
    tracing::info!("attached to the server that has this project open");
    let (mut from_owner, mut to_owner) = tokio::io::split(stream);
    let mut client_left = false;
    let relay_requests = async {
        tokio::io::copy(&mut tokio::io::stdin(), &mut to_owner)
            .await
            .ok();
        client_left = true;
        to_owner.shutdown().await.ok();
        // Answers may still be on their way, so the other direction decides when to end.
        stop_signal().await;
    };
    let mut stdout = tokio::io::stdout();
    tokio::select! {
        () = relay_requests => {}
        _ = tokio::io::copy(&mut from_owner, &mut stdout) => {}
        () = stop_signal() => return Ok(()),
    }
    if client_left {
        Ok(())
    } else {
        Err(CliError::failed(
            "The server that this one was attached to has stopped.",
            "Start this one again: it will then own the project.",
        ))
    }
}
