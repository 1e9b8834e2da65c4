//! Uploads, downloads and artifacts.

use sakshi_journal::{
    ArtifactId, Code, DownloadId,
    command::{DownloadWait, FileUpload},
    model::{Detail, Purpose},
};
use sakshi_projections::{Action, DownloadState, Result, Shown};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, json};

use super::Nothing;
use crate::{
    action::action_fields,
    reply::{Reply, sliced},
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
            "Put stored files into a file input, or into the chooser that a button opens. Local \
             paths cannot be used.",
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

fn hosted(shown: &Shown, Nothing {}: Nothing) -> Result<Reply> {
    let mut files = shown.artifacts()?.collect::<Result<Vec<_>>>()?;
    files.retain(|file| matches!(file.purpose, Purpose::Hosted | Purpose::Download));
    files.sort_by_key(|file| file.purpose);
    Ok(Reply::of(json!({"files": files})))
}

fn waited(shown: &Shown, action: &Action) -> Result<Reply> {
    let mut fields = action_fields(shown, action)?;
    if let Some(Detail::Download { download_id }) = action.detail() {
        fields.extend(
            json!(shown.download(*download_id)?)
                .as_object()
                .cloned()
                .unwrap_or_default(),
        );
    }
    Ok(Reply::of(fields))
}

fn status(shown: &Shown, Downloads { download_id }: Downloads) -> Result<Reply> {
    let downloads = match download_id {
        Some(id) => vec![shown.download(id)?],
        None => shown
            .downloads()?
            .rev()
            .take(LISTED)
            .collect::<Result<_>>()?,
    };
    Ok(Reply::of(json!({"downloads": downloads})))
}

fn completed(shown: &Shown, Download { download_id }: Download) -> Result<Reply> {
    let download = shown.download(download_id)?;
    match download.state {
        DownloadState::Completed => Ok(Reply::of(download)),
        DownloadState::Failed => Err(Code::NotFound
            .because(format!("{download_id} failed, so it has no artifact."))
            .then("What arrived is in the history: find it with ogma_search_http_history.")),
        DownloadState::InProgress => Err(Code::NotFound
            .because(format!("{download_id} is still in progress."))
            .then("Wait for it with ogma_browser_download_wait.")),
    }
}

fn range(
    shown: &Shown,
    Range {
        artifact_id,
        offset,
        length,
    }: Range,
) -> Result<Reply> {
    let content = shown.artifact_content(artifact_id)?;
    Ok(sliced(
        &content,
        "content",
        offset,
        length,
        Map::from_iter([("artifact_id".into(), json!(artifact_id))]),
    ))
}

fn search(
    shown: &Shown,
    Search {
        artifact_id,
        query,
        offset,
        max_matches,
    }: Search,
) -> Result<Reply> {
    if query.is_empty() {
        return Err(Code::InvalidArgument.because("`query` is empty."));
    }
    let artifact = shown.artifact(artifact_id)?;
    let most = max_matches.unwrap_or(20);
    let mut matches =
        shown
            .artifact_content(artifact_id)?
            .search(&query, offset.unwrap_or(0), most + 1);
    let next_offset = matches.get(most).map(|beyond| beyond.offset);
    matches.truncate(most);
    Ok(Reply::of(json!({
        "artifact_id": artifact_id,
        "total_bytes": artifact.size,
        "matches": matches,
        "next_offset": next_offset,
    })))
}
