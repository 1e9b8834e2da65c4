//! The project's `sakshi.toml`. Its keys are the flags' names, with `-` or `_`, in any letter case.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::ServeFlags;
use crate::{
    error::{CliError, Result},
    files::read_text,
};

const FILE_NAME: &str = "sakshi.toml";

/// The one key that is not a flag of `serve`. Every command needs it.
const KEY_FILE: &str = "key_file";

/// The file's settings, with its paths taken as relative to the project's folder.
pub(super) fn read(folder: &Path) -> Result<ServeFlags> {
    let path = folder.join(FILE_NAME);
    let mistake =
        |why: String, next: &str| CliError::usage(format!("{}: {why}.", path.display()), next);
    let mut fields = ServeFlags::default().fields();
    for (key, mut value) in read_table(&path)? {
        if key == KEY_FILE {
            if !value.is_string() {
                return Err(mistake(
                    format!("`{key}` is not a path"),
                    "Write it in quotes.",
                ));
            }
            continue;
        }
        let Some(default) = fields.get(&key) else {
            let known: Vec<_> = fields.keys().map(String::as_str).collect();
            let next = format!("The settings are: {}, {KEY_FILE}.", known.join(", "));
            return Err(mistake(format!("there is no setting `{key}`"), &next));
        };
        if default.is_array() && !value.is_array() {
            value = json!([value]);
        }
        // Each key is checked alone, so that the message can name it.
        if let Err(why) = ServeFlags::deserialize(json!({&key: value})) {
            return Err(mistake(
                format!("`{key}` has an {why}"),
                "See `sakshi serve --help`.",
            ));
        }
        fields.insert(key, value);
    }
    let mut settings = ServeFlags::deserialize(Value::from(fields)).unwrap_or_default();
    settings.make_paths_absolute(folder);
    Ok(settings)
}

/// A file that has gone would read as one that lifts every exclusion.
pub(super) fn check_exists(folder: &Path) -> Result {
    let path = folder.join(FILE_NAME);
    if path.exists() {
        return Ok(());
    }
    Err(CliError::usage(
        format!("{} does not exist.", path.display()),
        "Write the new terms into it.",
    ))
}

pub fn key_file_of(folder: &Path) -> Option<PathBuf> {
    let table = read_table(&folder.join(FILE_NAME)).ok()?;
    Some(folder.join(table.get(KEY_FILE)?.as_str()?))
}

/// The file's entries, with their keys in snake case. A missing file has none.
fn read_table(path: &Path) -> Result<Map<String, Value>> {
    if !path.exists() {
        return Ok(Map::new());
    }
    let text = read_text(path)?;
    let as_written: Map<String, Value> =
        toml::from_str(&text).map_err(|error| syntax_error(path, &text, &error))?;
    let mut table = Map::new();
    for (key, value) in as_written {
        let name = key.to_lowercase().replace('-', "_");
        let earlier = table.insert(name.replace("authorization", "authorisation"), value);
        if earlier.is_some() {
            return Err(CliError::usage(
                format!("{}: `{key}` is set twice.", path.display()),
                "Keep one of them.",
            ));
        }
    }
    Ok(table)
}

fn syntax_error(path: &Path, text: &str, error: &toml::de::Error) -> CliError {
    let offset = error.span().map_or(0, |span| span.start);
    let line = 1 + text
        .bytes()
        .take(offset)
        .filter(|byte| *byte == b'\n')
        .count();
    let message = error.message().trim_end_matches('.');
    CliError::usage(
        format!("{}, line {line}: {message}.", path.display()),
        r#"Write each setting like scope = ["shop.example"]."#,
    )
}
