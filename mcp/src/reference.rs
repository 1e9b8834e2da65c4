//! Generates the reference documents from the definitions, and fails when the committed ones have
//! drifted. Run with `SAKSHI_UPDATE_DOCS=1` to rewrite them.

use std::fmt::Write;

use sakshi_journal::command::Effect;
use serde_json::{Map, Value};

use crate::{Group, tools};

fn argument_rows(schema: &Map<String, Value>, prefix: &str, out: &mut String) {
    for (name, field) in schema
        .get("properties")
        .and_then(Value::as_object)
        .into_iter()
        .flatten()
    {
        let item = field.get("items").unwrap_or(field);
        let mut kind = match item["enum"].as_array() {
            Some(words) => words
                .iter()
                .map(|word| format!("`{}`", word.as_str().unwrap()))
                .collect::<Vec<_>>()
                .join(", "),
            None => item["type"].as_str().unwrap().into(),
        };
        if field["type"] == "array" {
            kind = format!("list of {kind}");
        }
        for limit in ["maximum", "maxLength", "maxItems"]
            .iter()
            .filter_map(|limit| field.get(limit))
        {
            write!(kind, ", at most {limit}").unwrap();
        }
        let required = schema
            .get("required")
            .and_then(Value::as_array)
            .is_some_and(|names| names.iter().any(|required| required == name));
        let note = format!(
            "{} {}",
            if required { "Required." } else { "" },
            field["description"].as_str().unwrap_or_default()
        );
        writeln!(
            out,
            "| `{prefix}{name}` | {kind} | {} |",
            note.trim().replace('\n', " ")
        )
        .unwrap();
        argument_rows(item.as_object().unwrap(), &format!("{prefix}{name}."), out);
    }
}

fn tool_reference() -> String {
    let mut out = String::from(include_str!("reference-preface.md"));
    let all = tools::all();
    for &group in Group::ALL {
        write!(out, "\n## Group `{}`\n", group.name()).unwrap();
        for (_, tool) in all.iter().filter(|(of, _)| *of == group) {
            let needs = match tool.effect {
                None => " Also served with `--read-only`.",
                Some(Effect::Observes | Effect::Notes) => "",
                Some(_) => " Needs `--allow-send-requests`.",
            };
            write!(
                out,
                "\n### `{}`\n\n{}{needs}\n",
                tool.name,
                tool.description.replace("<select>", "`<select>`")
            )
            .unwrap();
            let mut rows = String::new();
            argument_rows(&tool.schema, "", &mut rows);
            if !rows.is_empty() {
                write!(out, "\n| Argument | Type | Notes |\n|---|---|---|\n{rows}").unwrap();
            }
        }
    }
    out
}

#[test]
fn the_generated_documents_have_not_drifted() {
    for (name, fresh) in [
        ("tools.md", tool_reference()),
        (
            "trace.schema.json",
            format!("{:#}\n", sakshi_projections::trace_schema()),
        ),
    ] {
        let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("../docs")
            .join(name);
        if std::env::var_os("SAKSHI_UPDATE_DOCS").is_some() {
            std::fs::write(&path, &fresh).unwrap();
        }
        assert!(
            std::fs::read_to_string(path).is_ok_and(|kept| kept == fresh),
            "docs/{name} is out of date: run the tests with SAKSHI_UPDATE_DOCS=1"
        );
    }
}

#[test]
fn schemas_are_plain_and_the_lists_are_small() {
    fn lint(schema: &Value, at: &str) {
        assert!(schema["type"].is_string(), "{at} has no single type");
        assert!(
            ["$ref", "$defs", "oneOf", "anyOf", "allOf", "format"]
                .iter()
                .all(|key| schema.get(key).is_none()),
            "{at} is not plain"
        );
        assert!(
            !schema["additionalProperties"].is_boolean(),
            "{at} has a boolean schema"
        );
        if schema["type"] == "array" {
            lint(&schema["items"], at);
        }
        schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(name, field)| lint(field, &format!("{at}.{name}")));
    }
    let all = tools::all();
    all.iter()
        .for_each(|(_, tool)| lint(&(*tool.schema).clone().into(), tool.name));
    for (groups, most_tools, most_bytes) in [(Group::ALL, 80, 50_000), (&[Group::Core], 32, 20_000)]
    {
        let listed: Vec<_> = all
            .iter()
            .filter(|(group, _)| groups.contains(group))
            .map(|(_, tool)| tool.listing())
            .collect();
        let bytes = serde_json::to_string(&listed).unwrap().len();
        assert!(
            listed.len() <= most_tools && bytes <= most_bytes,
            "{} tools in {bytes} bytes",
            listed.len()
        );
    }
}
