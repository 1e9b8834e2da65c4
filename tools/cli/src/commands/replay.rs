//! `sakshi replay`

use std::path::PathBuf;

use sakshi_journal::{TraceId, model::ExportFormat};
use sakshi_projections::{Projector, refold};

use crate::{
    output::{Format, check_output, with_progress, write_file},
    problem::{Problem, Result},
    site::Site,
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

pub fn run(site: &Site, Flags { trace, out, format }: Flags) -> Result {
    out.iter().try_for_each(|out| check_output(site, out))?;
    let store = if trace.is_some() {
        site.unsealed_store()?
    } else {
        site.store()?
    };
    let folded = with_progress("replaying", |progress| refold(&store.view()?, progress))?;
    if !folded.matches {
        format.show(&folded, String::new)?;
        return Err(Problem::failed(
            "The stored projections are not what the events fold to.",
            "Run `sakshi verify` to check the events, and restore a copy of the project.",
        ));
    }
    let mut said = format!(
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
        said += &format!(
            "Rebuilt {trace} as of event {position} in {}.\n",
            out.display()
        );
    }
    format.show(&folded, || said)
}
