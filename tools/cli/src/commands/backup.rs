//! `sakshi backup`

use std::{
    fs,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use sakshi_engine::control::SignJournal;
use sakshi_journal::{Backup, Project, back_up};
use sakshi_projections::Indexer;
use serde_json::json;

use crate::{
    error::{CliError, Result},
    output::{Format, with_progress},
    workspace::Workspace,
};

#[derive(clap::Args)]
pub struct Flags {
    /// A new or empty folder for the copy
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    format: Format,
}

pub async fn run(workspace: &Workspace, Flags { out, format }: Flags) -> Result {
    if out.exists() && !fs::read_dir(&out).is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(CliError::usage(
            format!("{} exists, and is not an empty folder.", out.display()),
            "Give --out a new folder. A backup replaces nothing.",
        ));
    }
    // The copy verifies without this, and with it `sakshi checkpoint` covers all of the copy.
    if let Some(mut owner) = workspace.connect().await {
        owner.request(SignJournal).await.ok();
    }
    let was_there = out.exists();
    let mut folders = fs::DirBuilder::new();
    folders
        .recursive(true)
        .mode(0o700)
        .create(&out)
        .map_err(CliError::file(&out))?;
    let copied = copy_project(&workspace.project, &out);
    if copied.is_err() && !was_there {
        fs::remove_dir_all(&out).ok();
    }
    let (
        Backup {
            events,
            left_behind,
        },
        has_key,
    ) = copied?;

    let mut text = format!(
        "Copied {events} events to {}, and verified them there.\n",
        out.display()
    );
    if let Some(breach) = &left_behind {
        text += &format!("The original is damaged{breach} The copy is sound.\n");
    }
    text += if has_key {
        "The copy HOLDS the data key: whoever has it can read everything, \
         and `sakshi shred` does not reach it.\n"
    } else {
        "The copy does NOT hold the data key. Without that key, it shows only the open envelopes.\n"
    };
    format.show(&json!({"events": events, "holds_key": has_key}), || text)
}

/// Also returns whether the key was copied. A key that is kept outside the folder stays outside.
fn copy_project(project: &Project, out: &Path) -> Result<(Backup, bool)> {
    let key = project.key_file().strip_prefix(project.folder()).ok();
    let copy = Project::new(out, key.map(|key| out.join(key)));
    copy.hide_keys_from_git()?;
    let copy_file = |name: &Path| -> Result<bool> {
        let (from, to) = (project.folder().join(name), out.join(name));
        // A link leads to a file that is kept elsewhere on purpose.
        if !from.symlink_metadata().is_ok_and(|found| found.is_file()) {
            return Ok(false);
        }
        let copy = || {
            fs::create_dir_all(to.parent().unwrap_or(out))?;
            fs::copy(&from, &to)?;
            fs::set_permissions(&to, fs::Permissions::from_mode(0o600))?;
            fs::File::open(&to)?.sync_all()
        };
        copy().map(|()| true).map_err(CliError::file(&to))
    };
    copy_file("sakshi.toml".as_ref())?;
    let has_key = key.map_or(Ok(false), copy_file)?;
    // The journal comes last, so a folder that has one is a whole copy.
    let backup = with_progress("copying", |progress| {
        back_up(project, &copy, &mut Indexer::default(), progress)
    })?;
    Ok((backup, has_key))
}
