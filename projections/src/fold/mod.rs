//! The one fold: from envelopes to lists of events, and a small state.

mod refold;
mod state;

pub use refold::{Refold, refold};
use sakshi_journal::{Code, Fold, IndexEntry, Kind, Seq, model::KeptAs};
pub use state::{BrowserStatus, State};

/// Raise this whenever [`Indexer::apply`] or [`State`] changes: stored projections then rebuild
/// themselves.
const VERSION: u32 = 4;

/// A list of events that the index keeps in order.
#[derive(Clone, Copy, Debug)]
pub enum List {
    /// The events that continue, end or are tied to the one at this position.
    About(Seq),
    /// The times when this initiator fired while no action ran.
    Idle(u64),
    /// Starts and reloads.
    Terms,
    Actions,
    Interrupted,
    Exchanges,
    Fetches,
    Console,
    Snapshots,
    Variables,
    Artifacts,
    Downloads,
    Traces,
    Journeys,
    Authorities,
    /// Auth states and profiles.
    Identities,
    Verdicts,
    Overrulings,
    Undoings,
    Findings,
    Descriptions,
    Redactions,
    UsedCodes,
    Takeovers,
}

impl List {
    pub(crate) fn number(self) -> u64 {
        const OWNER: u64 = (1 << 56) - 1;
        match self {
            Self::About(seq) => 2 << 56 | seq.min(OWNER),
            Self::Idle(initiator) => 1 << 56 | initiator & OWNER,
            Self::Terms => 1,
            Self::Actions => 2,
            Self::Interrupted => 3,
            Self::Exchanges => 4,
            Self::Fetches => 5,
            Self::Console => 6,
            Self::Snapshots => 7,
            Self::Variables => 9,
            Self::Artifacts => 10,
            Self::Downloads => 11,
            Self::Traces => 12,
            Self::Journeys => 13,
            Self::Authorities => 14,
            Self::Identities => 15,
            Self::Verdicts => 16,
            Self::Overrulings => 17,
            Self::Undoings => 18,
            Self::Findings => 19,
            Self::Descriptions => 20,
            Self::Redactions => 21,
            Self::UsedCodes => 22,
            Self::Takeovers => 23,
        }
    }
}

/// Sakshi's [`Fold`].
#[derive(Default)]
pub struct Indexer(State);

impl Fold for Indexer {
    fn version(&self) -> u32 {
        VERSION
    }

    fn restore(&mut self, state: Option<&[u8]>) -> bool {
        let Ok(state) = state.map_or(Ok(State::default()), serde_json::from_slice) else {
            return false;
        };
        self.0 = state;
        true
    }

    fn apply(&mut self, seq: Seq, kind: &Kind, entries: &mut Vec<IndexEntry>) {
        self.0.apply(seq, kind);
        let Filing { subject, list } = Filing::of(kind);
        let lists = [subject.map(List::About), list, idle_list(kind)];
        entries.extend(lists.into_iter().flatten().map(|list| IndexEntry {
            list: list.number(),
            seq,
        }));
    }

    fn save(&self) -> Vec<u8> {
        serde_json::to_vec(&self.0).expect("the state is plain data")
    }
}

fn idle_list(kind: &Kind) -> Option<List> {
    let (Kind::Fetch { evidence, .. } | Kind::Console { evidence, .. }) = kind else {
        return None;
    };
    evidence
        .initiator
        .filter(|_| evidence.action.is_none())
        .map(List::Idle)
}

/// The earlier event that this one continues, ends or is tied to.
pub(crate) fn subject(kind: &Kind) -> Option<Seq> {
    Filing::of(kind).subject
}

/// Where the index puts an event.
struct Filing {
    subject: Option<Seq>,
    list: Option<List>,
}

