//! Numbering the element refs that snapshots give out.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sakshi_journal::Ref;

/// The count carries over restarts, so a ref never comes to mean another element.
pub(crate) struct RefCounter(AtomicU64);

impl RefCounter {
    pub fn after(last: u64) -> Self {
        Self(AtomicU64::new(last))
    }

    pub(super) fn next(&self) -> Ref {
        Ref(self.0.fetch_add(1, Relaxed) + 1)
    }

    pub(super) fn last(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
