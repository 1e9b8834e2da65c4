//! Folding the journal again from its first event, to check what is stored.

use sakshi_journal::{Fold, IndexEntry, Result, Seq, View};
use serde::Serialize;

use crate::Folder;

#[derive(Debug, Serialize)]
pub struct Refold {
    pub events: Seq,
    pub index_entries: u64,
    /// The stored index and state are exactly what the fold gives.
    pub matches: bool,
}

/// A count and an order-free keyed hash of a set of entries, so that neither side need be held in
/// memory.
#[derive(Default, PartialEq)]
struct Tally {
    count: u64,
    sum: u64,
}

/// `progress` gets the events done and their total.
pub fn refold(view: &View, progress: &mut dyn FnMut(Seq, Seq)) -> Result<Refold> {
    let hasher = std::hash::RandomState::new();
    let add = |tally: &mut Tally, entry: IndexEntry| {
        tally.count += 1;
        tally.sum = tally.sum.wrapping_add(std::hash::BuildHasher::hash_one(
            &hasher,
            (entry.list, entry.seq),
        ));
    };
    let (mut folder, mut entries, mut folded, mut stored) = (
        Folder::default(),
        Vec::new(),
        Tally::default(),
        Tally::default(),
    );
    for event in view.events(1..=view.position())? {
        let event = event?;
        folder.apply(event.seq, &event.kind, &mut entries);
        // The index is a set, so an entry that is given twice counts once.
        entries.sort_unstable();
        entries.dedup();
        entries.drain(..).for_each(|entry| add(&mut folded, entry));
        if event.seq.is_multiple_of(4096) {
            progress(event.seq, view.position());
        }
    }
    for entry in view.index_entries()? {
        add(&mut stored, entry?);
    }
    Ok(Refold {
        events: view.position(),
        index_entries: folded.count,
        matches: folded == stored && folder.save() == view.state(),
    })
}
