//! What a front end may write: commands, and notes of the calls that were none.

use serde_json::Value;

use crate::{
    ActionId, ClientId, Command, Draft, Journal, Kind, Result, Ticket, kind, model::Refusal,
};

/// A handle on the journal that gives no way to read it.
#[derive(Clone)]
pub struct CommandSender(Journal);

impl From<Journal> for CommandSender {
    fn from(journal: Journal) -> Self {
        Self(journal)
    }
}

impl CommandSender {
    pub fn submit(&self, command: &Command, client: ClientId) -> Result<Ticket> {
        self.0.submit(command, None, Some(client))
    }

    /// Tells the engine that nobody waits for this action any more.
    pub fn cancel(&self, action: ActionId) {
        self.0.append(Kind::Cancelled { action });
    }

    /// Waits until all that has happened so far can be read.
    pub async fn flush(&self) -> Result<()> {
        self.0.flush().await
    }

    pub fn note_read(&self, tool: &str, arguments: &Value) {
        self.note(kind::Read { tool: tool.into() }.sealing(arguments));
    }

    pub fn note_refusal(&self, tool: &str, refusal: &Refusal) {
        let refused = kind::Refused {
            tool: tool.into(),
            code: refusal.failure.code,
        };
        self.note(refused.sealing(refusal));
    }

    /// While the journal cannot be written there is nothing to read either, and so nothing to note.
    fn note(&self, event: Draft) {
        if self.0.check().is_ok() {
            self.0.append(event);
        }
    }
}
