//! Making a bundle. The same position and signing key always give the same bytes.

use std::io::{BufWriter, Seek, Write};

use sakshi_journal::{Expectations, Signer, TraceId};
use sakshi_projections::Projection;
use zip::{ZipWriter, write::SimpleFileOptions};

use super::{
    MANIFEST,
    manifest::{FORMAT, Listed, Manifest, Tally},
};
use crate::{
    output::with_progress,
    problem::{Problem, Result},
    viewer::write_report,
};

/// Writes the bundle of a trace, or of the whole project.
pub fn write_bundle(
    now: &Projection,
    trace: Option<TraceId>,
    signer: &Signer,
    out: impl Write + Seek,
) -> Result {
    let view = now.view();
    let range = trace.map_or(Ok(1..=view.position()), |trace| now.trace_range(trace))?;
    // A signature on the bundle would vouch for whatever was done to the journal.
    let verdict = with_progress("verifying", |progress| {
        view.verify(&Expectations::default(), progress)
    })?;
    if let Some(breach) = verdict.breach {
        let cause = format!(
            "The journal does not verify, so no bundle of it is signed: {}.",
            breach.cause
        );
        return Err(Problem::failed(
            cause,
            "Run `sakshi verify`, and restore a copy of the project.",
        ));
    }
    let mut zip = ZipWriter::new(out).set_auto_large_file();
    let files = vec![
        add(&mut zip, "trace.json", |out| match trace {
            Some(trace) => Ok(now.write_trace(trace, out)?),
            None => Ok(now.write_project_as_trace(out)?),
        })?,
        add(&mut zip, "traffic.har", |out| {
            Ok(with_progress("writing the traffic", |progress| {
                now.write_har(trace, out, progress)
            })?)
        })?,
        add(&mut zip, "report.html", |out| write_report(now, trace, out))?,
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
    add(&mut zip, MANIFEST, |out| {
        out.write_all(manifest.signed_by(signer).as_bytes())
            .map_err(unwritable)
    })?;
    zip.finish().map(drop).map_err(unwritable)
}

fn add(
    zip: &mut ZipWriter<impl Write + Seek>,
    name: &str,
    write: impl FnOnce(&mut dyn Write) -> Result,
) -> Result<Listed> {
    zip.start_file(name, SimpleFileOptions::DEFAULT.unix_permissions(0o600))
        .map_err(unwritable)?;
    let mut out = BufWriter::with_capacity(64 << 10, Tally::new(zip));
    write(&mut out)?;
    Ok(out.into_inner().map_err(unwritable)?.listed_as(name))
}

fn unwritable(cause: impl std::fmt::Display) -> Problem {
    Problem::failed(
        format!("The bundle cannot be written: {cause}."),
        "Check that --out is a regular file on a disk with room, and export again.",
    )
}
