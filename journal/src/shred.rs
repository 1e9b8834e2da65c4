//! Destroying a data key, so that nothing that it sealed can be opened again.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use crate::{Error, Project, Result, keys::read_key};

/// A copy of a key may be an editor's swap file, or a note with the key in it.
const LARGEST_COPY_BYTES: u64 = 64 << 10;

/// Every file that gives a project's data key: its copies in the folder, then the key file itself.
pub struct KeyFiles {
    project: Project,
    paths: Vec<PathBuf>,
}

impl KeyFiles {
    pub fn find(project: &Project) -> Result<Self> {
        let key_file = project.key_file();
        let key = read_key(key_file)?.ok_or_else(|| Error::KeyMissing(key_file.into()))?;
        let key = hex::encode(key);
        // Through a link, the file that holds the key is another than the one that is named.
        let original = key_file.canonicalize().map_err(Error::at(key_file))?;
        let mut paths = Vec::new();
        for entry in WalkDir::new(project.folder()) {
            let entry = entry.map_err(|cause| Error::at(project.folder())(cause.into()))?;
            let path = entry.path();
            if entry.file_type().is_file()
                && path.canonicalize().is_ok_and(|path| path != original)
                && holds(path, &key).map_err(Error::at(path))?
            {
                paths.push(entry.into_path());
            }
        }
        // It goes last, so that a shredding that was cut short can still find the copies.
        paths.push(original);
        Ok(Self {
            project: project.clone(),
            paths,
        })
    }

    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// Fails if a file cannot be written, or if a running process has read the key from it.
    pub fn check_destroyable(&self) -> Result<()> {
        self.paths.iter().try_for_each(|path| claim(path).map(drop))
    }

    /// Overwrites and removes them all.
    pub fn destroy(self) -> Result<()> {
        // Without the key nobody can open the cache, so it is only tidied away.
        fs::remove_file(self.project.cache_file()).ok();
        for path in &self.paths {
            erase(claim(path)?, path).map_err(Error::at(path))?;
        }
        // What is left of it is at most a link.
        fs::remove_file(self.project.key_file()).ok();
        Ok(())
    }
}

fn holds(path: &Path, key_in_hex: &str) -> io::Result<bool> {
    if path.metadata()?.len() > LARGEST_COPY_BYTES {
        return Ok(false);
    }
    let mut bytes = fs::read(path)?.to_ascii_lowercase();
    // A copy may have been saved as UTF-16.
    bytes.retain(|byte| *byte != 0);
    Ok(String::from_utf8_lossy(&bytes).contains(key_in_hex))
}

fn claim(path: &Path) -> Result<File> {
    let file = File::options().write(true).open(path);
    let file = file.map_err(Error::at(path))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(Error::KeyInUse(path.into())),
        _ => Ok(file),
    }
}

fn erase(mut file: File, path: &Path) -> io::Result<()> {
    file.write_all(&vec![0; file.metadata()?.len() as usize])?;
    file.sync_all()?;
    fs::remove_file(path)
}
