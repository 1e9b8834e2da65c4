//! `sakshi ca`

use crate::{
    output::Format,
    owner::{self, Request},
    problem::Result,
    site::Site,
};

pub async fn run(site: &Site, format: Format) -> Result {
    let known = if site.project.journal_file().exists() {
        site.read()?.authority()?
    } else {
        None
    };
    let certificate = match known {
        Some(authority) => authority.certificate,
        None => owner::write(site, Request::Authority).await?,
    };
    format.show(&serde_json::json!({"certificate": certificate}), || {
        certificate.clone()
    })
}
