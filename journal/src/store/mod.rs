//! The redb file: its tables, and the ways to open it.

mod index;
mod overlay;
mod view;

use std::{
    fs,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::Arc,
};

pub(crate) use index::{catch_up, save_projections};
use parking_lot::RwLock;
use redb::{
    ConcurrencyMode, Database, DatabaseError, ReadOnlyDatabase, ReadableDatabase, ReadableTable,
    TableDefinition, WriteTransaction,
};
pub use view::View;

use crate::{Error, FORMAT_VERSION, Fold, Project, Result, keys, seal::DataKey};

pub(crate) const META: TableDefinition<&str, &[u8]> = TableDefinition::new("meta");
pub(crate) const EVENTS: TableDefinition<u64, &[u8]> = TableDefinition::new("events");
pub(crate) const CHUNKS: TableDefinition<u64, &[u8]> = TableDefinition::new("chunks");
pub(crate) const CHUNK_NAMES: TableDefinition<u128, (u64, &[u8; 32])> =
    TableDefinition::new("chunk_names");
pub(crate) const CHECKPOINTS: TableDefinition<u64, &[u8]> = TableDefinition::new("checkpoints");

/// redb's default of 1 GiB would make memory grow with history. The system's own cache holds the
/// rest.
const CACHE_BYTES: usize = 4 << 20;

/// Files up to this size have every page's checksum checked on opening. Larger ones would make
/// start-up grow with history, so that is left to `verify`.
const CHECKED_BYTES: u64 = 8 << 20;

/// Compaction rewrites the file, so closing does it only while that takes a moment.
const COMPACTED_BYTES: usize = 16 << 20;

pub(crate) enum Handle {
    Writable(Arc<Database>),
    Shared(ReadOnlyDatabase),
    /// The file under an overlay, in which it was recovered or its projections were rebuilt.
    Overlaid(Arc<Database>),
    /// The writer is reopening the file after this failure.
    Closed(String),
}

impl Handle {
    fn begin_read(&self) -> Result<redb::ReadTransaction> {
        Ok(match self {
            Self::Writable(database) | Self::Overlaid(database) => database.begin_read()?,
            Self::Shared(database) => database.begin_read()?,
            Self::Closed(cause) => return Err(Error::Unavailable(cause.clone())),
        })
    }
}

/// Read access to a journal, from the writing process or any other.
pub struct Store {
    pub(crate) handle: RwLock<Handle>,
    pub(crate) key: Option<Arc<DataKey>>,
    id: String,
}

impl Store {
    /// Opens a project without changing a byte of it, whether its server is running, stopped or
    /// crashed. Without the data key, only envelopes can be read.
    pub fn open(project: &Project, fold: &mut dyn Fold) -> Result<Self> {
        let store = Self::inspect(project)?;
        if store.view()?.has_projections_of(fold) {
            return Ok(store);
        }
        guarded(|| {
            let database = in_overlay(&project.journal_file(), false)?;
            catch_up(&database, fold)?;
            *store.handle.write() = Handle::Overlaid(Arc::new(database));
            Ok(store)
        })
    }

    /// Opens a project unchanged and checks its format and key, leaving projections as they are.
    pub(crate) fn inspect(project: &Project) -> Result<Self> {
        let small =
            fs::metadata(project.journal_file()).is_ok_and(|file| file.len() <= CHECKED_BYTES);
        let store = Self::without_key(project, small)?;
        let Some(key) = project.data_key()? else {
            return Ok(store);
        };
        if guarded(|| meta(&store.handle.read().begin_read()?, "key_check"))? != key.check {
            return Err(Error::WrongKey(project.key_file().into()));
        }
        Ok(Self {
            key: Some(Arc::new(key)),
            ..store
        })
    }

    pub(crate) fn without_key(project: &Project, check_pages: bool) -> Result<Self> {
        let path = project.journal_file();
        match fs::File::open(&path).and_then(|file| file.metadata()) {
            Ok(file) if file.len() == 0 => return Err(Error::Corrupt("the file is empty".into())),
            Ok(_) => {}
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {
                return Err(Error::NoJournal(project.folder().into()));
            }
            Err(cause) => return Err(Error::at(path)(cause)),
        }
        guarded(|| {
            let handle = match builder()
                .set_check_integrity_on_open(check_pages)
                .open_read_only(&path)
            {
                Ok(database) => Handle::Shared(database),
                // A crashed file opens only for writing, so its recovery is written to memory.
                Err(DatabaseError::RepairAborted) => {
                    Handle::Overlaid(Arc::new(in_overlay(&path, check_pages)?))
                }
                Err(error) => return Err(error.into()),
            };
            Self::over(handle, None)
        })
    }

