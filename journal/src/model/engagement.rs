//! The terms of an engagement, and the files and exports that come of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{TextLayout, words};
use crate::Failure;

/// The rules as the operator wrote them. An empty `include` means loopback only.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScopeRules {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub allow_hosts: Vec<String>,
}

impl ScopeRules {
    /// These rules with `/…` in place of each path, as an open envelope may hold them.
    pub(crate) fn without_paths(&self) -> Self {
        let cut = |rules: &[String]| rules.iter().map(|rule| without_path(rule)).collect();
        Self {
            include: cut(&self.include),
            exclude: cut(&self.exclude),
            allow_hosts: cut(&self.allow_hosts),
        }
    }
}

fn without_path(rule: &str) -> String {
    let host_starts = rule.find("://").map_or(0, |at| at + 3);
    let Some((host, path)) = rule[host_starts..].split_once('/') else {
        return rule.into();
    };
    let is_block = host.parse::<std::net::IpAddr>().is_ok() && path.parse::<u8>().is_ok();
    if path.is_empty() || is_block && host_starts == 0 {
        return rule.into();
    }
    format!("{}{host}/…", &rule[..host_starts])
}

/// What the operator lets the agent do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Permissions {
    pub send_requests: bool,
    pub run_scripts: bool,
    pub reveal_credentials: bool,
}

/// The rest of a start's settings, by flag name. They are sealed because they can hold credentials.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub settings: Vec<(String, String)>,
    /// Where its browsers keep their profiles, which a shredding must reach. Format 1 kept none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temp_folder: Option<String>,
}

/// A call that was turned away before it became a command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub arguments: serde_json::Value,
    pub failure: Failure,
}

/// What an artifact is called. The name is a label, never a path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileLabel {
    pub name: String,
    pub media_type: String,
    /// Of a screenshot. Format 1 kept none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<TextLayout>,
}

words! {
    /// How an artifact came to be.
    Purpose { Hosted, Download, Screenshot, Export }
    ExportFormat { Trace, Har, Bundle, Report, Log, Sarif }
}
