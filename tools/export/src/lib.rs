//! Turns a record into files for other people: HAR, SARIF, a report as HTML or Markdown, and a signed bundle.
//!
//! This crate reads only [`sakshi_projections::Shown`], so it cannot write what a mask should have
//! covered. It knows nothing of the engine, MCP or terminals.

pub mod bundle;
mod har;
mod markdown;
mod page;
mod rebuild;
mod report;
mod sarif;
#[cfg(test)]
mod tests;

pub use bundle::{write_bundle, write_finding_bundle};
pub use har::write_har;
pub use markdown::{write_finding_markdown, write_markdown};
pub use page::{console_page, playback_page};
pub use rebuild::{TraceSource, can_rebuild, write_last_trace_export};
pub use report::write_report;
use sakshi_journal::Seq;
pub use sarif::write_sarif;

/// One pass of an export over the journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Verifying,
    WritingTraffic,
    WritingReport,
}

/// Receives the current phase, the number of events that it has covered, and their total.
pub type Progress<'a> = &'a mut dyn FnMut(Phase, Seq, Seq);
