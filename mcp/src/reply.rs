//! Replies: their shapes, their size, and what every action's reply holds.

use rmcp::model::{CallToolResult, ContentBlock};
use sakshi_journal::{model::*, *};
use sakshi_projections::{Action, Answer, Content, List, NetworkEntry, Projection, Relation};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::call::Refused;

/// What a tool aims to stay under, and what no reply passes unless the caller asked for more.
pub(crate) const BUDGET: usize = 20_000;
const CEILING: usize = 24_000;

const LISTED_REQUESTS: usize = 20;
const LISTED_ERRORS: usize = 5;
const LISTED_TEXT_BYTES: usize = 500;

pub(crate) enum Reply {
    /// Goes out as structured content and as text, since clients show the model one or the other.
    Fields {
        raw: Value,
        limit: usize,
        meta: Option<Map<String, Value>>,
    },
    Text {
        text: String,
        meta: Map<String, Value>,
    },
    Image {
        caption: Value,
        base64: String,
        media_type: String,
    },
}

impl Reply {
    pub fn of(raw: impl Serialize) -> Self {
        Self::sized(raw, None)
    }

    /// For a reply whose size the caller chose, if they did.
    pub fn sized(raw: impl Serialize, asked: Option<usize>) -> Self {
        Self::Fields {
            raw: json!(raw),
            limit: if asked.is_some_and(|asked| asked > BUDGET) {
                usize::MAX
            } else {
                CEILING
            },
            meta: None,
        }
    }

    pub fn with_meta(self, meta: Map<String, Value>) -> Self {
        match self {
            Self::Fields { raw, limit, .. } => Self::Fields {
                raw,
                limit,
                meta: Some(meta),
            },
            other => other,
        }
    }

    /// The reply as one value, for a step within another reply.
    pub fn into_value(self) -> Value {
        match self {
            Self::Fields { raw, .. } | Self::Image { caption: raw, .. } => raw,
            Self::Text { text, .. } => text.into(),
        }
    }
}

impl From<Reply> for CallToolResult {
    fn from(reply: Reply) -> Self {
        match reply {
            Reply::Fields {
                mut raw,
                limit,
                meta,
            } => {
                let mut result = Self::success(vec![ContentBlock::text(fit(&mut raw, limit))]);
                result.structured_content =
                    Some(Map::from_iter([("ok".into(), true.into()), ("raw".into(), raw)]).into());
                result.meta = meta.map(Into::into);
                result
            }
            Reply::Text { text, meta } => {
                let mut result = Self::success(vec![ContentBlock::text(text)]);
                result.meta = Some(meta.into());
                result
            }
            Reply::Image {
                caption,
                base64,
                media_type,
            } => {
                let mut result = Self::success(vec![
                    ContentBlock::text(caption.to_string()),
                    ContentBlock::image(base64, media_type),
                ]);
                result.meta = caption.as_object().cloned().map(Into::into);
                result
            }
        }
    }
}

impl From<Refused> for CallToolResult {
    fn from(Refused { failure, fields }: Refused) -> Self {
        let mut whole = json!({"ok": false, "error": crate::ids::with_source(failure)});
        whole
            .as_object_mut()
            .into_iter()
            .for_each(|whole| whole.extend(fields.clone()));
        let mut result = Self::error(vec![ContentBlock::text(fit(&mut whole, CEILING))]);
        result.structured_content = Some(whole);
        result
    }
}

/// The last resort against an overlong reply: halves whatever is largest until it fits, and says
/// so.
fn fit(raw: &mut Value, limit: usize) -> String {
    let mut text = raw.to_string();
    if text.len() > limit && text.chars().count() > limit {
        raw["reply_cut"] = "This reply was too long, and its largest lists or texts were cut. Ask for less, or for the rest by id, offset or cursor.".into();
        while text.len() > limit && halve(raw) {
            text = raw.to_string();
        }
    }
    text
}

