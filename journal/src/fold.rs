//! How projections keep up with the journal without the journal knowing what they mean.

use crate::{Kind, Seq};

/// Says that the event `seq` belongs to the list `list`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct IndexEntry {
    pub list: u64,
    pub seq: Seq,
}

/// A pure fold over envelopes. Its entries and state are committed with the events that made them.
pub trait Fold: Send + 'static {
    /// Stored projections of any other version are thrown away and folded again.
    fn version(&self) -> u32;

    /// Starts from a saved state, or from nothing. Returns false if the state cannot be read.
    fn restore(&mut self, state: Option<&[u8]>) -> bool;

    fn apply(&mut self, seq: Seq, kind: &Kind, entries: &mut Vec<IndexEntry>);

    /// The state, which must stay small however long the history is.
    fn save(&self) -> Vec<u8>;
}
