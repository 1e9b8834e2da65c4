//! Whether an identity got something that is the original user's, or made their change.
//!
//! How alike two answers are says nothing of that. `private` finds the values that are the original
//! user's own, `read` and `write` judge, and `session` tells whether a refusal can be believed.

mod effect;
mod familiar;
mod private;
mod public;
mod read;
mod selection;
mod session;
mod write;

pub use effect::{ReadBack, read_backs};
pub use familiar::{Familiar, Owner};
pub use public::{Public, Publicity};
pub use read::{ReadTrial, judge_read};
use sakshi_journal::model::{Access, AccessVerdict};
pub use selection::{Selection, is_expected, select_for_review};
pub use session::{Session, login_probes};
pub use write::{WriteTrial, judge_write};

use super::{answer::Answer, visits::Visit};
use crate::credentials::Doubts;

/// Raise this whenever a verdict could change. Rule 1 compared the words of two answers.
pub const RULE: u32 = 2;

const IF_MEANT: &str = "say in `expected` if that is meant";
const NO_CREDENTIALS: &str =
    "the original carried no credential that Sakshi knows, so nothing was swapped";

/// What reads and writes are both judged by.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub original: &'a Visit,
    /// The original's decoded body.
    pub request_body: &'a [u8],
    pub request_type: &'a str,
    /// The answer that it got, unless it was held.
    pub recorded: Option<&'a Answer>,
    pub owner: &'a Owner,
    /// The other identity's answer.
    pub answer: &'a Answer,
    pub familiar: &'a Familiar,
    pub public: &'a Public,
    pub is_anonymous: bool,
    pub doubts: &'a Doubts,
    /// Text that only the original user may see.
    pub markers: &'a [String],
    /// In a retest, the values that were exposed before.
    pub earlier: &'a [String],
}

#[derive(Clone, Debug)]
pub struct Judgement {
    pub access: Access,
    pub verdict: AccessVerdict,
    pub reason: String,
    /// The true values that decided it, each with a shorter part to quote if the whole cannot be.
    pub values: Vec<[String; 2]>,
    pub withheld: usize,
    /// The answer itself shows that the identity was recognised.
    pub shows_login: bool,
}

impl Judgement {
    fn new(access: Access, verdict: AccessVerdict, reason: impl Into<String>) -> Self {
        Self {
            access,
            verdict,
            reason: reason.into(),
            values: Vec::new(),
            withheld: 0,
            shows_login: false,
        }
    }

    fn exposed(reason: impl Into<String>) -> Self {
        Self::new(Access::Exposed, AccessVerdict::SameAsOriginal, reason)
    }

    pub fn unclear(reason: impl Into<String>) -> Self {
        Self::new(Access::Unclear, AccessVerdict::Differs, reason)
    }

    fn quoting(mut self, values: Vec<[String; 2]>) -> Self {
        if self.access != Access::Protected {
            self.values = values;
        }
        self
    }

    /// For a row that carried a credential of the original user's, whatever it got.
    pub fn of_own_user(self) -> Self {
        let verdict = if self.access == Access::Exposed {
            self.verdict
        } else {
            AccessVerdict::Differs
        };
        Self::new(
            Access::Unclear,
            verdict,
            "it is the original user, or holds one of their credentials",
        )
    }

    /// An identity that is not logged in is refused everything, which says nothing of its access.
    pub fn given_session(self, session: Session) -> Self {
        match session {
            Session::Live | Session::Unknown if self.access != Access::Protected => self,
            _ if self.access == Access::Exposed => self,
            Session::Live => self,
            Session::Unknown if self.shows_login => self,
            Session::Unknown => Self::unclear(
                "nothing shows that it is logged in; open a page as this user that needs a login",
            ),
            Session::Ended => Self::new(
                Access::Unclear,
                AccessVerdict::LoggedOut,
                "its login has ended; log in and capture the profile again, or give it a journey",
            ),
        }
    }
}

impl Trial<'_> {
    /// It got nothing and changed nothing. That is `protected`, if the request was a fair try.
    fn nothing_gained(&self, usual: &Answer, reason: &str) -> Judgement {
        let Self { answer, doubts, .. } = *self;
        let status = answer.status;
        let asks_for_login = answer.asks_for_login(usual);
        let is_stopped_at_login = self.is_anonymous && asks_for_login;
        let blames_csrf = answer.names_csrf && !usual.names_csrf
            || doubts.lacks_csrf_token && !answer.ends_like(usual);
        if let Some(kind) = &doubts.lacks {
            return Judgement::unclear(format!(
                "the original used a credential of which it has none: a {kind}"
            ));
        }
        if blames_csrf && !is_stopped_at_login {
            let advice = match doubts.lacks_csrf_token {
                true => "; it has none, so open a page with a form as this user",
                false => "",
            };
            let reason = format!(
                "the {status} may be about the CSRF token, so access was not tested{advice}"
            );
            return Judgement::new(Access::Unclear, AccessVerdict::CsrfRejected, reason);
        }
        if answer.is_failure() {
            return Judgement::unclear(format!(
                "the {status} is no decision: the target failed, is busy, or answers later"
            ));
        }
        if answer.leads_to_hurdle() && !usual.leads_to_hurdle() && !self.is_anonymous {
            return Judgement::unclear(format!(
                "the {status} leads to a step that this user must take first; take it, and try again"
            ));
        }
        if let Some(value) = doubts.unsure.as_ref().filter(|_| answer.is_success()) {
            return Judgement::unclear(format!(
                "{value} was swapped too, and may say which data is asked for"
            ));
        }
        let verdict = if is_stopped_at_login {
            AccessVerdict::LoggedOut
        } else if asks_for_login || answer.is_refusal() {
            AccessVerdict::Denied
        } else {
            AccessVerdict::Differs
        };
        Judgement::new(Access::Protected, verdict, format!("{status}: {reason}"))
    }
}
