//! Whether a page reacted to input that has no result of its own.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use sakshi_journal::Failure;
use serde::Deserialize;
use serde_json::json;
use tokio::time::timeout;

use super::Page;
use crate::browser::{document::Document, state::State};

/// A stuck frame must not hold up the others.
const FRAME_TIMEOUT: Duration = Duration::from_secs(1);
/// Before a page is said to have done nothing, it gets this long to send something.
const LATE_REQUEST: Duration = Duration::from_millis(400);

pub(crate) struct WatchedDocuments(Vec<Arc<Document>>);

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Reaction {
    /// It shows something else now, or has gone.
    pub is_changed: bool,
    /// It did something, if only for a moment, or its selection has changed.
    pub is_stirred: bool,
    pub has_drop: bool,
    /// What it draws there cannot be seen.
    pub has_canvas: bool,
}

impl Page<'_> {
    pub async fn watch_reaction(&self) -> Result<WatchedDocuments, Failure> {
        let documents: Vec<_> = self.with_tab(|tab| tab.documents().cloned().collect())?;
        let calls = documents.iter().map(|document| {
            timeout(
                FRAME_TIMEOUT,
                document.call_script::<()>("watchReaction", json!([])),
            )
        });
        join_all(calls).await;
        Ok(WatchedDocuments(documents))
    }

    pub async fn reaction(&self, WatchedDocuments(documents): WatchedDocuments) -> Reaction {
        let calls = documents.iter().map(|document| {
            timeout(
                FRAME_TIMEOUT,
                document.call_script::<Reaction>("endReaction", json!([])),
            )
        });
        let mut all = Reaction::default();
        for answer in join_all(calls).await {
            let Ok(Ok(one)) = answer else {
                all.is_changed = true;
                continue;
            };
            all.is_changed |= one.is_changed;
            all.is_stirred |= one.is_stirred;
            all.has_drop |= one.has_drop;
            all.has_canvas |= one.has_canvas;
        }
        all
    }

    /// Whether the tab has begun a request during this action, or does in a moment. One with a
    /// WebSocket may have sent anything.
    pub async fn has_sent_something(&self) -> bool {
        let has_sent = |state: &mut State| {
            state
                .network
                .may_have_sent_since(self.place.tab, self.result.action.0)
                .then_some(())
        };
        timeout(LATE_REQUEST, self.browser.wait_until(has_sent))
            .await
            .is_ok()
    }
}
