//! Input schemas that every client accepts, and checking arguments against them.

use std::sync::Arc;

use sakshi_journal::{Code, Failure, IdKind};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// A tool's input schema.
pub(crate) struct Schema {
    /// Clients drop a tool, or the whole list, over `$ref`, `anyOf`, type lists or unknown formats.
    pub listed: Arc<Map<String, Value>>,
    /// The same, with a `format` that names the kind of each id.
    checked: Map<String, Value>,
}

/// Why arguments are wrong.
struct Wrong {
    cause: String,
    /// The kind of id that was expected.
    id: Option<IdKind>,
}

impl From<String> for Wrong {
    fn from(cause: String) -> Self {
        Self { cause, id: None }
    }
}

impl Schema {
    pub fn of<T: JsonSchema>() -> Self {
        let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
        let generated = settings
            .into_generator()
            .into_root_schema_for::<T>()
            .to_value();
        let [listed, checked] = [false, true].map(|with_formats| {
            let mut schema = plain(generated.clone(), with_formats);
            schema.shift_remove("description");
            schema.entry("properties").or_insert(Map::new().into());
            schema
        });
        Self {
            listed: Arc::new(listed),
            checked,
        }
    }

    /// Reads arguments, or says which one is wrong and what was expected. A null counts as absent.
    pub fn parse<T: DeserializeOwned>(&self, mut arguments: Value) -> Result<T, Failure> {
        if let Err(Wrong { cause, id }) = check(&self.checked, &mut arguments, "") {
            let failure = Code::InvalidArgument.because(cause);
            return Err(match id {
                Some(kind) => kind.pointing_to_source(failure),
                None => failure,
            });
        }
        T::deserialize(&arguments).map_err(|error| {
            Code::InvalidArgument.because(format!("An argument is wrong: {error}."))
        })
    }
}

fn plain(schema: Value, with_formats: bool) -> Map<String, Value> {
    let plain = |schema| plain(schema, with_formats);
    let Value::Object(mut schema) = schema else {
        return Map::new();
    };
    schema.retain(|key, _| {
        !["$schema", "title", "default"].contains(&key.as_str())
            && (with_formats || key != "format")
    });
    if let Some(Value::Array(choices)) = schema
        .shift_remove("anyOf")
        .or(schema.shift_remove("allOf"))
    {
        for (key, value) in choices
            .into_iter()
            .filter(|choice| choice["type"] != "null")
            .flat_map(plain)
        {
            schema.entry(key).or_insert(value);
        }
    }
    for (key, value) in &mut schema {
        match (key.as_str(), &mut *value) {
            ("type", Value::Array(types)) => {
                *value = types
                    .iter()
                    .find(|kind| *kind != "null")
                    .cloned()
                    .unwrap_or_default()
            }
            ("enum", Value::Array(words)) => words.retain(|word| !word.is_null()),
            ("items" | "additionalProperties", Value::Object(_)) => {
                *value = plain(value.take()).into()
            }
            ("properties", Value::Object(properties)) => {
                for property in properties.values_mut() {
                    *property = plain(property.take()).into();
                }
            }
            _ => {}
        }
    }
    // These say nothing that an agent needs, and the list's size counts.
    schema.retain(|key, value| {
        !(key == "additionalProperties" && value.is_boolean() || key == "minimum" && *value == 0)
    });
    schema
}

fn check(schema: &Map<String, Value>, value: &mut Value, path: &str) -> Result<(), Wrong> {
    let limit = |name: &str| schema.get(name).and_then(Value::as_f64);
    let kind = schema
        .get("type")
        .and_then(Value::as_str)
        .unwrap_or_default();
    match (kind, &mut *value) {
        ("object", Value::Object(given)) => check_fields(schema, given, path),
        ("array", Value::Array(items)) => {
            if let Some(most) = limit("maxItems").filter(|most| items.len() as f64 > *most) {
                return Err(format!("`{path}` takes at most {most} items.").into());
            }
            let Some(Value::Object(each)) = schema.get("items") else {
                return Ok(());
            };
            items
                .iter_mut()
                .enumerate()
                .try_for_each(|(index, item)| check(each, item, &format!("{path}[{index}]")))
        }
        ("string", Value::String(text)) if let Some(id) = id_kind(schema) => match id.parse(text) {
            Ok(_) => Ok(()),
            Err(wrong) => Err(Wrong {
                cause: format!("`{path}`: {wrong}."),
                id: Some(id),
            }),
        },
        ("string", Value::String(text)) => match (
            schema.get("enum").and_then(Value::as_array),
            limit("maxLength"),
        ) {
            (Some(words), _) if !words.iter().any(|word| word == text) => Err(format!(
                "`{path}` must be one of: {}.",
                listed(words.iter().filter_map(Value::as_str))
            )
            .into()),
            (_, Some(most)) if text.chars().count() as f64 > most => {
                Err(format!("`{path}` takes at most {most} characters.").into())
            }
            _ => Ok(()),
        },
        ("integer", Value::Number(number)) => {
            let given = number.as_f64().unwrap_or_default();
            let least = limit("minimum").unwrap_or(0.0);
            let most = limit("maximum").unwrap_or(9e15);
            if given.fract() != 0.0 || !(least..=most).contains(&given) {
                let top = limit("maximum").map_or("up".into(), |most| format!("to {most}"));
                return Err(format!("`{path}` must be a whole number from {least} {top}.").into());
            }
            *value = (given as u64).into();
            Ok(())
        }
        ("number", Value::Number(_)) | ("boolean", Value::Bool(_)) => Ok(()),
        _ => Err(format!("`{path}` must be of type {kind}.").into()),
    }
}

fn check_fields(
    schema: &Map<String, Value>,
    given: &mut Map<String, Value>,
    path: &str,
) -> Result<(), Wrong> {
    let known = schema.get("properties").and_then(Value::as_object);
    let named = |name: &str| {
        if path.is_empty() {
            name.to_owned()
        } else {
            format!("{path}.{name}")
        }
    };
    given.retain(|_, value| !value.is_null());
    for (name, value) in given.iter_mut() {
        match (
            known
                .and_then(|known| known.get(name))
                .or(schema.get("additionalProperties")),
            known,
        ) {
            (Some(Value::Object(field)), _) => check(field, value, &named(name))?,
            (_, Some(known)) if known.is_empty() => {
                return Err(
                    format!("Unknown argument `{}`: this tool takes none.", named(name)).into(),
                );
            }
            (_, Some(known)) => {
                return Err(format!(
                    "Unknown argument `{}`. Expected: {}.",
                    named(name),
                    listed(known.keys().map(String::as_str))
                )
                .into());
            }
            (_, None) => {}
        }
    }
    let mut required = schema
        .get("required")
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    required
        .find(|name| !given.contains_key(*name))
        .map_or(Ok(()), |name| {
            Err(format!("`{}` is required.", named(name)).into())
        })
}

fn id_kind(schema: &Map<String, Value>) -> Option<IdKind> {
    schema.get("format")?.as_str()?.parse().ok()
}

fn listed<'a>(words: impl Iterator<Item = &'a str>) -> String {
    words.collect::<Vec<_>>().join(", ")
}
