//! `sakshi export` and `sakshi report`

use std::path::PathBuf;

use sakshi_journal::{Event, Kind, Seq, TraceId, model::ExportFormat};
use sakshi_projections::{Projection, Projector};

use crate::{
    bundle::write_bundle,
    output::{check_output, print, with_progress, write_file},
    owner::{self, Link, Request},
    problem::{Problem, Result},
    site::Site,
    viewer::write_report,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// The traffic as HAR 1.2, with bodies and WebSocket messages
    Har(Flags),
    /// A signed ZIP of the trace, its traffic and its report, which verifies on its own
    Bundle(Flags),
}

#[derive(clap::Args)]
pub struct Flags {
    /// Only this trace [default: the whole project]
    #[arg(long, value_name = "ID")]
    trace: Option<TraceId>,
    /// The file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Show cookie and token values; secret variables and typed passwords stay masked
    #[arg(long)]
    reveal_credentials: bool,
    /// Rebuild the export that was made at this position of the journal, byte for byte, and record
    /// nothing
    #[arg(long, value_name = "N")]
    position: Option<Seq>,
}

pub async fn run(site: &Site, command: Command) -> Result {
    match command {
        Command::Har(flags) => export(site, ExportFormat::Har, flags).await,
        Command::Bundle(flags) => export(site, ExportFormat::Bundle, flags).await,
    }
}

pub async fn report(site: &Site, flags: Flags) -> Result {
    export(site, ExportFormat::Report, flags).await
}

async fn export(site: &Site, format: ExportFormat, flags: Flags) -> Result {
    let Flags {
        trace,
        out,
        reveal_credentials: revealed,
        position: rebuilt,
    } = flags;
    check_output(site, &out)?;
    // A running server signs first, and the export ends where that signature does.
    let signed = match Link::open(site).await {
        Some(mut link) => link.ask::<()>(&Request::Checkpoint).await.is_ok(),
        None => false,
    };
    let (position, unsealed) = {
        // Only a report has something to show without the data key.
        let store = if format == ExportFormat::Report {
            site.store()?
        } else {
            site.unsealed_store()?
        };
        let projector = Projector::new(store, revealed);
        let newest = projector.now()?;
        let end = match rebuilt {
            Some(position) => {
                Some(check_rebuild(&newest, position, trace, format).map(|()| position)?)
            }
            None => newest
                .view()
                .latest_checkpoint()
                .ok()
                .flatten()
                .filter(|_| signed)
                .map(|checkpoint| checkpoint.events),
        };
        let now = projector.at(end.unwrap_or(newest.view().position()))?;
        write_file(&out, |file| match format {
            ExportFormat::Bundle => write_bundle(&now, trace, &site.signer()?, file),
            ExportFormat::Report => write_report(&now, trace, file),
            _ => Ok(with_progress("writing the traffic", |progress| {
                now.write_har(trace, file, progress)
            })?),
        })?;
        (
            now.view().position(),
            now.view().has_key() && !now.view().is_shredded()?,
        )
    };
    if !unsealed {
        eprintln!("note: the data key is not at hand, so the report shows only the open envelopes");
    } else if rebuilt.is_none()
        && owner::write::<()>(
            site,
            Request::Exported {
                trace,
                format,
                position,
                revealed,
            },
        )
        .await
        .is_err()
    {
        eprintln!(
            "note: the project cannot be written, so its journal does not record this export"
        );
    }
    // The export itself may have gone to standard output.
    if out.symlink_metadata().is_ok_and(|file| file.is_file()) {
        let credentials = if revealed { "REVEALED" } else { "masked" };
        print(format!(
            "Wrote {} at position {position}, with credentials {credentials}.\n",
            out.display()
        ))?;
    }
    Ok(())
}

/// An earlier position knows fewer secrets, so it is open only to what has been exported from it
/// already.
fn check_rebuild(now: &Projection, at: Seq, of: Option<TraceId>, wanted: ExportFormat) -> Result {
    let is_record = |event: Event| {
        matches!(event.kind, Kind::Exported { trace, format, position, revealed }
            if (trace, format, position, revealed) == (of, wanted, at, now.reveals_credentials()))
    };
    if at == now.view().position() || now.view().events(at..=Seq::MAX)?.flatten().any(is_record) {
        return Ok(());
    }
    Err(Problem::usage(
        format!("The journal records no such {wanted} export at position {at}."),
        "Give the --trace, --position and --reveal-credentials that `sakshi log --kind exported` shows.",
    ))
}
