//! What verification found.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Seq, SignerKey};

/// What stands behind a range of events.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    /// A checkpoint kept elsewhere: not even the key's holder can have changed them since.
    Matched,
    Signed,
    /// Chained, but no signature can be reached from them: a crash in format 1 or damage follows.
    Unsigned,
    /// A later writer found them unsigned. Its signatures say nothing of them, for good.
    Unproven,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProvenRange {
    pub from: Seq,
    pub to: Seq,
    pub proof: Proof,
    pub signer: Option<SignerKey>,
}

/// The first thing that is wrong.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Breach {
    /// The first event that cannot be trusted, where one can be named.
    pub event: Option<Seq>,
    pub cause: String,
    /// The events up to this one still verify.
    pub intact: Seq,
}

impl Breach {
    pub(crate) fn at(event: Seq, cause: impl Into<String>) -> Self {
        Self {
            event: Some(event),
            cause: cause.into(),
            intact: event - 1,
        }
    }

    /// Damage that is in no event.
    pub(crate) fn beside_events(intact: Seq, cause: impl Into<String>) -> Self {
        Self {
            event: None,
            cause: cause.into(),
            intact,
        }
    }
}

/// Follows a word such as "damaged" or "failed", so that every command says the same.
impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(event) = self.event {
            write!(f, " at event {event}")?;
        }
        write!(f, ": {}.", self.cause)?;
        match (self.event, self.intact) {
            (_, 0) => Ok(()),
            (None, all) => write!(f, " All {all} events are intact."),
            (Some(_), last) => write!(f, " Only events 1 to {last} can be read."),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Integrity {
    pub journal: String,
    pub events: Seq,
    pub ranges: Vec<ProvenRange>,
    pub shredded: bool,
    pub breach: Option<Breach>,
}

impl Integrity {
    /// What holds for the events `from` to `to`. A breach is kept, wherever it is.
    pub fn within(mut self, from: Seq, to: Seq) -> Self {
        self.shredded &= to >= self.events;
        self.events = to;
        self.ranges.retain_mut(|range| {
            range.from = range.from.max(from);
            range.to = range.to.min(to);
            range.from <= range.to
        });
        self
    }
}
