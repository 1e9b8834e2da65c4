//! The one fold: from envelopes to lists of events, and a small state.

use std::collections::BTreeSet;

use sakshi_journal::{
    model::{KeptAs, Place},
    *,
};
use serde::{Deserialize, Serialize};

/// Raise this whenever [`Folder::apply`] or [`State`] changes: stored projections then rebuild
/// themselves.
const VERSION: u32 = 1;

/// A list of events that the index keeps in order.
#[derive(Clone, Copy, Debug)]
pub enum List {
    /// The events that continue, end or are tied to the one at this position.
    About(Seq),
    /// The times when this initiator fired while no action ran.
    Idle(u64),
    Starts,
    Actions,
    Interrupted,
    Exchanges,
    Fetches,
    Console,
    Snapshots,
    Secrets,
    Variables,
    Artifacts,
    Downloads,
    Traces,
    Journeys,
    Authorities,
    /// Auth states and profiles.
    Identities,
}

impl List {
    pub(crate) fn number(self) -> u64 {
        const OWNER: u64 = (1 << 56) - 1;
        let (tag, owner) = match self {
            Self::About(seq) => (2, seq.min(OWNER)),
            Self::Idle(initiator) => (1, initiator & OWNER),
            Self::Starts => (0, 1),
            Self::Actions => (0, 2),
            Self::Interrupted => (0, 3),
            Self::Exchanges => (0, 4),
            Self::Fetches => (0, 5),
            Self::Console => (0, 6),
            Self::Snapshots => (0, 7),
            Self::Secrets => (0, 8),
            Self::Variables => (0, 9),
            Self::Artifacts => (0, 10),
            Self::Downloads => (0, 11),
            Self::Traces => (0, 12),
            Self::Journeys => (0, 13),
            Self::Authorities => (0, 14),
            Self::Identities => (0, 15),
        };
        tag << 56 | owner
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BrowserStatus {
    #[default]
    NotLaunched,
    Ok,
    Crashed,
}

/// What is open or current. It holds nothing that grows with history.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub open_actions: BTreeSet<ActionId>,
    pub open_exchanges: BTreeSet<ExchangeId>,
    pub open_downloads: BTreeSet<DownloadId>,
    pub running_traces: BTreeSet<TraceId>,
    pub crashed_tabs: BTreeSet<TabId>,
    pub takeover: Option<(TakeoverId, Place)>,
    pub browser: BrowserStatus,
    pub listener: Option<String>,
    pub exchanges: u64,
    pub last_ref: u64,
}

/// Sakshi's [`Fold`].
#[derive(Default)]
pub struct Folder(State);

impl Fold for Folder {
    fn version(&self) -> u32 {
        VERSION
    }

    fn restore(&mut self, state: Option<&[u8]>) -> bool {
        state
            .map_or(Ok(State::default()), serde_json::from_slice)
            .map(|state| self.0 = state)
            .is_ok()
    }

    fn apply(&mut self, seq: Seq, kind: &Kind, entries: &mut Vec<IndexEntry>) {
        self.0.apply(seq, kind);
        let mut add = |list: List| {
            entries.push(IndexEntry {
                list: list.number(),
                seq,
            })
        };
        if let Some(subject) = subject(kind) {
            add(List::About(subject));
        }
        if let Kind::Fetch { evidence, .. } | Kind::Console { evidence, .. } = kind
            && let (None, Some(initiator)) = (evidence.action, evidence.initiator)
        {
            add(List::Idle(initiator));
        }
        if let Kind::SecretTyped {} | Kind::VariableSet { secret: true, .. } = kind {
            add(List::Secrets);
        }
        match kind {
            Kind::Started { .. } => add(List::Starts),
            Kind::Command { .. } => add(List::Actions),
            Kind::Outcome {
                code: Some(Code::Interrupted),
                ..
            } => add(List::Interrupted),
            Kind::Request { .. } => add(List::Exchanges),
            Kind::Fetch { .. } => add(List::Fetches),
            Kind::Joined { exchange, .. } => add(List::About(exchange.0)),
            Kind::Console { .. } => add(List::Console),
            Kind::Snapshot { .. } => add(List::Snapshots),
            Kind::VariableSet { replaces: None, .. } => add(List::Variables),
            Kind::ArtifactOpened { .. } => add(List::Artifacts),
            Kind::DownloadStarted { .. } => add(List::Downloads),
            Kind::TraceStarted { .. } => add(List::Traces),
            Kind::JourneyDefined {} => add(List::Journeys),
            Kind::IdentityCaptured {
                kept_as: KeptAs::State | KeptAs::Profile,
                ..
            } => add(List::Identities),
            Kind::AuthorityCreated {} => add(List::Authorities),
            _ => {}
        }
    }

