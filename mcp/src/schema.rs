//! Input schemas that every client accepts, and checking arguments against them.

use sakshi_journal::{Code, Failure};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// Clients drop a tool, or the whole list, over `$ref`, `anyOf`, type lists or unknown formats.
pub(crate) fn of<T: JsonSchema>() -> Map<String, Value> {
    let generator = SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator();
    let mut schema = plain(generator.into_root_schema_for::<T>().to_value());
    schema.shift_remove("description");
    schema.entry("properties").or_insert(Map::new().into());
    schema
}

fn plain(schema: Value) -> Map<String, Value> {
    let Value::Object(mut schema) = schema else {
        return Map::new();
    };
    schema.retain(|key, _| !["$schema", "title", "format", "default"].contains(&key.as_str()));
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
            ("properties", Value::Object(properties)) => properties
                .values_mut()
                .for_each(|property| *property = plain(property.take()).into()),
            _ => {}
        }
    }
    // These say nothing that an agent needs, and the list's size counts.
    schema.retain(|key, value| {
        !(key == "additionalProperties" && value.is_boolean() || key == "minimum" && *value == 0)
    });
    schema
}

/// Reads arguments, or says which one is wrong and what was expected. A null counts as absent.
pub(crate) fn parse<T: DeserializeOwned>(
    schema: &Map<String, Value>,
    mut arguments: Value,
) -> Result<T, Failure> {
    check(schema, &mut arguments, "").map_err(|why| Code::InvalidArgument.because(why))?;
    T::deserialize(&arguments).map_err(|error| {
        let why = error.to_string();
        let is_meant = |value: &Value| value.is_string() && why.ends_with(&value.to_string());
        let named = arguments
            .as_object()
            .into_iter()
            .flatten()
            .find(|(_, value)| {
                is_meant(value)
                    || value
                        .as_array()
                        .is_some_and(|items| items.iter().any(is_meant))
            });
        Code::InvalidArgument.because(
            named.map_or(format!("An argument is wrong: {why}."), |(name, _)| {
                format!("`{name}`: {why}.")
            }),
        )
    })
}

fn check(schema: &Map<String, Value>, value: &mut Value, path: &str) -> Result<(), String> {
    let limit = |name: &str| schema.get(name).and_then(Value::as_f64);
    let kind = schema
        .get("type")
        .and_then(Value::as_str)
        .unwrap_or_default();
    match (kind, &mut *value) {
        ("object", Value::Object(given)) => check_fields(schema, given, path),
        ("array", Value::Array(items)) => {
            if let Some(most) = limit("maxItems").filter(|most| items.len() as f64 > *most) {
                return Err(format!("`{path}` takes at most {most} items."));
            }
            let Some(Value::Object(each)) = schema.get("items") else {
                return Ok(());
            };
            items
                .iter_mut()
                .enumerate()
                .try_for_each(|(index, item)| check(each, item, &format!("{path}[{index}]")))
        }
        ("string", Value::String(text)) => match (
            schema.get("enum").and_then(Value::as_array),
            limit("maxLength"),
        ) {
            (Some(words), _) if !words.iter().any(|word| word == text) => Err(format!(
                "`{path}` must be one of: {}.",
                listed(words.iter().filter_map(Value::as_str))
            )),
            (_, Some(most)) if text.chars().count() as f64 > most => {
                Err(format!("`{path}` takes at most {most} characters."))
            }
            _ => Ok(()),
        },
        ("integer", Value::Number(number)) => {
            let (given, least, most) = (
                number.as_f64().unwrap_or_default(),
                limit("minimum").unwrap_or(0.0),
                limit("maximum").unwrap_or(9e15),
            );
            if given.fract() != 0.0 || !(least..=most).contains(&given) {
                let top = limit("maximum").map_or("up".into(), |most| format!("to {most}"));
                return Err(format!(
                    "`{path}` must be a whole number from {least} {top}."
                ));
            }
            *value = (given as u64).into();
            Ok(())
        }
        ("number", Value::Number(_)) | ("boolean", Value::Bool(_)) => Ok(()),
        _ => Err(format!("`{path}` must be of type {kind}.")),
    }
}

fn check_fields(
    schema: &Map<String, Value>,
    given: &mut Map<String, Value>,
    path: &str,
) -> Result<(), String> {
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
                return Err(format!(
                    "Unknown argument `{}`: this tool takes none.",
                    named(name)
                ));
            }
            (_, Some(known)) => {
                return Err(format!(
                    "Unknown argument `{}`. Expected: {}.",
                    named(name),
                    listed(known.keys().map(String::as_str))
                ));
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
            Err(format!("`{}` is required.", named(name)))
        })
}

fn listed<'a>(words: impl Iterator<Item = &'a str>) -> String {
    words.collect::<Vec<_>>().join(", ")
}
