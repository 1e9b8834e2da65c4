//! Converts the events of older formats as they are read. Stored bytes are never rewritten.
//!
//! There is one step for each format, and a step is never changed once its format is released.

use serde_json::{Map, Value};

use crate::{FORMAT_VERSION, Kind, event::StoredPath};

/// An event on its way to the current format.
struct Old {
    name: String,
    fields: Map<String, Value>,
    path: Option<StoredPath>,
}

/// The step at index `n` converts format `n + 1` to the next.
const STEPS: [fn(&mut Old); FORMAT_VERSION as usize - 1] = [from_format_1];

/// Reads the `event` of an envelope that was written in `format`.
pub(crate) fn upgrade(
    format: u32,
    event: &str,
    path: Option<StoredPath>,
) -> serde_json::Result<(Kind, Option<StoredPath>)> {
    let tagged: std::collections::BTreeMap<String, Map<String, Value>> =
        serde_json::from_str(event)?;
    let (name, fields) = tagged.into_iter().next().unwrap_or_default();
    let mut old = Old { name, fields, path };
    for step in STEPS.iter().skip(format.saturating_sub(1) as usize) {
        step(&mut old);
    }
    let tagged = Map::from_iter([(old.name, old.fields.into())]);
    Ok((serde_json::from_value(tagged.into())?, old.path))
}

/// Format 1 kept paths among the open fields, and had no unmasked exports.
fn from_format_1(event: &mut Old) {
    if let Some(Value::String(path)) = event.fields.shift_remove("path") {
        event.path = Some(StoredPath::Open(path));
    }
    if event.name == "exported" {
        event.fields.insert("unmasked".into(), false.into());
    }
}
