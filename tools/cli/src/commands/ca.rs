//! `sakshi ca`

use sakshi_engine::control::GetCertificate;
use sakshi_projections::Record;

use crate::{error::Result, output::Format, workspace::Workspace};

pub async fn run(workspace: &Workspace, format: Format) -> Result {
    let known = if workspace.has_journal() {
        Record::of(&*workspace.unsealed_store()?)?.authority()?
    } else {
        None
    };
    let certificate = match known {
        Some(authority) => authority.certificate,
        None => workspace.write(GetCertificate).await?,
    };
    format.show(&serde_json::json!({"certificate": certificate}), || {
        certificate.clone()
    })
}
