//! The two forms in which a bundle arrives: a ZIP file, or the folder that it was unzipped into.

use std::{
    cell::Cell,
    collections::BTreeSet,
    fmt::Display,
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::Path,
};

use zip::ZipArchive;

use super::Flaw;

/// Enough to find the ZIP's end behind the longest comment, and to read a directory of far more
/// files than a bundle has.
const DIRECTORY_BYTES: u64 = 1 << 20;

/// A file manager leaves these in any folder that it has shown.
const FILE_MANAGER_NAMES: [&str; 3] = [".DS_Store", "Thumbs.db", "desktop.ini"];

pub(super) trait Container {
    fn names(&mut self) -> Result<BTreeSet<Vec<u8>>, Flaw>;

    /// Fails if two programs could find different files in it.
    fn check_layout(&mut self) -> Result<(), Flaw>;

    /// Fails if the file has more than `max_bytes`.
    fn copy(&mut self, name: &str, max_bytes: u64, out: &mut impl Write) -> Result<(), Flaw>;
}

pub(super) fn open_zip(
    source: impl Read + Seek,
    bytes_left: &Cell<u64>,
) -> Result<impl Container, Flaw> {
    bytes_left.set(DIRECTORY_BYTES);
    let zip = ZipArchive::new(LimitedReader { source, bytes_left }).map_err(Flaw::NotABundle)?;
    if zip.has_duplicate_names() {
        return Err(Flaw::DuplicateName);
    }
    bytes_left.set(u64::MAX);
    Ok(zip)
}

impl<R: Read + Seek> Container for ZipArchive<R> {
    fn names(&mut self) -> Result<BTreeSet<Vec<u8>>, Flaw> {
        Ok(self.file_names_raw().map(Vec::from).collect())
    }

    /// An unzipper that reads from the front must find the same files as one that reads the
    /// directory.
    fn check_layout(&mut self) -> Result<(), Flaw> {
        self.validate_header_consistency()
            .map_err(|cause| Flaw::InconsistentDirectory(cause.to_string()))?;
        match (self.offset(), self.has_overlapping_entries()) {
            (0, Ok(false)) => Ok(()),
            _ => Err(Flaw::BadLayout),
        }
    }

    fn copy(&mut self, name: &str, max_bytes: u64, out: &mut impl Write) -> Result<(), Flaw> {
        let index = self
            .index_for_name_raw(name.as_bytes())
            .ok_or_else(|| Flaw::Missing(name.into()))?;
        let file = self.by_index(index).map_err(|cause| damaged(name, cause))?;
        if !file.is_file() {
            return Err(Flaw::NotAFile(name.into()));
        }
        let declared = file.size();
        copy_exactly(file, name, declared, max_bytes, out)
    }
}

pub(super) struct Folder<'a>(pub &'a Path);

impl Container for Folder<'_> {
    fn names(&mut self) -> Result<BTreeSet<Vec<u8>>, Flaw> {
        let unreadable = |cause| damaged("its folder", cause);
        let mut names = BTreeSet::new();
        for entry in fs::read_dir(self.0).map_err(unreadable)? {
            let name = entry.map_err(unreadable)?.file_name();
            if FILE_MANAGER_NAMES.iter().all(|ignored| name != *ignored) {
                names.insert(name.into_encoded_bytes());
            }
        }
        Ok(names)
    }

    fn check_layout(&mut self) -> Result<(), Flaw> {
        Ok(())
    }

    fn copy(&mut self, name: &str, max_bytes: u64, out: &mut impl Write) -> Result<(), Flaw> {
        let path = self.0.join(name);
        let found = path.symlink_metadata();
        let found = found.map_err(|_| Flaw::Missing(name.into()))?;
        if !found.is_file() {
            return Err(Flaw::NotAFile(name.into()));
        }
        let file = File::open(path).map_err(|cause| damaged(name, cause))?;
        copy_exactly(file, name, found.len(), max_bytes, out)
    }
}

fn copy_exactly(
    file: impl Read,
    name: &str,
    declared_bytes: u64,
    max_bytes: u64,
    out: &mut impl Write,
) -> Result<(), Flaw> {
    let read = io::copy(&mut file.take(max_bytes.saturating_add(1)), out)
        .map_err(|cause| damaged(name, cause))?;
    if read > max_bytes || read != declared_bytes {
        return Err(Flaw::Changed(name.into()));
    }
    Ok(())
}

fn damaged(name: &str, cause: impl Display) -> Flaw {
    Flaw::Damaged {
        name: name.into(),
        cause: cause.to_string(),
    }
}

/// Fails after a number of bytes. Without it, the ZIP reader would hold a directory of any length
/// in memory.
struct LimitedReader<'a, R> {
    source: R,
    bytes_left: &'a Cell<u64>,
}

impl<R: Read> Read for LimitedReader<'_, R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(out)?;
        let left = self.bytes_left.get().checked_sub(length as u64);
        self.bytes_left.set(left.unwrap_or(0));
        left.map(|_| length)
            .ok_or_else(|| io::Error::other("it has no short directory at its end"))
    }
}

impl<R: Seek> Seek for LimitedReader<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.source.seek(to)
    }
}
