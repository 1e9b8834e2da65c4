//! `sakshi export` and `sakshi report`

use std::path::PathBuf;

use sakshi_engine::control::{RecordExport, SignJournal};
use sakshi_export::{can_rebuild, write_bundle, write_report};
use sakshi_journal::{Seq, TraceId, model::ExportFormat};
use sakshi_projections::{Projection, Projector};

use crate::{
    error::{CliError, Result},
    files::write_file,
    output::{print, with_export_progress, with_progress},
    workspace::Workspace,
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

pub async fn run(workspace: &Workspace, command: Command) -> Result {
    match command {
        Command::Har(flags) => export(workspace, ExportFormat::Har, flags).await,
        Command::Bundle(flags) => export(workspace, ExportFormat::Bundle, flags).await,
    }
}

pub async fn report(workspace: &Workspace, flags: Flags) -> Result {
    export(workspace, ExportFormat::Report, flags).await
}

async fn export(workspace: &Workspace, format: ExportFormat, flags: Flags) -> Result {
    let Flags {
        trace,
        ref out,
        reveal_credentials: revealed,
        ..
    } = flags;
    workspace.check_output(out)?;
    let now = open_at_export_position(workspace, format, &flags).await?;
    write_file(out, |file| {
        let written = match format {
            ExportFormat::Bundle => {
                let signer = workspace.signer()?;
                with_export_progress(|progress| write_bundle(&now, trace, &signer, file, progress))
            }
            ExportFormat::Report => {
                with_export_progress(|progress| write_report(&now, trace, file, progress))
            }
            _ => with_progress("writing the traffic", |progress| {
                now.write_har(trace, file, progress)
            }),
        };
        Ok(written?)
    })?;
    let position = now.view().position();
    let has_contents = now.view().has_key() && !now.view().is_shredded()?;
    // The project is closed before it is opened for writing.
    drop(now);

    let record = RecordExport {
        trace,
        format,
        position,
        revealed,
    };
    if !has_contents {
        eprintln!("note: the data key is not at hand, so the report shows only the open envelopes");
    } else if flags.position.is_none() && workspace.write(record).await.is_err() {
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

/// The project at `--position`, or else at its end. A running server is asked to sign first, and
/// the export then ends where that signature does.
async fn open_at_export_position(
    workspace: &Workspace,
    format: ExportFormat,
    flags: &Flags,
) -> Result<Projection> {
    let server_signed = match workspace.connect().await {
        Some(mut connection) => connection.request(SignJournal).await.is_ok(),
        None => false,
    };
    // Only a report has something to show without the data key.
    let store = if format == ExportFormat::Report {
        workspace.store()?
    } else {
        workspace.unsealed_store()?
    };
    let projector = Projector::new(store, flags.reveal_credentials);
    let newest = projector.now()?;
    let position = if let Some(position) = flags.position {
        if !can_rebuild(&newest, position, flags.trace, format)? {
            return Err(CliError::usage(
                format!("The journal records no such {format} export at position {position}."),
                "Give the --trace, --position and --reveal-credentials that \
                 `sakshi log --kind exported` shows.",
            ));
        }
        position
    } else if server_signed && let Ok(Some(checkpoint)) = newest.view().latest_checkpoint() {
        checkpoint.events
    } else {
        newest.view().position()
    };
    Ok(projector.at(position)?)
}
