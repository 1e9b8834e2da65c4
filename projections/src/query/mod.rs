//! What tools, commands and exports ask of the record. Each query is a method of
//! [`crate::Shown`], and so can reach only what is masked.

pub(crate) mod approvals;
pub(crate) mod compare;
pub(crate) mod correlation;
pub(crate) mod deltas;
pub(crate) mod exchange;
pub(crate) mod files;
pub(crate) mod findings;
pub(crate) mod history;
pub(crate) mod messages;
pub(crate) mod project;
pub(crate) mod snapshot;
pub(crate) mod timeline;
pub(crate) mod url_index;
pub(crate) mod verdicts;

use serde_json::Value;

pub(crate) fn without_nulls(mut value: Value) -> Value {
    drop_nulls(&mut value);
    value
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|_, field| {
            drop_nulls(field);
            !field.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Cuts text that is masked already to a length that suits a row or a line.
pub(crate) fn clipped(mut text: String, bytes: usize) -> String {
    if text.len() > bytes {
        text.truncate(text.floor_char_boundary(bytes));
        text.push('…');
    }
    text
}
