//! The checks before a project is opened for writing. That changes the file, so they are all made
//! on a read-only opening.

use std::{fs, sync::Arc};

use super::stamp;
use crate::{
    Error, Event, Fold, Kind, Project, Result, Signer, StoredIndex,
    seal::DataKey,
    store::{self, IndexCheck, Meta, ReadOnlyFile},
    verify::{Depth, inspect},
};

/// A project that may be written.
pub(crate) struct Opening {
    pub key: Arc<DataKey>,
    pub signer: Signer,
    pub index: StoredIndex,
}

impl Opening {
    /// Checks the project, or creates it. `signer` is called only once the checks have passed.
    pub fn of(
        project: &Project,
        signer: impl FnOnce() -> Result<Signer>,
        fold: &mut dyn Fold,
    ) -> Result<Self> {
        let path = project.journal_file();
        if !path.try_exists().map_err(Error::at(&path))? {
            return Ok(Self {
                signer: signer()?,
                key: store::create(project)?,
                index: StoredIndex::Outdated,
            });
        }
        let closed_by = stamp::closed_by(project);
        let mut index = match closed_by {
            Some(_) => StoredIndex::Matches,
            None => check_events_and_index(project, fold)?,
        };
        let key = key_for_writing(project)?;
        let signer = signer()?;
        if closed_by.is_some_and(|other| other != signer.key()) {
            index = check_events_and_index(project, fold)?;
        }
        Ok(Self { key, signer, index })
    }
}

/// Writing on after damage would bury the evidence of it, so that is an error.
fn check_events_and_index(project: &Project, fold: &mut dyn Fold) -> Result<StoredIndex> {
    let mut index = IndexCheck::new(fold);
    let mut unknown = None;
    let inspection = inspect(
        project,
        Depth::for_opening(project),
        None,
        &mut |envelope| match Event::understand(envelope) {
            Ok(event) => index.add(&event),
            Err(error) => unknown = Some(error),
        },
        &mut |_, _| {},
    )?;
    if let Some(breach) = inspection.chain.breach() {
        return Err(Error::Damaged(breach.clone()));
    }
    let snapshot = inspection.file.snapshot()?;
    unknown.map_or_else(|| Ok(index.compare(&snapshot)), Err)
}

fn key_for_writing(project: &Project) -> Result<Arc<DataKey>> {
    let snapshot = ReadOnlyFile::open(project, false)?.snapshot()?;
    let key = Meta::read(&snapshot.transaction)?.data_key(project)?;
    let last = snapshot.last_event()?;
    if last > 0 && matches!(snapshot.event(last)?.kind, Kind::Shredded { .. }) {
        return Err(Error::Shredded);
    }
    let key = key.ok_or_else(|| Error::KeyMissing(project.key_file().into()))?;
    let path = project.journal_file();
    fs::OpenOptions::new()
        .write(true)
        .open(&path)
        .map_err(Error::at(&path))?;
    Ok(key)
}
