//! `sakshi checkpoint`

use sakshi_engine::control::SignJournal;

use crate::{
    error::{CliError, Result},
    output::Format,
    workspace::Workspace,
};

pub async fn run(workspace: &Workspace, format: Format) -> Result {
    // A running server signs what it has not signed yet.
    if let Some(mut connection) = workspace.connect().await {
        connection.request(SignJournal).await?;
    }
    let no_checkpoint = || {
        CliError::failed(
            "The journal has no checkpoint yet.",
            "Start and stop `sakshi serve` once: it signs as it stops.",
        )
    };
    let checkpoint = workspace
        .store()?
        .view()?
        .latest_checkpoint()?
        .ok_or_else(no_checkpoint)?;
    let mut fields = serde_json::json!(checkpoint);
    // The signed text is included so that `verify --expect` can read the JSON form too.
    fields["text"] = checkpoint.to_string().into();
    format.show(&fields, || checkpoint.to_string())
}
