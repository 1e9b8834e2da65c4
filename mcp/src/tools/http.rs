//! The proxy's history, and sending requests again.

use std::time::{Duration, Instant};

use sakshi_journal::{
    ExchangeId,
    command::{
        FormToReplay, HistoryToReplay, HttpRequest, MultipartUpload, PreviewReplay, SendReplay,
    },
    model::Detail,
};
use sakshi_projections::{Action, HistoryFilter, Result, Shown, ShownRequest};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    action::action_fields,
    reply::{Reply, up_to},
    tool::Tool,
};

const SEARCH_TIME: Duration = Duration::from_secs(3);

#[derive(Deserialize, JsonSchema)]
struct Search {
    #[serde(flatten)]
    filter: HistoryFilter,
    /// Default 20.
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<usize>,
    /// The last reply's next_cursor.
    cursor: Option<ExchangeId>,
}

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::query(
            "ogma_search_http_history",
            "Search all that passed the proxy, newest first: browser, replays and other clients.",
            search,
        ),
        Tool::command_with::<HttpRequest>(
            "Make a replay session of a new request, as for an API. {{NAME}} is a project \
             variable. Sends nothing.",
            session,
        ),
        Tool::command_with::<FormToReplay>(
            "Make a replay session of the request that a live form would submit now. Sends \
             nothing.",
            session,
        ),
        Tool::command_with::<HistoryToReplay>(
            "Make a replay session of a recorded request. Sends nothing.",
            session,
        ),
        Tool::command_with::<PreviewReplay>(
            "Show a session's request with overrides, and get a token to send it. {{NAME}} in an \
             override is a project variable.",
            preview,
        ),
        Tool::command_with::<SendReplay>(
            "Send a previewed request once, and compare the response with the recorded one, unless \
             the session came from a form. Follows no redirect. A token lasts five minutes.",
            sent,
        ),
        Tool::command_with::<MultipartUpload>(
            "POST fields and stored files as multipart/form-data, with a context's cookies.",
            sent,
        ),
    ]
}

fn search(
    shown: &Shown,
    Search {
        filter,
        limit,
        cursor,
    }: Search,
) -> Result<Reply> {
    let began = Instant::now();
    let mut page = shown.search_history(&filter, cursor, limit.unwrap_or(20), &|| {
        began.elapsed() > SEARCH_TIME
    })?;
    let found = page.entries.len();
    page.entries.retain(up_to(found));
    if page.entries.len() < found {
        page.next_cursor = page.entries.last().map(|row| row.entry_id);
    }
    Ok(Reply::of(page))
}

fn session(shown: &Shown, action: &Action) -> Result<Reply> {
    let mut fields = action_fields(shown, action)?;
    if let Some(Detail::Session { session_id }) = action.detail() {
        let (head, body) = shown.session_request(*session_id)?;
        fields.insert("request".into(), json!(ShownRequest::new(head, &body)));
    }
    Ok(Reply::of(fields))
}

fn preview(shown: &Shown, action: &Action) -> Result<Reply> {
    let mut fields = action_fields(shown, action)?;
    if let Some(Detail::Preview {
        confirmation_token, ..
    }) = action.detail()
    {
        let (head, body) = shown.previewed_request(action.id)?;
        fields.extend([
            ("request".into(), json!(ShownRequest::new(head, &body))),
            ("confirmation_token".into(), json!(confirmation_token)),
        ]);
    }
    Ok(Reply::of(fields))
}

fn sent(shown: &Shown, action: &Action) -> Result<Reply> {
    let mut fields = action_fields(shown, action)?;
    if let Some(Detail::Sent {
        ogma_history_id,
        original,
        ..
    }) = action.detail()
    {
        let entry = shown.http_entry(*ogma_history_id)?;
        fields.extend([
            ("sent_as".into(), json!(entry.sender.sent_as)),
            ("state".into(), json!(entry.state)),
            ("response".into(), json!(entry.response)),
        ]);
        if let Some(original) = original {
            fields.insert(
                "difference".into(),
                json!(shown.response_difference(
                    &shown.exchange(*original)?,
                    &shown.exchange(*ogma_history_id)?
                )?),
            );
        }
    }
    Ok(Reply::of(fields))
}
