//! Secrets, and everything that makes a browser context somebody.

use serde::{Deserialize, Serialize};

use super::words;
use crate::{JourneyId, TraceId};

/// A project variable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub value: String,
    /// Where a secret may be typed or sent. Empty means anywhere in scope.
    pub origins: Vec<String>,
    /// A secret may go into fields other than password fields.
    pub any_field: bool,
}

/// Why an identity was captured. All uses share one sealed type.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeptAs {
    State,
    Profile,
    Journey(JourneyId),
    /// What a trace began with, so that it can be rerun.
    Trace(TraceId),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    /// Where the context's tab stood.
    pub url: String,
    pub cookies: Vec<Cookie>,
    pub storage: Vec<OriginStorage>,
    pub tokens: Vec<Token>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cookie {
    pub name: String,
    pub value: String,
    /// Starts with a dot if subdomains get the cookie too.
    pub domain: String,
    pub path: String,
    /// Seconds since 1970; negative for a session cookie.
    pub expires: f64,
    pub http_only: bool,
    pub secure: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub same_site: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition_key: Option<serde_json::Value>,
}

/// Local storage, session storage and IndexedDB of one origin, as the page script exports them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OriginStorage {
    pub origin: String,
    pub data: String,
}

/// A bearer or CSRF token that an identity uses at one origin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Token {
    pub origin: String,
    pub source: TokenSource,
    pub name: String,
    pub value: String,
}

/// A context's whole cookie jar after a change, and the names that changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CookieChange {
    pub set: Vec<String>,
    pub removed: Vec<String>,
    pub jar: Vec<Cookie>,
}

/// Names a one-time code without holding it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UsedCode {
    /// The fingerprint of its seed.
    pub seed: u64,
    /// The number of its period since 1970.
    pub period: u64,
}

words! {
    TakeoverEnd { ByAgent, ByOperator, TabClosed, BrowserEnded, ServerEnded }
    TokenSource { Header, Field, Meta }
    LoginMethod { CurrentSession, RestoredState, Login }
    LoginStage { Started, PasswordEntered, Verified, Failed }
}
