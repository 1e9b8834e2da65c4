//! Who sent a request, by the credentials that it carried.

use sakshi_journal::{
    Event, ExchangeId, Seq, kind,
    model::{Header, Identity, RequestHead},
};
use schemars::JsonSchema;
use serde::Serialize;

use super::Shown;
use crate::{
    Result,
    credentials::{
        LoginId,
        owners::{Carried, Owners},
        slots,
    },
};

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Sender {
    /// The identity whose credentials it carried. Null if it carried none, unknown ones, or those
    /// of several users.
    pub sent_as: Option<String>,
    /// The users whose credentials it carried, if there are several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(default)]
    pub mixed_credentials: Vec<String>,
}

impl Shown {
    pub(crate) fn owners(&self) -> &Owners {
        &self.masker.known.owners
    }

    /// Of a `Request` event.
    pub fn sender(&self, request: &Event) -> Result<Sender> {
        if !self.has_key() {
            return Ok(Sender::default());
        }
        let head = self.record.payload::<kind::Request>(request)?;
        let mut users = self.users_of(&head, request);
        users.retain(|login| self.owners().name(*login).is_some());
        let mut names: Vec<_> = users
            .into_iter()
            .filter_map(|login| self.name_of(login))
            .collect();
        let mut sender = Sender::default();
        match names.len() {
            0 | 1 => sender.sent_as = names.pop(),
            _ => sender.mixed_credentials = names,
        }
        Ok(sender)
    }

    /// The newest login of each user whose credentials a request carried, newest first.
    pub(crate) fn users_of(&self, head: &RequestHead, request: &Event) -> Vec<LoginId> {
        self.users_with(&Carried::by(self, head), request.seq)
    }

    /// The same for credentials that were carried at a position.
    pub(crate) fn users_with(&self, carried: &[Carried], at: Seq) -> Vec<LoginId> {
        let owners = self.owners();
        let mut users = Vec::new();
        for login in owners.logins(carried, at).into_iter().rev() {
            if users
                .iter()
                .all(|known| !owners.is_same_user(*known, login))
            {
                users.push(login);
            }
        }
        users
    }

    /// The logins whose cookies an answer set.
    pub(crate) fn issued_to(&self, headers: &[Header], at: Seq) -> Vec<LoginId> {
        self.owners().logins(&Carried::issued_by(self, headers), at)
    }

    /// Whether a request carried a credential of this login's user.
    pub fn carried_user(&self, request: ExchangeId, login: Option<LoginId>) -> Result<bool> {
        let event = self.known(request.0)?;
        let users = self.users_of(&self.record.payload::<kind::Request>(&event)?, &event);
        Ok(users
            .into_iter()
            .any(|user| self.is_same_user(Some(user), login)))
    }

    /// The login whose credentials an identity held at a position.
    pub fn login_of(&self, identity: &Identity, at: Seq) -> Option<LoginId> {
        let mut held = Vec::new();
        slots::of_identity(identity, &mut |slot| held.extend(Carried::of(self, &slot)));
        self.owners().logins(&held, at).pop()
    }

    pub fn is_same_user(&self, one: Option<LoginId>, other: Option<LoginId>) -> bool {
        one.zip(other)
            .is_some_and(|(one, other)| self.owners().is_same_user(one, other))
    }

    pub fn name_of(&self, login: LoginId) -> Option<String> {
        self.owners().name(login).map(|name| self.text(name))
    }

    /// Whether a login is known to be another user's than the one with this name and user name.
    pub fn is_someone_else(&self, login: LoginId, name: &str, user: Option<&str>) -> bool {
        let owners = self.owners();
        match owners.user(login).zip(user) {
            Some((known, user)) => !known.eq_ignore_ascii_case(user),
            None => owners.is_captured(login) && owners.name(login) != Some(name),
        }
    }
}
