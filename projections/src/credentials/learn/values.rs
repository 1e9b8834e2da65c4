//! Judging one value: whether it is a credential, and how widely it is masked.

use super::{Author, Step};
use crate::credentials::{
    Credential, Extent, Role, names,
    shapes::{is_distinctive, is_distinctive_secret, is_email_address, is_generated, is_prose},
    slots::{Carrier, Slot},
};

/// A longer value is masked only in its place.
const VALUE_BYTES: usize = 16 << 10;

impl Step<'_> {
    pub(super) fn slot(&mut self, slot: &Slot, author: Author) {
        let role = slot.role();
        let value = slot.value;
        if author != Author::Target {
            self.follow_awaited(slot, role);
        }
        let Some(role) = role else {
            if author != Author::Target {
                self.follow_flow(slot, false);
            }
            return;
        };
        let is_credential = match (role, slot.carrier) {
            // The slot of a template.
            _ if value.contains("{{") || value.contains("${") => false,
            // A login cookie may hold only the name of its user.
            (Role::Authenticates, _) if is_email_address(value) => false,
            (Role::Identifies, _) => false,
            (Role::Csrf, carrier) => carrier == Carrier::Cookie && is_distinctive(value),
            (_, Carrier::Cookie) if !names::is_session_cookie(slot.name) => is_generated(value),
            // An answer also has labels and complaints under such names.
            (_, Carrier::Page) if author == Author::Target => {
                is_generated(value) && !value.contains(' ')
            }
            (_, Carrier::Json | Carrier::Pair) if author == Author::Target => {
                is_generated(value) || is_distinctive(value) && !is_prose(value)
            }
            _ => is_distinctive(value),
        };
        if is_credential {
            self.found(value, role, author);
            if let Some(id) = signed_session_id(slot) {
                self.found(id, role, author);
            }
        } else if role == Role::Password && author != Author::Target && !is_distinctive(value) {
            self.add(value, role, Extent::PasswordFields, false);
        }
    }

    pub(super) fn found(&mut self, value: &str, role: Role, author: Author) {
        if value.len() > VALUE_BYTES
            || self
                .learner
                .known
                .contains(&self.key(value, role, &Extent::Everywhere))
        {
            return;
        }
        let masks_paths = author != Author::Agent
            && (author == Author::Target || is_generated(value))
            && !self.is_written_by_agent(value);
        self.add(value, role, Extent::Everywhere, masks_paths);
    }

    pub(super) fn secret(&mut self, value: &str, author: Author) {
        if !is_distinctive_secret(value) {
            return self.add(value, Role::Password, Extent::PasswordFields, false);
        }
        let value = value.trim();
        let by_operator = author == Author::Operator;
        // The search for every spelling finds the plain one too.
        self.learner
            .known
            .insert(self.key(value, Role::Password, &Extent::Everywhere));
        if by_operator {
            // It may be known already, as the agent's.
            self.learner
                .known
                .remove(&self.key(value, Role::Password, &Extent::EverySpelling));
        }
        self.add(value, Role::Password, Extent::EverySpelling, by_operator);
    }

    pub(super) fn add(&mut self, value: &str, role: Role, extent: Extent, masks_paths: bool) {
        if self.learner.known.insert(self.key(value, role, &extent)) {
            self.learner.credentials.push(Credential {
                learned_at: self.event.seq,
                value: value.into(),
                role,
                extent,
                masks_paths,
            });
        }
    }

    fn key(&self, value: &str, role: Role, extent: &Extent) -> u64 {
        self.record
            .fingerprint(&format!("{role:?} {extent:?} {value}"))
    }
}

/// Express writes a session's cookie as `s:ID.SIGNATURE`, and its pages and logs show the id alone.
fn signed_session_id<'a>(slot: &Slot<'a>) -> Option<&'a str> {
    let (id, _) = slot.value.strip_prefix("s:")?.rsplit_once('.')?;
    let is_session = slot.carrier == Carrier::Cookie && names::is_session_cookie(slot.name);
    (is_session && is_generated(id)).then_some(id)
}
