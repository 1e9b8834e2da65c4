//! Compares the stored index with what the events fold to, without holding either in memory.

use std::hash::{BuildHasher, RandomState};

use redb::ReadableTable;

use super::{Snapshot, guarded, index};
use crate::{Event, Fold, IndexEntry, Result, Seq};

/// How the stored index stands to the events.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredIndex {
    Matches,
    /// Another release made it, or its rebuilding was cut short. The next writer rebuilds it.
    Outdated,
    /// It was changed or damaged.
    Differs,
}

pub(crate) struct IndexCheck<'a> {
    fold: &'a mut dyn Fold,
    position: Seq,
    entries: Vec<IndexEntry>,
    hasher: RandomState,
    folded: SetDigest,
}

/// A count, and an order-free hash under a key that nobody else knows.
#[derive(Default, PartialEq)]
struct SetDigest {
    count: u64,
    sum: u64,
}

impl SetDigest {
    fn add(&mut self, hasher: &RandomState, key: u128) {
        self.count += 1;
        self.sum = self.sum.wrapping_add(hasher.hash_one(key));
    }
}

impl<'a> IndexCheck<'a> {
    pub fn new(fold: &'a mut dyn Fold) -> Self {
        fold.restore(None);
        Self {
            fold,
            position: 0,
            entries: Vec::new(),
            hasher: RandomState::new(),
            folded: SetDigest::default(),
        }
    }

    /// Takes the next event, or starts again with the first.
    pub fn add(&mut self, event: &Event) {
        if event.seq == 1 {
            self.fold.restore(None);
            self.folded = SetDigest::default();
        }
        self.position = event.seq;
        self.fold.apply(event.seq, &event.kind, &mut self.entries);
        // The index is a set, so an entry that is given twice counts once.
        self.entries.sort_unstable();
        self.entries.dedup();
        for entry in self.entries.drain(..) {
            self.folded
                .add(&self.hasher, index::key(entry.list, entry.seq));
        }
    }

    pub fn entries(&self) -> u64 {
        self.folded.count
    }

    pub fn compare(&self, snapshot: &Snapshot) -> StoredIndex {
        guarded(|| self.try_compare(snapshot)).unwrap_or(StoredIndex::Differs)
    }

    fn try_compare(&self, snapshot: &Snapshot) -> Result<StoredIndex> {
        let saved = index::saved(&snapshot.transaction)?.unwrap_or_default();
        if saved.version != self.fold.version() || saved.position < self.position {
            return Ok(StoredIndex::Outdated);
        }
        let mut stored = SetDigest::default();
        let table = snapshot.transaction.open_table(index::INDEX)?;
        let mut previous = None;
        for row in table.iter()? {
            let key = row?.0.value();
            // A scan would find an entry that a search for its key passes by.
            if previous.replace(key) >= Some(key) || table.get(key)?.is_none() {
                return Ok(StoredIndex::Differs);
            }
            stored.add(&self.hasher, key);
        }
        let is_same = stored == self.folded
            && saved.position == self.position
            && saved.state == self.fold.save();
        Ok(if is_same {
            StoredIndex::Matches
        } else {
            StoredIndex::Differs
        })
    }
}
