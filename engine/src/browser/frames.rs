//! A tab's frames, and their navigations.

use std::sync::Arc;

use sakshi_journal::{TabId, kind, model::Address};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Browser,
    cdp::Session,
    links::is_for_another_program,
    network::Network,
    state::{LoadStage, Navigation, Partition, State, Tab},
};

/// A frame that has just been given a new document.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct CommittedFrame {
    id: String,
    parent_id: Option<String>,
    loader_id: String,
    url: String,
    url_fragment: String,
    unreachable_url: Option<String>,
    /// Empty for an address, and for a name such as `localhost`.
    domain_and_registry: String,
}

impl CommittedFrame {
    fn partition(&self, top: Option<&Partition>) -> Option<Partition> {
        let url = url::Url::parse(&self.url)
            .ok()
            .filter(|url| url.scheme().starts_with("http"))?;
        let origin = url.origin().ascii_serialization();
        if let Some(top) = top {
            return Some(Partition {
                origin,
                ..top.clone()
            });
        }
        let domain = match self.domain_and_registry.as_str() {
            "" => url.host_str()?,
            domain => domain,
        };
        Some(Partition {
            top_site: Some(format!("{}://{domain}", url.scheme())),
            ..Partition::of_page(origin)
        })
    }
}

impl Browser {
    /// A tab that the browser opens itself is not paused, and on a busy machine its first document
    /// can arrive before its events are switched on.
    pub(super) fn catch_up_with_first_document(
        self: &Arc<Self>,
        session: &Session,
        session_id: String,
        tab: TabId,
    ) {
        let (browser, session) = (self.clone(), session.clone());
        tokio::spawn(async move {
            let mut answer: Value = session.call("Page.getFrameTree", &json!({})).await.ok()?;
            let frame = CommittedFrame::deserialize(answer["frameTree"]["frame"].take()).ok()?;
            browser.update(|state| {
                let is_unseen = state
                    .tabs
                    .get(&tab)
                    .is_some_and(|tab| tab.page_version == 0);
                if is_unseen && frame.url.starts_with("http") {
                    browser.on_frame_navigated(state, &session_id, tab, frame);
                    // This repeats the events that say how far the document has loaded.
                    session.send_and_forget(
                        "Page.setLifecycleEventsEnabled",
                        json!({"enabled": true}),
                    );
                }
            });
            Some(())
        });
    }

    pub(super) fn on_frame_navigated(
        &self,
        state: &mut State,
        session_id: &str,
        tab: TabId,
        frame: CommittedFrame,
    ) {
        let Some(tab) = state.tabs.get_mut(&tab) else {
            return;
        };
        let main = frame.id == tab.target;
        let first_document = main && tab.page_version == 0;
        // What is left to record is a redirect. A popup's link was recorded as its opener asked.
        let asked = tab
            .frames
            .get_mut(&frame.id)
            .and_then(|known| known.refused_link.take());
        if let Some(url) = &frame.unreachable_url
            && is_for_another_program(url)
            && asked.as_ref() != Some(url)
            && !(first_document && tab.opener.is_some())
        {
            self.record_refused_link(tab, url);
        }
        let partition = frame.partition(tab.top.as_ref().filter(|_| !main));
        if let Some(context) = state.contexts.get_mut(&tab.place.context) {
            context.partitions.extend(partition.clone());
        }
        tab.partitions.extend(partition.clone());
        if main {
            tab.replace_document(&frame.loader_id);
            tab.refused_links = 0;
            tab.top = partition;
            let url = frame
                .unreachable_url
                .unwrap_or_else(|| format!("{}{}", frame.url, frame.url_fragment));
            self.record_navigation(tab, url);
        }
        let known = tab.frames.entry(frame.id.clone()).or_default();
        known.loader.clone_from(&frame.loader_id);
        if frame.parent_id.is_some() {
            known.parent = frame.parent_id;
        }
        if first_document {
            self.on_first_document(state, session_id, &frame.id, &frame.loader_id, &frame.url);
        }
    }

    pub(super) fn record_navigation(&self, tab: &mut Tab, url: String) {
        let (origin, path) = crate::origin::origin_and_path(&url);
        if !tab.offline {
            self.record(
                kind::Navigated {
                    place: tab.place,
                    origin,
                }
                .sealing(&Address(url.clone()))
                .at_path(path),
            );
        }
        tab.url = url;
        tab.page_version += 1;
    }
}

impl Tab {
    /// Forgets one of a session's documents, or all of them.
    pub(super) fn drop_documents(&mut self, session: &str, context: Option<i64>) {
        for frame in self.frames.values_mut() {
            frame
                .document
                .take_if(|document| document.is_in(session, context));
        }
    }

    /// The main frame has committed the document of this loader.
    fn replace_document(&mut self, loader: &str) {
        self.drop_frames_under(&self.target.clone());
        // A navigation with another loader began later, and is still under way.
        self.navigation
            .take_if(|navigation| navigation.loader().is_none_or(|other| other == loader));
        self.stage = LoadStage::Committed;
        self.crashed = false;
        self.chooser = None;
        self.causes.document_replaced();
    }

    /// Ends the load, and with it a navigation that commits nothing: a download, a 204, or one that
    /// was stopped. Returns whether it did.
    pub(super) fn stop_loading(&mut self, network: &Network) -> bool {
        // The old document can stop loading while the new one is about to commit.
        if let Some(loader) = self.navigation.as_ref().and_then(Navigation::loader) {
            let load = network.load(loader);
            if load.status.is_some() && load.error.is_none() {
                return false;
            }
        }
        self.navigation
            .take_if(|navigation| *navigation != Navigation::Requested);
        self.stage = LoadStage::Loaded;
        self.causes.page_loaded();
        true
    }

    /// Forgets a frame and all that are inside it. The main frame itself always stays.
    pub(super) fn drop_frame(&mut self, id: &str) {
        self.drop_frames_under(id);
        if id != self.target {
            self.frames.remove(id);
        }
    }

    fn drop_frames_under(&mut self, root: &str) {
        let mut parents = vec![root.to_owned()];
        while let Some(parent) = parents.pop() {
            parents.extend(
                self.frames
                    .extract_if(|_, frame| frame.parent.as_ref() == Some(&parent))
                    .map(|(id, _)| id),
            );
        }
    }
}
