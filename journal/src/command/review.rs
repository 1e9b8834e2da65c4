//! Commands that test access, and keep what was found.

use super::arguments;
use crate::{
    ContextId, ExchangeId, FindingId, ProfileId,
    model::{FindingStatus, Severity},
};

arguments! {
    Matrix {
        /// The captured request: an ogma_history_id.
        entry_id: ExchangeId,
        /// From ogma_auth_capture_profile.
        #[schemars(length(max = 50))]
        profile_ids: Option<Vec<ProfileId>>,
        /// Add a row without credentials.
        include_anonymous: Option<bool>,
        /// Needed to send a write.
        allow_state_change: Option<bool>,
        /// Text that only the original user may see.
        #[schemars(length(max = 100))]
        markers: Option<Vec<String>>,
    }
    Expected {
        /// Leave out for anonymous.
        profile_id: Option<ProfileId>,
        /// Like /docs/* or POST /cart.
        #[schemars(length(max = 200))]
        paths: Vec<String>,
    }
    Review {
        /// Whose traffic.
        context_id: ContextId,
        #[schemars(length(max = 50))]
        profile_ids: Option<Vec<ProfileId>>,
        include_anonymous: Option<bool>,
        /// Also send the writes.
        allow_state_change: Option<bool>,
        /// host, host:port or *.host
        host: Option<String>,
        method: Option<String>,
        path_contains: Option<String>,
        /// Text that only the original user may see.
        #[schemars(length(max = 100))]
        markers: Option<Vec<String>>,
        /// What each is meant to reach.
        #[schemars(length(max = 51))]
        expected: Option<Vec<Expected>>,
        /// When to pause and reply. Default 30000.
        #[schemars(range(max = 600_000))]
        timeout_ms: Option<u64> => timeout,
    }
    MarkUndone {
        /// From ogma_list_changes.
        #[schemars(length(min = 1, max = 1000))]
        change_ids: Vec<String>,
        /// How.
        note: Option<String>,
    }
    TextCheck {
        entry_id: ExchangeId,
        /// Open while its answer holds this text.
        #[schemars(length(min = 1, max = 1000))]
        contains: String,
    }
    CreateFinding {
        #[schemars(length(min = 1, max = 300))]
        title: String,
        severity: Severity,
        #[schemars(length(max = 100_000))]
        description: String,
        /// Ids of any kind. A row's ogma_history_id is also its check.
        #[schemars(length(min = 1, max = 100))]
        evidence_ids: Vec<String>,
        cwe: Option<u32>,
        remedy: Option<String>,
        check: Option<TextCheck>,
    }
    UpdateFinding {
        finding_id: FindingId,
        #[schemars(length(min = 1, max = 300))]
        title: Option<String>,
        severity: Option<Severity>,
        status: Option<FindingStatus>,
        #[schemars(length(max = 100_000))]
        description: Option<String>,
        /// Replaces the list.
        #[schemars(length(min = 1, max = 100))]
        evidence_ids: Option<Vec<String>>,
        cwe: Option<u32>,
        remedy: Option<String>,
        check: Option<TextCheck>,
    }
    Retest {
        finding_id: FindingId,
        /// Needed if its check is a write.
        allow_state_change: Option<bool>,
        /// Used by `sakshi retest --map`, never by an agent.
        #[schemars(skip)]
        map: Option<Vec<OriginPair>>,
    }
    OriginPair {
        old: String,
        new: String,
    }
}
