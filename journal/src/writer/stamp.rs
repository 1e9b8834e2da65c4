//! A signed note of how a writer left a large journal's file.
//!
//! A writer checks every event and the index before it starts, which takes time that grows with
//! history. It need not if nothing has touched the file since the same key closed it.

use std::fs;

use crate::{Project, Signer, SignerKey, store::FileState};

/// A file up to this size is checked at every start, which also finds what a disk has spoilt.
const ALWAYS_CHECKED_BYTES: u64 = 8 << 20;

/// A missing stamp only costs a check, so a failure is not reported.
pub(super) fn write(project: &Project, signer: &Signer) {
    if let Some(statement) = statement(project) {
        let stamp = format!("{} {}\n", signer.key(), signer.sign(statement.as_bytes()));
        // Whatever is at the path may be a link, which must not be written through.
        fs::remove_file(project.stamp_file()).ok();
        fs::write(project.stamp_file(), stamp).ok();
    }
}

/// The key that closed the file, if nothing has touched it since.
pub(super) fn closed_by(project: &Project) -> Option<SignerKey> {
    let statement = statement(project)?;
    let stamp = fs::read_to_string(project.stamp_file()).ok()?;
    let (signer, signature) = stamp.trim().split_once(' ')?;
    let signer: SignerKey = signer.parse().ok()?;
    signer
        .has_signed(statement.as_bytes(), signature)
        .then_some(signer)
}

fn statement(project: &Project) -> Option<String> {
    let FileState {
        identity: (device, inode),
        length,
        changed: (seconds, nanoseconds),
    } = FileState::of(&project.journal_file())?;
    (length > ALWAYS_CHECKED_BYTES)
        .then(|| format!("sakshi stamp 1\n{device} {inode} {length} {seconds} {nanoseconds}\n"))
}
