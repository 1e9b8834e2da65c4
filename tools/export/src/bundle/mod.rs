//! The evidence bundle: a ZIP of a trace, its traffic and its report, with a signed manifest of
//! their hashes.

mod container;
mod flaw;
mod manifest;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub use flaw::Flaw;
pub use manifest::{FileEntry, Manifest};
pub use read::{CheckpointMatch, VerifiedBundle, check, check_folder};
pub use write::{write_bundle, write_finding_bundle};

const MANIFEST: &str = "manifest.json";
