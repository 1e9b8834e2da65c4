//! Checks an untrusted bundle. Nothing is extracted, memory is bounded, and no file is read past
//! the size that the signed manifest gives it.

use std::{
    cell::Cell,
    collections::BTreeSet,
    io::{self, Read, Seek},
    path::Path,
};

use sakshi_journal::{Checkpoint, HashingWriter, ProvenRange, SignerKey};
use serde::Serialize;

use super::{
    Flaw, MANIFEST,
    container::{self, Container, Folder},
    manifest::{FileEntry, Manifest},
};

const MANIFEST_BYTES: u64 = 1 << 20;

/// A bundle that holds exactly what its signer listed.
#[derive(Debug, Serialize)]
pub struct VerifiedBundle {
    pub manifest: Manifest,
    #[serde(skip)]
    pub signer: SignerKey,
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

/// Checks the signature, the layout and the hash of every file, and the checkpoint that was `kept`
/// elsewhere.
pub fn check(source: impl Read + Seek, kept: Option<&Checkpoint>) -> Result<VerifiedBundle, Flaw> {
    let bytes_left = Cell::default();
    check_files(container::open_zip(source, &bytes_left)?, kept)
}

/// Like [`check`], for a bundle that was unzipped.
pub fn check_folder(folder: &Path, kept: Option<&Checkpoint>) -> Result<VerifiedBundle, Flaw> {
    check_files(Folder(folder), kept)
}

fn check_files(
    mut files: impl Container,
    kept: Option<&Checkpoint>,
) -> Result<VerifiedBundle, Flaw> {
    let mut text = Vec::new();
    files.copy(MANIFEST, MANIFEST_BYTES, &mut text)?;
    let (manifest, signer) = Manifest::from_signed_json(&text)?;
    let kept_checkpoint = kept
        .map(|kept| match_checkpoint(kept, &manifest, signer))
        .transpose()?;
    let listed = manifest.files.iter().map(|file| file.name.as_bytes());
    let listed: BTreeSet<_> = listed.chain([MANIFEST.as_bytes()]).collect();
    let names = files.names()?;
    if let Some(added) = names.iter().find(|name| !listed.contains(&name[..])) {
        return Err(Flaw::Added(String::from_utf8_lossy(added).into()));
    }
    // Otherwise a manifest could list one file many times, and have it read each time.
    if listed.len() != manifest.files.len() + 1 {
        return Err(Flaw::ListedTwice);
    }
    files.check_layout()?;
    for listed @ FileEntry { name, size, .. } in &manifest.files {
        // A listed name may be a path that leads out of the bundle's folder.
        if !names.contains(name.as_bytes()) {
            return Err(Flaw::Missing(name.into()));
        }
        let mut hashed = HashingWriter::new(io::sink());
        files.copy(name, *size, &mut hashed)?;
        if FileEntry::of(name, hashed) != *listed {
            return Err(Flaw::Changed(name.into()));
        }
    }
    Ok(VerifiedBundle {
        manifest,
        signer,
        kept_checkpoint,
    })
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
    let signed_events = |range: &ProvenRange| range.signer == Some(kept.signer);
    if kept.signer != signer && !manifest.ranges.iter().any(signed_events) {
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
