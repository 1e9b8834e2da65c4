//! `sakshi shred`

use std::io::IsTerminal;

use sakshi_engine::runtime;
use sakshi_journal::Kind;

use crate::{
    error::{CliError, Result},
    output::print,
    workspace::Workspace,
};

#[derive(clap::Args)]
pub struct Flags {
    /// Do not ask
    #[arg(long)]
    yes: bool,
}

pub async fn run(workspace: &Workspace, Flags { yes }: Flags) -> Result {
    let folder = workspace.project.folder().display();
    let key = workspace.project.key_file();
    let store = workspace.store()?;
    if store.view()?.is_shredded()? {
        // A crash may have come after the signed event and before the key was destroyed.
        if store.has_key() {
            workspace.project.destroy_key()?;
        }
        return print(format!("{folder} is shredded already.\n"));
    }
    // Fails if the key is missing.
    workspace.unsealed_store()?;
    drop(store);
    if workspace.connect().await.is_some() {
        return Err(workspace.in_use_error());
    }
    print(format!(
        "This destroys {}, the data key of {folder}. It cannot be undone.\n\
         Gone: every argument, query, header, body, page, console line, screenshot, \
         file, cookie and secret.\n\
         Kept: the signed trail of times, tools, methods, origins, paths, statuses and sizes. \
         The project becomes read-only.\n\
         Not reached: copies and backups of the key or the folder, and every report, \
         bundle, HAR or trace already exported.\n\
         Any other project that uses this key file is lost with it.\n",
        key.display()
    ))?;
    if !yes && !confirmed()? {
        return Err(CliError::failed(
            "Nothing was shredded.",
            "Answer `yes`, or pass --yes.",
        ));
    }
    // The key must be destroyable before the journal says that it was destroyed.
    std::fs::OpenOptions::new()
        .write(true)
        .open(key)
        .map_err(CliError::file(key))?;
    let journal = runtime::open_journal(&workspace.project, &workspace.home)?;
    journal.append(Kind::Shredded {});
    journal.checkpoint().await?;
    journal.close();
    workspace.project.destroy_key()?;
    print("Shredded. `sakshi verify` and `sakshi log` still work.\n")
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
