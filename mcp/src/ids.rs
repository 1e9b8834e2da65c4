//! Where an agent finds each kind of id.

use std::sync::LazyLock;

use regex::Regex;
use sakshi_journal::{Code, Failure};

const SOURCES: [(&str, &str); 13] = [
    ("art", "ogma_list_hosted_files"),
    ("ctx", "ogma_browser_get_tabs"),
    ("dl", "ogma_browser_download_status"),
    ("http", "ogma_search_http_history"),
    ("journey", "ogma_auth_journey_record"),
    ("profile", "ogma_auth_capture_profile"),
    ("replay", "ogma_create_replay_session_from_history"),
    ("snap", "ogma_browser_snapshot"),
    ("auth", "ogma_browser_auth_state_capture"),
    ("tab", "ogma_browser_get_tabs"),
    ("takeover", "ogma_browser_human_takeover_status"),
    ("trace", "ogma_browser_trace_start"),
    ("env", "ogma_list_env_vars"),
];

/// Makes the next step of a wrong or unknown id the tool that gives such ids.
pub(crate) fn with_source(failure: Failure) -> Failure {
    static WANTED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:id such as|^This project has no) ([a-z]+)_\d")
            .expect("the pattern is valid")
    });
    let source = WANTED
        .captures(&failure.message)
        .and_then(|id| SOURCES.iter().find(|(prefix, _)| *prefix == &id[1]));
    match source.filter(|_| matches!(failure.code, Code::InvalidArgument | Code::NotFound)) {
        Some((_, tool)) => failure.then(format!("Use an id that {tool} gives.")),
        None => failure,
    }
}
