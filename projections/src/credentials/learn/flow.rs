//! Learning from where a value travels, when its name and its shape say nothing.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Author, Step};
use crate::credentials::{
    Extent, Role, names,
    shapes::{is_generated, is_identifier},
    slots::{Carrier, Slot},
};

/// Bounds on what is remembered.
const AWAITED_SECRETS: usize = 24;
const FLOWING_VALUES: usize = 50_000;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Flows {
    /// Word-like secrets that were typed, and that no request has carried yet.
    awaited: Vec<String>,
    /// The fingerprints of generated values without a telling name, in requests and in storage.
    carried: HashSet<u64>,
    stored: HashSet<u64>,
}

/// An awaited secret in a request.
pub(super) struct Arrival {
    secret: String,
    /// Absent if the field is known as a credential's place.
    field: Option<String>,
}

impl Step<'_> {
    pub(super) fn await_secret(&mut self, secret: String) {
        let awaited = &mut self.learner.flows.awaited;
        if !awaited.contains(&secret) {
            awaited.insert(0, secret);
            awaited.truncate(AWAITED_SECRETS);
        }
    }

    pub(super) fn follow_awaited(&mut self, slot: &Slot, role: Option<Role>) {
        let is_awaited = self
            .learner
            .flows
            .awaited
            .iter()
            .any(|secret| secret == slot.value);
        if is_awaited
            && slot.carrier != Carrier::Cookie
            && (role.is_some() || !names::is_user_name(slot.name))
        {
            let field = role.is_none().then(|| slot.name.to_owned());
            self.arrivals.push(Arrival {
                secret: slot.value.into(),
                field,
            });
        }
    }

    /// A word-like password cannot be masked everywhere, so its place is learned as it is sent.
    /// If a password field holds it, the same word in another field is a coincidence.
    pub(super) fn learn_places(&mut self) {
        let arrivals = std::mem::take(&mut self.arrivals);
        for Arrival { secret, field } in &arrivals {
            let has_place = arrivals
                .iter()
                .any(|other| other.secret == *secret && other.field.is_none());
            if let Some(field) = field.clone().filter(|_| !has_place) {
                self.add(secret, Role::Password, Extent::NamedField(field), false);
            }
            if self.is_submission {
                self.learner
                    .flows
                    .awaited
                    .retain(|awaited| awaited != secret);
            }
        }
    }

    /// What an identity keeps in its storage and sends with its requests is a credential, unless
    /// it is an id.
    pub(super) fn follow_flow(&mut self, slot: &Slot, is_stored: bool) {
        let Slot { name, value, .. } = *slot;
        if !is_generated(value)
            || value.contains(['{', ' '])
            || is_identifier(value)
            || names::is_id_name(name)
        {
            return;
        }
        let Flows {
            carried, stored, ..
        } = &mut self.learner.flows;
        let (own, other) = if is_stored {
            (stored, carried)
        } else {
            (carried, stored)
        };
        let fingerprint = self.record.fingerprint(value);
        if own.len() == FLOWING_VALUES {
            own.clear();
        }
        own.insert(fingerprint);
        if other.contains(&fingerprint) {
            self.found(value, Role::Authenticates, Author::Client);
        }
    }
}
