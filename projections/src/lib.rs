//! Pure folds and queries over the journal. They know nothing of sockets, browsers, the clock or
//! MCP, so a live server and an offline replay give the same bytes.

mod action;
mod artifact;
mod compare;
mod content;
mod correlation;
mod deltas;
mod exchange;
mod fold;
mod har;
mod history;
mod mask;
mod project;
mod projection;
mod replay;
mod snapshot;
mod story;
mod streamed;
#[cfg(test)]
mod tests;
mod timeline;
mod trace;

pub use action::Action;
pub use artifact::{Artifact, DownloadEntry};
pub use compare::{Changes, ResponseDifference};
pub use content::{Content, Match, Slice};
pub use correlation::{Correlation, Related, Relation};
pub use deltas::{ConsoleEntry, Delta, NetworkEntry, PlaceFilter};
pub use exchange::{Exchange, HttpEntry, ShownHeader, ShownRequest};
pub use fold::{BrowserStatus, Folder, List, State};
pub use history::{HistoryFilter, HistoryPage, HistoryRow};
pub use mask::{MASK, Masker, SAFE_SECRET_CHARS};
pub use project::NamedVariable;
pub use projection::{Answer, Projection, Projector};
pub use replay::{Refold, refold};
pub use snapshot::{Selection, StoredSnapshot};
pub use story::{Row, Story};
pub use timeline::{TimelineEntry, TimelineFilter, event_kinds};
pub use trace::{Trace, trace_schema};
