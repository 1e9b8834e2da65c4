//! Making a bundle. The same position and signing key always give the same bytes.

use std::io::{BufWriter, Seek, Write};

use sakshi_journal::{Code, Expectations, Failure, Signer, TraceId};
use sakshi_projections::Projection;
use zip::{ZipWriter, write::SimpleFileOptions};

use super::{
    MANIFEST,
    manifest::{FORMAT, FileEntry, HashingWriter, Manifest},
};
use crate::{Phase, Progress, write_report};

/// Writes the bundle of a trace, or of the whole project.
pub fn write_bundle(
    now: &Projection,
    trace: Option<TraceId>,
    signer: &Signer,
    out: impl Write + Seek,
    progress: Progress,
) -> Result<(), Failure> {
    let view = now.view();
    let range = trace.map_or(Ok(1..=view.position()), |trace| now.trace_range(trace))?;
    // Signing the bundle of a tampered journal would vouch for the tampering.
    let verdict = view.verify(&Expectations::default(), &mut |done, total| {
        progress(Phase::Verifying, done, total)
    })?;
    if let Some(breach) = verdict.breach {
        let cause = format!(
            "The journal does not verify, so no bundle of it is signed: {}.",
            breach.cause
        );
        return Err(Code::JournalUnavailable
            .because(cause)
            .then("Run `sakshi verify`, and restore a copy of the project."));
    }
    let mut zip = ZipWriter::new(out).set_auto_large_file();
    let files = vec![
        add_file(&mut zip, "trace.json", |out| match trace {
            Some(trace) => now.write_trace(trace, out),
            None => now.write_project_as_trace(out),
        })?,
        add_file(&mut zip, "traffic.har", |out| {
            now.write_har(trace, out, &mut |done, total| {
                progress(Phase::WritingTraffic, done, total)
            })
        })?,
        add_file(&mut zip, "report.html", |out| {
            write_report(now, trace, out, progress)
        })?,
    ];
    let manifest = Manifest {
        format: FORMAT.into(),
        version: env!("CARGO_PKG_VERSION").into(),
        signer: signer.key().to_string(),
        journal: view.journal_id().into(),
        trace,
        from: *range.start(),
        to: *range.end(),
        head: view.head_at(*range.end())?,
        position: view.position(),
        position_head: view.head_at(view.position())?,
        credentials_revealed: now.reveals_credentials(),
        files,
    };
    add_file(&mut zip, MANIFEST, |out| {
        out.write_all(manifest.to_signed_json(signer).as_bytes())
            .map_err(unwritable)
    })?;
    zip.finish().map(drop).map_err(unwritable)
}

fn add_file(
    zip: &mut ZipWriter<impl Write + Seek>,
    name: &str,
    write: impl FnOnce(&mut dyn Write) -> Result<(), Failure>,
) -> Result<FileEntry, Failure> {
    zip.start_file(name, SimpleFileOptions::DEFAULT.unix_permissions(0o600))
        .map_err(unwritable)?;
    let mut out = BufWriter::with_capacity(64 << 10, HashingWriter::new(zip));
    write(&mut out)?;
    Ok(out.into_inner().map_err(unwritable)?.into_entry(name))
}

fn unwritable(cause: impl std::fmt::Display) -> Failure {
    Code::Internal
        .because(format!("The bundle cannot be written: {cause}."))
        .then("Check that --out is a regular file on a disk with room, and export again.")
}
