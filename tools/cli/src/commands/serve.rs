//! `sakshi serve`

use rmcp::ServiceExt;
use sakshi_engine::Engine;
use sakshi_journal::Error;
use sakshi_mcp::Server;
use tokio::{
    io::AsyncWriteExt,
    signal::unix::{SignalKind, signal},
};

use crate::{
    http::Door,
    owner::{self, Access, Link, Owner, Request},
    problem::{Problem, Result},
    settings::ServeFlags,
    site::Site,
};

pub async fn run(site: &Site, flags: ServeFlags) -> Result {
    let flags = flags.over_file(site)?;
    let (groups, folder, stop) = (
        flags.groups()?,
        site.project.folder().to_owned(),
        stop_signal(),
    );
    // The owner holds the ports that the flags name, so attaching comes before checking them.
    if !flags.is_read_only()
        && let Some(link) = Link::open(site).await
    {
        return attach(link, &flags, site).await;
    }
    // Settings are checked first, since opening the door can make a token.
    let settings = (!flags.is_read_only())
        .then(|| flags.engine(site).check())
        .transpose()?;
    let door = match flags.http() {
        Some(address) => Some(Door::open(site, address).await?),
        None => None,
    };
    let Some(settings) = settings else {
        speak(
            Server::read_only(site.store()?, folder, groups, flags.reveals()),
            door,
            stop,
        )
        .await;
        return Ok(());
    };
    let journal = match owner::access(site).await? {
        Access::Own(journal) => journal,
        Access::Through(link) => return attach(link, &flags, site).await,
    };
    let engine = Engine::start(journal.clone(), settings, &flags.launch()).await?;
    door.iter()
        .for_each(|door| engine.forbid_port(door.address.port()));
    let server = Server::new(journal.clone(), folder, groups, flags.reveals());
    let listening = Owner {
        journal: journal.clone(),
        engine: Some(engine.clone()),
        server: Some((server.clone(), flags.launch())),
    }
    .listen(site);
    if listening.is_ok() {
        speak(server, door, stop).await;
    }
    let listened = listening.map(drop);
    engine.shutdown().await;
    let signed = journal.checkpoint().await;
    journal.close();
    listened.and(signed.map_err(Problem::from))
}

/// Resolves on SIGTERM, SIGINT or SIGHUP. The signals are caught from this call on.
pub fn stop_signal() -> impl Future<Output = ()> + use<> {
    let mut signals: Vec<_> = [
        SignalKind::terminate(),
        SignalKind::interrupt(),
        SignalKind::hangup(),
    ]
    .into_iter()
    .flat_map(signal)
    .collect();
    // Past a file size limit, a write should fail like any other, not kill the process.
    drop(signal(SignalKind::from_raw(
        rustix::process::Signal::XFSZ.as_raw(),
    )));
    std::future::poll_fn(move |context| {
        match signals
            .iter_mut()
            .any(|signal| signal.poll_recv(context).is_ready())
        {
            true => std::task::Poll::Ready(()),
            false => std::task::Poll::Pending,
        }
    })
}

/// Speaks MCP until the client goes, or a signal comes.
async fn speak(server: Server, door: Option<Door>, stop: impl Future<Output = ()>) {
    let serving = async {
        match door {
            Some(door) => door.serve(server).await,
            None => match server.serve(rmcp::transport::stdio()).await {
                Ok(running) => _ = running.waiting().await,
                Err(_) => tracing::info!(
                    "stdin ended, or held no MCP `initialize` request; an MCP client should run this command"
                ),
            },
        }
    };
    tokio::select! {
        () = serving => {}
        () = stop => {}
    }
}

/// Carries this client's stdio to the server that owns the project.
async fn attach(mut link: Link, flags: &ServeFlags, site: &Site) -> Result {
    if flags.http().is_some() {
        return Err(Error::InUse(site.project.folder().into()).into());
    }
    link.ask::<()>(&Request::Attach {
        version: env!("CARGO_PKG_VERSION").into(),
        settings: flags.launch(),
    })
    .await?;
    tracing::info!("attached to the server that has this project open");
    let ((mut from_owner, mut to_owner), mut client_left) = (tokio::io::split(link.0), false);
    let requests = async {
        tokio::io::copy(&mut tokio::io::stdin(), &mut to_owner)
            .await
            .ok();
        client_left = true;
        to_owner.shutdown().await.ok();
        stop_signal().await;
    };
    let mut stdout = tokio::io::stdout();
    tokio::select! {
        () = requests => {}
        _ = tokio::io::copy(&mut from_owner, &mut stdout) => {}
        () = stop_signal() => return Ok(()),
    }
    if client_left {
        Ok(())
    } else {
        Err(Problem::failed(
            "The server that this one was attached to has stopped.",
            "Start this one again: it will then own the project.",
        ))
    }
}
