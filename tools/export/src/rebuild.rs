//! Giving an earlier export again, byte for byte.

use std::{io::Write, ops::ControlFlow};

use sakshi_journal::{
    ArtifactId, Code, Error, Event, FORMAT_VERSION, FindingId, Kind, Seq, TraceId,
    model::{ExportFormat, Purpose},
};
use sakshi_projections::{Disclosure, Result, Run, Shown, ShownContent};

/// Where the bytes of a trace's document came from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TraceSource {
    /// The trace was never exported, so the document is a new one, masked.
    New { position: Seq },
    /// The operator has redacted something since the export, so the document is a new one.
    Redacted { position: Seq },
    /// The export was built again from the events.
    Rebuilt { position: Seq },
    /// Another release made the export, so it is the copy that the journal keeps. It is masked by
    /// that release's rules, and can show credentials that this one would mask.
    Copied { position: Seq },
}

/// Whether this release may write this export as of `position`, and would give the same bytes.
///
/// Fewer secrets were known at an earlier position, so an export from there masks less. It is
/// therefore allowed only if the journal records that the very same export was made before. A
/// rebuild is not recorded, so the same goes for an unmasked export at any position.
pub fn can_rebuild(
    shown: &Shown,
    position: Seq,
    trace: Option<TraceId>,
    finding: Option<FindingId>,
    format: ExportFormat,
) -> Result<bool> {
    if position == shown.position() {
        return Ok(shown.disclosure() != Disclosure::Unmasked);
    }
    if shown.is_redacted_after(position)? {
        return Err(Code::InvalidArgument
            .because(format!(
                "An export at position {position} would show what has been redacted since."
            ))
            .then("Leave out --position."));
    }
    let wanted = Export {
        trace,
        finding,
        format,
        position,
        disclosure: shown.disclosure(),
    };
    for event in shown.events(position..=Seq::MAX)? {
        let event = event?;
        if Export::recorded_by(&event) == Some(wanted) && has_same_renderer(shown, &event)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Writes the document that the trace's latest export gave. `open` gives the journal as it stood at
/// a position, as [`sakshi_projections::Redactor::at`] does.
pub fn write_last_trace_export(
    open: impl Fn(Disclosure, Seq) -> Result<Shown>,
    trace: TraceId,
    out: &mut dyn Write,
) -> Result<TraceSource> {
    let newest = open(Disclosure::Masked, Seq::MAX)?;
    let event = newest.last_export(trace, ExportFormat::Trace)?;
    let export = event.as_ref().and_then(Export::recorded_by);
    let Some((
        event,
        Export {
            position,
            disclosure,
            ..
        },
    )) = event.zip(export)
    else {
        newest.write_trace(trace, out)?;
        return Ok(TraceSource::New {
            position: newest.position(),
        });
    };
    if newest.is_redacted_after(position)? {
        newest.write_trace(trace, out)?;
        return Ok(TraceSource::Redacted {
            position: newest.position(),
        });
    }
    if has_same_renderer(&newest, &event)? {
        open(disclosure, position)?.write_trace(trace, out)?;
        return Ok(TraceSource::Rebuilt { position });
    }
    // The copy was masked when it was made. Masking it again would change its bytes.
    let unmasked = open(Disclosure::Unmasked, event.seq)?;
    let copy = stored_copy(&unmasked, trace, position)?;
    write_content(&unmasked.artifact_content(copy)?, out)?;
    Ok(TraceSource::Copied { position })
}

/// What decides the bytes of an export, besides the release that makes it.
#[derive(Clone, Copy, PartialEq)]
struct Export {
    trace: Option<TraceId>,
    finding: Option<FindingId>,
    format: ExportFormat,
    position: Seq,
    disclosure: Disclosure,
}

impl Export {
    fn recorded_by(event: &Event) -> Option<Self> {
        let Kind::Exported {
            trace,
            finding,
            format,
            position,
            revealed,
            unmasked,
            ..
        } = event.kind
        else {
            return None;
        };
        Some(Self {
            trace,
            finding,
            format,
            position,
            disclosure: Disclosure::new(revealed, unmasked),
        })
    }
}

/// Whether the release that recorded an export is this one, as far as the journal tells.
///
/// A server makes a trace's document, and its start names its release. The other exports are made
/// by a command, of which only the journal format is known.
fn has_same_renderer(shown: &Shown, export: &Event) -> Result<bool> {
    if export.format != FORMAT_VERSION {
        return Ok(false);
    }
    if !matches!(
        export.kind,
        Kind::Exported {
            format: ExportFormat::Trace,
            ..
        }
    ) {
        return Ok(true);
    }
    let start = shown
        .terms_for(&(export.seq..=export.seq))?
        .next()
        .transpose()?;
    Ok(matches!(
        start.map(|start| start.kind),
        Some(Kind::Started { version, .. } | Kind::Reloaded { version, .. }) if version == env!("CARGO_PKG_VERSION")
    ))
}

/// The artifact of the export that `shown` ends with. It is stored just before that is recorded.
fn stored_copy(shown: &Shown, trace: TraceId, position: Seq) -> Result<ArtifactId> {
    for event in shown.events(position..=Seq::MAX)?.rev() {
        if let Kind::ArtifactClosed { artifact: id, .. } = event?.kind {
            let artifact = shown.artifact(id)?;
            if artifact.purpose == Purpose::Export && artifact.name == format!("{trace}.json") {
                return Ok(id);
            }
        }
    }
    Err(Code::NotFound
        .because(format!(
            "Another release exported {trace}, and the journal has no copy of that."
        ))
        .then("Export the trace again."))
}

pub(crate) fn write_content(content: &ShownContent, out: &mut dyn Write) -> Result<()> {
    let mut written = Ok(());
    let scanned = content.scan(0..u64::MAX, |_, run| {
        written = match run {
            Run::Plain(bytes) => out.write_all(bytes),
            Run::Masked { mask, .. } => write!(out, "{mask}"),
        };
        if written.is_ok() {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    });
    if let Some(cause) = scanned.flaw {
        return Err(Error::Corrupt(cause).into());
    }
    written.and_then(|()| out.flush()).map_err(|cause| {
        Code::Internal
            .because(format!("The file cannot be written: {cause}."))
            .then("Check the disk, and write it again.")
    })
}
