//! `sakshi replay`

use std::path::PathBuf;

use sakshi_journal::{TraceId, model::ExportFormat};
use sakshi_projections::{Projector, refold};

use crate::{
    error::{CliError, Result},
    files::write_file,
    output::{Format, with_progress},
    workspace::Workspace,
};

#[derive(clap::Args)]
pub struct Flags {
    /// Rebuild this trace's latest export, byte for byte
    #[arg(long, value_name = "ID", requires = "out")]
    trace: Option<TraceId>,
    #[arg(long, value_name = "FILE", requires = "trace")]
    out: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub fn run(workspace: &Workspace, Flags { trace, out, format }: Flags) -> Result {
    if let Some(out) = &out {
        workspace.check_output(out)?;
    }
    let store = if trace.is_some() {
        workspace.unsealed_store()?
    } else {
        workspace.store()?
    };
    let folded = with_progress("replaying", |progress| refold(&store.view()?, progress))?;
    if !folded.matches {
        format.show(&folded, String::new)?;
        return Err(CliError::failed(
            "The stored projections are not what the events fold to.",
            "Run `sakshi verify` to check the events, and restore a copy of the project.",
        ));
    }
    let mut text = format!(
        "Folded {} events from the first; the stored projections match.\n",
        folded.events
    );
    if let Some((trace, out)) = trace.zip(out) {
        let exported = Projector::new(store.clone(), false)
            .now()?
            .last_export(trace, ExportFormat::Trace)?;
        let (position, revealed) = exported.unwrap_or((folded.events, false));
        write_file(&out, |file| {
            Ok(Projector::new(store, revealed)
                .at(position)?
                .write_trace(trace, file)?)
        })?;
        text += &format!(
            "Rebuilt {trace} as of event {position} in {}.\n",
            out.display()
        );
    }
    format.show(&folded, || text)
}
