//! `sakshi replay`

use std::path::PathBuf;

use sakshi_export::{TraceSource, write_last_trace_export};
use sakshi_journal::{StoredIndex, TraceId};
use sakshi_projections::{Redactor, refold};

use crate::{
    error::{CliError, Result},
    output::{Format, with_progress},
    output_file::OutputFile,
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
    let output = out.as_deref().map(OutputFile::create).transpose()?;
    let store = if trace.is_some() {
        workspace.unsealed_store()?
    } else {
        workspace.store()?
    };
    let folded = with_progress("replaying", |progress| refold(&store.view()?, progress))?;
    if folded.stored_index == StoredIndex::Differs {
        format.show(&folded, String::new)?;
        return Err(CliError::failed(
            "The stored projections are not what the events fold to.",
            "Nothing is read from them unchecked. The next `sakshi serve` rebuilds them.",
        ));
    }
    let stored = if folded.matches {
        "the stored projections match"
    } else {
        "the stored projections are another release's, and the next server rebuilds them"
    };
    let mut text = format!(
        "Folded {} events from the first; {stored}.\n",
        folded.events
    );
    if let (Some(trace), Some(out), Some(output)) = (trace, out, output) {
        let open = |disclosure, position| Redactor::new(store.clone(), disclosure).at(position);
        let source = output.write(|file| Ok(write_last_trace_export(open, trace, file)?))?;
        output.publish()?;
        let out = out.display();
        text += &match source {
            TraceSource::New { position } | TraceSource::Rebuilt { position } => {
                format!("Rebuilt {trace} as of event {position} in {out}.\n")
            }
            TraceSource::Redacted { position } => format!(
                "Something was redacted after {trace} was exported. \
                 A new document, as of event {position}, is in {out}.\n"
            ),
            TraceSource::Copied { position } => {
                eprintln!(
                    "warning: that export was masked by older rules, and may show credentials. \
                     Export the trace again before you share it."
                );
                format!(
                    "Another release exported {trace} as of event {position}. \
                     Its copy from the journal is in {out}.\n"
                )
            }
        };
    }
    format.show(&folded, || text)
}
