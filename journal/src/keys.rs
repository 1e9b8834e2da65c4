//! A project's files, and the key files beside them.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use crate::{Error, Result, seal::DataKey};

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
        self.folder.join("journal.redb")
    }

    pub(crate) fn data_key(&self) -> Result<Option<DataKey>> {
        Ok(read_key(&self.key_file)?.map(|key| DataKey::new(&key)))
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

    /// Overwrites the data key and removes it. Only for a journal that ends with `Shredded`.
    pub fn destroy_key(&self) -> Result<()> {
        let destroy = || {
            let mut file = fs::OpenOptions::new().write(true).open(&self.key_file)?;
            file.write_all(&vec![0; file.metadata()?.len() as usize])?;
            file.sync_all()?;
            fs::remove_file(&self.key_file)
        };
        destroy().map_err(Error::at(&self.key_file))
    }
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

fn read_key(path: &Path) -> Result<Option<[u8; 32]>> {
    let text = match fs::read(path) {
        Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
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
