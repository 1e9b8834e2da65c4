//! The proxy's history, and sending requests again.

use std::time::{Duration, Instant};

use sakshi_journal::{command::*, model::*, *};
use sakshi_projections::{Action, Answer, HistoryFilter, Projection};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    reply::{BUDGET, Reply, action_fields, detail, up_to},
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
            "Make a replay session of the request that a live form would submit now. Sends nothing.",
            session,
        ),
        Tool::command_with::<HistoryToReplay>(
            "Make a replay session of a recorded request. Sends nothing.",
            session,
        ),
        Tool::command_with::<PreviewReplay>(
            "Show a session's request with overrides, and get a token to send it. {{NAME}} in an override is a project variable.",
            preview,
        ),
        Tool::command_with::<SendReplay>(
            "Send a previewed request once, and compare the response with the recorded one, unless the session came from a form. Follows no redirect. A token lasts five minutes.",
            sent,
        ),
        Tool::command_with::<MultipartUpload>(
            "POST fields and stored files as multipart/form-data, with a context's cookies.",
            sent,
        ),
    ]
}

fn search(
    now: &Projection,
    Search {
        filter,
        limit,
        cursor,
    }: Search,
) -> Answer<Reply> {
    let began = Instant::now();
    let mut page = now.search_history(&filter, cursor, limit.unwrap_or(20), &|| {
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
    now: &Projection,
    Messages {
        entry_id,
        cursor,
        limit,
        max_bytes,
    }: Messages,
) -> Answer<Reply> {
    let exchange = now.exchange(entry_id)?;
    if exchange.status.is_some_and(|status| status != 101) {
        return Err(Code::InvalidArgument
            .because(format!("{entry_id} is not a WebSocket."))
            .then("Read it with ogma_get_http_entry_body."));
    }
    let (mut messages, mut next, mut fits, mut has_more) = (
        Vec::<Value>::new(),
        cursor.unwrap_or(0),
        up_to(limit.unwrap_or(100)),
        false,
    );
    for event in now.list(
        sakshi_projections::List::About(entry_id.0),
        next.saturating_add(1)..=Seq::MAX,
    )? {
        let event = event?;
        let Kind::Message {
            direction,
            opcode: opcode @ (Opcode::Text | Opcode::Binary),
            cut,
            ..
        } = event.kind
        else {
            continue;
        };
        let slice = now
            .event_content(&event)
            .slice(0, max_bytes.unwrap_or(BUDGET / 5));
        let mut message = json!({"direction": direction, "type": opcode, "time": event.time.to_string(), "bytes": event.size, "truncated": cut || slice.next_offset.is_some()});
        match (opcode, slice.encoding) {
            (Opcode::Binary, "text") => {
                message["base64"] =
                    base64::Engine::encode(&base64::prelude::BASE64_STANDARD, slice.data).into()
            }
            (_, encoding) => message[encoding] = slice.data.into(),
        }
        has_more = !fits(&message);
        if has_more {
            break;
        }
        messages.push(message);
        next = event.seq;
    }
    Ok(Reply::sized(
        json!({"messages": messages, "next_cursor": next, "has_more": has_more, "open": exchange.finished.is_none()}),
        max_bytes,
    ))
}

fn session(now: &Projection, action: &Action) -> Answer<Reply> {
    let mut fields = action_fields(now, action)?;
    if let Some(Detail::Session { session_id }) = detail(action) {
        let (_, draft, body) = now.replay_session(*session_id)?;
        fields.insert(
            "request".into(),
            json!(now.shown_request(&draft.head, body)),
        );
    }
    Ok(Reply::of(fields))
}

fn preview(now: &Projection, action: &Action) -> Answer<Reply> {
    let mut fields = action_fields(now, action)?;
    if let Some(Detail::Preview {
        head,
        body,
        confirmation_token,
    }) = detail(action)
    {
        fields.extend([
            (
                "request".into(),
                json!(now.shown_request(head, body.clone())),
            ),
            ("confirmation_token".into(), json!(confirmation_token)),
        ]);
    }
    Ok(Reply::of(fields))
}

fn sent(now: &Projection, action: &Action) -> Answer<Reply> {
    let mut fields = action_fields(now, action)?;
    if let Some(Detail::Sent {
        ogma_history_id,
        original,
    }) = detail(action)
    {
        let entry = now.http_entry(*ogma_history_id)?;
        fields.extend([
            ("state".into(), json!(entry.state)),
            ("response".into(), json!(entry.response)),
        ]);
        if let Some(original) = original {
            fields.insert(
                "difference".into(),
                json!(now.response_difference(
                    &now.exchange(*original)?,
                    &now.exchange(*ogma_history_id)?
                )?),
            );
        }
    }
    Ok(Reply::of(fields))
}
