//! What the browser sent and logged.

use sakshi_journal::{
    ContextId, ExchangeId, Seq, TabId,
    model::{Level, Part},
};
use sakshi_projections::{PlaceFilter, Result, Shown};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, json};

use crate::{
    reply::{Reply, sliced, up_to},
    tool::Tool,
};

const USUAL_ENTRIES: usize = 50;

#[derive(Deserialize, JsonSchema)]
struct Since {
    /// The last reply's latest_entry_id; 0 for the start.
    since_entry_id: Option<Seq>,
    /// Default 50.
    #[schemars(range(min = 1, max = 1000))]
    max_entries: Option<usize>,
    tab_id: Option<TabId>,
    context_id: Option<ContextId>,
}

impl Since {
    fn place(&self) -> PlaceFilter {
        PlaceFilter {
            tab: self.tab_id,
            context: self.context_id,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
struct NetworkDelta {
    #[serde(flatten)]
    since: Since,
    /// Like Document, XHR, Fetch, Script, WebSocket.
    resource_types: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
struct ConsoleDelta {
    #[serde(flatten)]
    since: Since,
    levels: Option<Vec<Level>>,
}

#[derive(Deserialize, JsonSchema)]
struct Entry {
    /// An ogma_history_id, like http_12.
    entry_id: ExchangeId,
}

#[derive(Deserialize, JsonSchema)]
struct Body {
    /// An ogma_history_id, like http_12.
    entry_id: ExchangeId,
    /// Default response.
    part: Option<Part>,
    /// In decoded bytes.
    offset: Option<u64>,
    /// Default 20000.
    #[schemars(range(min = 1, max = 2_000_000))]
    length: Option<usize>,
}

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::query(
            "ogma_browser_network_delta",
            "The browser's requests since a cursor, oldest first, across all tabs. Nothing ages \
             out.",
            network,
        ),
        Tool::query(
            "ogma_browser_console_delta",
            "Console lines and uncaught errors since a cursor, oldest first, across all tabs.",
            console,
        ),
        Tool::query(
            "ogma_get_http_entry",
            "One recorded exchange: headers, body previews, timing and TLS.",
            |shown, Entry { entry_id }| Ok(Reply::of(shown.http_entry(entry_id)?)),
        ),
        Tool::query(
            "ogma_get_http_entry_body",
            "Part of a recorded body, decoded: text, or base64 if binary.",
            body,
        ),
    ]
}

fn network(
    shown: &Shown,
    NetworkDelta {
        since,
        resource_types,
    }: NetworkDelta,
) -> Result<Reply> {
    let take = up_to(since.max_entries.unwrap_or(USUAL_ENTRIES));
    let delta = shown.network_delta(
        since.since_entry_id.unwrap_or(0),
        since.place(),
        &resource_types.unwrap_or_default(),
        take,
    )?;
    Ok(Reply::of(delta))
}

fn console(shown: &Shown, ConsoleDelta { since, levels }: ConsoleDelta) -> Result<Reply> {
    let take = up_to(since.max_entries.unwrap_or(USUAL_ENTRIES));
    let delta = shown.console_delta(
        since.since_entry_id.unwrap_or(0),
        since.place(),
        &levels.unwrap_or_default(),
        take,
    )?;
    Ok(Reply::of(delta))
}

fn body(
    shown: &Shown,
    Body {
        entry_id,
        part,
        offset,
        length,
    }: Body,
) -> Result<Reply> {
    let exchange = shown.exchange(entry_id)?;
    let part = part.unwrap_or(Part::Response);
    let facts = [
        ("entry_id", json!(entry_id)),
        ("part", json!(part)),
        (
            "complete",
            json!(exchange.finished.is_some() && exchange.fault.is_none()),
        ),
    ];
    let mut facts = Map::from_iter(facts.map(|(name, value)| (name.to_owned(), value)));
    if let Some(earlier) = shown
        .revalidated(&exchange)?
        .filter(|_| part == Part::Response)
    {
        facts.insert("body_in".into(), json!(earlier));
    }
    Ok(sliced(
        &shown.body(&exchange, part)?,
        "body",
        offset,
        length,
        facts,
    ))
}
