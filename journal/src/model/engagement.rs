//! The terms of an engagement, and the files and exports that come of it.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{TextLayout, words};
use crate::{ActionId, ArtifactId, ExchangeId, Failure};

/// The rules as the operator wrote them. An empty `include` means loopback only.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScopeRules {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub allow_hosts: Vec<String>,
    /// Where a write waits for the operator.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approve_writes: Vec<String>,
    /// When anything may be sent. Empty means at any time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub windows: Vec<String>,
}

impl ScopeRules {
    /// These rules with `/…` in place of each path, as an open envelope may hold them.
    pub(crate) fn without_paths(&self) -> Self {
        let cut = |rules: &[String]| rules.iter().map(|rule| without_path(rule)).collect();
        Self {
            include: cut(&self.include),
            exclude: cut(&self.exclude),
            allow_hosts: cut(&self.allow_hosts),
            approve_writes: cut(&self.approve_writes),
            windows: self.windows.clone(),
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

impl Launch {
    /// The flags that only one of the two has, or that have another value.
    pub fn differing_flags<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let all = self.settings.iter().chain(&other.settings);
        all.filter(|setting| self.settings.contains(setting) != other.settings.contains(setting))
            .map(|(flag, _)| flag.as_str())
            .collect()
    }
}

/// What the operator says of the engagement. A report opens with it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Engagement {
    pub client: Option<String>,
    pub tester: Option<String>,
    pub authorisation: Option<String>,
    pub summary: Option<String>,
}

impl Engagement {
    /// With each field that `newer` gives. An empty one takes the field away.
    pub fn updated(&self, newer: Self) -> Self {
        let field = |old: &Option<String>, new: Option<String>| {
            new.or(old.clone()).filter(|text| !text.trim().is_empty())
        };
        Self {
            client: field(&self.client, newer.client),
            tester: field(&self.tester, newer.tester),
            authorisation: field(&self.authorisation, newer.authorisation),
            summary: field(&self.summary, newer.summary),
        }
    }
}

/// Something that no export may show, by the operator's decision.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Redaction {
    pub subject: Redacted,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Redacted {
    Text(String),
    /// Also every other answer with its status, to its method and URL. Of a WebSocket: what it
    /// received.
    Answer(ExchangeId),
    /// Of a WebSocket: what it sent.
    RequestBody(ExchangeId),
    /// The pictures that an action left or took.
    Pictures(ActionId),
    File(ArtifactId),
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
    ExportFormat { Trace, Har, Bundle, Report, Log, Sarif, Markdown }
}
