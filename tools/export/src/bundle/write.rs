//! Making a bundle. The same position and signing key always give the same bytes.

use std::io::{BufWriter, Seek, Write};

use sakshi_journal::{Code, Error, Failure, FindingId, HashingWriter, Signer, TraceId};
use sakshi_projections::{Disclosure, Shown, write_document};
use serde_json::json;
use zip::{ZipWriter, write::SimpleFileOptions};

use super::{
    MANIFEST,
    manifest::{FORMAT, FileEntry, Manifest},
};
use crate::{
    Phase, Progress, har::write_har_of, rebuild::write_content, write_finding_markdown, write_har,
    write_report, write_sarif,
};

/// Writes the bundle of a trace, or of the whole project.
pub fn write_bundle(
    shown: &Shown,
    trace: Option<TraceId>,
    signer: &Signer,
    out: impl Write + Seek,
    progress: Progress,
) -> Result<(), Failure> {
    let shown = &shown.for_export()?;
    write_signed(
        shown,
        trace,
        None,
        signer,
        out,
        progress,
        |zip, progress| {
            Ok(vec![
                add_file(zip, "trace.json", |out| match trace {
                    Some(trace) => shown.write_trace(trace, out),
                    None => shown.write_project_as_trace(out),
                })?,
                add_file(zip, "traffic.har", |out| {
                    write_har(shown, trace, out, progress)
                })?,
                add_file(zip, "report.html", |out| {
                    write_report(shown, trace, out, progress)
                })?,
            ])
        },
    )
}

/// Writes the bundle of one finding, with its evidence from wherever in the journal, and no other
/// traffic.
pub fn write_finding_bundle(
    shown: &Shown,
    id: FindingId,
    signer: &Signer,
    out: impl Write + Seek,
    progress: Progress,
) -> Result<(), Failure> {
    let shown = &shown.for_export()?;
    let finding = shown.finding(id)?;
    let evidence = shown.evidence_of(&finding)?;
    let mut events = Vec::new();
    for seq in &evidence {
        events.extend(shown.timeline_entry(*seq)?);
    }
    let document = json!({
        "format": "sakshi-finding/1",
        "finding": finding,
        "rows": shown.rows_of_finding(&finding)?,
        "events": events,
    });
    write_signed(
        shown,
        None,
        Some(id),
        signer,
        out,
        progress,
        |zip, progress| {
            let mut files = vec![
                add_file(zip, "finding.json", |out| {
                    write_document("finding", &document, out)
                })?,
                add_file(zip, "finding.sarif", |out| {
                    write_sarif(shown, Some(id), out)
                })?,
                add_file(zip, "finding.md", |out| {
                    write_finding_markdown(shown, id, out)
                })?,
                add_file(zip, "traffic.har", |out| {
                    write_har_of(shown, &evidence, out, progress)
                })?,
            ];
            for id in &finding.finding.evidence_ids {
                if let Ok(snapshot) = id.parse() {
                    let text = shown.snapshot(snapshot)?.text();
                    files.push(add_file(zip, &format!("{id}.txt"), |out| {
                        out.write_all(text.as_bytes()).map_err(unwritable)
                    })?);
                } else if let Ok(artifact) = id.parse() {
                    let is_picture = shown.artifact(artifact)?.media_type == "image/png";
                    let name = format!("{id}.{}", if is_picture { "png" } else { "bin" });
                    files.push(add_file(zip, &name, |out| {
                        write_content(&shown.artifact_content(artifact)?, out)
                    })?);
                }
            }
            Ok(files)
        },
    )
}

fn write_signed<W: Write + Seek>(
    shown: &Shown,
    trace: Option<TraceId>,
    finding: Option<FindingId>,
    signer: &Signer,
    out: W,
    progress: Progress,
    add_files: impl FnOnce(&mut ZipWriter<W>, Progress) -> Result<Vec<FileEntry>, Failure>,
) -> Result<(), Failure> {
    let range = shown.range_of(trace)?;
    // Signing the bundle of a tampered journal would vouch for the tampering.
    let integrity = shown.verify(&mut |done, total| progress(Phase::Verifying, done, total))?;
    if let Some(breach) = integrity.breach {
        return Err(Error::Damaged(breach).into());
    }
    let mut zip = ZipWriter::new(out);
    let files = add_files(&mut zip, progress)?;
    let manifest = Manifest {
        format: FORMAT.into(),
        version: env!("CARGO_PKG_VERSION").into(),
        signer: signer.key().to_string(),
        journal: shown.journal_id().into(),
        trace,
        finding,
        from: *range.start(),
        to: *range.end(),
        head: shown.head_at(*range.end())?,
        position: shown.position(),
        position_head: shown.head_at(shown.position())?,
        credentials_revealed: shown.disclosure() != Disclosure::Masked,
        unmasked: shown.disclosure() == Disclosure::Unmasked,
        masking: Some(shown.statement()),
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
