//! What a command came to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    CheckOutcome, Dialog, LeftOut, Locator, LoginMethod, MatrixRow, RequestHead, RetestResult,
    words,
};
use crate::{
    ActionId, ArtifactId, ContextId, DownloadId, ExchangeId, Failure, FindingId, JourneyId,
    ProfileId, SessionId, SnapshotId, StateId, TabId, TakeoverId, TraceId, VariableId,
    command::Expected,
};

/// The sealed payload of an outcome.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ActionResult {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// The tab as the action left it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<PageState>,
    /// The elements acted on: one, or two for a drag.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub elements: Vec<Element>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dialog: Option<Dialog>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub popup: Option<TabId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub download: Option<DownloadId>,
    /// What the action caused and did not wait for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<Detail>,
}

impl From<Failure> for ActionResult {
    fn from(failure: Failure) -> Self {
        Self {
            failure: Some(failure),
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PageState {
    pub tab_id: TabId,
    pub context_id: ContextId,
    pub url: String,
    pub page_version: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Element {
    pub locator: Locator,
    pub password: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TabSummary {
    pub tab_id: TabId,
    pub context_id: ContextId,
    pub url: String,
    pub title: String,
    pub active: bool,
}

/// What is particular to a command's result. Field names are those of the tool's reply.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Detail {
    Launched {
        status: LaunchStatus,
        browser: String,
        proxy: Option<String>,
    },
    Tabs {
        tabs: Vec<TabSummary>,
    },
    Navigated {
        status: Option<u16>,
    },
    Snapshot {
        snapshot_id: SnapshotId,
    },
    /// `inline_id` is a scaled copy, present when the original is too large to show.
    Screenshot {
        artifact_id: ArtifactId,
        inline_id: Option<ArtifactId>,
        width: u32,
        height: u32,
    },
    Filled {
        value: Option<String>,
    },
    CodeTyped {
        /// The page has sent it by itself.
        was_sent: bool,
    },
    Selected {
        selected: Vec<String>,
    },
    Checked {
        checked: bool,
        changed: bool,
    },
    Scrolled {
        x: f64,
        y: f64,
        max_x: f64,
        max_y: f64,
        /// Absent if no distance was given.
        moved: Option<bool>,
        /// The page moves its content itself, so the position here says nothing of it.
        page_took_wheel: Option<bool>,
    },
    Waited {
        waited_ms: u64,
    },
    Armed {
        armed: bool,
    },
    DialogStatus {
        dialog: Option<Dialog>,
    },
    DialogHandled {
        handled: Dialog,
    },
    Recovered {
        status: Recovery,
    },
    Forms {
        forms: serde_json::Value,
    },
    /// The whole text is kept; the reply shows a page of it.
    Source {
        html: String,
    },
    Evaluated {
        result: serde_json::Value,
    },
    Uploaded {
        files: Vec<String>,
    },
    Download {
        download_id: DownloadId,
    },
    Session {
        session_id: SessionId,
    },
    Preview {
        head: RequestHead,
        body: Vec<u8>,
        confirmation_token: String,
    },
    Sent {
        ogma_history_id: ExchangeId,
        original: Option<ExchangeId>,
        /// The variable that keeps a value of the answer.
        #[serde(skip_serializing_if = "Option::is_none")]
        env_var_id: Option<VariableId>,
    },
    SocketReplayed {
        ogma_history_id: ExchangeId,
    },
    /// Its rows are events of their own.
    Review {
        /// The call that began it, which is this one unless it went on with earlier work.
        review_id: ActionId,
        requests: usize,
        /// How many of them are still to be tried.
        remaining: usize,
        left_out: BTreeMap<LeftOut, usize>,
        /// What the call and the operator's settings said that each identity is meant to reach.
        expected: Vec<Expected>,
    },
    Finding {
        finding_id: FindingId,
    },
    Retested {
        finding_id: FindingId,
        result: RetestResult,
        checks: Vec<CheckOutcome>,
    },
    Matrix {
        original_status: Option<u16>,
        rows: Vec<MatrixRow>,
    },
    Variable {
        id: VariableId,
        warning: Option<String>,
    },
    StateCaptured {
        auth_state_id: StateId,
        /// What the capture could not take with it.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        not_kept: Vec<String>,
        cookies: Vec<CookieExpiry>,
        origins: Vec<String>,
    },
    ProfileCaptured {
        profile_id: ProfileId,
        /// What the capture could not take with it.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        not_kept: Vec<String>,
        cookies: Vec<CookieExpiry>,
        origins: Vec<String>,
        tokens: Vec<String>,
    },
    Journey {
        journey_id: JourneyId,
    },
    Ensured {
        status: EnsureStatus,
        method: LoginMethod,
        takeover_id: Option<TakeoverId>,
        tell_operator: Option<String>,
        /// Says whose session the context held, if that was another user's.
        #[serde(skip_serializing_if = "Option::is_none")]
        warning: Option<String>,
    },
    Takeover {
        takeover_id: TakeoverId,
        active: bool,
        tell_operator: Option<String>,
    },
    Trace {
        trace_id: TraceId,
    },
    Exported {
        trace_id: TraceId,
        artifact_id: ArtifactId,
        size: u64,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CookieExpiry {
    pub name: String,
    pub domain: String,
    /// RFC 3339; absent for a session cookie.
    pub expires: Option<String>,
}

words! {
    LaunchStatus { Ok }
    Recovery { Recovered, RelaunchRequired }
    EnsureStatus { Authenticated, MfaRequired }
}
