//! Finding and starting the browser, and its temporary profile.

use std::{
    fs, io,
    os::{fd::OwnedFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
    process::Stdio,
};

use chromiumoxide::detection::{DetectionOptions, default_executable};
use command_fds::{CommandFdExt, FdMapping};
use sakshi_journal::{Code, Failure};
use tokio::{net::unix::pipe, process::Child};

const PROFILE_PREFIX: &str = "sakshi-profile-";

const FLAGS: &[&str] = &[
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    "--window-size=1280,900",
    "--password-store=basic",
    "--use-mock-keychain",
    "--mute-audio",
    // One way out: no name is resolved, and no packet sent, except by the proxy.
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    // Nothing that the agent did not ask for.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-component-extensions-with-background-pages",
    "--disable-default-apps",
    "--disable-extensions",
    "--disable-sync",
    "--disable-breakpad",
    "--disable-auto-reload",
    "--disable-field-trial-config",
    "--disable-search-engine-choice-screen",
    // Every tab works at full speed, takes input at once, and has one live document.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-hang-monitor",
    "--disable-popup-blocking",
    "--disable-prompt-on-repost",
    "--disable-back-forward-cache",
    "--disable-smooth-scrolling",
    "--disable-dev-shm-usage",
    "--allow-pre-commit-input",
    concat!(
        "--disable-features=AutofillServerCommunication,OptimizationHints,NetworkTimeServiceQuerying,",
        "WebUIOmniboxPopup,WebUIOmniboxAimPopup,MediaRouter,DialMediaRouteProvider,GlobalMediaControls,Translate,",
        "WebRtcHideLocalIpsWithMdns,HttpsUpgrades,HttpsFirstModeIncognito,HttpsFirstBalancedModeAutoEnable,",
        "Prerender2,PaintHolding,RenderDocument,LensOverlay"
    ),
];

/// Which browser to run, and how.
#[derive(Clone, Debug, Default)]
pub struct BrowserSettings {
    pub path: Option<PathBuf>,
    pub headed: bool,
}

/// The browser that `path` names, or else an installed Chrome, Chromium or Edge.
pub fn find_browser(path: Option<&Path>) -> Result<PathBuf, Failure> {
    let found = path.map(Path::to_path_buf).or_else(|| default_executable(DetectionOptions::default()).ok());
    // Detection can name the folder of an installation.
    match found.map(|found| if found.is_dir() && path.is_none() { found.join("chrome") } else { found }) {
        Some(found) if found.is_file() => Ok(found),
        Some(found) => Err(Code::BrowserUnavailable.because(format!("There is no browser at {}.", found.display()))),
        None => Err(Code::BrowserUnavailable.because("No Chrome, Chromium or Edge was found on this machine.")),
    }
}

/// A folder for one run of the browser: its profile, downloads and uploads. It is locked while in use.
pub(crate) struct Profile {
    folder: tempfile::TempDir,
    _lock: fs::File,
}

impl Profile {
    pub fn create() -> io::Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        let folder =
            tempfile::Builder::new().prefix(PROFILE_PREFIX).permissions(fs::Permissions::from_mode(0o700)).tempdir()?;
        // The lock gets its name only once it is held, so that a sweep never takes a profile that is being made.
        let lock = tempfile::NamedTempFile::new_in(folder.path())?;
        lock.as_file().lock()?;
        Ok(Self { _lock: lock.persist(folder.path().join("lock"))?, folder })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The last thing that the browser said, for explaining why it did not start.
    pub fn last_words(&self) -> String {
        let said = fs::read_to_string(self.path("stderr")).unwrap_or_default();
        let telling =
            said.lines().rfind(|line| line.contains("FATAL") || line.contains("sandbox") || line.contains("X server"));
        telling.or(said.lines().next_back()).unwrap_or("it gave no reason").chars().take(400).collect()
    }

    /// Removes this user's profiles whose servers have died.
    pub fn sweep() {
        let user = rustix::process::geteuid().as_raw();
        for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
            let ours = entry.file_name().to_string_lossy().starts_with(PROFILE_PREFIX)
                && entry.metadata().is_ok_and(|folder| folder.is_dir() && folder.uid() == user);
            if ours && fs::File::open(entry.path().join("lock")).is_ok_and(|lock| lock.try_lock().is_ok()) {
                fs::remove_dir_all(entry.path()).ok();
            }
        }
    }
}

/// What the browser must know of the proxy.
pub(crate) struct ProxyFacts {
    pub dead_end_port: u16,
    pub authority_hash: String,
}

pub(crate) fn spawn(
    program: &Path,
    headed: bool,
    sandboxed: bool,
    profile: &Profile,
    proxy: &ProxyFacts,
) -> io::Result<(Child, pipe::Sender, pipe::Receiver)> {
    let ((its_input, our_output), (our_input, its_output)) = (io::pipe()?, io::pipe()?);
    let mut command = tokio::process::Command::new(program);
    command.args(FLAGS).arg(format!("--user-data-dir={}", profile.path("data").display()));
    command.arg(format!("--proxy-server=127.0.0.1:{}", proxy.dead_end_port));
    command.arg(format!("--ignore-certificate-errors-spki-list={}", proxy.authority_hash));
    if !headed {
        command.args(["--headless", "--disable-gpu", "--hide-scrollbars"]);
        // A desktop with a mouse, whatever this machine has plugged in.
        command.arg(
            "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4",
        );
    }
    if !sandboxed {
        command.arg("--no-sandbox");
    }
    let descriptors = [(OwnedFd::from(its_input), 3), (OwnedFd::from(its_output), 4)];
    command
        .fd_mappings(descriptors.map(|(parent_fd, child_fd)| FdMapping { parent_fd, child_fd }).into())
        .map_err(io::Error::other)?;
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(fs::File::create(profile.path("stderr"))?);
    // In a group of its own, Ctrl-C reaches only the server, which then closes it in order.
    let child = command.process_group(0).kill_on_drop(true).spawn()?;
    Ok((child, pipe::Sender::from_owned_fd(our_output.into())?, pipe::Receiver::from_owned_fd(our_input.into())?))
}

/// Kills the browser and its helpers. Its profile is thrown away, so nothing is lost.
pub(crate) async fn kill(mut child: Child) {
    if let Some(group) = child.id().and_then(|id| rustix::process::Pid::from_raw(id as i32)) {
        rustix::process::kill_process_group(group, rustix::process::Signal::KILL).ok();
    }
    child.wait().await.ok();
}
