//! A project's files, and the key files beside them.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, Read, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use crate::{Error, Result, seal::DataKey};

/// A mistaken `--key-file` may name a file of any size.
const KEY_FILE_BYTES: u64 = 4096;

const JOURNAL: &str = "journal.redb";
const REDB_MAGIC: &[u8; 9] = b"redb\x1a\n\xa9\r\n";
const NOT_FOR_GIT: [&str; 3] = ["/data.key", "/credentials.cache", "/signing.key"];

/// Where a project keeps its journal and its data key.
#[derive(Clone, Debug)]
pub struct Project {
    folder: PathBuf,
    key_file: PathBuf,
}

impl Project {
    /// The key is `data.key` in the folder unless `key_file` says otherwise.
    pub fn new(folder: impl Into<PathBuf>, key_file: Option<PathBuf>) -> Self {
        let folder = folder.into();
        Self {
            key_file: key_file.unwrap_or_else(|| folder.join("data.key")),
            folder,
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn key_file(&self) -> &Path {
        &self.key_file
    }

    pub fn journal_file(&self) -> PathBuf {
        self.folder.join(JOURNAL)
    }

    pub(crate) fn cache_file(&self) -> PathBuf {
        self.folder.join("credentials.cache")
    }

    pub(crate) fn stamp_file(&self) -> PathBuf {
        self.folder.join("journal.stamp")
    }

    /// The key, with a shared lock on its file, by which a shredding knows that it is in use.
    pub(crate) fn data_key(&self) -> Result<Option<DataKey>> {
        let lock = fs::File::open(&self.key_file).ok();
        // On a file system without locks the key must still open.
        let lock = lock.filter(|file| file.lock_shared().is_ok());
        Ok(read_key(&self.key_file)?.map(|key| DataKey::new(&key, lock)))
    }

    /// Keeps git from taking the keys along with the journal and `sakshi.toml`.
    pub fn hide_keys_from_git(&self) -> Result<()> {
        let path = self.folder.join(".gitignore");
        let own_key = self.key_file.strip_prefix(&self.folder).ok();
        let own_key = own_key.map(|name| format!("/{}", name.display()));
        let present = fs::read(&path).unwrap_or_default();
        let present = String::from_utf8_lossy(&present);
        let missing: BTreeSet<&str> = NOT_FOR_GIT
            .into_iter()
            .chain(own_key.as_deref())
            .filter(|name| present.lines().all(|line| line != *name))
            .collect();
        if missing.is_empty() {
            return Ok(());
        }
        let lines: String = missing.iter().flat_map(|name| [name, "\n"]).collect();
        let file = fs::File::options().append(true).create(true).open(&path);
        file.and_then(|mut file| write!(file, "\n# Sakshi's secrets\n{lines}"))
            .map_err(Error::at(&path))
    }

    /// Takes the lock that makes this process the one writer. It ends with the returned file.
    pub(crate) fn lock(&self) -> Result<fs::File> {
        private_folder(&self.folder)?;
        let folder = fs::File::open(&self.folder).map_err(Error::at(&self.folder))?;
        match folder.try_lock() {
            Ok(()) => Ok(folder),
            Err(fs::TryLockError::WouldBlock) => Err(Error::InUse(self.folder.clone())),
            Err(fs::TryLockError::Error(cause)) => Err(Error::at(&self.folder)(cause)),
        }
    }
}

/// Whether a file is a key of any project or user, by what it holds.
pub fn is_key_file(path: &Path) -> bool {
    path.is_file() && matches!(read_key(path), Ok(Some(_)))
}

/// Whether a file is the journal of any project, by its name or by what it holds.
pub fn is_journal_file(path: &Path) -> bool {
    let mut start = [0; REDB_MAGIC.len()];
    let mut read_start = || fs::File::open(path)?.read_exact(&mut start);
    path.is_file() && (path.ends_with(JOURNAL) || read_start().is_ok() && start == *REDB_MAGIC)
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

/// 128 unguessable bits in hex, for ids and tokens.
pub fn random_hex() -> String {
    hex::encode(random::<16>())
}

fn private_folder(folder: &Path) -> Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
        .map_err(Error::at(folder))
}

pub(crate) fn read_key(path: &Path) -> Result<Option<[u8; 32]>> {
    let mut bytes = Vec::new();
    let read =
        fs::File::open(path).and_then(|file| file.take(KEY_FILE_BYTES).read_to_end(&mut bytes));
    let text = match read {
        Ok(_) => String::from_utf8_lossy(&bytes),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(cause) => return Err(Error::at(path)(cause)),
    };
    let mut key = [0; 32];
    hex::decode_to_slice(text.trim_start_matches('\u{feff}').trim(), &mut key)
        .map_err(|_| Error::WrongKey(path.into()))?;
    Ok(Some(key))
}

/// Reads a key file, or makes it (mode 0600). If two processes race, both end with the winner's
/// key.
pub(crate) fn read_or_create_key(path: &Path) -> Result<[u8; 32]> {
    if let Some(key) = read_key(path)? {
        return Ok(key);
    }
    let folder = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    private_folder(folder)?;
    let create = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{}", hex::encode(random::<32>()))?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(path) {
            Err(lost) if lost.error.kind() != io::ErrorKind::AlreadyExists => Err(lost.error),
            _ => fs::File::open(folder)?.sync_all(),
        }
    };
    create().map_err(Error::at(path))?;
    read_key(path)?.ok_or_else(|| Error::KeyMissing(path.into()))
}
