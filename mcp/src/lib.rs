//! Sakshi's MCP tools and resources. A tool appends a command and awaits its outcome, or reads a
//! projection. This crate has no way to reach the engine except through the journal.

mod call;
mod ids;
#[cfg(test)]
mod reference;
mod reply;
mod resources;
mod schema;
mod server;
mod tool;
mod tools;

pub use server::Server;
pub use tool::Group;
