//! The `ogma://` resources.

use rmcp::model::{Resource, ResourceContents, ResourceTemplate};
use sakshi_journal::{Code, model::Permissions};
use sakshi_projections::{BodyEncoding, Result, Shown};
use serde_json::{Value, json};

use crate::{server::ServerState, tools::status};

const PROJECT: &str = "ogma://project/current";
const PERMISSIONS: &str = "ogma://mcp/permissions";
const GUIDE: &str = "ogma://mcp/tool-guide";
const HISTORY: &str = "ogma://history/";
const ARTIFACT: &str = "ogma://artifact/";
const JSON: &str = "application/json";

const LISTED_TRACES: usize = 50;
const MAX_ARTIFACT_BYTES: usize = 4 << 20;

pub(crate) fn fixed() -> Vec<Resource> {
    let resources = [
        (
            PROJECT,
            "project",
            "Scope, proxy listener, journeys, traces and interrupted actions.",
            JSON,
        ),
        (
            PERMISSIONS,
            "permissions",
            "What the operator allows.",
            JSON,
        ),
        (
            GUIDE,
            "tool-guide",
            "How to work with these tools, and what each error means.",
            "text/markdown",
        ),
    ];
    resources
        .map(|(uri, name, description, kind)| {
            Resource::new(uri, name)
                .with_description(description)
                .with_mime_type(kind)
        })
        .into()
}

pub(crate) fn templates() -> Vec<ResourceTemplate> {
    vec![
        ResourceTemplate::new(format!("{HISTORY}{{entry_id}}"), "history-entry")
            .with_description("One recorded exchange.")
            .with_mime_type(JSON),
        ResourceTemplate::new(format!("{ARTIFACT}{{artifact_id}}"), "artifact")
            .with_description("A stored file of up to 4 MiB."),
    ]
}

pub(crate) fn read(state: &ServerState, uri: &str) -> Result<ResourceContents> {
    if uri == GUIDE {
        return Ok(ResourceContents::text(include_str!("tool-guide.md"), uri)
            .with_mime_type("text/markdown"));
    }
    let shown = state.redactor.now()?;
    let unknown = || {
        Code::NotFound
            .because("There is no such resource.")
            .then("List the resources and their templates.")
    };
    let document = match uri {
        PROJECT => project(state, &shown)?,
        PERMISSIONS => permissions(state, &shown)?,
        _ if uri.starts_with(HISTORY) => {
            json!(shown.http_entry(uri[HISTORY.len()..].parse().map_err(|_| unknown())?)?)
        }
        _ => {
            let artifact = shown.artifact(
                uri.strip_prefix(ARTIFACT)
                    .and_then(|id| id.parse().ok())
                    .ok_or_else(unknown)?,
            )?;
            if artifact.size > MAX_ARTIFACT_BYTES as u64 {
                return Err(Code::TooLarge
                    .because("The artifact is larger than 4 MiB.")
                    .then("Read it in parts with ogma_artifact_read_range."));
            }
            let slice = shown
                .artifact_content(artifact.artifact_id)?
                .slice(0, MAX_ARTIFACT_BYTES);
            let contents = if slice.encoding == BodyEncoding::Text {
                ResourceContents::text(slice.data, uri)
            } else {
                ResourceContents::blob(slice.data, uri)
            };
            return Ok(contents.with_mime_type(artifact.media_type));
        }
    };
    Ok(ResourceContents::text(format!("{document:#}"), uri).with_mime_type(JSON))
}

pub(crate) fn permissions(state: &ServerState, shown: &Shown) -> Result<Value> {
    let mut granted = json!(if state.sender.is_some() {
        shown.terms()?.permissions
    } else {
        Permissions::default()
    });
    granted["read_only"] = state.sender.is_none().into();
    Ok(granted)
}

fn project(state: &ServerState, shown: &Shown) -> Result<Value> {
    let mut project = status::health(state, shown)?;
    project["project"] = json!({
        "folder": state.project,
        "journal_id": shown.journal_id(),
        "events": shown.position(),
    });
    if shown.has_key() {
        let journeys = shown.journeys()?.into_iter().map(|(id, journey)| {
            json!({"journey_id": id, "name": journey.name, "login_url": journey.login_url})
        });
        project["journeys"] = journeys.collect();
        project["traces"] = json!(
            shown
                .traces()?
                .rev()
                .take(LISTED_TRACES)
                .collect::<Result<Vec<_>>>()?
        );
        project["identities"] = shown.saved_identities()?.into();
    }
    Ok(project)
}
