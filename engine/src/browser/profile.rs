//! The folder for one run of the browser: its profile, temporary files, downloads and uploads.
//!
//! The server locks the folder, and the browser's processes inherit a lock on their stderr. The
//! system drops a lock when its holders die, so a sweep can tell what nobody uses any more.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

const PREFIX: &str = "sakshi-browser-";
const STDERR: &str = "stderr";
const SCRIPT_BYTES: u64 = 16 << 10;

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
    pub fn create(program: &Path) -> io::Result<Self> {
        let parent = snap_folder()
            .filter(|_| is_snap(program))
            .unwrap_or_else(std::env::temp_dir);
        fs::create_dir_all(&parent)?;
        loop {
            let folder = tempfile::Builder::new()
                .prefix(PREFIX)
                .permissions(fs::Permissions::from_mode(0o700))
                .tempdir_in(&parent)?;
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

/// Whether the program is Ubuntu's snap of Chromium, or the script that starts it.
pub fn is_snap(program: &Path) -> bool {
    let mut start = Vec::new();
    if let Ok(file) = File::open(program) {
        file.take(SCRIPT_BYTES).read_to_end(&mut start).ok();
    }
    program.starts_with("/snap")
        || start.starts_with(b"#!") && memchr::memmem::find(&start, b"/snap/bin/chromium").is_some()
}

/// A snap has a `/tmp` of its own. This is a folder that both it and Sakshi see.
fn snap_folder() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join("snap/chromium/common"))
}

/// Removes this user's browser profiles in a temporary folder, and in the snap's, if their servers
/// have died. Returns those that could not be removed. It blocks.
pub fn sweep_profiles(temp_folder: &Path) -> Vec<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let mut left = Vec::new();
    let folders = snap_folder().into_iter().chain([temp_folder.into()]);
    for entry in folders.flat_map(fs::read_dir).flatten().flatten() {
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
