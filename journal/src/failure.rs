//! Why a command did not succeed, in the terms that an agent acts on.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The stable name of a kind of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Code {
    StaleSnapshot,
    ElementNotFound,
    AmbiguousMatch,
    OptionNotFound,
    ElementHidden,
    ElementDisabled,
    PointerIntercepted,
    NotEditable,
    ValueRejected,
    DialogOpen,
    DialogMismatch,
    NoDialog,
    HumanTakeoverActive,
    Timeout,
    NavigationFailed,
    UpstreamTls,
    TabClosed,
    BrowserCrashed,
    PermissionDenied,
    OutOfScope,
    SecretNotAllowed,
    TokenInvalid,
    AuthFailed,
    NotFound,
    InvalidArgument,
    TooLarge,
    JournalUnavailable,
    Internal,
    BrowserUnavailable,
    ScriptFailed,
    Cancelled,
    Interrupted,
    Paused,
    OutsideWindow,
    AwaitingApproval,
}

impl Code {
    /// A failure with this code and its usual next step.
    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure {
            code: self,
            message: message.into(),
            next: self.usual_next().into(),
        }
    }

    /// What to do about this kind of failure when nothing more particular is known.
    pub fn usual_next(self) -> &'static str {
        match self {
            Self::StaleSnapshot => {
                "Take a full snapshot with ogma_browser_snapshot and use its refs."
            }
            Self::ElementNotFound => {
                "Take a snapshot and use a ref, or wait for the element with ogma_browser_wait_for."
            }
            Self::AmbiguousMatch => {
                "Use a ref from a snapshot, or a selector that matches one element."
            }
            Self::OptionNotFound => "Choose one of the listed options.",
            Self::ElementHidden => {
                "Nothing was done. Open whatever holds the element, then try again."
            }
            Self::ElementDisabled => {
                "Nothing was done. Complete what the page requires first, or give a longer \
                 timeout_ms."
            }
            Self::PointerIntercepted => {
                "Nothing was clicked. Dismiss the covering element, then try again."
            }
            Self::NotEditable => "Take a snapshot and choose a field that can be edited.",
            Self::ValueRejected => "Give a value in the form that the field accepts.",
            Self::DialogOpen => "Answer it with ogma_browser_handle_dialog.",
            Self::DialogMismatch => {
                "The dialog is still open. Answer the one that is there, or leave it."
            }
            Self::NoDialog => "Nothing needs answering; go on.",
            Self::HumanTakeoverActive => {
                "Wait for the operator, then call ogma_auth_journey_resume or \
                 ogma_browser_human_takeover_complete."
            }
            Self::Timeout => {
                "The action may still have happened. Take a snapshot before you repeat it."
            }
            Self::NavigationFailed => "Check the URL and that the target is running.",
            Self::UpstreamTls => {
                "The operator can restart the server with --upstream-ca FILE, or --insecure-host \
                 RULE."
            }
            Self::TabClosed => "List the tabs with ogma_browser_get_tabs.",
            Self::BrowserCrashed => "Call ogma_browser_recover. The evidence is kept.",
            Self::PermissionDenied => {
                "Ask the operator to restart the server with the flag named here."
            }
            Self::OutOfScope => {
                "Stay within the scope, or ask the operator to widen it with --scope."
            }
            Self::SecretNotAllowed => {
                "The operator can allow it: sakshi env set NAME --secret with --origin or \
                 --any-field."
            }
            Self::TokenInvalid => "Get a new token from ogma_preview_replay_send.",
            Self::AuthFailed => {
                "Look at the page before you try again: repeated logins can lock the account."
            }
            Self::NotFound => "Use an id that a tool returned in this project.",
            Self::InvalidArgument => "Correct the argument and call again.",
            Self::TooLarge => "Ask for less at a time.",
            Self::JournalUnavailable => {
                "Nothing runs unrecorded. Once the operator has mended the storage, work goes on."
            }
            Self::Internal => {
                "This is a fault in Sakshi. Check ogma_browser_health, and report it if it repeats."
            }
            Self::BrowserUnavailable => {
                "The operator can run `sakshi doctor`, install Chrome, Chromium or Edge, or give \
                 --browser PATH."
            }
            Self::Paused => {
                "Only the operator can resume. You can still read pages and the record."
            }
            Self::OutsideWindow => "Go on when the next window opens.",
            Self::AwaitingApproval => {
                "Do not send it again. Ask the operator to run `sakshi approvals`; \
                 ogma_browser_health lists what still waits."
            }
            Self::ScriptFailed => "Correct the script and call again.",
            Self::Cancelled | Self::Interrupted => {
                "It may have had effects, and is never run again. Look before you repeat it."
            }
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A code, its cause, and the next step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message} {next}")]
pub struct Failure {
    pub code: Code,
    pub message: String,
    pub next: String,
}

impl Failure {
    /// Replaces the usual next step.
    pub fn then(self, next: impl Into<String>) -> Self {
        Self {
            next: next.into(),
            ..self
        }
    }
}
