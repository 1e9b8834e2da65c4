//! Whether an identity is logged in right now.
//!
//! One of its own earlier reads is sent again, as it and as nobody. It is logged in if it still
//! gets what it got then, and nobody does not.

use std::collections::HashSet;

use sakshi_journal::model::Source;

use crate::verdict::{
    answer::{Answer, Weight},
    visits::Visit,
};

/// How many reads are tried before giving up.
const PROBES: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Session {
    Live,
    Ended,
    /// No read of its own needs a login.
    Unknown,
}

impl Session {
    pub fn shown_by(then: &Answer, now: &Answer, nobody: &Answer) -> Self {
        let public = nobody.keys();
        let kept = now.keys();
        let counted = then
            .values
            .all
            .iter()
            .filter(|value| value.weight != Weight::Label);
        let own: Vec<u64> = counted
            .map(|value| value.key)
            .chain(then.opaque)
            .filter(|key| !public.contains(key))
            .collect();
        let still_given = own.iter().filter(|key| kept.contains(key)).count();
        let needs_login = !nobody.ends_like(then);
        if now.is_failure() || nobody.is_failure() {
            Self::Unknown
        } else if !now.ends_like(then) {
            Self::Ended
        } else if still_given > 0 && 2 * still_given >= own.len() || needs_login && own.is_empty() {
            Self::Live
        } else {
            Self::Unknown
        }
    }
}

/// The reads that may show whether a user is logged in to the site of `original`, likeliest first.
/// `own` are their requests.
pub fn login_probes<'a>(
    own: impl DoubleEndedIterator<Item = &'a Visit>,
    original: &Visit,
) -> Vec<&'a Visit> {
    let mut seen = HashSet::new();
    let is_probe = |visit: &&Visit| {
        visit.is_good_read()
            && visit.exchange.status == Some(200)
            && visit.exchange.fault.is_none()
            && visit.url.host() == original.url.host()
            && seen.insert(visit.url.path().to_owned())
    };
    let mut probes: Vec<_> = own.rev().filter(is_probe).collect();
    // Pages and an API may each have a login of their own.
    probes.sort_by_key(|visit| {
        let is_own_place = ["me", "user", "account", "profile", "settings", "dashboard"]
            .iter()
            .any(|word| visit.url.path().split('/').any(|segment| segment == *word));
        (
            visit.url.port() != original.url.port(),
            visit.has_token != original.has_token,
            !is_own_place,
            visit.exchange.source == Source::Replay,
            visit.url.query().is_some(),
        )
    });
    probes.truncate(PROBES);
    probes
}
