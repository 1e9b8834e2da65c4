//! The engine's model of the live browser. Events keep it up to date, and commands wait on it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    sync::Arc,
};

use sakshi_journal::{
    ClientId, Code, ContextId, DownloadId, Failure, TabId,
    command::Emulate,
    model::{Cookie, Dialog, PageState, Place, Token},
};

use super::{
    cause::Causes,
    cdp::Session,
    console_limit::ConsoleLimiter,
    document::Document,
    http_login::{HttpLogins, Offer, Unanswered},
    network::Network,
    screencast::Screencast,
};
use crate::proxy::Listener;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum BrowserStatus {
    #[default]
    Running,
    Closed,
    Crashed,
}

#[derive(Default)]
pub(crate) struct State {
    pub status: BrowserStatus,
    pub frozen_since: Option<tokio::time::Instant>,
    pub contexts: BTreeMap<ContextId, Context>,
    pub tabs: BTreeMap<TabId, Tab>,
    pub sessions: HashMap<String, Attached>,
    /// Where each client's commands go if they name no tab.
    pub selections: HashMap<Option<ClientId>, Selection>,
    pub network: Network,
    pub downloads: Vec<Download>,
    pub screencast: Option<Screencast>,
    /// The tab that a command named last.
    pub last_used: Option<TabId>,
    /// Which of their tabs the operator looks at.
    pub operators_choice: Option<TabId>,
}

/// The context outlasts its tabs: when the last one closes, no other identity takes its place.
#[derive(Clone, Copy)]
pub(crate) struct Selection {
    pub context: ContextId,
    pub tab: Option<TabId>,
}

/// A browser context: a set of tabs with cookies and storage of their own.
pub(crate) struct Context {
    pub cdp_id: String,
    pub _listener: Listener,
    /// The cookies as last recorded.
    pub jar: Vec<Cookie>,
    pub jar_check: JarCheck,
    /// The latest bearer and CSRF headers that its pages sent to each origin.
    pub tokens: Vec<Token>,
    pub http_logins: HttpLogins,
    /// All that it has been told to emulate.
    pub device: Option<Emulate>,
    /// Where its tabs and their frames have been, and so where it may have storage.
    pub partitions: BTreeSet<Partition>,
}

/// Where a document's storage is. An origin has one for each other site that frames it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Partition {
    pub origin: String,
    pub top_origin: String,
    /// The scheme and registrable domain of `top_origin`. Absent if that was never loaded.
    pub top_site: Option<String>,
}

