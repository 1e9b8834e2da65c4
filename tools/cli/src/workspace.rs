//! The folders that a command works in, and the ways to open the project.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use sakshi_engine::{
    control::{Connection, Request},
    runtime::{self, Access},
};
use sakshi_journal::{Error, Project, Signer, Store};
use sakshi_projections::{Folder, Projection, Projector};

use crate::{
    error::{CliError, Result},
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
pub struct Workspace {
    /// Holds the user's signing key.
    pub home: PathBuf,
    pub project: Project,
    /// False for the default project.
    pub project_was_named: bool,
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
        })
    }

    pub fn signer(&self) -> sakshi_journal::Result<Signer> {
        Signer::load(&self.home)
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

    /// Makes one write, whether or not a server has the project open.
    pub async fn write<R: Request>(&self, request: R) -> Result<R::Answer> {
        Ok(self.open_for_writing().await?.request(request).await?)
    }

    /// Connects to the project's owner, if one is running.
    pub async fn connect(&self) -> Option<Connection> {
        Connection::open(&self.project).await
    }

    /// The error of a command that cannot share the project with its running owner.
    pub fn in_use_error(&self) -> CliError {
        Error::InUse(self.project.folder().into()).into()
    }

    /// Refuses an `--out` that would overwrite the journal or a key, as a slip of the shell's
    /// completion easily could.
    pub fn check_output(&self, out: &Path) -> Result {
        let Ok(existing) = out.canonicalize() else {
            return Ok(());
        };
        let protected = [
            self.project.journal_file(),
            self.project.key_file().into(),
            self.home.join("signing.key"),
        ];
        if protected
            .iter()
            .flat_map(|path| path.canonicalize())
            .any(|path| path == existing)
        {
            return Err(CliError::usage(
                format!("{} is the journal or a key.", out.display()),
                "Give another --out.",
            ));
        }
        Ok(())
    }

    /// Opens the project without changing it. Without the data key, only envelopes can be read.
    pub fn store(&self) -> Result<Arc<Store>> {
        Ok(Arc::new(Store::open(
            &self.project,
            &mut Folder::default(),
        )?))
    }

    /// Like [`Workspace::store`], for work that needs the contents.
    pub fn unsealed_store(&self) -> Result<Arc<Store>> {
        let store = self.store()?;
        if store.view()?.is_shredded()? {
            return Err(Error::Shredded.into());
        }
        if !store.has_key() {
            return Err(Error::KeyMissing(self.project.key_file().into()).into());
        }
        Ok(store)
    }

    /// The project's contents as they stand, masked.
    pub fn read(&self) -> Result<Projection> {
        Ok(Projector::new(self.unsealed_store()?, false).now()?)
    }
}
