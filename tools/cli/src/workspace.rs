//! The folders that a command works in, and the ways to open the project.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::SystemTime,
};

use sakshi_engine::{
    control::{Connection, Request},
    runtime::{self, Access, Runtime, StartOptions},
};
use sakshi_journal::{Breach, Error, Project, Signer, SignerKey, Store};
use sakshi_projections::{Disclosure, Indexer, Redactor, Shown};

use crate::{
    error::{CliError, Result},
    origin_map::OriginMap,
    output::with_progress,
    settings::{self, ServeFlags},
};

#[derive(clap::Args)]
pub struct WorkspaceFlags {
    /// The project's folder [default: projects/default under SAKSHI_HOME]
    #[arg(
        long,
        global = true,
        env = "SAKSHI_PROJECT",
        value_name = "DIR",
        help_heading = "Project"
    )]
    project: Option<PathBuf>,
    /// The project's data key [default: data.key in the project's folder]
    #[arg(
        long,
        global = true,
        env = "SAKSHI_KEY_FILE",
        value_name = "FILE",
        help_heading = "Project"
    )]
    key_file: Option<PathBuf>,
}

/// The user's Sakshi folder, and one project.
#[derive(Clone)]
pub struct Workspace {
    /// Holds the user's signing key.
    pub home: PathBuf,
    pub project: Project,
    /// False for the default project.
    pub project_was_named: bool,

    damage: Arc<OnceLock<Breach>>,
}

impl Workspace {
    pub fn new(WorkspaceFlags { project, key_file }: WorkspaceFlags) -> Result<Self> {
        let home = std::env::var_os("SAKSHI_HOME")
            .filter(|home| !home.is_empty())
            .map(PathBuf::from)
            .or_else(|| Some(dirs::data_dir()?.join("sakshi")));
        let home = home
            .ok_or_else(|| CliError::usage("This user has no data folder.", "Set SAKSHI_HOME."))?;
        let project_was_named = project.is_some();
        let folder = project.unwrap_or_else(|| home.join("projects/default"));
        let folder = std::path::absolute(&folder).map_err(CliError::file(&folder))?;
        if folder.metadata().is_ok_and(|found| !found.is_dir()) {
            return Err(CliError::usage(
                format!("{} is not a folder.", folder.display()),
                "Give --project the project's folder.",
            ));
        }
        // A mistake in `sakshi.toml` is ignored here. The commands that need the file report it.
        let key_file = key_file.or_else(|| settings::key_file_of(&folder));
        Ok(Self {
            home,
            project: Project::new(folder, key_file),
            project_was_named,

            damage: Arc::default(),
        })
    }

    pub fn with_project(self, project: Project) -> Self {
        Self { project, ..self }
    }

    pub fn signer(&self) -> sakshi_journal::Result<Signer> {
        Signer::load(&self.home)
    }

    /// The public half of this machine's signing key, if it has one. No key is made.
    pub fn own_key(&self) -> Option<SignerKey> {
        Some(Signer::find(&self.home).ok()??.key())
    }

    pub fn has_journal(&self) -> bool {
        self.project.journal_file().exists()
    }

    /// When the journal's file last changed. A reader polls this to follow a writer.
    pub fn journal_modified(&self) -> Option<SystemTime> {
        self.project.journal_file().metadata().ok()?.modified().ok()
    }

    /// Becomes the project's owner, or connects to the process that is. Creates a new project.
    pub async fn open_for_writing(&self) -> Result<Access> {
        // A mistake in `sakshi.toml` may hide `key_file`, and a new project's key would then go to
        // the wrong place.
        if !self.has_journal() {
            ServeFlags::default().resolve(self)?;
        }
        Ok(runtime::open(&self.project, &self.home).await?)
    }

    /// Starts an engine with no MCP server, for a `job` such as "A rerun" that sends requests.
    pub async fn start_engine(
        &self,
        serve: &ServeFlags,
        map: &OriginMap,
        job: &str,
    ) -> Result<(Runtime, Redactor)> {
        let mut settings = serve.engine_settings(self);
        if serve.is_read_only() {
            return Err(CliError::usage(
                format!("{job} sends requests and records them."),
                "Leave out --read-only.",
            ));
        }
        if !settings.permissions.send_requests {
            return Err(CliError::usage(
                format!("{job} sends requests."),
                "Give --allow-send-requests.",
            ));
        }
        settings.wire.scope.exclude.extend(map.left_behind());
        let settings = settings.check()?;
        let Access::Local(journal) = self.open_for_writing().await? else {
            return Err(self.in_use_error());
        };
        let redactor = Redactor::new(journal.store().clone(), Disclosure::Masked);
        let options = StartOptions {
            settings,
            redactor: redactor.clone(),
            launch: serve.launch(),
            forbidden_ports: Vec::new(),
            attach_handler: None,
            settings_reader: None,
        };
        Ok((
            Runtime::start(&self.project, journal, options).await?,
            redactor,
        ))
    }

