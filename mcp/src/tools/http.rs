//! The proxy's history, and sending requests again.

use std::time::{Duration, Instant};

use base64::{Engine, prelude::BASE64_STANDARD};
use sakshi_journal::{
    Code, ExchangeId, Seq,
    command::{FormToReplay, HistoryToReplay, MultipartUpload, PreviewReplay, SendReplay},
    model::{Detail, Opcode},
};
use sakshi_projections::{Action, BodyEncoding, HistoryFilter, Result, Shown, ShownRequest};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    action::action_fields,
    reply::{BUDGET, Reply, up_to},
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

#[derive(Deserialize, JsonSchema)]
struct Messages {
    /// The handshake's ogma_history_id.
    entry_id: ExchangeId,
    /// The last reply's next_cursor.
    cursor: Option<Seq>,
    /// Default 100.
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<usize>,
    /// Bytes shown of each. Default 4000.
    #[schemars(range(min = 1, max = 2_000_000))]
    max_bytes: Option<usize>,
}

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::query(
            "ogma_search_http_history",
            "Search all that passed the proxy, newest first: browser, replays and other clients.",
            search,
        ),
        Tool::query(
            "ogma_get_ws_messages",
            "A WebSocket's messages in order, each sent or received.",
            messages,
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

fn messages(
    shown: &Shown,
    Messages {
        entry_id,
        cursor,
        limit,
        max_bytes,
    }: Messages,
) -> Result<Reply> {
    let exchange = shown.exchange(entry_id)?;
    if exchange.status.is_some() && !exchange.is_web_socket() {
        return Err(Code::InvalidArgument
            .because(format!("{entry_id} is not a WebSocket."))
            .then("Read it with ogma_get_http_entry_body."));
    }
    let mut messages = Vec::<Value>::new();
    let mut next = cursor.unwrap_or(0);
    let mut fits = up_to(limit.unwrap_or(100));
    let mut has_more = false;
    for found in shown.messages(entry_id, next.saturating_add(1)..=Seq::MAX)? {
        let found = found?;
        if !found.is_data() {
            continue;
        }
        let slice = found.content.slice(0, max_bytes.unwrap_or(BUDGET / 5));
        let mut message = json!({
            "direction": found.direction,
            "type": found.opcode,
            "time": found.time.to_string(),
            "bytes": found.content.stored_bytes(),
            "truncated": found.cut || slice.next_offset.is_some(),
        });
        match (slice.encoding, found.opcode) {
            (BodyEncoding::Base64, _) => message["base64"] = slice.data.into(),
            (BodyEncoding::Text, Opcode::Binary) => {
                message["base64"] = BASE64_STANDARD.encode(slice.data).into()
            }
            (BodyEncoding::Text, _) => message["text"] = slice.data.into(),
        }
        has_more = !fits(&message);
        if has_more {
            break;
        }
        messages.push(message);
        next = found.seq;
    }
    Ok(Reply::sized(
        json!({
            "messages": messages,
            "next_cursor": next,
            "has_more": has_more,
            "open": exchange.finished.is_none(),
        }),
        max_bytes,
    ))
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
    }) = action.detail()
    {
        let entry = shown.http_entry(*ogma_history_id)?;
        fields.extend([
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