fn halve(value: &mut Value) -> bool {
    let size = |value: &Value| value.to_string().len();
    let whole = size(value);
    match value {
        Value::String(text) if text.len() > 40 => *text = shortened(text, text.len() / 2),
        Value::Array(items)
            if items.len() > 1 && items.iter().all(|item| size(item) < whole / 2) =>
        {
            items.truncate(items.len() / 2)
        }
        Value::Array(items) => {
            return items
                .iter_mut()
                .max_by_key(|item| size(item))
                .is_some_and(halve)
                || items.pop().is_some();
        }
        Value::Object(fields) if fields.len() > 50 => {
            *fields = std::mem::take(fields).into_iter().take(50).collect()
        }
        Value::Object(fields) => {
            return fields
                .values_mut()
                .max_by_key(|field| size(field))
                .is_some_and(halve);
        }
        _ => return false,
    }
    true
}

/// Only for text that is masked already.
pub(crate) fn shortened(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        text.into()
    } else {
        format!("{}…[cut]", &text[..text.floor_char_boundary(bytes)])
    }
}

/// Admits entries until there are `most` of them or the reply is full. The first is always
/// admitted.
pub(crate) fn up_to<T: Serialize>(most: usize) -> impl FnMut(&T) -> bool {
    let (mut count, mut size) = (0, 0);
    move |entry| {
        (count, size) = (
            count + 1,
            size + serde_json::to_string(entry).map_or(0, |text| text.len() + 1),
        );
        count == 1 || count <= most && size <= BUDGET
    }
}

/// The fields of a command's own result, masked.
fn detail_fields(now: &Projection, detail: &Detail) -> Map<String, Value> {
    let mut fields = match detail {
        // These are large or come from the page, and their tools show them in their own ways.
        Detail::Source { .. }
        | Detail::Preview { .. }
        | Detail::Evaluated { .. }
        | Detail::Forms { .. } => {
            return Map::new();
        }
        _ => json!(detail)
            .as_object_mut()
            .and_then(|tagged| tagged.values_mut().next().map(Value::take))
            .unwrap_or_default(),
    };
    now.masker().json(&mut fields);
    let Value::Object(mut fields) = fields else {
        return Map::new();
    };
    fields.retain(|name, value| !value.is_null() || ["dialog", "status"].contains(&name.as_str()));
    if let Some(Value::String(value)) = fields.get_mut("value") {
        *value = shortened(value, LISTED_TEXT_BYTES);
    }
    fields
}

/// What every action's reply holds: where the tab stands, and whatever the action caused.
pub(crate) fn action_fields(now: &Projection, action: &Action) -> Answer<Map<String, Value>> {
    let mut fields = Map::from_iter([("browser_action_id".into(), json!(action.id))]);
    let Some(report) = action.report() else {
        return Ok(fields);
    };
    let mut put = |name: &str, value: Value| {
        if !value.is_null() && value != json!([]) {
            fields.insert(name.into(), value);
        }
    };
    if let Some(page) = &report.page {
        put("tab_id", json!(page.tab_id));
        put("context_id", json!(page.context_id));
        put("url", json!(now.shown_url(&page.url)));
        put("page_version", json!(page.page_version));
        put("tab_closed", json!(page.url.is_empty().then_some(true)));
        let tied = now.correlation(action.id, 500)?;
        let caused: Vec<NetworkEntry> = tied
            .network
            .into_iter()
            .filter(|tied| tied.relation == Relation::Caused && !tied.entry.blocked)
            .map(|tied| tied.entry)
            .collect();
        // A page's own scripts, styles and images are noise unless they fail.
        let is_asset = |entry: &&NetworkEntry| {
            caused.len() > 5
                && ["Script", "Stylesheet", "Image", "Font"].contains(&entry.resource_type.as_str())
                && entry.error.is_none()
                && entry.status < Some(400)
        };
        let listed: Vec<Value> = caused
            .iter()
            .filter(|entry| !is_asset(entry))
            .take(LISTED_REQUESTS)
            .map(request_summary)
            .collect();
        put(
            "requests_not_listed",
            json!(Some(caused.len() - listed.len()).filter(|rest| *rest > 0)),
        );
        put("requests", listed.into());
        let errors = tied.console.iter().filter(|tied| {
            tied.entry.level == Level::Error
                && tied.relation != Relation::Background
                && !tied.entry.url.ends_with("/favicon.ico")
        });
        let error = |entry: &sakshi_projections::ConsoleEntry| json!({"text": shortened(&entry.text, LISTED_TEXT_BYTES), "url": shortened(&entry.url, LISTED_TEXT_BYTES), "line": entry.line});
        put(
            "console_errors",
            errors
                .take(LISTED_ERRORS)
                .map(|tied| error(&tied.entry))
                .collect(),
        );
        put("blocked", blocked(now, action, page.context_id)?.into());
    }
    let mut dialog = json!(report.dialog);
    now.masker().json(&mut dialog);
    put("dialog", dialog);
    put(
        "popup",
        json!(report.popup.map(|tab| json!({"tab_id": tab}))),
    );
    put(
        "download",
        json!(
            report
                .download
                .map(|download| now.download(download))
                .transpose()?
        ),
    );
    put(
        "pending",
        report
            .pending
            .iter()
            .map(|pending| shortened(&now.shown_url(pending), LISTED_TEXT_BYTES))
            .collect(),
    );
    fields.extend(
        report
            .detail
            .iter()
            .flat_map(|detail| detail_fields(now, detail)),
    );
    Ok(fields)
}

