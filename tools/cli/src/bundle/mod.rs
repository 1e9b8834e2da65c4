//! The evidence bundle: a ZIP of three masked files, and a signed manifest of their hashes.

mod manifest;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub use read::{Checked, Kept, check};
pub use write::write_bundle;

const MANIFEST: &str = "manifest.json";
