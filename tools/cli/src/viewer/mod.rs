//! The one viewer: written into a report with its data, or served by the console.

mod page;
mod report;

pub use report::write_report;
