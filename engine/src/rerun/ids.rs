//! What a rerun has in place of the trace's ids and tokens.

use std::collections::HashMap;

use sakshi_journal::{
    ContextId, Id, Seq, TabId,
    model::{ActionResult, Detail},
};

/// An id is the position of an event, so ids of all kinds fit in one map.
#[derive(Default)]
pub struct IdMap {
    ids: HashMap<Seq, Seq>,
    tokens: HashMap<String, String>,
    /// The tab that came with a context, while no recorded tab has taken it.
    pub spare_tabs: HashMap<ContextId, TabId>,
}

impl IdMap {
    pub fn pair<T: Id>(&mut self, old: T, new: T) {
        self.ids.entry(old.seq()).or_insert(new.seq());
    }

    pub fn get(&self, old: Seq) -> Option<Seq> {
        self.ids.get(&old).copied()
    }

    pub fn token(&self, old: &str) -> Option<&String> {
        self.tokens.get(old)
    }

    pub fn is_taken(&self, new: impl Id) -> bool {
        self.ids.values().any(|taken| *taken == new.seq())
    }

    /// Pairs whatever the two runs of one step made.
    pub fn learn(&mut self, old: &ActionResult, new: &ActionResult) {
        if let Some((old, new)) = old.page.as_ref().zip(new.page.as_ref()) {
            self.pair(old.context_id, new.context_id);
            self.pair(old.tab_id, new.tab_id);
        }
        if let Some((old, new)) = old.popup.zip(new.popup) {
            self.pair(old, new);
        }
        if let Some((old, new)) = old.download.zip(new.download) {
            self.pair(old, new);
        }
        for (old, new) in created_ids(old).into_iter().zip(created_ids(new)) {
            self.ids.entry(old).or_insert(new);
        }
        if let Some((old, new)) = created_token(old).zip(created_token(new)) {
            self.tokens.insert(old.clone(), new.clone());
        }
    }
}

fn created_ids(result: &ActionResult) -> Vec<Seq> {
    match &result.detail {
        Some(Detail::Session { session_id }) => vec![session_id.0],
        Some(Detail::StateCaptured { auth_state_id, .. }) => vec![auth_state_id.0],
        Some(Detail::ProfileCaptured { profile_id, .. }) => vec![profile_id.0],
        Some(Detail::SocketReplayed { ogma_history_id }) => vec![ogma_history_id.0],
        Some(Detail::Download { download_id }) => vec![download_id.0],
        Some(Detail::Matrix { rows, .. }) => rows.iter().map(|row| row.ogma_history_id.0).collect(),
        _ => Vec::new(),
    }
}

fn created_token(result: &ActionResult) -> Option<&String> {
    match &result.detail {
        Some(Detail::Preview {
            confirmation_token, ..
        }) => Some(confirmation_token),
        _ => None,
    }
}
