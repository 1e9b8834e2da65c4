//! The evidence bundle: a ZIP of three masked files, and a signed manifest of their hashes.

mod flaw;
mod manifest;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub use flaw::Flaw;
pub use manifest::{FileEntry, Manifest};
pub use read::{CheckpointMatch, VerifiedBundle, check};
pub use write::write_bundle;

const MANIFEST: &str = "manifest.json";
