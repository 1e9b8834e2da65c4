//! A growing set of values to search for. A search structure cannot be extended, so new values
//! form a small batch of their own, and batches of like size are merged.

use std::{ops::Range, sync::Arc};

use crate::credentials::Credential;

/// Each batch is at least this many times the size of the next, so there are only a few.
const GROWTH: usize = 4;
/// A batch of this size is merged no further, which bounds the time that one merge takes.
const LARGEST: usize = 1 << 15;

/// Searches for a fixed set of values.
pub(super) trait Finder {
    fn new(credentials: &[Arc<Credential>]) -> Self;

    /// Passes on every place where one of the values stands, those that overlap included.
    fn find(&self, text: &[u8], each: &mut dyn FnMut(Range<usize>, &Credential));
}

struct Batch<F> {
    credentials: Vec<Arc<Credential>>,
    finder: F,
}

/// Cheap to clone, and a clone does not see what is added later.
pub(super) struct Batches<F>(Vec<Arc<Batch<F>>>);

impl<F> Default for Batches<F> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<F> Clone for Batches<F> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<F: Finder> Batches<F> {
    pub fn extend(&mut self, new: &[Arc<Credential>]) {
        for new in new.chunks(LARGEST) {
            let mut credentials = new.to_vec();
            while let Some(last) = self
                .0
                .pop_if(|last| last.credentials.len() < LARGEST.min(credentials.len() * GROWTH))
            {
                credentials.extend_from_slice(&last.credentials);
            }
            let finder = F::new(&credentials);
            self.0.push(Arc::new(Batch {
                credentials,
                finder,
            }));
        }
    }

    pub fn find(&self, text: &[u8], each: &mut dyn FnMut(Range<usize>, &Credential)) {
        for batch in &self.0 {
            batch.finder.find(text, each);
        }
    }
}
