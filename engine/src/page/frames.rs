//! Walking between a tab's documents: down into frames, and up to their parents.

use std::sync::Arc;

use sakshi_journal::{Code, Failure};

use super::Page;
use crate::browser::document::{Document, Obstacle};

impl Page<'_> {
    pub(super) fn child_document(&self, frame: &str) -> Result<Arc<Document>, Obstacle> {
        let loading = || Obstacle {
            retry: true,
            ..Code::ElementNotFound
                .because("The element's frame has not loaded.")
                .into()
        };
        self.with_tab(|tab| tab.document(frame))?
            .ok_or_else(loading)
    }

    pub fn child_frames(&self, document: &Document) -> Vec<String> {
        self.with_tab(|tab| tab.child_frames(&document.frame))
            .unwrap_or_default()
    }

    /// The documents around this one, innermost first, each with the id of its child on the way.
    pub fn ancestors(&self, document: &Document) -> Result<Vec<(Arc<Document>, String)>, Failure> {
        self.with_tab(|tab| {
            let mut chain = Vec::new();
            let mut child = document.frame.clone();
            while child != tab.target && chain.len() < tab.frames.len() {
                let parent = tab.document(tab.frames.get(&child)?.parent.as_ref()?)?;
                chain.push((
                    parent.clone(),
                    std::mem::replace(&mut child, parent.frame.clone()),
                ));
            }
            Some(chain)
        })?
        .ok_or_else(|| Code::StaleSnapshot.because("The element's frame is no longer in the page."))
    }
}
