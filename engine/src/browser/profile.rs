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
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Why a browser exited as it started, in its own words.
pub(crate) enum ExitReason {
    /// The machine does not allow what the sandbox needs.
    Sandbox(String),
    Other(String),
}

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

    /// Why the browser did not start, as far as its stderr tells.
    pub fn exit_reason(&self) -> ExitReason {
        let stderr = fs::read_to_string(self.path(STDERR)).unwrap_or_default();
        let is_cause = |line: &&str| {
            ["FATAL", "sandbox", "X server"]
                .iter()
                .any(|word| line.contains(word))
        };
        let line = stderr
            .lines()
            .rfind(is_cause)
            .or(stderr.lines().next_back())
            .unwrap_or("it gave no reason");
        let text = line.chars().take(400).collect();
        // Chromium has no exit code for this, so its words are all that there is to go by.
        if line.contains("sandbox") {
            ExitReason::Sandbox(text)
        } else {
            ExitReason::Other(text)
        }
    }

    /// Removes a folder once its browser has exited. It blocks.
    pub fn remove(folder: &Path) -> io::Result<()> {
        let stderr = File::open(folder.join(STDERR));
        let began = Instant::now();
        while stderr
            .as_ref()
            .is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
            && began.elapsed() < EXIT_WITHIN
        {
            std::thread::sleep(POLL_INTERVAL);
        }
        fs::remove_dir_all(folder)
    }
}

/// Removes this user's browser profiles in a temporary folder, if their servers have died. Returns
/// those that could not be removed. It blocks.
pub fn sweep_profiles(temp_folder: &Path) -> Vec<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let mut left = Vec::new();
    for entry in fs::read_dir(temp_folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry
                .metadata()
                .is_ok_and(|folder| folder.is_dir() && folder.uid() == user)
            && let Ok(lock) = File::open(&path)
            && lock.try_lock().is_ok()
            && Profile::remove(&path).is_err()
            && path.exists()
        {
            left.push(path);
        }
    }
    left
}
