//! Where things are: the user's Sakshi folder, and the project.

use std::{path::PathBuf, sync::Arc};

use sakshi_journal::{Error, Journal, Project, Signer, Store};
use sakshi_projections::{Folder, Projection, Projector};

use crate::problem::{Problem, Result};

#[derive(clap::Args)]
pub struct SiteFlags {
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

pub struct Site {
    /// Holds the user's signing key.
    pub home: PathBuf,
    pub project: Project,
    /// The user named the project, and did not leave it to the default.
    pub named: bool,
}

impl Site {
    pub fn new(SiteFlags { project, key_file }: SiteFlags) -> Result<Self> {
        let home = std::env::var_os("SAKSHI_HOME")
            .filter(|home| !home.is_empty())
            .map(PathBuf::from)
            .or_else(|| Some(dirs::data_dir()?.join("sakshi")));
        let home = home
            .ok_or_else(|| Problem::usage("This user has no data folder.", "Set SAKSHI_HOME."))?;
        let (named, folder) = (
            project.is_some(),
            project.unwrap_or_else(|| home.join("projects/default")),
        );
        let folder = std::path::absolute(&folder).map_err(Problem::at(&folder))?;
        if folder.metadata().is_ok_and(|found| !found.is_dir()) {
            return Err(Problem::usage(
                format!("{} is not a folder.", folder.display()),
                "Give --project the project's folder.",
            ));
        }
        // A mistake in the file is reported by the commands that depend on the rest of it.
        let key_file = key_file.or_else(|| crate::settings::key_file_of(&folder));
        Ok(Self {
            home,
            project: Project::new(folder, key_file),
            named,
        })
    }

    pub fn signer(&self) -> sakshi_journal::Result<Signer> {
        Signer::load(&self.home)
    }

    /// Opens the project for writing, or starts it.
    pub fn journal(&self) -> sakshi_journal::Result<Journal> {
        Journal::open(&self.project, || self.signer(), Box::new(Folder::default()))
    }

    /// Opens the project without changing it. Without the data key, only envelopes can be read.
    pub fn store(&self) -> Result<Arc<Store>> {
        Ok(Arc::new(Store::open(
            &self.project,
            &mut Folder::default(),
        )?))
    }

    /// Like [`Site::store`], for work that needs the contents.
    pub fn unsealed_store(&self) -> Result<Arc<Store>> {
        let store = self.store()?;
        match (store.view()?.is_shredded()?, store.has_key()) {
            (true, _) => Err(Error::Shredded.into()),
            (_, false) => Err(Error::KeyMissing(self.project.key_file().into()).into()),
            _ => Ok(store),
        }
    }

    /// The project's contents as they stand, masked.
    pub fn read(&self) -> Result<Projection> {
        Ok(Projector::new(self.unsealed_store()?, false).now()?)
    }
}
