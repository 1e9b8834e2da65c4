//! Pure folds and queries over the journal. They know nothing of sockets, browsers, the clock or
//! MCP, so a live server and an offline replay give the same bytes.
//!
//! There are two handles on a journal. [`Record`] gives true bytes, for the engine and for
//! verdicts. [`Shown`] gives masked ones, for replies and exports, and has no way back.

pub mod credentials;
pub mod fields;
mod fold;
mod parallel;
mod patterns;
pub mod playback;
mod query;
mod record;
mod redact;
pub mod report;
mod streamed;
mod surrogates;
#[cfg(test)]
mod tests;
mod trace;
pub mod verdict;

pub use fold::{BrowserStatus, Indexer, List, Refold, State, refold};
pub use parallel::{read_all, read_until};
pub use query::{
    approvals::{Pause, WaitingWrite},
    compare::{Changes, ResponseDifference},
    correlation::{Correlation, Related},
    deltas::{ConsoleEntry, Delta, NetworkEntry, PlaceFilter},
    exchange::{BlockedHost, HttpEntry, ShownHeader, ShownRequest},
    files::{Artifact, DownloadEntry, DownloadState},
    findings::{FindingEntry, FindingVersion, RetestEntry},
    history::{HistoryFilter, HistoryPage, HistoryRow},
    messages::{Closing, MessageText, SocketMessage},
    project::{Takeover, Terms},
    snapshot::{Selection, StoredSnapshot},
    timeline::{TimelineEntry, TimelineFilter},
    verdicts::{Overruling, VerdictRow},
};
pub use record::{
    Action, Content, Envelopes, Exchange, ExchangeState, FetchFate, Heads, NamedVariable, Record,
    ResendSession, StoredFile,
};
pub use redact::{
    BodyEncoding, ChangeEntry, ChangeList, Disclosure, Endpoint, MASK, Mask, Match, Redactor, Run,
    Scanned, Sender, Showable, Shown, ShownContent, Sitemap, Slice, holds_mask, holds_secret,
};
pub use streamed::{Streamed, write_document};
pub use trace::{Trace, trace_schema};

pub type Result<T, E = sakshi_journal::Failure> = std::result::Result<T, E>;
pub use surrogates::replace_lone_surrogates;
