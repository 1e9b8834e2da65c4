//! `sakshi export` and `sakshi report`

use std::path::PathBuf;

use sakshi_engine::control::{RecordExport, SignJournal};
use sakshi_export::{
    can_rebuild, write_bundle, write_finding_bundle, write_finding_markdown, write_har,
    write_markdown, write_report, write_sarif,
};
use sakshi_journal::{
    FindingId, Seq, TraceId,
    model::{Engagement, ExportFormat},
};
use sakshi_projections::{Disclosure, Record, Redactor, Shown};

use crate::{
    error::{CliError, Result},
    output::{print, with_export_progress},
    output_file::OutputFile,
    settings::EngagementFlags,
    workspace::Workspace,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// The traffic as HAR 1.2, with bodies and WebSocket messages
    Har(Flags),
    /// A signed ZIP of the trace, its traffic and its report, which verifies on its own
    Bundle(FindingFlags),
    /// The findings as SARIF 2.1.0
    Sarif(FindingFlags),
    /// The report without its timeline, as text to edit
    Markdown(FindingFlags),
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
    /// Show everything, passwords and secret variables too; the journal records that you did
    #[arg(long)]
    unmasked: bool,
    /// Rebuild the export that was made at this position of the journal, byte for byte, and record
    /// nothing
    #[arg(long, value_name = "N")]
    position: Option<Seq>,
    #[command(flatten)]
    engagement: EngagementFlags,
}

#[derive(clap::Args)]
pub struct FindingFlags {
    /// Only this finding, with all of its evidence
    #[arg(long, value_name = "ID", conflicts_with = "trace")]
    finding: Option<FindingId>,
    #[command(flatten)]
    flags: Flags,
}

pub async fn run(workspace: &Workspace, command: Command) -> Result {
    match command {
        Command::Har(flags) => export(workspace, ExportFormat::Har, flags, None).await,
        Command::Bundle(FindingFlags { finding, flags }) => {
            export(workspace, ExportFormat::Bundle, flags, finding).await
        }
        Command::Sarif(FindingFlags {
            flags: Flags { trace: Some(_), .. },
            ..
        }) => Err(CliError::usage(
            "Findings belong to the project, not to a trace.",
            "Leave out --trace, or give --finding.",
        )),
        Command::Markdown(FindingFlags { finding, flags }) => {
            export(workspace, ExportFormat::Markdown, flags, finding).await
        }
        Command::Sarif(FindingFlags { finding, flags }) => {
            export(workspace, ExportFormat::Sarif, flags, finding).await
        }
    }
}

pub async fn report(workspace: &Workspace, flags: Flags) -> Result {
    export(workspace, ExportFormat::Report, flags, None).await
}

async fn export(
    workspace: &Workspace,
    format: ExportFormat,
    flags: Flags,
    finding: Option<FindingId>,
) -> Result {
    let Flags {
        trace,
        ref out,
        unmasked,
        ..
    } = flags;
    let output = OutputFile::create(out)?;
    let has_head = !matches!(format, ExportFormat::Har | ExportFormat::Sarif);
    if has_head && flags.position.is_none() {
        describe(workspace, &flags.engagement).await?;
    }
    // A running server signs first, so that `sakshi checkpoint` covers all that the export shows.
    let server_signed = match workspace.connect().await {
        Some(mut owner) => match owner.request(SignJournal).await {
            Ok(()) => true,
            Err(failure) => {
                eprintln!(
                    "note: {} The export ends at its last commit.",
                    failure.message
                );
                false
            }
        },
        None => false,
    };
    let store = workspace.checked_store()?;
    // Only a masked report has something to show without the data key.
    if format != ExportFormat::Report || unmasked {
        workspace.check_unsealed(&store)?;
    }
    let disclosure = Disclosure::new(flags.reveal_credentials, unmasked);
    let redactor = Redactor::new(store.clone(), disclosure);
    let position = export_position(&redactor.now()?, format, &flags, finding, server_signed)?;
    let shown = redactor.at(position)?;
    output.write(|file| {
        let signer = || workspace.signer();
        Ok(with_export_progress(|progress| match (format, finding) {
            (ExportFormat::Sarif, _) => write_sarif(&shown, finding, file),
            (ExportFormat::Markdown, Some(finding)) => {
                write_finding_markdown(&shown, finding, file)
            }
            (ExportFormat::Markdown, None) => write_markdown(&shown, trace, file, progress),
            (_, Some(finding)) => write_finding_bundle(&shown, finding, &signer()?, file, progress),
            (ExportFormat::Bundle, _) => write_bundle(&shown, trace, &signer()?, file, progress),
            (ExportFormat::Report, _) => write_report(&shown, trace, file, progress),
            _ => write_har(&shown, trace, file, progress),
        })?)
    })?;
    drop((shown, redactor));

    if workspace.check_unsealed(&store).is_err() {
        eprintln!("note: the data key is not at hand, so the report shows only the open envelopes");
    } else if flags.position.is_none() {
        let record = RecordExport {
            trace,
            finding,
            format,
            position,
            revealed: disclosure != Disclosure::Masked,
            unmasked,
            sha256: Some(output.sha256()?),
        };
        match workspace.write_if_own(store, record).await {
            Ok(()) => {}
            // No secret leaves without a record of that.
            Err(error) if unmasked => return Err(error),
            Err(error) => eprintln!("note: this export is not recorded. {}", error.cause()),
        }
    }
    let is_stream = output.is_stream();
    output.publish()?;
    if is_stream {
        return Ok(());
    }
    let credentials = credentials_word(disclosure);
    print(format!(
        "Wrote {} at position {position}, with credentials {credentials}.\n",
        out.display()
    ))
}

/// A report shows only what the journal holds, so a new description is recorded first.
async fn describe(workspace: &Workspace, flags: &EngagementFlags) -> Result {
    let description = flags.resolve(workspace)?;
    if description.0 == Engagement::default() {
        return Ok(());
    }
    let store = workspace.store()?;
    if workspace.check_unsealed(&store).is_ok()
        && description.news(&Record::of(&store)?)?.is_some()
        && let Err(error) = workspace.write_if_own(store, description).await
    {
        eprintln!(
            "note: the report keeps the recorded client, tester, authorisation and summary. {}",
            error.cause()
        );
    }
    Ok(())
}

pub fn credentials_word(disclosure: Disclosure) -> &'static str {
    match disclosure {
        Disclosure::Masked => "masked",
        Disclosure::Revealed => "REVEALED",
        Disclosure::Unmasked => "and passwords UNMASKED",
    }
}

/// `--position`, or else where a running server has just signed, or else the project's end.
fn export_position(
    newest: &Shown,
    format: ExportFormat,
    flags: &Flags,
    finding: Option<FindingId>,
    server_signed: bool,
) -> Result<Seq> {
    if let Some(position) = flags.position {
        if !can_rebuild(newest, position, flags.trace, finding, format)? {
            return Err(CliError::usage(
                format!(
                    "The journal records no such {format} export by this release \
                     at position {position}."
                ),
                "Give the --trace, --position, --reveal-credentials and --unmasked that \
                 `sakshi log --kind exported` shows. Only the release that made an export \
                 can rebuild it.",
            ));
        }
        return Ok(position);
    }
    Ok(match newest.latest_checkpoint() {
        Ok(Some(checkpoint)) if server_signed => checkpoint.events,
        _ => newest.position(),
    })
}
