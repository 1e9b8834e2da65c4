//! `sakshi checkpoint`

use crate::{
    output::Format,
    owner::{Link, Request},
    problem::{Problem, Result},
    site::Site,
};

pub async fn run(site: &Site, format: Format) -> Result {
    // A running server signs what it has not signed yet.
    if let Some(mut link) = Link::open(site).await {
        link.ask::<()>(&Request::Checkpoint).await?;
    }
    let none = || {
        Problem::failed(
            "The journal has no checkpoint yet.",
            "Start and stop `sakshi serve` once: it signs as it stops.",
        )
    };
    let checkpoint = site
        .store()?
        .view()?
        .latest_checkpoint()?
        .ok_or_else(none)?;
    let mut fields = serde_json::json!(checkpoint);
    // What the signature covers, by which `verify --expect` reads this form too.
    fields["text"] = checkpoint.to_string().into();
    format.show(&fields, || checkpoint.to_string())
}
