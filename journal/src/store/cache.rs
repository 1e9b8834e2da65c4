//! A sealed file beside the journal, for what takes long to derive from payloads.
//!
//! It is disposable: one that is missing or does not open is the same as none.

use std::{fs, io::Write};

use super::{Access, Store};

impl Store {
    pub fn read_cache(&self) -> Option<Vec<u8>> {
        let sealed = fs::read(self.cache_file.as_ref()?).ok()?;
        self.key.as_ref()?.open_cache(&sealed).ok()
    }

    /// Only the journal's writer keeps the cache. A reader changes no byte of the project.
    pub fn keeps_cache(&self) -> bool {
        matches!(&self.access, Access::Writer(database) if database.read().is_ok())
    }

    pub fn write_cache(&self, plain: &[u8]) {
        let (Some(path), Some(key), true) = (&self.cache_file, &self.key, self.keeps_cache())
        else {
            return;
        };
        let write = || {
            let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
            draft.write_all(&key.seal_cache(plain))?;
            draft.persist(path).map_err(|lost| lost.error)
        };
        if let Err(error) = write() {
            tracing::debug!("the cache was not written: {error}");
        }
    }
}
