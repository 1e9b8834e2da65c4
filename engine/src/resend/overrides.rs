//! The agent's changes to a request, with variables put in and escaped for where they stand.

use std::{collections::BTreeMap, sync::LazyLock};

use hyper::http::{HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use sakshi_journal::{
    Code, Failure,
    model::{Header, RequestHead},
};
use sakshi_projections::{
    NamedVariable,
    fields::{self, Edit, Field, Place, Syntax},
};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(crate) fn url(text: &str, known: &[NamedVariable]) -> Result<String, Failure> {
    expand(text, known, |value| {
        utf8_percent_encode(value, RESERVED).to_string()
    })
}

pub(crate) fn body(
    head: &mut RequestHead,
    text: &str,
    known: &[NamedVariable],
) -> Result<Vec<u8>, Failure> {
    // A body that begins with a variable must not pass for JSON because of its braces.
    let syntax =
        Syntax::of_request(head, VARIABLE.replace_all(text, "x").as_bytes()).filter(|_| {
            let label = Header::find(&head.headers, "content-type").unwrap_or_default();
            !label.is_empty() && !label.starts_with("text/plain")
        });
    let body = expand(text, known, |value| match &syntax {
        Some(syntax) => syntax.escape(value),
        None => value.to_owned(),
    })?;
    head.headers.retain(|header| !header.is("content-encoding"));
    Ok(body.into_bytes())
}

/// Sets named values in a body, or in the query of a request that has none. Every other byte stays.
pub(crate) fn fields(
    head: &mut RequestHead,
    body: &mut Vec<u8>,
    given: BTreeMap<String, String>,
    known: &[NamedVariable],
) -> Result<(), Failure> {
    let is_compressed = Header::find(&head.headers, "content-encoding").is_some();
    let is_form = Header::find(&head.headers, "content-type")
        .is_some_and(|label| label.contains("urlencoded"));
    for (name, value) in given {
        let value = expand(&value, known, str::to_owned)?;
        match Syntax::of_request(head, body).filter(|_| !is_compressed) {
            None if body.is_empty() && !is_form => {
                head.url = with_query_field(&head.url, &name, &value)
            }
            None if body.is_empty() => *body = with_pair(body, &name, &value),
            Some(Syntax::Form) => *body = with_pair(body, &name, &value),
            Some(Syntax::Json) => *body = with_member(body, &name, &value)?,
            Some(syntax @ (Syntax::Markup | Syntax::Multipart { .. })) => {
                *body = with_existing(&syntax, body, &name, &value)?;
            }
            None | Some(Syntax::Script) => return Err(has_no_fields()),
        }
    }
    Ok(())
}

fn has_no_fields() -> Failure {
    Code::InvalidArgument
        .because("`fields` needs a request whose body is a form, a JSON object, XML or empty.")
        .then("Give the whole `body`, or use ogma_multipart_upload.")
}

fn with_query_field(url: &str, name: &str, value: &str) -> String {
    let query = fields::query_range(url);
    let pairs = with_pair(url[query.clone()].as_bytes(), name, value);
    let path = url[..query.start].trim_end_matches('?');
    format!("{path}?{}", String::from_utf8_lossy(&pairs))
}

/// The first pair of that name gets the value, and any others of that name go.
fn with_pair(pairs: &[u8], name: &str, value: &str) -> Vec<u8> {
    let all = Syntax::Form.fields(pairs);
    let mut named = all.iter().filter(|field| field.name == name);
    let Some(first) = named.next() else {
        let separator = if pairs.is_empty() { "" } else { "&" };
        let pair = format!(
            "{separator}{}={}",
            Syntax::Form.escape(name),
            Syntax::Form.escape(value)
        );
        return [pairs, pair.as_bytes()].concat();
    };
    let removals = named.map(|field| (field.start - 1..field.range.end, Vec::new()));
    fields::splice(pairs, removals.chain([first.set(value)]).collect())
}

/// Servers differ on which of two members of one name counts, so each gets the value.
fn with_member(json: &[u8], name: &str, value: &str) -> Result<Vec<u8>, Failure> {
    let all = Syntax::Json.fields(json);
    let is_object = |field: &&Field| {
        field.depth == 0 && field.place == Place::JsonContainer && json[field.range.start] == b'{'
    };
    let object = all.last().filter(is_object).ok_or_else(has_no_fields)?;
    let members = all
        .iter()
        .filter(|field| field.depth == 1 && field.name == name);
    let mut edits: Vec<Edit> = members.map(|member| member.set(value)).collect();
    if edits.is_empty() {
        let separator = if all.len() == 1 { "" } else { "," };
        let member = format!(
            r#"{separator}"{}":"{}""#,
            Syntax::Json.escape(name),
            Syntax::Json.escape(value)
        );
        let end = json[..object.range.end - 1].trim_ascii_end().len();
        edits.push((end..end, member.into_bytes()));
    }
    Ok(fields::splice(json, edits))
}

fn with_existing(
    syntax: &Syntax,
    body: &[u8],
    name: &str,
    value: &str,
) -> Result<Vec<u8>, Failure> {
    let all = syntax.fields(body);
    let named = all
        .iter()
        .filter(|field| field.name == name && field.place != Place::File);
    let edits: Vec<Edit> = named.map(|field| field.set(value)).collect();
    if edits.is_empty() {
        return Err(Code::InvalidArgument
            .because(format!("The body has no field {name:?} that holds text."))
            .then("Give the whole `body`, or use ogma_multipart_upload."));
    }
    Ok(fields::splice(body, edits))
}

pub(crate) fn headers(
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
                "The header {name:?} has a line break or another character that a header cannot \
                 hold."
            )));
        }
        let value = (!value.is_empty()).then_some(value);
        set_header(&mut head.headers, &name, value);
    }
    Ok(())
}

