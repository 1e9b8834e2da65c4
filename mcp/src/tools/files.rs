//! Uploads, downloads and artifacts.

use sakshi_journal::{command::*, model::*, *};
use sakshi_projections::{Action, Answer, Projection};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, json};

use super::Nothing;
use crate::{
    reply::{Reply, action_fields, detail, sliced},
    tool::Tool,
};

const LISTED: usize = 100;

#[derive(Deserialize, JsonSchema)]
struct Downloads {
    /// Only this one.
    download_id: Option<DownloadId>,
}

#[derive(Deserialize, JsonSchema)]
struct Download {
    download_id: DownloadId,
}

#[derive(Deserialize, JsonSchema)]
struct Range {
    artifact_id: ArtifactId,
    offset: Option<u64>,
    /// Default 20000.
    #[schemars(range(min = 1, max = 2_000_000))]
    length: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    artifact_id: ArtifactId,
    /// Plain text, in any letter case.
    #[schemars(length(max = 2000))]
    query: String,
    /// Where to start.
    offset: Option<u64>,
    /// Default 20.
    #[schemars(range(min = 1, max = 100))]
    max_matches: Option<usize>,
}

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::query(
            "ogma_list_hosted_files",
            "The files that can be uploaded: the operator's (sakshi files add), then downloads.",
            hosted,
        ),
        Tool::command::<FileUpload>(
            "Put stored files into a file input, or into the chooser that a button opens. Local paths cannot be used.",
        ),
        Tool::command_with::<DownloadWait>(
            "Wait for a download to end. It may have begun already.",
            waited,
        ),
        Tool::query(
            "ogma_browser_download_status",
            "The downloads, newest first: in_progress, completed or failed.",
            status,
        ),
        Tool::query(
            "ogma_browser_download_get",
            "The artifact_id of a completed download.",
            completed,
        ),
        Tool::query(
            "ogma_artifact_read_range",
            "Part of an artifact: text, or base64 if binary.",
            range,
        ),
        Tool::query(
            "ogma_artifact_search",
            "Byte offsets at which a text occurs in an artifact.",
            search,
        ),
    ]
}

fn hosted(now: &Projection, Nothing {}: Nothing) -> Answer<Reply> {
    let mut files = now.artifacts()?.collect::<Answer<Vec<_>>>()?;
    files.retain(|file| matches!(file.purpose, Purpose::Hosted | Purpose::Download));
    files.sort_by_key(|file| file.purpose);
    Ok(Reply::of(json!({"files": files})))
}

fn waited(now: &Projection, action: &Action) -> Answer<Reply> {
    let mut fields = action_fields(now, action)?;
    if let Some(Detail::Download { download_id }) = detail(action) {
        fields.extend(
            json!(now.download(*download_id)?)
                .as_object()
                .cloned()
                .unwrap_or_default(),
        );
    }
    Ok(Reply::of(fields))
}

fn status(now: &Projection, Downloads { download_id }: Downloads) -> Answer<Reply> {
    let downloads = match download_id {
        Some(id) => vec![now.download(id)?],
        None => now.downloads()?.rev().take(LISTED).collect::<Answer<_>>()?,
    };
    Ok(Reply::of(json!({"downloads": downloads})))
}

fn completed(now: &Projection, Download { download_id }: Download) -> Answer<Reply> {
    let download = now.download(download_id)?;
    match download.state {
        "completed" => Ok(Reply::of(download)),
        "failed" => Err(Code::NotFound
            .because(format!("{download_id} failed, so it has no artifact."))
            .then("What arrived is in the history: find it with ogma_search_http_history.")),
        _ => Err(Code::NotFound
            .because(format!("{download_id} is still in progress."))
            .then("Wait for it with ogma_browser_download_wait.")),
    }
}

fn range(
    now: &Projection,
    Range {
        artifact_id,
        offset,
        length,
    }: Range,
) -> Answer<Reply> {
    let content = now.artifact_content(&now.artifact(artifact_id)?)?;
    Ok(sliced(
        &content,
        "content",
        offset,
        length,
        Map::from_iter([("artifact_id".into(), json!(artifact_id))]),
    ))
}

fn search(
    now: &Projection,
    Search {
        artifact_id,
        query,
        offset,
        max_matches,
    }: Search,
) -> Answer<Reply> {
    if query.is_empty() {
        return Err(Code::InvalidArgument.because("`query` is empty."));
    }
    let (artifact, most) = (now.artifact(artifact_id)?, max_matches.unwrap_or(20));
    let mut matches =
        now.artifact_content(&artifact)?
            .search(&query, offset.unwrap_or(0), most + 1);
    let next_offset = matches.get(most).map(|beyond| beyond.offset);
    matches.truncate(most);
    Ok(Reply::of(
        json!({"artifact_id": artifact_id, "total_bytes": artifact.size, "matches": matches, "next_offset": next_offset}),
    ))
}
