//! The actions that calls wait for, and telling the engine when nobody waits any more.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use sakshi_journal::{ActionId, ClientId, CommandSender};

use crate::clients::Disconnected;

#[derive(Default)]
pub(crate) struct RunningActions(Mutex<BTreeMap<ActionId, (ClientId, CommandSender)>>);

/// Cancels its action if it is dropped before [`Waiting::end`].
pub(crate) struct Waiting<'a> {
    running: &'a RunningActions,
    action: ActionId,
}

impl RunningActions {
    pub fn add(&self, action: ActionId, client: ClientId, sender: &CommandSender) -> Waiting<'_> {
        self.0.lock().insert(action, (client, sender.clone()));
        Waiting {
            running: self,
            action,
        }
    }

    /// A client's running actions.
    pub fn of_client(&self, client: ClientId) -> Vec<ActionId> {
        let running = self.0.lock();
        running
            .iter()
            .filter(|(_, (owner, _))| *owner == client)
            .map(|(action, _)| *action)
            .collect()
    }

    /// Ends a client's calls, and cancels its actions. The newest goes first, since the end of an
    /// action lets the next in its tab's queue begin.
    pub fn disconnect(&self, client: ClientId, disconnected: &Disconnected) {
        // With the lock held, no call that ends can cancel its own action out of turn.
        let mut running = self.0.lock();
        disconnected.0.cancel();
        let of_client = running.extract_if(.., |_, (owner, _)| *owner == client);
        for (action, (_, sender)) in Vec::from_iter(of_client).into_iter().rev() {
            sender.cancel(action);
        }
    }
}

impl Waiting<'_> {
    pub fn end(self) {
        self.running.0.lock().remove(&self.action);
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if let Some((_, sender)) = self.running.0.lock().remove(&self.action) {
            sender.cancel(self.action);
        }
    }
}
