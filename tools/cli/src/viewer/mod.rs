//! The one viewer: written into a report with its data, or served by the console.

mod console;
mod guard;
mod page;
mod report;

pub use console::console_routes;
pub use report::write_report;
