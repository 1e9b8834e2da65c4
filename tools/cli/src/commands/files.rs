//! `sakshi files`

use std::{
    io::{Cursor, Read},
    path::PathBuf,
};

use sakshi_engine::control::{AddFile, StoredFile};
use sakshi_journal::{ArtifactId, model::Purpose};
use sakshi_projections::{Artifact, Disclosure, Record, Redactor};

use crate::{
    error::{CliError, Result},
    output::{Format, escape_controls},
    output_file::OutputFile,
    workspace::Workspace,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store a file, so that the agent can upload it
    Add {
        path: PathBuf,
        /// The name that uploads give it [default: the file's own]
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// List stored files, downloads, screenshots and exports
    List(Format),
    /// Write one of them to a file, byte for byte; in a screenshot, credentials are covered
    Get {
        id: ArtifactId,
        #[arg(long, value_name = "PATH")]
        out: PathBuf,
    },
}

pub async fn run(workspace: &Workspace, command: Command) -> Result {
    match command {
        Command::Add { path, name, format } => {
            let name = name.unwrap_or_else(|| {
                path.file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned()
            });
            let path = path.canonicalize().map_err(CliError::file(&path))?;
            if !std::fs::metadata(&path)
                .map_err(CliError::file(&path))?
                .is_file()
            {
                return Err(CliError::usage(
                    format!("{} is not a regular file.", path.display()),
                    "Add files one at a time.",
                ));
            }
            if sakshi_journal::is_key_file(&path)
                && path.extension().is_some_and(|end| end == "key")
            {
                return Err(CliError::usage(
                    format!(
                        "{} is a key, which the agent could then upload.",
                        path.display()
                    ),
                    "Add another file.",
                ));
            }
            let request = AddFile {
                path,
                name: name.clone(),
            };
            let StoredFile { id, size } = workspace.write(request).await?;
            format.show(
                &serde_json::json!({"artifact_id": id, "name": name, "size": size}),
                || format!("{id} {} ({size} bytes)\n", escape_controls(&name)),
            )
        }
        Command::List(format) => {
            let files: Vec<Artifact> = if workspace.has_journal() {
                workspace
                    .read()?
                    .artifacts()?
                    .collect::<sakshi_projections::Result<_>>()?
            } else {
                Vec::new()
            };
            let line = |file: &Artifact| {
                format!(
                    "{:<12} {:<10} {:>12}  {}\n",
                    file.artifact_id.to_string(),
                    file.purpose.to_string(),
                    file.size,
                    escape_controls(&file.name)
                )
            };
            format.show(&files, || files.iter().map(line).collect())
        }
        Command::Get { id, out } => {
            let output = OutputFile::create(&out)?;
            let mut content = content_of(workspace, id)?;
            output.write(|file| std::io::copy(&mut content, file).map_err(CliError::file(&out)))?;
            output.publish()
        }
    }
}

fn content_of(workspace: &Workspace, id: ArtifactId) -> Result<Box<dyn Read>> {
    let store = workspace.unsealed_store()?;
    let file = Record::of(&store)?.file(id)?;
    if file.purpose == Purpose::Screenshot {
        let shown = Redactor::new(store, Disclosure::Masked).now()?;
        return Ok(Box::new(Cursor::new(shown.screenshot(id)?)));
    }
    Ok(Box::new(file.content.stored()))
}
