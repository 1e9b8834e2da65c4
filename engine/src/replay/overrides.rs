//! The agent's changes to a request, with variables put in and encoded for where they stand.

use std::{collections::BTreeMap, sync::LazyLock};

use hyper::http::{HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use sakshi_journal::{model::*, *};
use sakshi_projections::{MASK, NamedVariable};
use serde_json::{Map, Value};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(super) fn url(text: &str, known: &[NamedVariable]) -> Result<String, Failure> {
    expand(text, known, |value| {
        utf8_percent_encode(value, RESERVED).to_string()
    })
}

fn content_type(head: &RequestHead) -> String {
    Header::find(&head.headers, "content-type")
        .unwrap_or_default()
        .to_lowercase()
}

fn form_encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

pub(super) fn body(
    head: &mut RequestHead,
    text: &str,
    known: &[NamedVariable],
) -> Result<Vec<u8>, Failure> {
    let kind = content_type(head);
    let body = expand(text, known, |value| match &kind {
        kind if kind.contains("x-www-form-urlencoded") => form_encoded(value),
        kind if kind.contains("json") => serde_json::to_string(value)
            .map(|quoted| quoted[1..quoted.len() - 1].to_owned())
            .unwrap_or_default(),
        _ => value.to_owned(),
    })?;
    head.headers.retain(|header| !header.is("content-encoding"));
    Ok(body.into_bytes())
}

/// Sets named values in a form or a JSON object, or in the query of a request that has no body.
pub(super) fn fields(
    head: &mut RequestHead,
    body: &mut Vec<u8>,
    fields: BTreeMap<String, String>,
    known: &[NamedVariable],
) -> Result<(), Failure> {
    let fields: Vec<(String, String)> = fields
        .into_iter()
        .map(|(name, value)| Ok((name, expand(&value, known, str::to_owned)?)))
        .collect::<Result<_, Failure>>()?;
    if content_type(head).contains("x-www-form-urlencoded")
        && Header::find(&head.headers, "content-encoding").is_none()
    {
        *body = with_pairs(body, &fields);
    } else if body.is_empty() {
        let address = head.url.split('#').next().unwrap_or_default();
        let (path, query) = address.split_once('?').unwrap_or((address, ""));
        head.url = format!(
            "{path}?{}",
            String::from_utf8_lossy(&with_pairs(query.as_bytes(), &fields))
        );
    } else if let Ok(mut object) = serde_json::from_slice::<Map<String, Value>>(body) {
        for (name, text) in fields {
            // What was a number, a flag or a list stays one if the new text allows.
            let typed = object
                .get(&name)
                .filter(|old| !old.is_string())
                .and(serde_json::from_str(&text).ok());
            object.insert(name, typed.unwrap_or(Value::String(text)));
        }
        *body = Value::Object(object).to_string().into_bytes();
    } else {
        return Err(Code::InvalidArgument
            .because("`fields` needs a request whose body is a URL-encoded form, a JSON object or empty.")
            .then("Give the whole `body`, or use ogma_multipart_upload."));
    }
    Ok(())
}

/// The other pairs keep their bytes, whatever their charset.
fn with_pairs(encoded: &[u8], fields: &[(String, String)]) -> Vec<u8> {
    let mut pairs: Vec<Vec<u8>> = encoded
        .split(|byte| *byte == b'&')
        .filter(|pair| !pair.is_empty())
        .map(Vec::from)
        .collect();
    for (name, value) in fields {
        let is_named =
            |pair: &Vec<u8>| form_urlencoded::parse(pair).any(|(found, _)| found == **name);
        let place = pairs.iter().position(is_named).unwrap_or(pairs.len());
        pairs.retain(|pair| !is_named(pair));
        pairs.insert(
            place,
            format!("{}={}", form_encoded(name), form_encoded(value)).into_bytes(),
        );
    }
    pairs.join(&b'&')
}

pub(super) fn headers(
    head: &mut RequestHead,
    overrides: BTreeMap<String, String>,
    known: &[NamedVariable],
) -> Result<(), Failure> {
    for (name, value) in overrides {
        let value = expand(&value, known, str::to_owned)?;
        if HeaderName::from_bytes(name.as_bytes()).is_err()
            || HeaderValue::from_bytes(value.as_bytes()).is_err()
        {
            return Err(Code::InvalidArgument.because(format!(
                "The header {name:?} has a line break or another character that a header cannot hold."
            )));
        }
        let place = head.headers.iter().position(|header| header.is(&name));
        head.headers.retain(|header| !header.is(&name));
        if !value.is_empty() {
            head.headers.insert(
                place.unwrap_or(head.headers.len()),
                Header::new(name, value),
            );
        }
    }
    Ok(())
}

/// Puts variables in place of `{{NAME}}`. Braces around anything but a variable's name stay as they
/// are.
pub(super) fn expand(
    text: &str,
    known: &[NamedVariable],
    encode: impl Fn(&str) -> String,
) -> Result<String, Failure> {
    static SLOT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\{\{([A-Za-z0-9_.-]+)\}\}").expect("the pattern is valid"));
    static FINGERPRINT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[#[0-9a-f]{8}\]").expect("the pattern is valid"));
    if text.contains(MASK) || FINGERPRINT.is_match(text) {
        return Err(Code::InvalidArgument
            .because("An override holds a mask, which would be sent as it stands.")
            .then("Leave that part out to keep the original, or write {{NAME}} for a variable."));
    }
    let mut unknown = None;
    let expanded = SLOT.replace_all(text, |slot: &regex::Captures| {
        match known.iter().find(|named| named.variable.name == slot[1]) {
            Some(named) => encode(&named.variable.value),
            None => {
                // Capitals mark a mistyped variable; other text in braces is the tester's own.
                if slot[1].starts_with(|first: char| first.is_ascii_uppercase())
                    && slot[1] == slot[1].to_uppercase()
                {
                    unknown = Some(slot[1].to_owned());
                }
                slot[0].to_owned()
            }
        }
    });
    match unknown {
        Some(name) => Err(Code::NotFound
            .because(format!("There is no variable {name}."))
            .then("List the variables with ogma_list_env_vars.")),
        None => Ok(expanded.into_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_change_only_what_they_name() {
        let changed = |kind: &str, url: &str, body: &str| {
            let headers = vec![Header::new("Content-Type", kind)];
            let mut head = RequestHead {
                method: "POST".into(),
                url: url.into(),
                protocol: String::new(),
                headers,
            };
            let given =
                [("a b", "é&"), ("n", "7")].map(|(name, value)| (name.into(), value.into()));
            let mut body = body.as_bytes().to_vec();
            fields(&mut head, &mut body, given.into(), &[]).ok()?;
            Some(format!("{} {}", head.url, String::from_utf8(body).unwrap()))
        };
        let form = changed(
            "application/x-www-form-urlencoded",
            "/?n=1",
            "t=%E9%20&a%20b=1&z&a+b=2",
        );
        assert_eq!(form.unwrap(), "/?n=1 t=%E9%20&a+b=%C3%A9%26&z&n=7");
        assert_eq!(
            changed("", "/p?n=1&q=%7e#top", "").unwrap(),
            "/p?n=7&q=%7e&a+b=%C3%A9%26 "
        );
        let json = changed("application/json", "/", r#"{"z":[1],"n":1,"a b":"x"}"#);
        assert_eq!(json.unwrap(), r#"/ {"z":[1],"n":7,"a b":"é&"}"#);
        assert_eq!(changed("text/xml", "/", "<a/>"), None);
    }
}
