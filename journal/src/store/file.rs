//! The journal's file, opened without changing it, whether its server runs, stopped or crashed.
//!
//! A snapshot that stays open makes a writer grow the file. So readers borrow a shared one for each
//! read, and it is dropped after a moment: a reader that stalls holds nothing.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use redb::{ConcurrencyMode, Database, DatabaseError, ReadOnlyDatabase, ReadableDatabase};

use super::{Snapshot, builder, guarded, overlay::Overlay};
use crate::{Error, Project, Result};

const SNAPSHOT_LIFETIME: Duration = Duration::from_millis(50);

/// What the file system says of a file. Any write or replacement changes it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct FileState {
    /// The device and the inode.
    pub identity: (u64, u64),
    pub length: u64,
    /// The inode's change time, in seconds and nanoseconds. No program can set it.
    pub changed: (i64, i64),
}

impl FileState {
    pub fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().map(Self::from)
    }
}

impl From<fs::Metadata> for FileState {
    fn from(file: fs::Metadata) -> Self {
        Self {
            identity: (file.dev(), file.ino()),
            length: file.len(),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

pub(crate) struct ReadOnlyFile {
    path: PathBuf,
    opened: Mutex<Opened>,
}

struct Opened {
    snapshot: Option<Arc<Snapshot>>,
    database: Handle,
    state: FileState,
}

enum Handle {
    /// It follows the commits of a writer.
    Shared(ReadOnlyDatabase),
    Recovered(Arc<Recovered>),
}

/// A crashed file opens only for writing, so its recovery is written to memory.
pub(super) struct Recovered(Option<Database>);

impl Drop for Recovered {
    fn drop(&mut self) {
        // Closing commits, which may panic on a damaged page.
        guarded(|| Ok(self.0.take().map(drop))).ok();
    }
}

impl ReadOnlyFile {
    pub fn open(project: &Project, check_pages: bool) -> Result<Arc<Self>> {
        let path = project.journal_file();
        match Opened::at(&path, check_pages) {
            Err(Error::File { source, .. }) if source.kind() == io::ErrorKind::NotFound => {
                Err(Error::NoJournal(project.folder().into()))
            }
            opened => Ok(Arc::new(Self {
                opened: Mutex::new(opened?),
                path,
            })),
        }
    }

    pub fn reopen(&self) -> Result<()> {
        *self.opened.lock() = Opened::at(&self.path, false)?;
        Ok(())
    }

    pub fn snapshot(self: &Arc<Self>) -> Result<Arc<Snapshot>> {
        let current = self.opened.lock().snapshot.clone();
        current.map_or_else(|| self.newest(), Ok)
    }

    pub fn newest(self: &Arc<Self>) -> Result<Arc<Snapshot>> {
        let mut opened = self.opened.lock();
        let is_timed = opened.snapshot.is_some();
        let snapshot = match opened.is_of(&self.path).then(|| opened.begin()) {
            Some(Ok(snapshot)) => snapshot,
            // A server has crashed or started since the file was opened.
            _ => {
                *opened = Opened::at(&self.path, false)?;
                opened.begin()?
            }
        };
        if is_timed || self.drop_snapshot_later().is_ok() {
            opened.snapshot = Some(snapshot.clone());
        }
        Ok(snapshot)
    }

    fn drop_snapshot_later(self: &Arc<Self>) -> io::Result<()> {
        let file = Arc::downgrade(self);
        let timer = move || {
            std::thread::sleep(SNAPSHOT_LIFETIME);
            if let Some(file) = file.upgrade() {
                file.opened.lock().snapshot = None;
            }
        };
        std::thread::Builder::new().spawn(timer).map(drop)
    }
}

impl Opened {
    fn at(path: &Path, check_pages: bool) -> Result<Self> {
        let file = fs::File::open(path).and_then(|file| file.metadata());
        let state = FileState::from(file.map_err(Error::at(path))?);
        if state.length == 0 {
            return Err(Error::Corrupt("the file is empty".into()));
        }
        let mut builder = builder();
        builder.set_check_integrity_on_open(check_pages);
        let database = guarded(|| match builder.open_read_only(path) {
            Ok(database) => Ok(Handle::Shared(database)),
            Err(DatabaseError::RepairAborted) => {
                let overlay = Overlay::open(path).map_err(Error::at(path))?;
                builder.set_concurrency_mode(ConcurrencyMode::ExclusiveWriter);
                let database = builder.create_with_backend(overlay)?;
                Ok(Handle::Recovered(Arc::new(Recovered(Some(database)))))
            }
            Err(error) => Err(error.into()),
        })?;
        Ok(Self {
            snapshot: None,
            database,
            state,
        })
    }

    /// Whether this opening still shows the file at `path`.
    fn is_of(&self, path: &Path) -> bool {
        FileState::of(path).is_some_and(|now| match self.database {
            Handle::Shared(_) => now.identity == self.state.identity,
            Handle::Recovered(_) => now == self.state,
        })
    }

    fn begin(&self) -> Result<Arc<Snapshot>> {
        guarded(|| match &self.database {
            Handle::Shared(database) => Snapshot::new(database.begin_read()?, None),
            Handle::Recovered(recovered) => {
                let database = recovered.0.as_ref().expect("it is taken only when dropped");
                Snapshot::new(database.begin_read()?, Some(recovered.clone()))
            }
        })
    }
}
