//! Replies: their shapes, and their size.

use rmcp::model::{CallToolResult, ContentBlock};
use sakshi_projections::ShownContent;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::call::ToolError;

/// What a tool aims to stay under, and what no reply passes unless the caller asked for more.
pub(crate) const BUDGET: usize = 20_000;
const CEILING: usize = 24_000;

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

impl From<ToolError> for CallToolResult {
    fn from(ToolError { failure, fields }: ToolError) -> Self {
        let mut whole = json!({"ok": false, "error": failure});
        for (name, value) in fields {
            whole[name] = value;
        }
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
        raw["reply_cut"] = "This reply was too long, and its largest lists or texts were cut. Ask \
            for less, or for the rest by id, offset or cursor."
            .into();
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
    let mut count = 0;
    let mut size = 0;
    move |entry| {
        count += 1;
        size += serde_json::to_string(entry).map_or(0, |text| text.len() + 1);
        count == 1 || count <= most && size <= BUDGET
    }
}

/// The first entries that fit in so many bytes, and always the very first.
pub(crate) fn within(entries: impl Iterator<Item = Value>, bytes: usize) -> Vec<Value> {
    let mut size = 0;
    let fits = |entry: &Value| {
        let is_first = size == 0;
        size += entry.to_string().len() + 1;
        is_first || size <= bytes
    };
    entries.take_while(fits).collect()
}

/// Up to `length` bytes of content, under `name`. Without a length, as many as fit a reply.
pub(crate) fn sliced(
    content: &ShownContent,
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