impl Partition {
    pub fn of_page(origin: String) -> Self {
        Self {
            top_origin: origin.clone(),
            origin,
            top_site: None,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum JarCheck {
    Idle,
    Running,
    /// Something happened while a check ran, so another must follow.
    Again,
}

/// Whose events a session carries. A service or shared worker belongs to no one tab.
#[derive(Clone)]
pub(crate) struct Attached {
    pub context: ContextId,
    pub tab: Option<TabId>,
    pub target: String,
    pub session: Session,
    pub is_worker: bool,
}

pub(crate) struct Tab {
    pub place: Place,
    /// Also the id of its main frame.
    pub target: String,
    pub session: Session,
    pub opener: Option<TabId>,
    pub url: String,
    pub title: String,
    pub page_version: u64,
    pub frames: HashMap<String, Frame>,
    pub stage: LoadStage,
    /// A navigation of the main frame that has not committed yet.
    pub navigation: Option<Navigation>,
    pub dialog: Option<Dialog>,
    pub dialogs_closed: u64,
    /// Of the current document.
    pub refused_links: u32,
    pub crashed: bool,
    /// Sakshi is using it to reach an origin's storage. Its loads are answered locally, and not
    /// recorded.
    pub offline: bool,
    /// A takeover holds it: it is the takeover's own tab, or an opener or popup of that.
    pub is_operators: bool,
    pub offer: Option<Offer>,
    /// Since its last navigation began.
    pub challenge: Option<Unanswered>,
    /// Where it and its frames have been, and so where it may have session storage.
    pub partitions: BTreeSet<Partition>,
    /// That of its main frame, if that is on the web.
    pub top: Option<Partition>,
    /// Held by the one action that runs in the tab.
    pub turn: Arc<tokio::sync::Mutex<()>>,
    pub causes: Causes,
    /// Popups that no `wait_for_popup` has returned yet.
    pub popups: VecDeque<TabId>,
    pub chooser: Option<Chooser>,
    /// Why the browser has refused to send a form, during the running action.
    pub refused_submit: Option<String>,
    /// What the page put in a drag that Sakshi has taken over.
    pub drag: Option<serde_json::Value>,
    pub console_limiter: ConsoleLimiter,
}

#[derive(Default)]
pub(crate) struct Frame {
    pub parent: Option<String>,
    pub loader: String,
    pub document: Option<Arc<Document>>,
    /// It asked for this link to another program, which is recorded already.
    pub refused_link: Option<String>,
}

/// How far the main frame's document has come.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum LoadStage {
    Committed,
    Ready,
    Loaded,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Navigation {
    /// The page asked for it, and it may never start.
    Requested,
    Started {
        loader: String,
        url: String,
    },
}

impl Navigation {
    pub fn loader(&self) -> Option<&str> {
        match self {
            Self::Requested => None,
            Self::Started { loader, .. } => Some(loader),
        }
    }
}

/// An open file chooser.
#[derive(Clone)]
pub(crate) struct Chooser {
    pub session: Session,
    pub node: i64,
    pub multiple: bool,
}

pub(crate) struct Download {
    pub id: DownloadId,
    pub guid: String,
    pub place: Option<Place>,
    pub name: String,
    pub progress: Progress,
    /// A `download_wait` has returned it.
    pub claimed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Progress {
    Receiving,
    Storing,
    Ended,
}

impl State {
    pub fn check_running(&self) -> Result<(), Failure> {
        match self.status {
            BrowserStatus::Running => Ok(()),
            BrowserStatus::Crashed => Err(Code::BrowserCrashed.because("The browser has crashed.")),
            BrowserStatus::Closed => Err(Code::TabClosed.because("The browser was closed.")),
        }
    }

    pub fn tab(&mut self, id: TabId) -> Result<&mut Tab, Failure> {
        self.check_running()?;
        self.tabs
            .get_mut(&id)
            .ok_or_else(|| Code::TabClosed.because(format!("{id} is not open.")))
    }

    pub fn context(&mut self, id: ContextId) -> Result<&mut Context, Failure> {
        self.check_running()?;
        let gone = || {
            Code::NotFound
                .because(format!("{id} is not open; contexts end with the browser."))
                .then("List the open ones with ogma_browser_get_tabs.")
        };
        self.contexts.get_mut(&id).ok_or_else(gone)
    }

    /// The newest tab of this context that some client has active, else the context's newest.
    pub fn tab_in(&self, context: ContextId) -> Option<TabId> {
        let of_context = |id: &TabId| {
            self.tabs
                .get(id)
                .is_some_and(|tab| tab.place.context == context && !tab.offline)
        };
        let active = self
            .selections
            .values()
            .filter_map(|selection| selection.tab);
        active
            .filter(of_context)
            .max()
            .or_else(|| self.tabs.keys().copied().rfind(of_context))
    }

    /// The tab that a protocol session's events are attributed to.
    pub fn tab_of(&mut self, session: &str) -> Option<&mut Tab> {
        let attached = self.sessions.get(session)?;
        let id = attached.tab.or_else(|| self.tab_in(attached.context))?;
        self.tabs.get_mut(&id)
    }
}

impl Tab {
    pub fn new(place: Place, target: String, session: Session, opener: Option<TabId>) -> Self {
        Self {
            place,
            frames: HashMap::from([(target.clone(), Frame::default())]),
            target,
            session,
            opener,
            url: "about:blank".into(),
            title: String::new(),
            page_version: 0,
            stage: LoadStage::Loaded,
            navigation: None,
            dialog: None,
            dialogs_closed: 0,
            refused_links: 0,
            crashed: false,
            offline: false,
            is_operators: false,
            offer: None,
            challenge: None,
            partitions: BTreeSet::new(),
            top: None,
            turn: Arc::default(),
            causes: Causes::default(),
            popups: VecDeque::new(),
            chooser: None,
            refused_submit: None,
            drag: None,
            console_limiter: ConsoleLimiter::default(),
        }
    }

    pub fn page_state(&self) -> PageState {
        PageState {
            tab_id: self.place.tab,
            context_id: self.place.context,
            url: self.url.clone(),
            page_version: self.page_version,
        }
    }

    pub fn document(&self, frame: &str) -> Option<Arc<Document>> {
        self.frames.get(frame)?.document.clone()
    }

    pub fn child_frames(&self, parent: &str) -> Vec<String> {
        let frames = self.frames.iter();
        let children = frames.filter(|(_, frame)| frame.parent.as_deref() == Some(parent));
        children.map(|(id, _)| id.clone()).collect()
    }

    pub fn documents(&self) -> impl Iterator<Item = &Arc<Document>> {
        self.frames
            .values()
            .filter_map(|frame| frame.document.as_ref())
    }

    pub fn loader(&self) -> &str {
        self.frames
            .get(&self.target)
            .map_or("", |frame| &frame.loader)
    }

    pub fn is_loading(&self, wanted: LoadStage) -> bool {
        self.navigation.is_some() || self.stage < wanted
    }
}