    pub(crate) fn over(handle: Handle, key: Option<Arc<DataKey>>) -> Result<Self> {
        let transaction = handle.begin_read()?;
        let text = |name| {
            meta(&transaction, name).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        };
        match text("format")?.parse() {
            Ok(1..=FORMAT_VERSION) => {}
            Ok(newer @ 1..) => return Err(Error::NewerFormat(newer)),
            _ => return Err(Error::Corrupt("its format version cannot be read".into())),
        }
        Ok(Self {
            id: text("journal")?,
            handle: RwLock::new(handle),
            key,
        })
    }

    /// The journal as it stands now. Later commits do not show in it.
    pub fn view(&self) -> Result<View> {
        let handle = self.handle.read();
        let overlay = if let Handle::Overlaid(database) = &*handle {
            Some(database.clone())
        } else {
            None
        };
        guarded(|| {
            View::new(
                handle.begin_read()?,
                overlay,
                self.key.clone(),
                self.id.clone(),
            )
        })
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

fn in_overlay(path: &Path, check_pages: bool) -> Result<Database> {
    let backend = overlay::Overlay::open(path).map_err(Error::at(path))?;
    let mut builder = builder();
    builder
        .set_concurrency_mode(ConcurrencyMode::ExclusiveWriter)
        .set_check_integrity_on_open(check_pages);
    Ok(builder.create_with_backend(backend)?)
}

/// Makes an empty journal under a temporary name, so that a crash never leaves half of one.
pub(crate) fn create(project: &Project) -> Result<()> {
    let key = DataKey::new(&keys::read_or_create_key(project.key_file())?);
    let draft =
        tempfile::NamedTempFile::new_in(project.folder()).map_err(Error::at(project.folder()))?;
    let database = builder().create(draft.path())?;
    initialise(&database, &key)?;
    database.close()?;
    draft
        .persist_noclobber(project.journal_file())
        .map_err(|lost| Error::at(project.journal_file())(lost.error))?;
    fs::File::open(project.folder())
        .and_then(|folder| folder.sync_all())
        .map_err(Error::at(project.folder()))
}

pub(crate) fn initialise(database: &Database, key: &DataKey) -> Result<()> {
    let transaction = begin_write(database)?;
    {
        let mut meta = transaction.open_table(META)?;
        meta.insert("format", FORMAT_VERSION.to_string().as_bytes())?;
        meta.insert("journal", keys::random_hex().as_bytes())?;
        meta.insert("key_check", &key.check[..])?;
        for table in [EVENTS, CHUNKS, CHECKPOINTS] {
            transaction.open_table(table)?;
        }
        transaction.open_table(CHUNK_NAMES)?;
    }
    Ok(transaction.commit()?)
}

/// Gives a small journal's spare pages back: redb grows its file in large steps and leaves pages
/// half full. It is only an economy, so a reader that is in the way, or a failure, leaves the file
/// as it is.
pub(crate) fn compact(mut database: Database) {
    let outcome =
        guarded(|| Ok(is_small(&database)? && database.compact(redb::CompactionMode::Maximum)?));
    if let Err(error) = outcome {
        tracing::debug!("the journal was not compacted: {error}");
    }
}

/// redb's own statistics walk the whole file, which is what must be avoided if it is large.
fn is_small(database: &Database) -> Result<bool> {
    let (reading, mut bytes) = (database.begin_read()?, 0);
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

fn meta(transaction: &redb::ReadTransaction, name: &str) -> Result<Vec<u8>> {
    let value = transaction
        .open_table(META)?
        .get(name)?
        .map(|value| value.value().to_vec());
    value.ok_or_else(|| Error::Corrupt(format!("its `{name}` entry is missing")))
}

/// redb trusts its file, and may panic on a damaged one.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::Corrupt("its pages are damaged".into())))
}
