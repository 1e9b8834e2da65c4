//! Ruling a text out by the true bytes. Masking takes far longer than such a glance, and adds nothing
//! but masks. A glance only says where to look, so it cannot confirm a guess at a credential.

use sakshi_journal::{Event, model::Part};

use super::Shown;
use crate::{Exchange, Result};

const GLANCE_BYTES: usize = 256 << 10;

impl Shown {
    /// Whether a search of the shown body finds the text.
    pub(crate) fn body_holds(&self, exchange: &Exchange, part: Part, text: &str) -> Result<bool> {
        let Some(body) = self.record.body_if_any(exchange, part)? else {
            return Ok(false);
        };
        let mut start = body.start(GLANCE_BYTES);
        start.bytes.make_ascii_lowercase();
        let found = memchr::memmem::find(&start.bytes, text.to_ascii_lowercase().as_bytes());
        if start.is_whole && found.is_none() {
            return Ok(false);
        }
        Ok(!self.body(exchange, part)?.search(text, 0, 1).is_empty())
    }

    /// False if a word, in lower case, is not in an event's open fields, path or payload.
    pub(crate) fn may_store_word(&self, event: &Event, word: &str) -> Result<bool> {
        let mut stored = serde_json::to_string(&event.kind).unwrap_or_default();
        stored.extend(self.record.path(event)?);
        if self.has_key() {
            stored += &self.record.payload_json(event)?;
        }
        // A header's value that is not UTF-8 is stored as a list of numbers.
        Ok(stored.to_lowercase().contains(word) || stored.contains("\",["))
    }
}
