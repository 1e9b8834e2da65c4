//! The one way to embed the engine: [`open`] a project, [`Runtime::start`] on its journal, submit
//! commands to that journal, and [`Runtime::stop`].

use std::{path::Path, sync::Arc, time::Duration};

use parking_lot::Mutex;
use sakshi_journal::{Error, Failure, Journal, Project, Signer, model::Launch};
use sakshi_projections::{Indexer, Redactor};

use crate::{
    CheckedSettings, Engine,
    control::{AttachHandler, Connection, ControlServer, Request, RequestContext, SettingsReader},
};

/// A process can hold the journal without listening: a server while it starts or stops, or a
/// command that makes a single write. [`open`] waits for it, for about five seconds.
const OPEN_RETRIES: u32 = 250;
const OPEN_RETRY_DELAY: Duration = Duration::from_millis(20);

/// How this process can write to a project.
pub enum Access {
    /// It is the owner.
    Local(Journal),
    /// Another process is the owner.
    Remote(Connection),
}

impl Access {
    /// Performs one request, in this process or in the owner's.
    pub async fn request<R: Request>(self, request: R) -> Result<R::Answer, Failure> {
        match self {
            Self::Local(journal) => {
                request
                    .perform(&RequestContext::without_server(journal))
                    .await
            }
            Self::Remote(mut connection) => connection.request(request).await,
        }
    }
}

/// Becomes the project's owner, or connects to the process that is. A project that does not exist
/// is created. `home` is the folder of the user's signing key.
pub async fn open(project: &Project, home: &Path) -> Result<Access, Error> {
    let mut retries = 0;
    loop {
        match open_journal(project, home) {
            Err(Error::InUse(_)) if retries < OPEN_RETRIES => retries += 1,
            opened => return opened.map(Access::Local),
        }
        match Connection::open(project).await {
            Some(connection) => return Ok(Access::Remote(connection)),
            None => tokio::time::sleep(OPEN_RETRY_DELAY).await,
        }
    }
}

/// Like [`open`], but fails at once if another process owns the project.
pub fn open_journal(project: &Project, home: &Path) -> Result<Journal, Error> {
    Journal::open(project, || Signer::load(home), Box::new(Indexer::default()))
}

pub struct StartOptions {
    pub settings: CheckedSettings,
    /// Masks what the engine itself shows or compares for the agent. Share it with the MCP server,
    /// so that credentials are learned once.
    pub redactor: Redactor,
    /// The settings by flag. They are recorded, and a client that attaches must have the same.
    pub launch: Launch,
    /// The embedding program's own loopback ports, which the browser must not reach.
    pub forbidden_ports: Vec<u16>,
    /// Without one, no client can attach.
    pub attach_handler: Option<AttachHandler>,
    /// Without one, the terms cannot be reloaded.
    pub settings_reader: Option<SettingsReader>,
}

/// A running engine and its control socket.
#[must_use = "without `stop`, the journal looks as it does after a crash"]
pub struct Runtime {
    journal: Journal,
    engine: Arc<Engine>,
    control: Mutex<Option<ControlServer>>,
}

impl Runtime {
    /// From now on, the engine runs each command that is submitted to `journal`.
    pub async fn start(
        project: &Project,
        journal: Journal,
        options: StartOptions,
    ) -> Result<Self, Failure> {
        let engine = Engine::start(
            journal.clone(),
            options.redactor,
            options.settings,
            &options.launch,
        )
        .await?;
        for port in options.forbidden_ports {
            engine.forbid_port(port);
        }
        let context = RequestContext {
            journal: journal.clone(),
            engine: Some(engine.clone()),
            launch: Mutex::new(options.launch),
            settings_reader: options.settings_reader,
        };
        let control = ControlServer::listen(project, context, options.attach_handler);
        match control {
            Ok(control) => Ok(Self {
                journal,
                engine,
                control: Mutex::new(Some(control)),
            }),
            Err(failure) => {
                shut_down(&engine, journal).await.ok();
                Err(failure)
            }
        }
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Closes the socket, ends all commands and the browser, then signs and closes the journal.
    pub async fn stop(&self) -> Result<(), Error> {
        self.control.lock().take();
        shut_down(&self.engine, self.journal.clone()).await
    }
}

async fn shut_down(engine: &Engine, journal: Journal) -> Result<(), Error> {
    engine.shutdown().await;
    let signed = journal.checkpoint().await;
    journal.close();
    signed
}
