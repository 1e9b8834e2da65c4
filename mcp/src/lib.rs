//! Sakshi's MCP tools and resources. A tool appends a command and awaits its outcome, or reads a
//! projection. This crate has no way to reach the engine except through the journal.

mod action;
mod call;
mod clients;
mod lines;
mod rebuilt;
#[cfg(test)]
mod reference;
mod reply;
mod resources;
mod running;
mod schema;
mod server;
#[cfg(test)]
mod tests;
mod tool;
mod tools;

pub use clients::Disconnected;
pub use lines::{MAX_MESSAGE_BYTES, mend_message};
pub use rebuilt::rebuilt_reply;
pub use server::Server;
pub use tool::Group;
