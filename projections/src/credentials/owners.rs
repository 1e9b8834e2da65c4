//! Whose credentials a value is.
//!
//! A *login* is one stay of one user: the cookies and tokens that a context got between logging in
//! and logging out. `learn/logins.rs` finds the facts, and this file answers from them.

use std::{collections::HashMap, sync::Arc};

use sakshi_journal::{
    Seq,
    model::{Header, RequestHead},
};
use serde::{Deserialize, Serialize};

use super::{
    Role,
    names::is_session_cookie,
    shapes::is_distinctive,
    slots::{self, Carrier, Slot},
};
use crate::Envelopes;

/// The position of the event that began a login.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LoginId(pub(crate) Seq);

/// Where a login's name came from. A later kind replaces an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) enum NameSource {
    Context,
    /// A login followed in the same context, so this was only a visitor.
    Visitor,
    Form,
    Capture,
    Profile,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum OwnerFact {
    /// The value with this fingerprint is the login's from `since` on. Without a login, several
    /// users hold it, and it tells nothing.
    Holds {
        value: u64,
        login: Option<LoginId>,
        since: Seq,
    },
    Named {
        login: LoginId,
        name: String,
        source: NameSource,
    },
    /// The user name that was sent with the password.
    LoggedInAs { login: LoginId, user: String },
}

/// From when a value is whose.
type Tenure = (Seq, Option<LoginId>);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Owners {
    holders: Arc<HashMap<u64, Vec<Tenure>>>,
    names: Arc<HashMap<LoginId, (NameSource, String)>>,
    users: Arc<HashMap<LoginId, String>>,
}

/// A value that may tell who sent a request.
pub(crate) struct Carried {
    pub fingerprint: u64,
    /// Absent unless it is a cookie.
    pub cookie: Option<String>,
    /// Unlike `yes` or `admin`, no other user would hold it by chance.
    pub is_distinctive: bool,
    /// It is a token, or a cookie that is named like a session.
    pub is_session: bool,
}

impl Carried {
    pub fn of(journal: &Envelopes, slot: &Slot) -> Option<Self> {
        let is_distinctive = match slot.role()? {
            Role::Authenticates => is_distinctive(slot.value),
            // Some applications know their user by an id alone.
            Role::Identifies if !slot.is_preference() => false,
            Role::Identifies | Role::Csrf | Role::Password => return None,
        };
        let fingerprint = match is_distinctive {
            true => journal.fingerprint(slot.value),
            false => journal.fingerprint(&format!("{}={}", slot.name.to_lowercase(), slot.value)),
        };
        let cookie = (slot.carrier == Carrier::Cookie).then(|| slot.name.to_owned());
        let is_session = cookie.as_deref().is_none_or(is_session_cookie);
        Some(Self {
            fingerprint,
            cookie,
            is_distinctive,
            is_session,
        })
    }

    /// The cookies that an answer sets.
    pub fn issued_by(journal: &Envelopes, headers: &[Header]) -> Vec<Self> {
        let mut issued = Vec::new();
        let each = &mut |slot: Slot| issued.extend(Self::of(journal, &slot));
        for header in headers.iter().filter(|header| header.is("set-cookie")) {
            slots::of_header(Carrier::ResponseHeader, &header.name, &header.text(), each);
        }
        issued
    }

    /// Those in the URL and the headers. A `Referer` names an earlier request's.
    pub fn by(journal: &Envelopes, head: &RequestHead) -> Vec<Self> {
        let mut carried = Vec::new();
        let each = &mut |slot: Slot| carried.extend(Self::of(journal, &slot));
        slots::of_url(&head.url, each);
        for header in head.headers.iter().filter(|header| !header.is("referer")) {
            slots::of_header(Carrier::RequestHeader, &header.name, &header.text(), each);
        }
        carried
    }
}

impl Owners {
    pub fn apply(&mut self, fact: &OwnerFact) {
        match fact.clone() {
            OwnerFact::Holds {
                value,
                login,
                since,
            } => {
                let holders = Arc::make_mut(&mut self.holders).entry(value).or_default();
                holders.retain(|(from, _)| *from < since);
                holders.push((since, login));
            }
            OwnerFact::Named {
                login,
                name,
                source,
            } => {
                if self.name_source(login).is_none_or(|known| known < source) {
                    Arc::make_mut(&mut self.names).insert(login, (source, name));
                }
            }
            OwnerFact::LoggedInAs { login, user } => {
                Arc::make_mut(&mut self.users).insert(login, user);
            }
        }
    }

    pub fn knows(&self, value: &Carried) -> bool {
        self.holders.contains_key(&value.fingerprint)
    }

    pub fn holder(&self, value: &Carried, at: Seq) -> Option<LoginId> {
        let holders = self.holders.get(&value.fingerprint)?;
        holders.iter().rfind(|(since, _)| *since <= at)?.1
    }

    /// The logins whose credentials these are, oldest first.
    pub fn logins(&self, carried: &[Carried], at: Seq) -> Vec<LoginId> {
        let mut logins: Vec<_> = carried
            .iter()
            .filter_map(|value| self.holder(value, at))
            .collect();
        logins.sort();
        logins.dedup();
        logins
    }

    pub fn name_source(&self, login: LoginId) -> Option<NameSource> {
        self.names.get(&login).map(|(source, _)| *source)
    }

    /// Whether it is the stay of somebody who had not logged in.
    pub fn is_visitor(&self, login: LoginId) -> bool {
        self.name_source(login) == Some(NameSource::Visitor)
    }

    pub fn is_captured(&self, login: LoginId) -> bool {
        self.name_source(login) >= Some(NameSource::Capture)
    }

    pub fn name(&self, login: LoginId) -> Option<&str> {
        let (_, name) = self.names.get(&login)?;
        Some(name.as_str()).filter(|name| !name.is_empty())
    }

    pub fn all_names(&self) -> impl Iterator<Item = &str> {
        self.names.values().map(|(_, name)| name.as_str())
    }

    pub fn user(&self, login: LoginId) -> Option<&str> {
        self.users.get(&login).map(String::as_str)
    }

    /// Whether two logins are known to be one user's.
    pub fn is_same_user(&self, one: LoginId, other: LoginId) -> bool {
        match (self.user(one), self.user(other)) {
            (Some(one), Some(other)) => one.eq_ignore_ascii_case(other),
            _ => one == other || self.name(one).is_some() && self.name(one) == self.name(other),
        }
    }
}