impl Filing {
    fn of(kind: &Kind) -> Self {
        let about = |subject: Seq| Self {
            subject: Some(subject),
            list: None,
        };
        let listed = |list, subject| Self {
            subject,
            list: Some(list),
        };
        let seq = |action: Option<sakshi_journal::ActionId>| action.map(|action| action.0);
        match *kind {
            Kind::Started { .. } | Kind::Reloaded { .. } => listed(List::Terms, None),
            Kind::Command { parent, .. } => listed(List::Actions, seq(parent)),
            Kind::Outcome {
                action,
                code: Some(Code::Interrupted),
                ..
            } => listed(List::Interrupted, Some(action.0)),
            Kind::Cancelled { action }
            | Kind::Outcome { action, .. }
            | Kind::Picture { action, .. } => about(action.0),
            Kind::AuthorityCreated {} => listed(List::Authorities, None),
            Kind::Request { action, .. } => listed(List::Exchanges, seq(action)),
            Kind::Response { exchange, .. }
            | Kind::ApprovalAsked { exchange, .. }
            | Kind::ApprovalAnswered { exchange, .. }
            | Kind::Body { exchange, .. }
            | Kind::Message { exchange, .. }
            | Kind::Finished { exchange, .. } => about(exchange.0),
            Kind::Fetch { evidence, .. } => listed(List::Fetches, seq(evidence.action)),
            Kind::Joined {
                fetch, exchange, ..
            } => listed(List::About(exchange.0), Some(fetch)),
            Kind::FetchEnded { fetch, .. } => about(fetch),
            Kind::Console { evidence, .. } => listed(List::Console, seq(evidence.action)),
            Kind::DialogOpened {
                action: Some(action),
                ..
            }
            | Kind::LinkRefused {
                action: Some(action),
                ..
            } => about(action.0),
            Kind::Snapshot { action, .. } => listed(List::Snapshots, Some(action.0)),
            Kind::SnapshotNamed { snapshot } => about(snapshot.0),
            Kind::DownloadStarted { action, .. } => listed(List::Downloads, seq(action)),
            Kind::DownloadEnded { download, .. } => about(download.0),
            Kind::ArtifactOpened { .. } => listed(List::Artifacts, None),
            Kind::ArtifactData { artifact } | Kind::ArtifactClosed { artifact, .. } => {
                about(artifact.0)
            }
            Kind::TraceStarted { .. } => listed(List::Traces, None),
            Kind::TraceNote { trace }
            | Kind::TraceStopped { trace }
            | Kind::Exported {
                trace: Some(trace), ..
            } => about(trace.0),
            Kind::VariableSet { replaces: None, .. } => listed(List::Variables, None),
            Kind::VariableSet {
                replaces: Some(variable),
                ..
            } => about(variable.0),
            Kind::IdentityCaptured { kept_as, .. } => match kept_as {
                KeptAs::State | KeptAs::Profile => listed(List::Identities, None),
                KeptAs::Journey(journey) => about(journey.0),
                KeptAs::Trace(trace) => about(trace.0),
            },
            Kind::CookiesChanged { context }
            | Kind::ContextClosed { context }
            | Kind::IdentityApplied { context, .. } => about(context.0),
            Kind::JourneyDefined {} => listed(List::Journeys, None),
            Kind::Login { journey, .. } => about(journey.0),
            Kind::CodeUsed {} => listed(List::UsedCodes, None),
            Kind::TakeoverStarted { .. } => listed(List::Takeovers, None),
            Kind::TakeoverEnded { takeover, .. } => about(takeover.0),
            Kind::AccessJudged { check, .. } => listed(List::Verdicts, Some(check.0)),
            Kind::EngagementDescribed {} => listed(List::Descriptions, None),
            Kind::Redacted {} => listed(List::Redactions, None),
            Kind::Overruled { .. } => listed(List::Overrulings, None),
            Kind::ChangeUndone { .. } => listed(List::Undoings, None),
            Kind::FindingRecorded { replaces: None } => listed(List::Findings, None),
            Kind::FindingRecorded {
                replaces: Some(finding),
            }
            | Kind::Retested { finding, .. } => about(finding.0),
            Kind::Stopped {}
            | Kind::Shredded { .. }
            | Kind::Paused {}
            | Kind::Resumed {}
            | Kind::StopAsked {}
            | Kind::WindowChanged { .. }
            | Kind::Refused { .. }
            | Kind::Read { .. }
            | Kind::Listening { .. }
            | Kind::BrowserLaunched { .. }
            | Kind::BrowserFrozen { .. }
            | Kind::LinkRefused { action: None, .. }
            | Kind::BrowserExited { .. }
            | Kind::ContextOpened {}
            | Kind::TabOpened { .. }
            | Kind::TabClosed { .. }
            | Kind::TabCrashed { .. }
            | Kind::Navigated { .. }
            | Kind::DialogOpened { action: None, .. }
            | Kind::DialogClosed { .. }
            | Kind::Cut { .. }
            | Kind::Unparsed {}
            | Kind::Exported { trace: None, .. }
            | Kind::SecretTyped {}
            | Kind::ValueEntered {}
            | Kind::ReplaySession { .. } => Self {
                subject: None,
                list: None,
            },
        }
    }
}