/// Removes all headers of this name, and puts the value, if there is one, in the first one's place.
pub(crate) fn set_header(headers: &mut Vec<Header>, name: &str, value: Option<String>) {
    let place = headers.iter().position(|header| header.is(name));
    headers.retain(|header| !header.is(name));
    if let Some(value) = value {
        headers.insert(place.unwrap_or(headers.len()), Header::new(name, value));
    }
}

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{([A-Za-z0-9_.-]+)\}\}").expect("the pattern is valid"));

/// Puts variables in place of `{{NAME}}`. Braces around anything but a variable's name stay.
pub(crate) fn expand(
    text: &str,
    known: &[NamedVariable],
    escape: impl Fn(&str) -> String,
) -> Result<String, Failure> {
    let mut unknown = None;
    let expanded = VARIABLE.replace_all(text, |slot: &regex::Captures| {
        let name = &slot[1];
        if let Some(named) = known.iter().find(|named| named.variable.name == name) {
            return escape(&named.variable.value);
        }
        // Capitals mark a mistyped variable; other text in braces is the tester's own.
        if name.starts_with(|first: char| first.is_ascii_uppercase()) && name == name.to_uppercase()
        {
            unknown = Some(name.to_owned());
        }
        slot[0].to_owned()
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

    /// The URL and the body, once `a b` is `é&` and `n` is `7`.
    fn changed(kind: &str, url: &str, body: &str) -> Option<String> {
        let headers = vec![Header::new("Content-Type", kind)];
        let mut head = RequestHead {
            method: "POST".into(),
            url: url.into(),
            protocol: String::new(),
            headers,
        };
        let given = [("a b", "é&"), ("n", "7")].map(|(name, value)| (name.into(), value.into()));
        let mut body = body.as_bytes().to_vec();
        fields(&mut head, &mut body, given.into(), &[]).ok()?;
        Some(format!("{} {}", head.url, String::from_utf8(body).unwrap()))
    }

    #[test]
    fn fields_change_only_what_they_name() {
        const FORM: &str = "application/x-www-form-urlencoded";
        const JSON: &str = "application/json";
        let form = changed(FORM, "/?n=1", "t=%E9%20&a%20b=1&z&a+b=2");
        assert_eq!(form.unwrap(), "/?n=1 t=%E9%20&a%20b=%C3%A9%26&z&n=7");
        assert_eq!(changed(FORM, "/", "").unwrap(), "/ a+b=%C3%A9%26&n=7");
        assert_eq!(
            changed("", "/p?n&q=%7e#top", "").unwrap(),
            "/p?n=7&q=%7e&a+b=%C3%A9%26 "
        );
        let json = changed(JSON, "/", r#"{"z":[1],"n":1,"a b":"x"}"#);
        assert_eq!(json.unwrap(), r#"/ {"z":[1],"n":7,"a b":"é&"}"#);
        let exact = r#"{"id":12345678901234567890123, "p":1.10,"r":"a","r":"b","o":{"n":1} }"#;
        let added = exact.replace("} }", r#"},"a b":"é&","n":"7" }"#);
        assert_eq!(changed(JSON, "/", exact).unwrap(), format!("/ {added}"));
        assert_eq!(
            changed(JSON, "/", "{}").unwrap(),
            r#"/ {"a b":"é&","n":"7"}"#
        );
        let xml = changed(
            "text/xml",
            "/",
            r#"<r><f name="a b" value='1'/><x:n> 1 </x:n></r>"#,
        );
        assert_eq!(
            xml.unwrap(),
            r#"/ <r><f name="a b" value='é&amp;'/><x:n> 7 </x:n></r>"#
        );
        assert_eq!(
            [changed("text/xml", "/", "<a/>"), changed(JSON, "/", "[1]")],
            [None, None]
        );
    }
}
