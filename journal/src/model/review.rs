//! What was said of access, and the findings that came of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::words;
use crate::{ExchangeId, ProfileId};

words! {
    /// Whether an identity got the original user's data, or made their change.
    Access { Exposed, Protected, Unclear }
    /// What the answer was like. It never contradicts the row's [`Access`].
    AccessVerdict { SameAsOriginal, Differs, Denied, CsrfRejected, LoggedOut }
    Severity { Info, Low, Medium, High, Critical }
    FindingStatus { Open, Fixed, Accepted, Withdrawn }
    RetestResult { Open, Fixed, Inconclusive }
    /// Why a review did not try a request. `Interrupted` is a write that a cut-off call had sent.
    LeftOut {
        Asset, LoginOrLogout, Repeat, Write, NoCredentials, Failed, OutOfScope, TooLarge,
        Interrupted,
    }
}

/// One identity's attempt at a captured request.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct MatrixRow {
    /// Absent for the anonymous row.
    pub profile_id: Option<ProfileId>,
    pub name: String,
    pub status: Option<u16>,
    pub ogma_history_id: ExchangeId,
    /// Absent in a row of release 0.1, whose verdict says only how alike two answers were.
    pub access: Option<Access>,
    pub verdict: AccessVerdict,
    pub reason: String,
    #[serde(default)]
    pub evidence: AccessEvidence,
}

/// What a row rests on.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AccessEvidence {
    /// Some of the values that decided it. Credentials are left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
    /// How many of the original user's own values the identity was not given.
    pub withheld: usize,
    /// The reads that were sent afresh as the original user.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub controls: Vec<ExchangeId>,
    /// The request that showed whether the identity was logged in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub login_check: Option<ExchangeId>,
}

/// A finding as it stands after one change.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub title: String,
    pub severity: Severity,
    pub status: FindingStatus,
    pub description: String,
    pub evidence_ids: Vec<String>,
    pub cwe: Option<u32>,
    pub remedy: Option<String>,
    /// What a retest does.
    pub checks: Vec<FindingCheck>,
}

/// A request that shows whether a finding is still open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum FindingCheck {
    /// It is open while this identity, or else nobody, gets what is the original user's.
    Access {
        entry_id: ExchangeId,
        profile_id: Option<ProfileId>,
        /// What it got, and the text that was marked as private.
        exposed: Vec<String>,
        markers: Vec<String>,
    },
    /// It is open while the answer to the request's own user holds this text.
    Text {
        entry_id: ExchangeId,
        contains: String,
    },
}

impl FindingCheck {
    /// The request that it sends again.
    pub fn entry_id(&self) -> ExchangeId {
        match self {
            Self::Access { entry_id, .. } | Self::Text { entry_id, .. } => *entry_id,
        }
    }
}

/// What one check of a retest came to.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CheckOutcome {
    pub result: RetestResult,
    pub reason: String,
    /// The request that decided it, if one was sent.
    pub ogma_history_id: Option<ExchangeId>,
    /// Where it was sent.
    pub origin: String,
}
