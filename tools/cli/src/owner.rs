//! One process owns a project's journal. Others hand it their writes over a local socket that only
//! the user can open: a line of JSON each way, after which an attached client speaks MCP.

use std::{
    fs, io,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use rmcp::ServiceExt;
use sakshi_engine::{Engine, LiveInput, SetBy};
use sakshi_journal::{model::*, *};
use sakshi_mcp::Server;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{UnixListener, UnixStream},
};

use crate::{
    problem::{Problem, Result},
    settings::ServeFlags,
    site::Site,
};

const MAX_REQUEST_BYTES: u64 = 4 << 20;

/// An owner that is starting or stopping, or another short command, may hold the project without
/// listening.
const BUSY_TRIES: u32 = 250;
const BUSY_PAUSE: Duration = Duration::from_millis(20);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Answers with the variable's id and any warning.
    SetVariable {
        variable: Variable,
        secret: bool,
    },
    /// Answers with the artifact's id and size.
    AddFile {
        path: PathBuf,
        name: String,
    },
    /// Answers with the CA certificate.
    Authority,
    /// Records an export, and signs the journal.
    Exported {
        trace: Option<TraceId>,
        format: ExportFormat,
        position: Seq,
        revealed: bool,
    },
    Checkpoint,
    /// Keeps the browser from this loopback port.
    ForbidPort {
        port: u16,
    },
    /// Answers with an `Option<LiveView>`.
    LiveView {
        after: u64,
    },
    LiveInput(LiveInput),
    /// The connection then carries MCP, if the settings are the owner's.
    Attach {
        version: String,
        settings: Launch,
    },
}

/// What a process that has the journal open can do for others.
pub struct Owner {
    pub journal: Journal,
    pub engine: Option<Arc<Engine>>,
    /// The MCP server, and the settings that a second `serve` must share to attach to it.
    pub server: Option<(Server, Launch)>,
}

impl Owner {
    async fn perform(&self, request: Request) -> std::result::Result<Value, Failure> {
        let engine = || {
            self.engine
                .as_ref()
                .ok_or_else(|| Code::NotFound.because("No server is running on this project."))
        };
        Ok(match request {
            Request::SetVariable { variable, secret } => {
                let value = variable.value.clone();
                let stored =
                    sakshi_engine::store_variable(&self.journal, variable, secret, SetBy::Operator)
                        .await?;
                self.engine
                    .iter()
                    .filter(|_| secret)
                    .for_each(|engine| engine.learn_secret(&value));
                json!(stored)
            }
            Request::AddFile { path, name } => {
                let file = fs::File::open(&path).map_err(|source| Error::File { path, source })?;
                let label = FileLabel {
                    media_type: mime_guess::from_path(&name)
                        .first_or_octet_stream()
                        .to_string(),
                    name,
                };
                json!(
                    self.journal
                        .store_file(Purpose::Hosted, &label, file)
                        .await?
                )
            }
            Request::Authority => {
                let certificate = sakshi_engine::authority(&self.journal)?.certificate;
                self.journal.flush().await.map(|()| json!(certificate))?
            }
            Request::Exported {
                trace,
                format,
                position,
                revealed,
            } => {
                self.journal.check()?;
                self.journal.append(Kind::Exported {
                    trace,
                    format,
                    position,
                    revealed,
                });
                json!(self.journal.checkpoint().await?)
            }
            Request::Checkpoint => json!(self.journal.checkpoint().await?),
            Request::ForbidPort { port } => json!(engine()?.forbid_port(port)),
            Request::LiveView { after } => json!(engine()?.live_view(after).await),
            Request::LiveInput(input) => json!(engine()?.live_input(input)?),
            Request::Attach { version, settings } => json!(self.admit(&version, &settings)?),
        })
    }

    fn admit(&self, version: &str, theirs: &Launch) -> std::result::Result<(), Failure> {
        let refused = |why: String| {
            Code::PermissionDenied.because(why).then(
                "Give the same flags to share that server, stop it, or use another --project.",
            )
        };
        let (_, ours) = self
            .server
            .as_ref()
            .ok_or_else(|| refused("Another sakshi command has the project open.".into()))?;
        if version != env!("CARGO_PKG_VERSION") {
            return Err(refused(format!(
                "Sakshi {} is serving this project.",
                env!("CARGO_PKG_VERSION")
            )));
        }
        let shown = |launch: &Launch, flag: &str| match launch
            .settings
            .iter()
            .find(|(name, _)| name == flag)
        {
            None => "not given".to_owned(),
            Some((_, value))
                if value == "true" || ["--header", "--upstream-proxy"].contains(&flag) =>
            {
                "given".into()
            }
            Some((_, value)) => value.clone(),
        };
        let odd = ours
            .settings
            .iter()
            .chain(&theirs.settings)
            .filter(|setting| ours.settings.contains(setting) != theirs.settings.contains(setting));
        let flags: std::collections::BTreeSet<&str> = odd
            .map(|(flag, _)| flag.as_str())
            .filter(|flag| *flag != "--http")
            .collect();
        let differences: Vec<_> = flags
            .iter()
            .map(|flag| {
                format!(
                    "{flag} (there {}, here {})",
                    shown(ours, flag),
                    shown(theirs, flag)
                )
            })
            .collect();
        if differences.is_empty() {
            Ok(())
        } else {
            Err(refused(format!(
                "A server already has this project open with other flags: {}.",
                differences.join("; ")
            )))
        }
    }

