//! The record: ids, commands and events as types, and the signed, append-only store that holds
//! them.
//!
//! This crate knows nothing of browsers or MCP. `docs/journal-format.md` describes the stored
//! bytes.

mod checkpoint;
pub mod command;
mod error;
mod event;
mod failure;
mod fold;
mod ids;
mod journal;
mod keys;
pub mod model;
mod record;
mod seal;
mod store;
#[cfg(test)]
mod tests;
mod verify;
mod writer;

pub use checkpoint::{Checkpoint, Signer, SignerKey};
pub use command::Command;
pub use error::{Error, Result};
pub use event::Kind;
pub use failure::{Code, Failure};
pub use fold::{Fold, IndexEntry};
pub use ids::*;
pub use journal::{Journal, Order, Ticket};
pub use keys::{Project, random_hex};
pub use record::{Event, Time};
pub use seal::{CHUNK_BYTES, Draft};
pub use store::{Store, View};
pub use verify::{Breach, Expectations, Proof, ProvenRange, Verdict, verify};

/// The version of the stored format that this release writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;
