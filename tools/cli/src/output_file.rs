//! The files that commands write: private, and there whole or not at all.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Seek, Write},
    os::unix::fs::OpenOptionsExt as _,
    path::{Path, PathBuf},
};

use atomic_write_file::{AtomicWriteFile, unix::OpenOptionsExt as _};
use sakshi_journal::{is_journal_file, is_key_file, sha256};

use crate::error::{CliError, Result};

const BUFFER_BYTES: usize = 256 << 10;

/// A file that has no name until [`OutputFile::publish`], so that an interruption leaves nothing.
pub struct OutputFile {
    path: PathBuf,
    draft: Draft,
}

enum Draft {
    /// It will take the place of the path, or of the file that the path links to.
    Replacement(AtomicWriteFile),
    /// It will be copied into a device or a pipe, such as /dev/stdout.
    Spool(File),
}

impl OutputFile {
    /// Refuses to replace a key or a journal, as a slip of the shell's completion easily could.
    pub fn create(path: &Path) -> Result<Self> {
        if is_key_file(path) || is_journal_file(path) {
            return Err(CliError::usage(
                format!("{} is a journal or a key.", path.display()),
                "Give another --out.",
            ));
        }

        Ok(Self {
            path: path.into(),
            draft: Draft::open(path).map_err(CliError::file(path))?,
        })
    }

    /// Whether it goes to a device or a pipe, which may be standard output.
    pub fn is_stream(&self) -> bool {
        matches!(self.draft, Draft::Spool(_))
    }

    pub fn write<T>(&self, write: impl FnOnce(&mut BufWriter<&File>) -> Result<T>) -> Result<T> {
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, self.file());
        let written = write(&mut out)?;
        out.flush().map_err(CliError::file(&self.path))?;
        Ok(written)
    }

    pub fn sha256(&self) -> Result<String> {
        let mut file = self.file();
        let hash = std::thread::scope(|scope| {
            // Publishing must wait for the disk, which can work meanwhile.
            let syncing = scope.spawn(move || file.sync_data());
            let hash = file.rewind().and_then(|()| sha256(file));
            syncing.join().unwrap_or(Ok(())).and(hash)
        });
        hash.map_err(CliError::file(&self.path))
    }

    pub fn publish(self) -> Result {
        let published = match self.draft {
            Draft::Replacement(file) => file.commit(),
            Draft::Spool(mut spool) => spool.rewind().and_then(|()| {
                let mut stream = File::options().append(true).open(&self.path)?;
                io::copy(&mut spool, &mut stream).map(drop)
            }),
        };
        published.map_err(|cause| match cause.kind() {
            io::ErrorKind::BrokenPipe => CliError::PipeClosed,
            _ => CliError::file(&self.path)(cause),
        })
    }

    fn file(&self) -> &File {
        match &self.draft {
            Draft::Replacement(file) => file.as_file(),
            Draft::Spool(file) => file,
        }
    }
}

impl Draft {
    fn open(path: &Path) -> io::Result<Self> {
        let existing = match path.metadata() {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            found => Some(found?),
        };
        if existing.as_ref().is_some_and(|found| found.is_dir()) {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        // These are links to whatever the shell has opened, which may be a regular file.
        let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd"]
            .iter()
            .any(|name| path.starts_with(name));
        if is_descriptor || existing.is_some_and(|found| !found.is_file()) {
            return tempfile::tempfile().map(Self::Spool);
        }
        // A loop of links has failed above. The last link may lead to no file yet.
        let mut target = path.to_owned();
        while let Ok(next) = fs::read_link(&target) {
            target = target.with_file_name(next);
        }
        let mut options = AtomicWriteFile::options();
        options.read(true).mode(0o600).preserve_mode(false);
        options.open(target).map(Self::Replacement)
    }
}