fn request_summary(entry: &NetworkEntry) -> Value {
    let mut summary = json!({"ogma_history_id": entry.ogma_history_id, "method": entry.method, "url": shortened(&entry.url, 2000), "status": entry.status});
    if let Some(error) = &entry.error {
        summary["error"] = error.as_str().into();
    }
    summary
}

/// The origins that the scope refused this identity while the action ran, each with what would
/// allow it.
fn blocked(now: &Projection, action: &Action, context: ContextId) -> Answer<Vec<Value>> {
    let mut found: Vec<Value> = Vec::new();
    for event in now
        .list(List::Exchanges, action.id.0..=Seq::MAX)?
        .take(2000)
    {
        let event = event?;
        let Kind::Request {
            context: Some(sender),
            origin,
            decision,
            ..
        } = &event.kind
        else {
            continue;
        };
        let host = origin
            .split_once("://")
            .map_or(origin.as_str(), |(_, host)| host);
        if *sender == context
            && !decision.passes()
            && found.len() < LISTED_REQUESTS
            && found.iter().all(|known| known["host"] != host)
        {
            let next = match decision {
                Decision::OutOfScope => format!(
                    "The operator can let pages load it with --allow-host {host}, or make it a target with --scope."
                ),
                Decision::Excluded => "The operator has ruled it out with --exclude.".into(),
                _ => "It is one of Sakshi's own listeners.".into(),
            };
            let (host, exchange) = (host.to_owned(), now.exchange_of(event)?);
            found.push(json!({"host": host, "url": shortened(&now.exchange_url(&exchange)?, LISTED_TEXT_BYTES), "ogma_history_id": exchange.id, "next": next}));
        }
    }
    Ok(found)
}

/// Up to `length` bytes of content, under `name`. Without a length, as many as fit a reply.
pub(crate) fn sliced(
    content: &Content,
    name: &str,
    offset: Option<u64>,
    length: Option<usize>,
    mut fields: Map<String, Value>,
) -> Reply {
    let mut wanted = length.unwrap_or(BUDGET);
    // Escapes and base64 make text longer than its bytes.
    let slice = loop {
        let slice = content.slice(offset.unwrap_or(0), wanted);
        if wanted > BUDGET || json!(slice.data).to_string().len() <= BUDGET + 2000 {
            break slice;
        }
        wanted = wanted * 3 / 4;
    };
    fields.extend(json!(slice).as_object().cloned().unwrap_or_default());
    fields.insert(name.into(), slice.data.into());
    Reply::sized(fields, length)
}

/// A command's own result. It has one if it succeeded, unless a dialog or a closing tab cut it
/// short.
pub(crate) fn detail(action: &Action) -> Option<&Detail> {
    action.report()?.detail.as_ref()
}
