//! The redb file: its tables, and the two ways to read it.

mod backup;
mod cache;
mod file;
mod index;
mod index_check;
mod meta;
mod overlay;
mod recent;
mod rows;
mod snapshot;
mod verified;
mod view;

use std::{
    cell::Cell,
    fs,
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    sync::Arc,
};

pub use backup::{Backup, back_up};
pub(crate) use file::{FileState, ReadOnlyFile};
pub(crate) use index::{catch_up, discard_projections, save_projections};
pub(crate) use index_check::IndexCheck;
pub use index_check::StoredIndex;
pub(crate) use meta::{Meta, read_format, write_format};
use parking_lot::{Mutex, RwLock};
use redb::{
    ConcurrencyMode, Database, ReadableDatabase, ReadableTable, TableDefinition, WriteTransaction,
};
pub(crate) use snapshot::{Snapshot, Source};
use verified::Verified;
use view::Contents;
pub use view::View;

use crate::{
    Error, FORMAT_VERSION, Fold, Project, Result, Seq, SignerKey, error::Outage, keys,
    seal::DataKey, verify::Depth,
};

pub(crate) const META: TableDefinition<&str, &[u8]> = TableDefinition::new("meta");
pub(crate) const EVENTS: TableDefinition<u64, &[u8]> = TableDefinition::new("events");
pub(crate) const CHUNKS: TableDefinition<u64, &[u8]> = TableDefinition::new("chunks");
pub(crate) const CHUNK_NAMES: TableDefinition<u128, (u64, &[u8; 32])> =
    TableDefinition::new("chunk_names");
pub(crate) const CHECKPOINTS: TableDefinition<u64, &[u8]> = TableDefinition::new("checkpoints");
pub(crate) const COMMIT_SIGNATURES: TableDefinition<u64, &[u8]> =
    TableDefinition::new("commit_signatures");

/// redb's default of 1 GiB would make memory grow with history. The system's own cache holds the
/// rest.
const CACHE_BYTES: usize = 4 << 20;

/// Compaction rewrites the file, so closing does it only while that takes a moment.
const COMPACTED_BYTES: usize = 16 << 20;

/// Read access to a journal, from the writing process or any other.
pub struct Store {
    access: Access,
    key: Option<Arc<DataKey>>,
    id: String,
    cache_file: Option<PathBuf>,
}

enum Access {
    /// The writer's own database, whose index it checked on opening, or why that is closed.
    Writer(RwLock<Result<Arc<Database>, Outage>>),
    /// It verifies new events as they come.
    Following(Mutex<Verified>),
    /// It stays at what one whole check found.
    Whole(Mutex<Verified>),
}

impl Store {
    /// Opens a project without changing a byte of it, whether its server is running, stopped or
    /// crashed. Only events that verify show: see [`View::damage`]. Without the data key, only
    /// envelopes can be read.
    pub fn open(project: &Project, fold: Box<dyn Fold>) -> Result<Self> {
        let verified = Verified::open(project, fold, Depth::for_opening(project), &mut |_, _| {})?;
        Self::reading(project, verified, Access::Following)
    }

    /// Like [`Store::open`], for an export. It checks all content first, however large, and shows
    /// no event that is written later. `progress` gets the events done and their total.
    pub fn open_whole(
        project: &Project,
        fold: Box<dyn Fold>,
        progress: &mut dyn FnMut(Seq, Seq),
    ) -> Result<Self> {
        let mut verified = Verified::open(project, fold, Depth::Whole, progress)?;
        verified.catch_up()?;
        Self::reading(project, verified, Access::Whole)
    }

    fn reading(
        project: &Project,
        verified: Verified,
        access: fn(Mutex<Verified>) -> Access,
    ) -> Result<Self> {
        Ok(Self {
            key: verified.meta().data_key(project)?,
            id: verified.meta().journal.clone(),
            cache_file: Some(project.cache_file()),
            access: access(Mutex::new(verified)),
        })
    }

    pub(crate) fn of_writer(
        database: Arc<Database>,
        key: Arc<DataKey>,
        cache_file: Option<PathBuf>,
    ) -> Result<Self> {
        Ok(Self {
            id: Meta::read(&database.begin_read()?)?.journal,
            access: Access::Writer(RwLock::new(Ok(database))),
            key: Some(key),
            cache_file,
        })
    }

    /// For the writer, when it opens or closes the file.
    pub(crate) fn set_database(&self, database: Result<Arc<Database>, Outage>) {
        if let Access::Writer(current) = &self.access {
            *current.write() = database;
        }
    }

