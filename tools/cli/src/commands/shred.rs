//! `sakshi shred`

use std::io::IsTerminal;

use sakshi_journal::Kind;

use crate::{
    output::print,
    problem::{Problem, Result},
    site::Site,
};

#[derive(clap::Args)]
pub struct Flags {
    /// Do not ask
    #[arg(long)]
    yes: bool,
}

pub async fn run(site: &Site, Flags { yes }: Flags) -> Result {
    let (folder, key) = (site.project.folder().display(), site.project.key_file());
    let store = site.store()?;
    if store.view()?.is_shredded()? {
        // A crash can fall between the signed event and the key's end.
        if store.has_key() {
            site.project.destroy_key()?;
        }
        return print(format!("{folder} is shredded already.\n"));
    }
    drop((store, site.unsealed_store()?));
    if crate::owner::Link::open(site).await.is_some() {
        return Err(sakshi_journal::Error::InUse(site.project.folder().into()).into());
    }
    print(format!(
        "This destroys {}, the data key of {folder}. It cannot be undone.\n\
         Gone: every argument, query, header, body, page, console line, screenshot, file, cookie and secret.\n\
         Kept: the signed trail of times, tools, methods, origins, paths, statuses and sizes. The project becomes read-only.\n\
         Not reached: copies and backups of the key or the folder, and every report, bundle, HAR or trace already exported.\n\
         Any other project that uses this key file is lost with it.\n",
        key.display()
    ))?;
    if !yes && !confirmed()? {
        return Err(Problem::failed(
            "Nothing was shredded.",
            "Answer `yes`, or pass --yes.",
        ));
    }
    // The key must be destroyable before the journal says that it was destroyed.
    std::fs::OpenOptions::new()
        .write(true)
        .open(key)
        .map_err(Problem::at(key))?;
    let journal = site.journal()?;
    journal.append(Kind::Shredded {});
    journal.checkpoint().await?;
    journal.close();
    site.project.destroy_key()?;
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
