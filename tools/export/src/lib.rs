//! Turns a record into files for other people: an HTML report, and a signed bundle.
//!
//! This crate reads projections and writes bytes. It knows nothing of the engine, MCP or terminals.

pub mod bundle;
mod page;
mod rebuild;
mod report;

pub use bundle::write_bundle;
pub use page::console_page;
pub use rebuild::can_rebuild;
pub use report::write_report;
use sakshi_journal::Seq;

/// One pass of an export over the journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Verifying,
    WritingTraffic,
    WritingReport,
}

/// Receives the current phase, the number of events that it has covered, and their total.
pub type Progress<'a> = &'a mut dyn FnMut(Phase, Seq, Seq);
