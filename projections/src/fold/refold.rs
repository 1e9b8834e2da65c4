//! Folding the journal again from its first event, to check what is stored.

use sakshi_journal::{Result, Seq, StoredIndex, View};
use serde::Serialize;

use crate::Indexer;

#[derive(Debug, Serialize)]
pub struct Refold {
    pub events: Seq,
    pub index_entries: u64,
    /// The stored index and state are exactly what the fold gives.
    pub matches: bool,
    pub stored_index: StoredIndex,
}

/// `progress` gets the events done and their total.
pub fn refold(view: &View, progress: &mut dyn FnMut(Seq, Seq)) -> Result<Refold> {
    let (stored_index, events, index_entries) =
        view.check_stored_index(&mut Indexer::default(), progress)?;
    Ok(Refold {
        events,
        index_entries,
        matches: stored_index == StoredIndex::Matches,
        stored_index,
    })
}
