//! The folder for one run of the browser: its profile, temporary files, downloads and uploads.
//!
//! The server locks the folder, and the browser's processes inherit a lock on their stderr. The
//! system drops a lock when its holders die, so a sweep can tell what nobody uses any more.

use std::{
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

const PREFIX: &str = "sakshi-browser-";
const STDERR: &str = "stderr";

/// A browser whose server has died takes a moment to exit, and writes to its profile as it does.
const EXIT_WITHIN: Duration = Duration::from_secs(15);
const LOOK_EVERY: Duration = Duration::from_millis(10);

pub(crate) struct Profile {
    folder: tempfile::TempDir,
    _lock: File,
}

impl Profile {
    pub fn create() -> io::Result<Self> {
        loop {
            let folder = tempfile::Builder::new()
                .prefix(PREFIX)
                .permissions(fs::Permissions::from_mode(0o700))
                .tempdir()?;
            let lock = File::open(folder.path()).and_then(|lock| lock.lock().map(|()| lock));
            // Another server's sweep can take the folder before it is locked.
            if folder.path().exists() {
                return Ok(Self {
                    _lock: lock?,
                    folder,
                });
            }
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The file for the browser's stderr.
    pub fn stderr(&self) -> io::Result<File> {
        File::create(self.path(STDERR)).and_then(|file| file.lock().map(|()| file))
    }

    /// The last thing that the browser said, for explaining why it did not start.
    pub fn last_words(&self) -> String {
        let said = fs::read_to_string(self.path(STDERR)).unwrap_or_default();
        let telling = said.lines().rfind(|line| {
            line.contains("FATAL") || line.contains("sandbox") || line.contains("X server")
        });
        telling
            .or(said.lines().next_back())
            .unwrap_or("it gave no reason")
            .chars()
            .take(400)
            .collect()
    }

    /// Removes a folder once its browser has exited. It blocks.
    pub fn remove(folder: &Path) {
        let (stderr, began) = (File::open(folder.join(STDERR)), Instant::now());
        while stderr
            .as_ref()
            .is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
            && began.elapsed() < EXIT_WITHIN
        {
            std::thread::sleep(LOOK_EVERY);
        }
        fs::remove_dir_all(folder).ok();
    }

    /// Removes this user's profiles whose servers have died. It blocks.
    pub fn sweep() {
        let user = rustix::process::geteuid().as_raw();
        for entry in fs::read_dir(std::env::temp_dir())
            .into_iter()
            .flatten()
            .flatten()
        {
            if entry.file_name().to_string_lossy().starts_with(PREFIX)
                && entry
                    .metadata()
                    .is_ok_and(|folder| folder.is_dir() && folder.uid() == user)
                && let Ok(lock) = File::open(entry.path())
                && lock.try_lock().is_ok()
            {
                Self::remove(&entry.path());
            }
        }
    }
}
