//! The terms of an engagement, and the files and exports that come of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::words;
use crate::Failure;

/// The rules as the operator wrote them. An empty `include` means loopback only.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScopeRules {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub allow_hosts: Vec<String>,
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
}

words! {
    /// How an artifact came to be.
    Purpose { Hosted, Download, Screenshot, Export }
    ExportFormat { Trace, Har, Bundle, Report }
}
