//! Which recorded answer a cache hit is a copy of.

use std::collections::HashMap;

use sakshi_journal::{ContextId, ExchangeId};

const REMEMBERED: usize = 20_000;

/// The newest whole answer for each URL and version, in each context.
#[derive(Default)]
pub(super) struct CachedAnswers(HashMap<blake3::Hash, ExchangeId>);

fn key(context: ContextId, address: &str, headers: &HashMap<String, String>) -> blake3::Hash {
    let tag = headers
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case("etag"));
    blake3::hash(format!("{context} {address} {}", tag.map_or("", |(_, tag)| tag)).as_bytes())
}

impl CachedAnswers {
    pub fn note(
        &mut self,
        context: ContextId,
        address: &str,
        headers: &HashMap<String, String>,
        exchange: ExchangeId,
    ) {
        if self.0.len() == REMEMBERED {
            self.0.clear();
        }
        self.0.insert(key(context, address, headers), exchange);
    }

    pub fn find(
        &self,
        context: ContextId,
        address: &str,
        headers: &HashMap<String, String>,
    ) -> Option<ExchangeId> {
        self.0.get(&key(context, address, headers)).copied()
    }
}
