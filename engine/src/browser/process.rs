//! Finding and starting the browser, and its temporary profile.

use std::{
    io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    process::Stdio,
};

use chromiumoxide::detection::{DetectionOptions, default_executable};
use command_fds::{CommandFdExt, FdMapping};
use rustix::fs::{Access, access};
use sakshi_journal::{Code, Failure};
use tokio::{net::unix::pipe, process::Child};

use super::profile::Profile;

/// Chromium gives up if its temporary folder leaves no room for a socket's path.
const LONGEST_TEMP_PATH: usize = 50;

const FLAGS: &[&str] = &[
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    "--window-size=1280,900",
    "--password-store=basic",
    "--use-mock-keychain",
    "--mute-audio",
    // All traffic goes through the proxy: the browser resolves no name and sends no UDP.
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
];

const DISABLED_FEATURES: &[&str] = &[
    "AutofillServerCommunication",
    "OptimizationHints",
    "NetworkTimeServiceQuerying",
    "WebUIOmniboxPopup",
    "WebUIOmniboxAimPopup",
    "MediaRouter",
    "DialMediaRouteProvider",
    "GlobalMediaControls",
    "Translate",
    "WebRtcHideLocalIpsWithMdns",
    "HttpsUpgrades",
    "HttpsFirstModeIncognito",
    "HttpsFirstBalancedModeAutoEnable",
    "Prerender2",
    "PaintHolding",
    "RenderDocument",
    "LensOverlay",
    "MacAppCodeSignClone",
    "DeferRendererTasksAfterInput",
];

/// Which browser to run, and how.
#[derive(Clone, Debug, Default)]
pub struct BrowserSettings {
    pub path: Option<PathBuf>,
    pub headed: bool,
    /// A browser that cannot have its sandbox may load more than loopback.
    pub allow_no_sandbox: bool,
}

/// The browser that `path` names, or else an installed Chrome, Chromium or Edge.
pub fn find_browser(path: Option<&Path>) -> Result<PathBuf, Failure> {
    let found = path
        .map(Path::to_path_buf)
        .or_else(|| default_executable(DetectionOptions::default()).ok());
    // Detection can name the folder of an installation.
    let found = found.map(|found| {
        if found.is_dir() && path.is_none() {
            found.join("chrome")
        } else {
            found
        }
    });
    match found {
        Some(found) if found.is_file() && access(&found, Access::EXEC_OK).is_ok() => Ok(found),
        Some(found) if found.is_file() => Err(Code::BrowserUnavailable.because(format!(
            "{} is not a program that you may run.",
            found.display()
        ))),
        Some(found) => Err(Code::BrowserUnavailable
            .because(format!("There is no browser at {}.", found.display()))),
        None => Err(Code::BrowserUnavailable
            .because("No Chrome, Chromium or Edge was found on this machine.")),
    }
}

/// What the browser must know of the proxy.
pub(crate) struct ProxyAccess {
    pub dead_end_port: u16,
    pub authority_hash: String,
}

pub(crate) fn spawn(
    program: &Path,
    headed: bool,
    sandboxed: bool,
    profile: &Profile,
    proxy: &ProxyAccess,
) -> io::Result<(Child, pipe::Sender, pipe::Receiver)> {
    let (browser_input, our_output) = io::pipe()?;
    let (our_input, browser_output) = io::pipe()?;
    let mut command = tokio::process::Command::new(std::path::absolute(program)?);
    // Its temporary files and crash dumps can hold what pages held, so they go when the profile
    // does.
    let folder = profile.path("");
    let temp = if folder.as_os_str().len() > LONGEST_TEMP_PATH {
        Path::new(".")
    } else {
        &folder
    };
    command
        .current_dir(&folder)
        .env("TMPDIR", temp)
        .env("BREAKPAD_DUMP_LOCATION", profile.path("crashes"));
    super::links::write_preferences(&profile.path("data"))?;
    command.args(FLAGS);
    command.arg(format!(
        "--disable-features={}",
        DISABLED_FEATURES.join(",")
    ));
    command.arg(format!(
        "--user-data-dir={}",
        profile.path("data").display()
    ));
    command.arg(format!("--proxy-server=127.0.0.1:{}", proxy.dead_end_port));
    command.arg(format!(
        "--ignore-certificate-errors-spki-list={}",
        proxy.authority_hash
    ));
    if !headed {
        command.args(["--headless", "--disable-gpu", "--hide-scrollbars"]);
        // A desktop with a mouse, whatever this machine has plugged in.
        command.arg(concat!(
            "--blink-settings=primaryHoverType=2,availableHoverTypes=2,",
            "primaryPointerType=4,availablePointerTypes=4"
        ));
    }
    if !sandboxed {
        command.arg("--no-sandbox");
    }
    let descriptors = [
        (OwnedFd::from(browser_input), 3),
        (OwnedFd::from(browser_output), 4),
    ];
    command
        .fd_mappings(
            descriptors
                .map(|(parent_fd, child_fd)| FdMapping {
                    parent_fd,
                    child_fd,
                })
                .into(),
        )
        .map_err(io::Error::other)?;
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(profile.stderr()?);
    // In a group of its own, Ctrl-C reaches only the server, which then closes it in order.
    let child = command.process_group(0).kill_on_drop(true).spawn()?;
    Ok((
        child,
        pipe::Sender::from_owned_fd(our_output.into())?,
        pipe::Receiver::from_owned_fd(our_input.into())?,
    ))
}

/// Kills the browser and its helpers. Its profile is thrown away, so nothing is lost.
pub(crate) async fn kill(mut child: Child) {
    if let Some(group) = child
        .id()
        .and_then(|id| rustix::process::Pid::from_raw(id as i32))
    {
        rustix::process::kill_process_group(group, rustix::process::Signal::KILL).ok();
    }
    child.wait().await.ok();
}
