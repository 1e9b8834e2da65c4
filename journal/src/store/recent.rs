//! What a view has just read. A query reads an exchange's few events several times in a row.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Result, Seq};

const SLOTS: usize = 128;

type Slot<T> = Mutex<Option<(Seq, Arc<T>)>>;

/// Each event has one place, which a later one takes over.
pub(super) struct Recent<T>([Slot<T>; SLOTS]);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Mutex::new(None)))
    }
}

impl<T> Recent<T> {
    /// `is_small` says whether a value that had to be read is kept.
    pub fn get_or_read(
        &self,
        seq: Seq,
        read: impl FnOnce() -> Result<T>,
        is_small: impl FnOnce(&T) -> bool,
    ) -> Result<Arc<T>> {
        let slot = &self.0[seq as usize % SLOTS];
        if let Some((_, value)) = slot.lock().as_ref().filter(|(kept, _)| *kept == seq) {
            return Ok(value.clone());
        }
        let value = Arc::new(read()?);
        if is_small(&value) {
            *slot.lock() = Some((seq, value.clone()));
        }
        Ok(value)
    }
}