    /// Makes one write, whether or not a server has the project open.
    pub async fn write<R: Request>(&self, request: R) -> Result<R::Answer> {
        Ok(self.open_for_writing().await?.request(request).await?)
    }

    /// Connects to the project's owner, if one is running.
    pub async fn connect(&self) -> Option<Connection> {
        Connection::open(&self.project).await
    }

    /// Like [`Workspace::connect`], for what only a running server can do.
    pub async fn server(&self) -> Result<Connection> {
        self.connect().await.ok_or_else(|| {
            CliError::failed(
                format!(
                    "No server is running on {}.",
                    self.project.folder().display()
                ),
                "Check --project, or start `sakshi serve`.",
            )
        })
    }

    /// Makes one write, but no new project. With a server running, it reads nothing first.
    pub async fn write_to_existing<R: Request>(&self, request: R) -> Result<R::Answer> {
        match self.connect().await {
            Some(mut owner) => Ok(owner.request(request).await?),
            None => self.write_if_own(self.store()?, request).await,
        }
    }

    /// The error of a command that cannot share the project with its running owner.
    pub fn in_use_error(&self) -> CliError {
        Error::InUse(self.project.folder().into()).into()
    }

    /// Makes one write, unless that would change a record that is damaged or someone else's.
    pub async fn write_if_own<R: Request>(
        &self,
        store: Arc<Store>,
        request: R,
    ) -> Result<R::Answer> {
        if let Some(mut owner) = self.connect().await {
            return Ok(owner.request(request).await?);
        }
        if let Some(breach) = store.view()?.damage() {
            return Err(Error::Damaged(breach.clone()).into());
        }
        if store
            .last_signer()
            .is_some_and(|last| Some(last) != self.own_key())
        {
            return Err(CliError::failed(
                "The record is signed with another key than this machine's, so it is left as it \
                 is.",
                "To write in it with your own key, make a copy with `sakshi backup`, \
                 and start `sakshi serve` on that copy once.",
            ));
        }
        drop(store);
        self.write(request).await
    }

    /// Opens the project without changing it. Without the data key, only envelopes can be read.
    pub fn store(&self) -> Result<Arc<Store>> {
        self.noting_damage(Store::open(&self.project, Box::new(Indexer::default()))?)
    }

    /// Like [`Workspace::store`], once all content is checked too. It shows no later event.
    pub fn checked_store(&self) -> Result<Arc<Store>> {
        self.noting_damage(with_progress("verifying", |progress| {
            Store::open_whole(&self.project, Box::new(Indexer::default()), progress)
        })?)
    }

    /// Like [`Workspace::store`], for work that needs the contents.
    pub fn unsealed_store(&self) -> Result<Arc<Store>> {
        let store = self.store()?;
        self.check_unsealed(&store)?;
        Ok(store)
    }

    pub fn check_unsealed(&self, store: &Store) -> Result {
        if store.view()?.is_shredded()? {
            return Err(Error::Shredded.into());
        }
        if !store.has_key() {
            return Err(Error::KeyMissing(self.project.key_file().into()).into());
        }
        Ok(())
    }

    fn noting_damage(&self, store: Store) -> Result<Arc<Store>> {
        if let Some(breach) = store.view()?.damage() {
            self.damage.set(breach.clone()).ok();
        }
        Ok(Arc::new(store))
    }

    /// Fails if the journal was found damaged. Every command ends with this, so none of them passes
    /// the events before the damage for the whole record.
    pub fn check_undamaged(&self) -> Result {
        match self.damage.get() {
            Some(breach) => Err(Error::Damaged(breach.clone()).into()),
            None => Ok(()),
        }
    }

    /// The project's contents as they stand, masked.
    pub fn read(&self) -> Result<Shown> {
        Ok(Redactor::new(self.unsealed_store()?, Disclosure::Masked).now()?)
    }
}
