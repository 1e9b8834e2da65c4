//! Reading a WebSocket's messages, and sending one.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use sakshi_journal::{
    Code, ExchangeId, Seq,
    command::SendSocketMessage,
    model::{Detail, Direction, Opcode},
};
use sakshi_projections::{Action, Result, Shown, SocketMessage};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    action::action_fields,
    call::Call,
    reply::{BUDGET, Reply, up_to},
    tool::Tool,
};

/// How far before a match the text of a long message begins.
const BEFORE_MATCH_BYTES: u64 = 200;
const SHORT_BYTES: u64 = 64;

#[derive(Clone, Deserialize, JsonSchema)]
struct Messages {
    /// The handshake's ogma_history_id.
    entry_id: ExchangeId,
    direction: Option<Direction>,
    contains: Option<String>,
    /// Wait this long for a message that matches.
    #[schemars(range(max = 50_000))]
    wait_ms: Option<u64>,
    /// The last reply's next_cursor.
    cursor: Option<Seq>,
    /// Default 100.
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<usize>,
    /// Bytes shown of each. Default 4000.
    #[schemars(range(min = 1, max = 2_000_000))]
    max_bytes: Option<usize>,
    /// Binary messages as base64, even where they are text.
    base64: Option<bool>,
}

pub(super) fn tools() -> Vec<Tool> {
    let wait_and_read = async |call: Call, asked: Messages| {
        let time = Duration::from_millis(asked.wait_ms.unwrap_or(0));
        let awaited = asked.clone();
        let has_news = move |shown: &Shown| {
            let page = page(
                shown,
                &Messages {
                    limit: Some(1),
                    ..awaited.clone()
                },
            )?;
            Ok(page["messages"] != json!([]) || page["open"] == false)
        };
        let reply = move |shown: &Shown| Ok(Reply::sized(page(shown, &asked)?, asked.max_bytes));
        call.query_when(time, has_news, reply).await
    };
    vec![
        Tool::new(
            "ogma_get_ws_messages",
            None,
            "A WebSocket's messages in order, each sent or received, and why it closed.",
            wait_and_read,
        ),
        Tool::command_with::<SendSocketMessage>(
            "Open a recorded WebSocket again, send one message, read what comes, and close it.",
            replayed,
        ),
    ]
}

fn replayed(shown: &Shown, action: &Action) -> Result<Reply> {
    let mut fields = action_fields(shown, action)?;
    if let Some(Detail::SocketReplayed { ogma_history_id }) = action.detail() {
        let exchange = shown.exchange(*ogma_history_id)?;
        fields.insert("status".into(), json!(exchange.status));
        fields.insert(
            "sent_as".into(),
            json!(shown.sender(&exchange.request)?.sent_as),
        );
        if exchange.is_web_socket() {
            let all = Messages {
                entry_id: exchange.id,
                direction: Some(Direction::Received),
                contains: None,
                wait_ms: None,
                cursor: None,
                limit: None,
                max_bytes: None,
                base64: None,
            };
            fields.extend(page(shown, &all)?);
        }
    }
    Ok(Reply::of(fields))
}

fn page(shown: &Shown, asked: &Messages) -> Result<Map<String, Value>> {
    let entry_id = asked.entry_id;
    let exchange = shown.exchange(entry_id)?;
    if exchange.status.is_some() && !exchange.is_web_socket() {
        return Err(Code::InvalidArgument
            .because(format!("{entry_id} is not a WebSocket."))
            .then("Read it with ogma_get_http_entry_body."));
    }
    let mut messages = Vec::new();
    let mut next = asked.cursor.unwrap_or(0);
    let mut fits = up_to(asked.limit.unwrap_or(100));
    let mut has_more = false;
    for found in shown.messages(entry_id, next.saturating_add(1)..=Seq::MAX)? {
        let found = found?;
        if let Some(message) = matching_entry(&found, asked) {
            has_more = !fits(&message);
            if has_more {
                break;
            }
            messages.push(message);
        }
        next = found.seq;
    }
    let mut page = Map::from_iter([
        ("messages".into(), messages.into()),
        ("next_cursor".into(), next.into()),
        ("has_more".into(), has_more.into()),
        ("open".into(), exchange.finished.is_none().into()),
    ]);
    if let Some(closing) = shown.closing(&exchange)? {
        page.insert("close".into(), json!(closing));
    }
    Ok(page)
}

fn matching_entry(found: &SocketMessage, asked: &Messages) -> Option<Value> {
    if !found.is_data()
        || asked
            .direction
            .is_some_and(|wanted| wanted != found.direction)
    {
        return None;
    }
    let most = asked.max_bytes.unwrap_or(BUDGET / 5);
    let matched_at = match &asked.contains {
        Some(text) => found.content.search(text, 0, 1).first()?.offset,
        None => 0,
    };
    let offset = if matched_at < most as u64 {
        0
    } else {
        matched_at - BEFORE_MATCH_BYTES.min(most as u64 / 2)
    };
    let mut message = json!({
        "direction": found.direction,
        "type": found.opcode,
        "time": found.time.to_string(),
        "bytes": found.content.stored_bytes(),
    });
    if offset > 0 {
        message["offset"] = offset.into();
    }
    let is_cut = found.cut || offset > 0 || found.content.slice(offset, most).next_offset.is_some();
    message["truncated"] = is_cut.into();
    let is_binary = found.opcode == Opcode::Binary;
    let text = found
        .content
        .text_from(offset, most)
        .filter(|_| !is_binary || asked.base64 != Some(true));
    // A few bytes may read as text by chance.
    if text.is_none() || is_binary && found.content.stored_bytes() <= SHORT_BYTES {
        message["base64"] = BASE64_STANDARD
            .encode(found.content.bytes_from(offset, most))
            .into();
    }
    if let Some(read) = text {
        message["text"] = read.text.into();
        if read.is_lossy {
            message["binary_bytes_left_out"] = true.into();
        }
    }
    Some(message)
}
