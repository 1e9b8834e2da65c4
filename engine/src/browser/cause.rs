//! Gathering the evidence that ties a tab's requests and console lines to the action running in it.

use std::collections::{BTreeSet, HashSet};

use sakshi_journal::{
    ActionId, DownloadId, Seq, TabId,
    model::{Evidence, Link},
};

use super::initiator::Initiator;

const MAX_IDLE_INITIATORS: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    /// Finding the element and waiting for it: nothing has been done yet.
    Preparing,
    Dispatching,
    Settling,
}

/// The action that runs in a tab, and what has come of it so far.
pub(crate) struct Activity {
    pub action: ActionId,
    pub phase: Phase,
    /// The main frame began to navigate.
    pub navigated: bool,
    /// The requests to wait for that have not ended, and how many there have been.
    pub awaited: BTreeSet<Seq>,
    pub awaited_ever: usize,
    pub popup: Option<TabId>,
    pub popup_announced: bool,
    /// The popup was given an address, so it is not meant to stay blank.
    pub popup_loads: bool,
    pub download: Option<DownloadId>,
    pub download_announced: bool,
    /// The frames that asked to navigate while the input was dispatched.
    frames: HashSet<String>,
    roots: HashSet<String>,
}

/// What one tab knows that can tie a request or a console line to an action.
#[derive(Default)]
pub(crate) struct Causes {
    pub activity: Option<Activity>,
    /// The loads that an action began and that are still under way, by loader id.
    loads: Vec<(String, ActionId)>,
    /// The action that opened this tab, until its first navigation starts.
    opened_by: Option<ActionId>,
    /// The initiators of this document that have fired while no action ran.
    idle: HashSet<u64>,
    /// The handlers that issued something for the last action. What descends from them may come
    /// after its end.
    trailing: Option<(ActionId, HashSet<String>)>,
}

impl Causes {
    pub fn begin(&mut self, action: ActionId) {
        self.activity = Some(Activity {
            action,
            phase: Phase::Preparing,
            navigated: false,
            awaited: BTreeSet::new(),
            awaited_ever: 0,
            popup: None,
            popup_announced: false,
            popup_loads: false,
            download: None,
            download_announced: false,
            frames: HashSet::new(),
            roots: HashSet::new(),
        });
    }

    /// The running action, once it has done something.
    pub fn acting(&mut self) -> Option<&mut Activity> {
        self.activity
            .as_mut()
            .filter(|activity| activity.phase != Phase::Preparing)
    }

    pub fn action(&self) -> Option<ActionId> {
        self.activity.as_ref().map(|activity| activity.action)
    }

    pub fn expects_popup(&self) -> bool {
        self.activity.as_ref().is_some_and(|activity| {
            activity.popup.is_none()
                && (activity.popup_announced || activity.phase == Phase::Dispatching)
        })
    }

    pub fn popup_announced(&mut self, url: &str) {
        if let Some(activity) = self.acting() {
            activity.popup_announced = true;
            activity.popup_loads |= url.starts_with("http");
        }
    }

    /// Returns the new tab's own evidence.
    pub fn popup_opened(&mut self, popup: TabId) -> Self {
        let opened_by = self.acting().map(|activity| {
            activity.popup.get_or_insert(popup);
            activity.action
        });
        Self {
            opened_by,
            ..Self::default()
        }
    }

    pub fn navigation_requested(&mut self, frame: &str, main: bool) {
        if let Some(activity) = self.acting() {
            activity.navigated |= main;
            if activity.phase == Phase::Dispatching {
                activity.frames.insert(frame.into());
            }
        }
    }

    pub fn navigation_started(&mut self, frame: &str, loader: &str, main: bool) {
        let began = self.acting().and_then(|activity| {
            activity.navigated |= main;
            (activity.phase == Phase::Dispatching || activity.frames.remove(frame))
                .then_some(activity.action)
        });
        if let Some(action) = began.or(self.opened_by.take()) {
            self.loads.push((loader.into(), action));
        }
    }

    pub fn document_replaced(&mut self) {
        self.idle.clear();
        self.trailing = None;
    }

    pub fn page_loaded(&mut self) {
        let running = self.action();
        self.loads.retain(|(_, action)| Some(*action) == running);
    }

    /// Ends the running action. Its loads end with it, unless the page is still loading.
    pub fn end(&mut self, loading: bool) -> Option<Activity> {
        if !loading {
            self.loads.clear();
        }
        let mut activity = self.activity.take()?;
        if activity.phase != Phase::Preparing {
            self.trailing = Some((activity.action, std::mem::take(&mut activity.roots)));
        }
        Some(activity)
    }

    /// A frame's own load follows from whatever caused its document's request.
    pub fn load_began(&mut self, loader: &str, evidence: Evidence) {
        if let Evidence {
            action: Some(action),
            link: Some(_),
            ..
        } = evidence
            && self.loads.iter().all(|(known, _)| known != loader)
        {
            self.loads.push((loader.into(), action));
        }
    }

    /// Timers are left out: one that an action started may be a poll from then on.
    fn trailing_cause(&self, initiator: &Initiator) -> Option<ActionId> {
        let (action, roots) = self.trailing.as_ref()?;
        (initiator.deferred && !initiator.timed && roots.contains(initiator.root.as_ref()?))
            .then_some(*action)
    }

    /// The evidence on something that `initiator` issued now, under one of these loaders, and
    /// whether it is known to be background.
    pub fn evidence_for(&mut self, initiator: &Initiator, loaders: &[&str]) -> (Evidence, bool) {
        let load = self
            .loads
            .iter()
            .find(|(loader, _)| loaders.contains(&loader.as_str()))
            .map(|(_, action)| *action);
        let load = load.or(self.opened_by).filter(|_| !initiator.repeating);
        let running = self.action();
        if let Some(action) = self.trailing_cause(initiator).filter(|_| running.is_none()) {
            return (
                Evidence {
                    action: Some(action),
                    link: Some(Link::Initiator),
                    initiator: initiator.fingerprint,
                },
                false,
            );
        }
        if let Some(fingerprint) = initiator
            .fingerprint
            .filter(|_| running.or(load).is_none() && self.idle.len() < MAX_IDLE_INITIATORS)
        {
            self.idle.insert(fingerprint);
        }
        let background = initiator.repeating
            || initiator
                .fingerprint
                .is_some_and(|fingerprint| self.idle.contains(&fingerprint));
        let own_link = self.acting().filter(|_| !background).and_then(|activity| {
            if load == Some(activity.action) {
                Some(Link::Navigation)
            } else if activity.phase == Phase::Dispatching
                && (load.is_none() || initiator.root.is_some() && !initiator.deferred)
            {
                activity.roots.extend(initiator.root.clone());
                Some(Link::Dispatch)
            } else {
                initiator
                    .root
                    .as_ref()
                    .filter(|root| initiator.deferred && activity.roots.contains(*root))
                    .map(|_| Link::Initiator)
            }
        });
        let (action, link) = match (own_link, load) {
            (None, Some(loading)) => (Some(loading), Some(Link::Navigation)),
            _ => (running, own_link),
        };
        (
            Evidence {
                action,
                link,
                initiator: initiator.fingerprint,
            },
            background,
        )
    }
}
