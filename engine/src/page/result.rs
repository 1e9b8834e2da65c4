//! The result of a command that is still running.

use parking_lot::Mutex;
use sakshi_journal::{ActionId, model::ActionResult};

/// The handler and its pages all write to it, so a command that fails or is cancelled still reports
/// what it had done.
pub(crate) struct SharedResult {
    pub(super) action: ActionId,
    result: Mutex<ActionResult>,
}

impl SharedResult {
    pub fn new(action: ActionId) -> Self {
        Self {
            action,
            result: Mutex::default(),
        }
    }

    pub fn edit<T>(&self, change: impl FnOnce(&mut ActionResult) -> T) -> T {
        change(&mut self.result.lock())
    }

    pub fn into_result(self) -> ActionResult {
        self.result.into_inner()
    }
}
