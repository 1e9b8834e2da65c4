//! The journal at two sizes.

mod append;
mod bare;
mod measure;
mod mix;
mod read;

use std::{
    fs,
    path::{Path, PathBuf},
};

use sakshi_journal::{Journal, Project, Signer};
use sakshi_projections::Indexer;

use crate::Result;

#[derive(clap::Args)]
pub struct Options {
    /// Events in the smaller journal.
    #[arg(long, default_value_t = 100_000, value_parser = clap::value_parser!(u64).range(1000..))]
    small: u64,
    /// Events in the larger journal. A million need about 2 GB of disk while it runs.
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u64).range(1000..))]
    large: u64,
    /// Work in this new folder, and leave the projects `small` and `large` in it.
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
}

/// A generated project.
struct Subject {
    project: Project,
    signer: Signer,
}

impl Subject {
    fn new(folder: &Path, name: &str) -> Result<Self> {
        Ok(Self {
            project: Project::new(folder.join(name), None),
            signer: Signer::load(&folder.join("home"))?,
        })
    }

    fn open(&self) -> Result<Journal> {
        Ok(Journal::open(
            &self.project,
            || Ok(self.signer.clone()),
            Box::new(Indexer::default()),
        )?)
    }
}

pub fn run(options: Options) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    if let Some(folder) = &options.keep {
        fs::create_dir(folder)
            .map_err(|cause| format!("cannot make {}: {cause}", folder.display()))?;
    }
    let folder = options.keep.as_deref().unwrap_or(scratch.path());
    let subjects = [
        Subject::new(folder, "small")?,
        Subject::new(folder, "large")?,
    ];

    println!(
        "Appending, in events a second, and as a share of bare redb's rate for the same stored \
         bytes."
    );
    println!(
        "Plain redb syncs once a commit; shared redb, like the journal, twice, and saves its \
         allocator.\n"
    );
    println!(
        "{:>9} {:>6} {:>9} {:>17} {:>17} {:>10} {:>10} {:>13}",
        "events",
        "batch",
        "journal",
        "plain redb",
        "shared redb",
        "CPU/event",
        "sealing",
        "disk/traffic"
    );
    for (events, batch) in [(400, 1), (3000, 1), (30_000, 100)] {
        let subject = Subject::new(folder, "brief")?;
        append::compare(&subject, events, batch)?;
        fs::remove_dir_all(subject.project.folder())?;
    }
    for (subject, events) in subjects.iter().zip([options.small, options.large]) {
        append::compare(subject, events, 1000)?;
    }
    measure::print_peak_memory();
    read::latencies(&subjects)?;
    measure::print_peak_memory();
    read::passes(&subjects)?;
    measure::print_peak_memory();
    Ok(())
}