    /// The journal as it stands now. Later commits do not show in it.
    pub fn view(&self) -> Result<View> {
        let contents = match &self.access {
            Access::Writer(database) => {
                let database = database.read();
                let database = database.as_ref().map_err(Outage::error)?;
                guarded(|| Contents::stored(Snapshot::new(database.begin_read()?, None)?))?
            }
            Access::Following(verified) => {
                let mut verified = verified.lock();
                verified.catch_up()?;
                Contents::verified(&verified, None)
            }
            Access::Whole(verified) => {
                let verified = verified.lock();
                Contents::verified(&verified, Some(verified.chain().integrity()))
            }
        };
        // A reader that was opened before a shredding still has the key in memory.
        let key = self.key.clone().filter(|_| !contents.is_shredded());
        Ok(View::new(contents, key, self.id.clone()))
    }

    /// Whose signature a reader found last. With another key, the record is someone else's.
    pub fn last_signer(&self) -> Option<SignerKey> {
        match &self.access {
            Access::Writer(_) => None,
            Access::Following(verified) | Access::Whole(verified) => {
                verified.lock().chain().last_signer()
            }
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn has_key(&self) -> bool {
        self.key.is_some()
    }
}

pub(crate) fn builder() -> redb::Builder {
    let mut builder = redb::Builder::new();
    builder
        .set_cache_size(CACHE_BYTES)
        .set_concurrency_mode(ConcurrencyMode::SingleWriter);
    builder
}

/// Makes an empty journal, and the data key if there is none.
pub(crate) fn create(project: &Project) -> Result<Arc<DataKey>> {
    keys::read_or_create_key(project.key_file())?;
    let key = project
        .data_key()?
        .ok_or_else(|| Error::KeyMissing(project.key_file().into()))?;
    let meta = Meta {
        format: FORMAT_VERSION,
        journal: keys::random_hex(),
        key_check: key.check.into(),
    };
    create_with(project, &meta, |_| Ok(()))?;
    Ok(Arc::new(key))
}

/// Makes a journal under a temporary name, so that a crash never leaves half of one.
fn create_with(
    project: &Project,
    meta: &Meta,
    fill: impl FnOnce(&mut Database) -> Result<()>,
) -> Result<()> {
    let folder = project.folder();
    let draft = tempfile::NamedTempFile::new_in(folder).map_err(Error::at(folder))?;
    let mut database = builder().create(draft.path())?;
    let transaction = begin_write(&database)?;
    meta.write(&transaction)?;
    for table in [EVENTS, CHUNKS, CHECKPOINTS, COMMIT_SIGNATURES] {
        transaction.open_table(table)?;
    }
    transaction.open_table(CHUNK_NAMES)?;
    transaction.commit()?;
    fill(&mut database)?;
    database.close()?;
    draft
        .persist_noclobber(project.journal_file())
        .map_err(|lost| Error::at(project.journal_file())(lost.error))?;
    fs::File::open(folder)
        .and_then(|folder| folder.sync_all())
        .map_err(Error::at(folder))
}

/// Gives a small journal's spare pages back: redb grows its file in large steps and leaves pages
/// half full. It is only an economy, so a reader that is in the way, or a failure, leaves the file
/// as it is.
pub(crate) fn compact(database: &mut Database) {
    let outcome =
        guarded(|| Ok(is_small(database)? && database.compact(redb::CompactionMode::Maximum)?));
    if let Err(error) = outcome {
        tracing::debug!("the journal was not compacted: {error}");
    }
}

/// redb's own statistics walk the whole file, which is what must be avoided if it is large.
fn is_small(database: &Database) -> Result<bool> {
    let reading = database.begin_read()?;
    let mut bytes = 0;
    for table in [EVENTS, CHUNKS] {
        for row in reading.open_table(table)?.iter()? {
            bytes += row?.1.value().len();
            if bytes > COMPACTED_BYTES {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

pub(crate) fn begin_write(database: &Database) -> Result<WriteTransaction> {
    let mut transaction = database.begin_write()?;
    // Without it, reopening after a crash walks the whole file.
    transaction.set_quick_repair(true);
    Ok(transaction)
}

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// redb trusts its file, and may panic on a damaged one.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outer = IS_GUARDED.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    IS_GUARDED.set(outer);
    outcome.unwrap_or_else(|_| Err(Error::Corrupt("its pages are damaged".into())))
}

/// For a panic hook: whether a panic on this thread will be reported as damage to the journal.
pub fn panic_means_damage() -> bool {
    IS_GUARDED.get()
}
