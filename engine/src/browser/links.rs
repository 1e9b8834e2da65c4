//! Links that are for another program, such as `mailto:`. A page starts none.
//!
//! The page script cancels those that a document follows itself, so that it stays as it is. The
//! browser's own block list stops the rest: popups, new frames and redirects.

use std::{fs, io, path::Path};

use sakshi_journal::kind;
use serde_json::json;

use super::{Browser, state::Tab};

/// What the browser loads itself. `links.js` has the same list.
const OWN_SCHEMES: [&str; 10] = [
    "http",
    "https",
    "ws",
    "wss",
    "about",
    "blob",
    "data",
    "filesystem",
    "javascript",
    "chrome-error",
];

/// The browser's own pages: its PDF viewer, and the tools of an operator with a visible window.
const BROWSER_PAGES: [&str; 4] = ["chrome", "chrome-extension", "chrome-untrusted", "devtools"];

/// The function by which the page script tells of a link that it has cancelled.
pub(super) const REFUSED_LINK: &str = "tellOfRefusedLink";

const LONGEST_RECORDED_BYTES: usize = 8192;
/// A script can ask in a loop.
const MOST_RECORDED_PER_DOCUMENT: u32 = 100;

pub(super) fn write_preferences(user_data: &Path) -> io::Result<()> {
    let allowed = OWN_SCHEMES.iter().chain(&BROWSER_PAGES);
    let allowed: Vec<_> = allowed.map(|scheme| format!("{scheme}://*")).collect();
    let preferences = json!({
        "policy": {"url_blocklist": ["*"], "url_allowlist": allowed},
        // Debian's build blocks third-party cookies, which Chrome allows.
        "profile": {"cookie_controls_mode": 0},
    });
    let folder = user_data.join("Default");
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("Preferences"), preferences.to_string())
}

pub(super) fn is_for_another_program(url: &str) -> bool {
    let scheme = url.split_once(':').map(|(scheme, _)| scheme);
    scheme.is_some_and(|scheme| !OWN_SCHEMES.contains(&scheme) && !BROWSER_PAGES.contains(&scheme))
}

impl Browser {
    pub(super) fn record_refused_link(&self, tab: &mut Tab, url: &str) {
        tab.refused_links += 1;
        if tab.refused_links <= MOST_RECORDED_PER_DOCUMENT {
            let refused = kind::LinkRefused {
                place: tab.place,
                action: tab.causes.action(),
            };
            let url = &url[..url.floor_char_boundary(LONGEST_RECORDED_BYTES)];
            self.record(refused.sealing(&url.into()));
        }
    }
}
