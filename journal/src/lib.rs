//! The record: ids, commands and events as types, and the signed, append-only store that holds
//! them.
//!
//! This crate knows nothing of browsers or MCP. `docs/journal-format.md` describes the stored
//! bytes.

mod checkpoint;
mod cipher;
pub mod command;
mod digest;
mod error;
mod event;
mod failure;
mod fold;
mod ids;
mod journal;
mod keys;
pub mod kind;
pub mod model;

mod seal;
mod sender;
mod shred;
mod store;
#[cfg(test)]
mod tests;
mod upgrade;
mod verify;
mod writer;

pub use checkpoint::{Checkpoint, Signer, SignerKey};
pub use command::Command;
pub use digest::{HashingWriter, sha256};
pub use error::{Error, Result};
pub use event::{Event, Time};
pub use failure::{Code, Failure};
pub use fold::{Fold, IndexEntry};
pub use ids::{
    ActionId, ArtifactId, ClientId, ContextId, DownloadId, ExchangeId, FindingId, Id, IdKind,
    JourneyId, ProfileId, Ref, Seq, SessionId, SnapshotId, StateId, TabId, TakeoverId, TraceId,
    VariableId, WrongId,
};
pub use journal::{Instruction, Journal, Ticket};
pub use keys::{Project, is_journal_file, is_key_file, random_hex};
pub use kind::{HasPayload, Kind};
pub use seal::{CHUNK_BYTES, Draft};
pub use sender::CommandSender;
pub use shred::KeyFiles;
pub use store::{Backup, Store, StoredIndex, View, back_up, panic_means_damage};
pub use verify::{Attribution, Breach, Expectations, Integrity, Proof, ProvenRange, verify};

/// The version of the stored format that this release writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 2;
