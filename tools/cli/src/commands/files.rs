//! `sakshi files`

use std::path::PathBuf;

use sakshi_engine::control::{AddFile, StoredFile};
use sakshi_journal::ArtifactId;
use sakshi_projections::{Answer, Artifact};

use crate::{
    error::{CliError, Result},
    files::write_file,
    output::{Format, escape_controls},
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
    /// Write one of them to a file, byte for byte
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
                workspace.read()?.artifacts()?.collect::<Answer<_>>()?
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
            workspace.check_output(&out)?;
            let now = workspace.read()?;
            let mut content = now.artifact_content(&now.artifact(id)?)?.stored();
            write_file(&out, |file| {
                std::io::copy(&mut content, file)
                    .map(drop)
                    .map_err(CliError::file(&out))
            })
        }
    }
}
