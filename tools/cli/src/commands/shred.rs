//! `sakshi shred`

use std::{collections::BTreeSet, io::IsTerminal, path::PathBuf};

use sakshi_engine::{runtime, sweep_profiles};
use sakshi_journal::{Error, KeyFiles, Kind, Store, View, kind};
use sakshi_projections::Indexer;

use crate::{
    error::{CliError, Result},
    output::{escape_controls, print},
    workspace::Workspace,
};

#[derive(clap::Args)]
pub struct Flags {
    /// Do not ask
    #[arg(long)]
    yes: bool,
    /// Leave the paths of requests readable, with any token or name that they hold
    #[arg(long)]
    keep_paths: bool,
}

/// What the journal can still be told of its shredding.
#[derive(Clone, Copy, PartialEq)]
enum Condition {
    Sound,
    /// It records one already. The key has outlived a crash, or was restored.
    Shredded,
    /// It takes no more events, but its key can be destroyed all the same.
    Damaged,
}

/// What a shredding needs to know of the project.
struct Survey {
    condition: Condition,
    has_key: bool,
    has_format_1: bool,
    /// Where its servers' browsers kept their profiles.
    temp_folders: BTreeSet<PathBuf>,
}

pub async fn run(workspace: &Workspace, Flags { yes, keep_paths }: Flags) -> Result {
    let project = &workspace.project;
    let survey = Survey::of(workspace)?;
    if survey.condition == Condition::Shredded && !survey.has_key {
        return print(format!(
            "{} is shredded already.\n",
            project.folder().display()
        ));
    }
    if workspace.connect().await.is_some() {
        return Err(workspace.in_use_error());
    }
    if keep_paths && survey.condition != Condition::Sound {
        return Err(CliError::usage(
            "The journal takes no more events, so its paths cannot be kept.",
            "Save them with `sakshi log` first, and shred without --keep-paths.",
        ));
    }
    let keys = KeyFiles::find(project)?;
    // The key must be destroyable before the journal says that it was destroyed.
    keys.check_destroyable()?;
    print(warning(workspace, &survey, &keys, keep_paths))?;
    if !yes && !confirmed()? {
        return Err(CliError::failed(
            "Nothing was shredded.",
            "Answer `yes`, or pass --yes.",
        ));
    }
    // A reader may have started while the question was open.
    keys.check_destroyable()?;
    let mut profiles = survey
        .temp_folders
        .iter()
        .flat_map(|folder| sweep_profiles(folder));
    if let Some(left) = profiles.next() {
        return Err(CliError::failed(
            format!(
                "A browser's profile, {}, cannot be removed.",
                left.display()
            ),
            "Remove it, and shred again.",
        ));
    }
    if survey.condition == Condition::Sound {
        let journal = runtime::open_journal(project, &workspace.home)?;
        journal.record_shredding(keep_paths);
        journal.checkpoint().await?;
        journal.close();
    }
    keys.destroy()?;
    print(match survey.condition {
        Condition::Damaged => "Shredded. The journal is damaged, so it does not record this.\n",
        _ => "Shredded. `sakshi verify` and `sakshi log` still work.\n",
    })
}

impl Survey {
    fn of(workspace: &Workspace) -> Result<Self> {
        let mut survey = Self {
            condition: Condition::Damaged,
            has_key: true,
            has_format_1: false,
            temp_folders: [std::env::temp_dir()].into(),
        };
        let store = match Store::open(&workspace.project, Box::new(Indexer::default())) {
            Err(Error::Corrupt(_)) => return Ok(survey),
            opened => opened?,
        };
        let view = store.view()?;
        if view.is_shredded()? {
            survey.condition = Condition::Shredded;
        } else if view.damage().is_none() {
            survey.condition = Condition::Sound;
        }
        survey.has_key = store.has_key();
        survey.has_format_1 = view.event(1)?.is_some_and(|first| first.format == 1);
        survey.temp_folders.extend(temp_folders(&view)?);
        Ok(survey)
    }
}

fn temp_folders(view: &View) -> Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for event in view.events(1..=view.position())? {
        let event = event?;
        if matches!(event.kind, Kind::Started { .. })
            && let Ok(launch) = view.payload::<kind::Started>(&event)
        {
            folders.extend(launch.temp_folder.map(PathBuf::from));
        }
    }
    Ok(folders)
}

fn warning(workspace: &Workspace, survey: &Survey, keys: &KeyFiles, keep_paths: bool) -> String {
    let folder = workspace.project.folder().display();
    let files: Vec<_> = keys
        .paths()
        .iter()
        .map(|path| path.to_string_lossy())
        .collect();
    let files = escape_controls(&files.join(", "));
    let again = match survey.condition {
        Condition::Shredded => "The project was shredded before, but its key is there again.\n",
        _ => "",
    };
    let paths = match (keep_paths, survey.has_format_1) {
        (true, _) => "Paths are KEPT, unmasked, for anyone who holds the journal.",
        (false, true) => {
            "Paths go too, except those that release 0.1 recorded: it did not seal them."
        }
        (false, false) => "Paths go too; --keep-paths would leave them.",
    };
    format!(
        "{again}This destroys the data key of {folder}, in {files}. It cannot be undone.\n\
         Gone: every argument, query, header, body, page, console line, screenshot, \
         file, cookie and secret.\n\
         Kept: the signed trail of times, tools, methods, origins, statuses and sizes. \
         The project becomes read-only.\n\
         {paths}\n\
         Not reached: copies of the key outside the folder or in an archive, and every report, \
         bundle, HAR or trace already exported.\n\
         Any other project that uses this key is lost with it.\n"
    )
}

fn confirmed() -> Result<bool> {
    print(if std::io::stdin().is_terminal() {
        "Type yes to go on: "
    } else {
        "Type yes to go on:\n"
    })?;
    let mut answer = String::new();
    Ok(std::io::stdin().read_line(&mut answer).is_ok()
        && ["yes", "y"].contains(&answer.trim().to_lowercase().as_str()))
}
