//! What counts as a credential, and the registry of the values that the record shows to be one.
//!
//! A value is learned from its place (`slots`, `names`) or from its flow (`learn`). Its shape
//! (`shapes`) decides whether it can be told from ordinary text, and so is masked everywhere.

mod learn;
pub(crate) mod names;
pub(crate) mod owners;
mod placement;
mod rotation;
pub(crate) mod shapes;
pub(crate) mod slots;
mod swap;
mod wallet;

pub(crate) use learn::Learner;
pub use names::{header_role, is_csrf_name, role_of_name};
pub use owners::LoginId;
pub use placement::is_masked_by_place;
pub use rotation::Renewed;
use sakshi_journal::Seq;
use serde::{Deserialize, Serialize};
pub use shapes::{is_code, is_distinctive_secret};
pub use swap::{Doubts, Party, Swapped, swap};
pub use wallet::Wallet;

/// What a value does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    /// A password or a secret variable. It authenticates, and only `--unmasked` shows it.
    Password,
    /// A session cookie or a token. It is masked, and swapped for another identity's.
    Authenticates,
    /// It is swapped. It is masked only if a cookie holds it, as every cookie is.
    Csrf,
    /// A user id, a tenant or a theme. To swap it would change what is asked for.
    Identifies,
}

/// Where a learned value is masked.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Extent {
    /// Wherever it stands, with or without escapes.
    Everywhere,
    /// Also in base64, hex and other charsets. That search is dear, so it is for typed secrets.
    EverySpelling,
    /// In the password fields of answers. Those of requests are masked whatever they hold.
    PasswordFields,
    /// In request fields of this name, which is where the page put it when it was typed.
    NamedField(String),
    /// As the whole value of any field of a page or a request, since the operator lets it go there.
    AnyField,
    /// The value is a URL that was asked for in a takeover. Every value of its query is masked.
    OperatorUrl,
    /// The WebSocket message, console line or dialog at `learned_at`, which is of a takeover.
    OperatorMessage,
}

/// A value that the record has shown to be a credential.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Credential {
    /// The event that showed it.
    pub learned_at: Seq,
    pub value: String,
    pub role: Role,
    pub extent: Extent,
    /// False for whatever the agent may have chosen, so that it cannot hide its own requests.
    pub masks_paths: bool,
}