    /// Answers other processes until the returned value is dropped.
    pub fn listen(self, site: &Site) -> Result<Listening> {
        let path = socket_path(site)?;
        // Whoever holds the journal is the owner, so a socket that is there is a dead one's.
        fs::remove_file(&path).ok();
        let (listener, owner) = (
            UnixListener::bind(&path).map_err(Problem::at(&path))?,
            Arc::new(self),
        );
        if let Some(engine) = &owner.engine {
            crate::consoles::ports(site)?
                .into_iter()
                .for_each(|port| engine.forbid_port(port));
        }
        let accepting = tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        _ = tokio::spawn(owner.clone().converse(Link(BufReader::new(stream))))
                    }
                    Err(_) => tokio::time::sleep(BUSY_PAUSE).await,
                }
            }
        });
        Ok(Listening { path, accepting })
    }

    async fn converse(self: Arc<Self>, mut link: Link) -> io::Result<()> {
        loop {
            let request: Request = link.receive(MAX_REQUEST_BYTES).await?;
            let attaching = matches!(request, Request::Attach { .. });
            let answer = self.perform(request).await;
            link.send(&answer).await?;
            if let Some((server, _)) = self.server.as_ref().filter(|_| attaching && answer.is_ok())
            {
                return server
                    .clone()
                    .serve(link.0)
                    .await
                    .map_err(io::Error::other)?
                    .waiting()
                    .await
                    .map(drop)
                    .map_err(io::Error::other);
            }
        }
    }
}

pub struct Listening {
    path: PathBuf,
    accepting: tokio::task::JoinHandle<()>,
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.accepting.abort();
        fs::remove_file(&self.path).ok();
    }
}

/// A connection to the owner.
pub struct Link(pub BufReader<UnixStream>);

impl Link {
    /// There is no link if no owner is listening.
    pub async fn open(site: &Site) -> Option<Self> {
        UnixStream::connect(socket_path(site).ok()?)
            .await
            .ok()
            .map(|stream| Self(BufReader::new(stream)))
    }

    pub async fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T> {
        let answer: io::Result<std::result::Result<T, Failure>> = async {
            self.send(request).await?;
            self.receive(u64::MAX).await
        }
        .await;
        Ok(answer.map_err(|cause| {
            Problem::failed(
                format!("The running server did not answer: {cause}."),
                "Run the command again.",
            )
        })??)
    }

    async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.0
            .write_all((serde_json::to_string(message)? + "\n").as_bytes())
            .await
    }

    async fn receive<T: DeserializeOwned>(&mut self, most_bytes: u64) -> io::Result<T> {
        let mut line = String::new();
        (&mut self.0).take(most_bytes).read_line(&mut line).await?;
        Ok(serde_json::from_str(&line)?)
    }
}

pub enum Access {
    Own(Journal),
    Through(Link),
}

/// Becomes the project's owner, or reaches the process that is.
pub async fn access(site: &Site) -> Result<Access> {
    // A mistake in the file may hide `key_file`, and a new project's key would then go to the wrong
    // place.
    if !site.project.journal_file().exists() {
        ServeFlags::default().over_file(site)?;
    }
    let mut tries = 0;
    loop {
        match site.journal() {
            Err(Error::InUse(_)) if tries < BUSY_TRIES => tries += 1,
            opened => return Ok(Access::Own(opened?)),
        }
        match Link::open(site).await {
            Some(link) => return Ok(Access::Through(link)),
            None => tokio::time::sleep(BUSY_PAUSE).await,
        }
    }
}

/// Makes a write, whether or not a server has the project open.
pub async fn write<T: DeserializeOwned>(site: &Site, request: Request) -> Result<T> {
    match access(site).await? {
        Access::Through(mut link) => link.ask(&request).await,
        Access::Own(journal) => {
            let answer = Owner {
                journal,
                engine: None,
                server: None,
            }
            .perform(request)
            .await?;
            T::deserialize(answer).map_err(|cause| Code::Internal.because(cause.to_string()).into())
        }
    }
}

/// Socket paths are short, so it is not in the project. It is in `/tmp` whatever the environment
/// says, because MCP clients start servers with other variables than the user's shell has.
pub fn socket_path(site: &Site) -> Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = PathBuf::from(format!("/tmp/sakshi-{user}"));
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
        .map_err(Problem::at(&folder))?;
    if !fs::symlink_metadata(&folder)
        .is_ok_and(|found| found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0)
    {
        return Err(Problem::failed(
            format!(
                "{} is not a folder that only you can use.",
                folder.display()
            ),
            "Remove it, and run the command again.",
        ));
    }
    let project =
        fs::metadata(site.project.folder()).map_err(Problem::at(site.project.folder()))?;
    Ok(folder.join(format!("{}-{}.sock", project.dev(), project.ino())))
}
