//! Checking a bundle from anyone. Nothing is extracted, memory is bounded, and no file is inflated
//! past the size that the signed manifest gives it.

use std::{
    cell::Cell,
    io::{self, Read, Seek, SeekFrom},
};

use sakshi_journal::{Checkpoint, Expectations, SignerKey};
use serde::Serialize;
use zip::ZipArchive;

use super::{
    MANIFEST,
    manifest::{Listed, Manifest, Tally},
};

/// Room to find the ZIP's end behind the longest comment, and to read a directory of far more files
/// than a bundle has.
const DIRECTORY_BYTES: u64 = 1 << 20;
const MANIFEST_BYTES: u64 = 64 << 10;

/// A bundle that holds exactly what its signer listed.
#[derive(Debug, Serialize)]
pub struct Checked {
    pub manifest: Manifest,
    pub signer_checked: bool,
    pub kept_checkpoint: Option<Kept>,
}

/// What a kept checkpoint shares with a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kept {
    /// The journal and the signer. It was made at another event, and a bundle holds no events to
    /// link the two.
    SameJournal,
    /// The head of the chain as well.
    SameHead,
}

/// The error says what is wrong with the bundle.
pub fn check(source: impl Read + Seek, expected: &Expectations) -> Result<Checked, String> {
    let allowance = Cell::new(DIRECTORY_BYTES);
    let mut zip = ZipArchive::new(Rationed {
        source,
        allowance: &allowance,
    })
    .map_err(|cause| format!("it is not a ZIP file of a bundle's shape ({cause})"))?;
    if zip.has_duplicate_names() {
        return Err("two of its files have the same name".into());
    }
    allowance.set(u64::MAX);
    let mut text = Vec::new();
    copy(&mut zip, MANIFEST, MANIFEST_BYTES, &mut text)?;
    let (manifest, signer) = Manifest::open(&text)?;
    if expected.signer.is_some_and(|expected| expected != signer) {
        return Err(format!("it is signed by another key, {signer}"));
    }
    let kept_checkpoint = expected
        .checkpoint
        .as_ref()
        .map(|kept| compare(kept, &manifest, signer))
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
        return Err(format!("{:.200} was added", String::from_utf8_lossy(added)));
    }
    // Else a manifest could list one file many times, and have it inflated each time.
    if names().collect::<std::collections::BTreeSet<_>>().len() != names().count() {
        return Err("its manifest lists a file twice".into());
    }
    check_layout(&mut zip)?;
    for listed @ Listed { name, size, .. } in &manifest.files {
        let mut tally = Tally::new(io::sink());
        copy(&mut zip, name, *size, &mut tally)?;
        if tally.listed_as(name) != *listed {
            return Err(format!("{name} was changed"));
        }
    }
    Ok(Checked {
        manifest,
        signer_checked: expected.signer.is_some(),
        kept_checkpoint,
    })
}

/// An unzipper that reads from the front must find the same files as one that reads the directory.
fn check_layout(zip: &mut ZipArchive<impl Read + Seek>) -> Result<(), String> {
    zip.validate_header_consistency()
        .map_err(|cause| format!("its directory and its contents disagree ({cause})"))?;
    match (zip.offset(), zip.has_overlapping_entries()) {
        (0, Ok(false)) => Ok(()),
        _ => Err("its files overlap, or something was put in front of them".into()),
    }
}

fn copy(
    zip: &mut ZipArchive<impl Read + Seek>,
    name: &str,
    most: u64,
    out: &mut impl io::Write,
) -> Result<(), String> {
    let index = zip
        .index_for_name_raw(name.as_bytes())
        .ok_or_else(|| format!("{name} is missing"))?;
    let damaged = |cause: &dyn std::fmt::Display| format!("{name} is damaged ({cause})");
    let file = zip.by_index(index).map_err(|cause| damaged(&cause))?;
    if !file.is_file() {
        return Err(format!("{name} is not a regular file"));
    }
    let declared = file.size();
    match io::copy(&mut file.take(most.saturating_add(1)), out).map_err(|cause| damaged(&cause))? {
        read if read > most || read != declared => Err(format!("{name} was changed")),
        _ => Ok(()),
    }
}

fn compare(kept: &Checkpoint, manifest: &Manifest, signer: SignerKey) -> Result<Kept, String> {
    let heads = [
        (manifest.to, &manifest.head),
        (manifest.position, &manifest.position_head),
    ];
    let flaw = match heads.into_iter().find(|(event, _)| *event == kept.events) {
        _ if !kept.is_authentic() => "has a bad signature".into(),
        _ if kept.journal != manifest.journal => "is of another journal".into(),
        _ if kept.signer != signer => format!("is signed by another key, {}", kept.signer),
        Some((event, head)) if *head != kept.head() => format!("signs other events up to {event}"),
        Some(_) => return Ok(Kept::SameHead),
        None => return Ok(Kept::SameJournal),
    };
    Err(format!("the kept checkpoint {flaw}"))
}

/// Fails once its allowance is spent. The ZIP reader keeps all of a directory, however long.
struct Rationed<'a, R> {
    source: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(out)?;
        let left = self.allowance.get().checked_sub(length as u64);
        self.allowance.set(left.unwrap_or(0));
        left.map(|_| length)
            .ok_or_else(|| io::Error::other("it has no short directory at its end"))
    }
}

impl<R: Seek> Seek for Rationed<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.source.seek(to)
    }
}
