//! Checks an untrusted bundle. Nothing is extracted, memory is bounded, and no file is inflated
//! past the size that the signed manifest gives it.

use std::{
    cell::Cell,
    collections::BTreeSet,
    fmt::Display,
    io::{self, Read, Seek, SeekFrom},
};

use sakshi_journal::{Checkpoint, Expectations, SignerKey};
use serde::Serialize;
use zip::ZipArchive;

use super::{
    Flaw, MANIFEST,
    manifest::{FileEntry, HashingWriter, Manifest},
};

/// Room to find the ZIP's end behind the longest comment, and to read a directory of far more files
/// than a bundle has.
const DIRECTORY_BYTES: u64 = 1 << 20;
const MANIFEST_BYTES: u64 = 64 << 10;

/// A bundle that holds exactly what its signer listed.
#[derive(Debug, Serialize)]
pub struct VerifiedBundle {
    pub manifest: Manifest,
    pub signer_checked: bool,
    pub kept_checkpoint: Option<CheckpointMatch>,
}

/// What a checkpoint that was kept elsewhere has in common with a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckpointMatch {
    /// The journal and the signer. It was made at another event, and a bundle holds no events to
    /// link the two.
    SameJournal,
    /// The head of the chain as well.
    SameHead,
}

/// Checks the signature, the layout and the hash of every file.
pub fn check(source: impl Read + Seek, expected: &Expectations) -> Result<VerifiedBundle, Flaw> {
    let bytes_left = Cell::new(DIRECTORY_BYTES);
    let mut zip = ZipArchive::new(LimitedReader {
        source,
        bytes_left: &bytes_left,
    })
    .map_err(Flaw::NotABundle)?;
    if zip.has_duplicate_names() {
        return Err(Flaw::DuplicateName);
    }
    bytes_left.set(u64::MAX);
    let mut text = Vec::new();
    inflate(&mut zip, MANIFEST, MANIFEST_BYTES, &mut text)?;
    let (manifest, signer) = Manifest::from_signed_json(&text)?;
    if expected.signer.is_some_and(|expected| expected != signer) {
        return Err(Flaw::OtherSigner(signer.into()));
    }
    let kept_checkpoint = expected
        .checkpoint
        .as_ref()
        .map(|kept| match_checkpoint(kept, &manifest, signer))
        .transpose()?;
    let names = || {
        manifest
            .files
            .iter()
            .map(|file| file.name.as_str())
            .chain([MANIFEST])
    };
    if let Some(added) = zip
        .file_names_raw()
        .find(|name| names().all(|listed| listed.as_bytes() != *name))
    {
        return Err(Flaw::Added(String::from_utf8_lossy(added).into()));
    }
    // Otherwise a manifest could list one file many times, and have it inflated each time.
    if names().collect::<BTreeSet<_>>().len() != names().count() {
        return Err(Flaw::ListedTwice);
    }
    check_layout(&mut zip)?;
    for listed @ FileEntry { name, size, .. } in &manifest.files {
        let mut hashed = HashingWriter::new(io::sink());
        inflate(&mut zip, name, *size, &mut hashed)?;
        if hashed.into_entry(name) != *listed {
            return Err(Flaw::Changed(name.into()));
        }
    }
    Ok(VerifiedBundle {
        manifest,
        signer_checked: expected.signer.is_some(),
        kept_checkpoint,
    })
}

/// An unzipper that reads from the front must find the same files as one that reads the directory.
fn check_layout(zip: &mut ZipArchive<impl Read + Seek>) -> Result<(), Flaw> {
    zip.validate_header_consistency()
        .map_err(|cause| Flaw::InconsistentDirectory(cause.to_string()))?;
    match (zip.offset(), zip.has_overlapping_entries()) {
        (0, Ok(false)) => Ok(()),
        _ => Err(Flaw::BadLayout),
    }
}

fn inflate(
    zip: &mut ZipArchive<impl Read + Seek>,
    name: &str,
    max_bytes: u64,
    out: &mut impl io::Write,
) -> Result<(), Flaw> {
    let index = zip
        .index_for_name_raw(name.as_bytes())
        .ok_or_else(|| Flaw::Missing(name.into()))?;
    let damaged = |cause: &dyn Display| Flaw::Damaged {
        name: name.into(),
        cause: cause.to_string(),
    };
    let file = zip.by_index(index).map_err(|cause| damaged(&cause))?;
    if !file.is_file() {
        return Err(Flaw::NotAFile(name.into()));
    }
    let declared = file.size();
    match io::copy(&mut file.take(max_bytes.saturating_add(1)), out)
        .map_err(|cause| damaged(&cause))?
    {
        read if read > max_bytes || read != declared => Err(Flaw::Changed(name.into())),
        _ => Ok(()),
    }
}

fn match_checkpoint(
    kept: &Checkpoint,
    manifest: &Manifest,
    signer: SignerKey,
) -> Result<CheckpointMatch, Flaw> {
    if !kept.is_authentic() {
        return Err(Flaw::CheckpointBadSignature);
    }
    if kept.journal != manifest.journal {
        return Err(Flaw::CheckpointOtherJournal);
    }
    if kept.signer != signer {
        return Err(Flaw::CheckpointOtherSigner(kept.signer.into()));
    }
    let heads = [
        (manifest.to, &manifest.head),
        (manifest.position, &manifest.position_head),
    ];
    match heads.into_iter().find(|(event, _)| *event == kept.events) {
        Some((event, head)) if *head != kept.head() => Err(Flaw::CheckpointOtherEvents(event)),
        Some(_) => Ok(CheckpointMatch::SameHead),
        None => Ok(CheckpointMatch::SameJournal),
    }
}

/// Fails after a number of bytes. Without it, the ZIP reader would hold a directory of any length
/// in memory.
struct LimitedReader<'a, R> {
    source: R,
    bytes_left: &'a Cell<u64>,
}

impl<R: Read> Read for LimitedReader<'_, R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(out)?;
        let left = self.bytes_left.get().checked_sub(length as u64);
        self.bytes_left.set(left.unwrap_or(0));
        left.map(|_| length)
            .ok_or_else(|| io::Error::other("it has no short directory at its end"))
    }
}

impl<R: Seek> Seek for LimitedReader<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.source.seek(to)
    }
}
