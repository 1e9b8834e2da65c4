//! `sakshi report`

use std::path::PathBuf;

use sakshi_journal::{Seq, TraceId, model::ExportFormat};
use sakshi_projections::Projector;

use crate::{
    output::{check_output, print, write_file},
    owner::{self, Link, Request},
    problem::Result,
    site::Site,
    viewer::write_report,
};

#[derive(clap::Args)]
pub struct Flags {
    /// Only this trace [default: the whole project]
    #[arg(long, value_name = "ID")]
    trace: Option<TraceId>,
    /// The HTML file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Show cookie and token values; secret variables and typed passwords stay masked
    #[arg(long)]
    reveal_credentials: bool,
}

pub async fn run(site: &Site, Flags { trace, out, reveal_credentials: revealed }: Flags) -> Result {
    check_output(site, &out)?;
    // A running server signs first, and the report ends where that signature does.
    let signed = match Link::open(site).await {
        Some(mut link) => link.ask::<()>(&Request::Checkpoint).await.is_ok(),
        None => false,
    };
    let (position, writable) = {
        let store = site.store()?;
        let end = store.view()?.latest_checkpoint().ok().flatten().filter(|_| signed);
        let now = Projector::new(store, revealed).at(end.map_or(Seq::MAX, |checkpoint| checkpoint.events))?;
        write_file(&out, |file| write_report(&now, trace, file))?;
        (now.view().position(), now.view().has_key() && !now.view().is_shredded()?)
    };
    let exported = Request::Exported { trace, format: ExportFormat::Report, position, revealed };
    if !writable {
        eprintln!("note: the data key is not at hand, so the report shows only the open envelopes");
    } else if owner::write::<()>(site, exported).await.is_err() {
        eprintln!("note: the project cannot be written, so its journal does not record this report");
    }
    // The report itself may have gone to standard output.
    if out.symlink_metadata().is_ok_and(|file| file.is_file()) {
        print(format!("Wrote {}.\n", out.display()))?;
    }
    Ok(())
}