    fn save(&self) -> Vec<u8> {
        serde_json::to_vec(&self.0).expect("the state is plain data")
    }
}

/// The earlier event that this one continues, ends or is tied to.
pub(crate) fn subject(kind: &Kind) -> Option<Seq> {
    match *kind {
        Kind::Command { parent: action, .. }
        | Kind::Request { action, .. }
        | Kind::DialogOpened { action, .. }
        | Kind::DownloadStarted { action, .. } => action.map(|action| action.0),
        Kind::Fetch { evidence, .. } | Kind::Console { evidence, .. } => {
            evidence.action.map(|action| action.0)
        }
        Kind::Cancelled { action }
        | Kind::Outcome { action, .. }
        | Kind::Snapshot { action, .. }
        | Kind::Picture { action, .. } => Some(action.0),
        Kind::Response { exchange, .. }
        | Kind::Body { exchange, .. }
        | Kind::Message { exchange, .. }
        | Kind::Finished { exchange, .. } => Some(exchange.0),
        Kind::Joined { fetch, .. } | Kind::FetchEnded { fetch, .. } => Some(fetch),
        Kind::SnapshotNamed { snapshot } => Some(snapshot.0),
        Kind::DownloadEnded { download, .. } => Some(download.0),
        Kind::ArtifactData { artifact } | Kind::ArtifactClosed { artifact, .. } => Some(artifact.0),
        Kind::TraceNote { trace }
        | Kind::TraceStopped { trace }
        | Kind::IdentityCaptured {
            kept_as: KeptAs::Trace(trace),
            ..
        } => Some(trace.0),
        Kind::Exported { trace, .. } => trace.map(|trace| trace.0),
        Kind::VariableSet { replaces, .. } => replaces.map(|variable| variable.0),
        Kind::Login { journey, .. }
        | Kind::IdentityCaptured {
            kept_as: KeptAs::Journey(journey),
            ..
        } => Some(journey.0),
        Kind::CookiesChanged { context }
        | Kind::ContextClosed { context }
        | Kind::IdentityApplied { context, .. } => Some(context.0),
        Kind::TakeoverEnded { takeover } => Some(takeover.0),
        _ => None,
    }
}

impl State {
    fn apply(&mut self, seq: Seq, kind: &Kind) {
        match kind {
            Kind::Started { .. } | Kind::Stopped {} => {
                self.listener = None;
                self.browser_is(BrowserStatus::NotLaunched);
            }
            Kind::Listening { address } => self.listener = Some(address.clone()),
            Kind::BrowserLaunched { .. } => self.browser_is(BrowserStatus::Ok),
            Kind::BrowserExited { crashed: true } => self.browser_is(BrowserStatus::Crashed),
            Kind::BrowserExited { crashed: false } => self.browser_is(BrowserStatus::NotLaunched),
            Kind::TabCrashed { place } => _ = self.crashed_tabs.insert(place.tab),
            Kind::TabClosed { place } | Kind::Navigated { place, .. } => {
                _ = self.crashed_tabs.remove(&place.tab)
            }
            Kind::Command { .. } => _ = self.open_actions.insert(ActionId(seq)),
            Kind::Outcome { action, .. } => _ = self.open_actions.remove(action),
            Kind::Request { .. } => {
                self.exchanges += 1;
                self.open_exchanges.insert(ExchangeId(seq));
            }
            Kind::Finished { exchange, .. } => _ = self.open_exchanges.remove(exchange),
            Kind::DownloadStarted { .. } => _ = self.open_downloads.insert(DownloadId(seq)),
            Kind::DownloadEnded { download, .. } => _ = self.open_downloads.remove(download),
            Kind::Snapshot { last_ref, .. } => self.last_ref = self.last_ref.max(*last_ref),
            Kind::TraceStarted { .. } => _ = self.running_traces.insert(TraceId(seq)),
            Kind::TraceStopped { trace } => _ = self.running_traces.remove(trace),
            Kind::TakeoverStarted { place } => self.takeover = Some((TakeoverId(seq), *place)),
            Kind::TakeoverEnded { .. } => self.takeover = None,
            _ => {}
        }
    }

    fn browser_is(&mut self, status: BrowserStatus) {
        self.browser = status;
        self.crashed_tabs.clear();
    }
}
