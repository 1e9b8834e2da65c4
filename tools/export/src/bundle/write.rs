//! Making a bundle. The same position and signing key always give the same bytes.

use std::io::{BufWriter, Seek, Write};

use sakshi_journal::{Code, Error, Failure, HashingWriter, Signer, TraceId};
use sakshi_projections::{Disclosure, Shown};
use zip::{ZipWriter, write::SimpleFileOptions};

use super::{
    MANIFEST,
    manifest::{FORMAT, FileEntry, Manifest},
};
use crate::{Phase, Progress, write_har, write_report};

/// Writes the bundle of a trace, or of the whole project.
pub fn write_bundle(
    shown: &Shown,
    trace: Option<TraceId>,
    signer: &Signer,
    out: impl Write + Seek,
    progress: Progress,
) -> Result<(), Failure> {
    let range = shown.range_of(trace)?;
    // Signing the bundle of a tampered journal would vouch for the tampering.
    let integrity = shown.verify(&mut |done, total| progress(Phase::Verifying, done, total))?;
    if let Some(breach) = integrity.breach {
        return Err(Error::Damaged(breach).into());
    }
    let mut zip = ZipWriter::new(out);
    let files = vec![
        add_file(&mut zip, "trace.json", |out| match trace {
            Some(trace) => shown.write_trace(trace, out),
            None => shown.write_project_as_trace(out),
        })?,
        add_file(&mut zip, "traffic.har", |out| {
            write_har(shown, trace, out, progress)
        })?,
        add_file(&mut zip, "report.html", |out| {
            write_report(shown, trace, out, progress)
        })?,
    ];
    let manifest = Manifest {
        format: FORMAT.into(),
        version: env!("CARGO_PKG_VERSION").into(),
        signer: signer.key().to_string(),
        journal: shown.journal_id().into(),
        trace,
        from: *range.start(),
        to: *range.end(),
        head: shown.head_at(*range.end())?,
        position: shown.position(),
        position_head: shown.head_at(shown.position())?,
        credentials_revealed: shown.disclosure() != Disclosure::Masked,
        unmasked: shown.disclosure() == Disclosure::Unmasked,
        masking: Some(shown.disclosure().statement().into()),
        ranges: integrity.within(*range.start(), *range.end()).ranges,
        files,
    };
    add_file(&mut zip, MANIFEST, |out| {
        out.write_all(manifest.to_signed_json(signer).as_bytes())
            .map_err(unwritable)
    })?;
    zip.finish().map(drop).map_err(unwritable)
}

pub(super) fn add_file(
    zip: &mut ZipWriter<impl Write + Seek>,
    name: &str,
    write: impl FnOnce(&mut dyn Write) -> Result<(), Failure>,
) -> Result<FileEntry, Failure> {
    // A file's size is not known until it is written, and ZIP64 must be chosen before that.
    let options = SimpleFileOptions::DEFAULT
        .unix_permissions(0o600)
        .large_file(true);
    zip.start_file(name, options).map_err(unwritable)?;
    let mut out = BufWriter::with_capacity(64 << 10, HashingWriter::new(zip));
    write(&mut out)?;
    Ok(FileEntry::of(name, out.into_inner().map_err(unwritable)?))
}

fn unwritable(cause: impl std::fmt::Display) -> Failure {
    Code::Internal
        .because(format!("The bundle cannot be written: {cause}."))
        .then("Check that the disk has free space, and export again.")
}
