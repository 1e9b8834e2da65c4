//! The fields of XML and HTML: attributes, the text of elements, and assignments in scripts.

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use memchr::{memchr, memmem};
use regex::bytes::Regex;

use super::{Field, Place};

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?-u){text}")).expect("the pattern is valid")
}

static START_TAG: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"<[A-Za-z_](?:[^<>"']|"[^"]*"|'[^']*')*>"#));
static ATTRIBUTE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"[\w:.-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s"'>]+)"#));
static SCRIPT_END: LazyLock<Regex> = LazyLock::new(|| pattern("(?i)</script"));
/// As in `token: "…"`, `token = '…'` and `\"token\":\"…\"`, up to the closing quote.
static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"[\w$-]+\\?["']?\s*[:=]\s*\\?["'](?:[^"'\\\n]|\\[/u])*"#));

pub(super) fn read<'a>(body: &'a [u8], each: &mut dyn FnMut(Field<'a>)) {
    let mut at = 0;
    while let Some(tag) = START_TAG.find_at(body, at) {
        let inside = &body[tag.start() + 1..tag.end()];
        let name = inside
            .split(|byte| b" \t\r\n/>".contains(byte))
            .next()
            .unwrap_or_default();
        at = tag.end();
        if inside.contains(&b'=') {
            read_attributes(body, tag.range(), each);
        }
        if name.eq_ignore_ascii_case(b"script") && !inside.ends_with(b"/>") {
            let end = SCRIPT_END
                .find_at(body, at)
                .map_or(body.len(), |end| end.start());
            read_script(body, at..end, each);
            at = end;
        } else if let Some((place, range)) = text_after(body, at) {
            at = range.end;
            each(Field::new(body, local_name(name), place, range));
        }
    }
}

/// The text that an element begins with.
fn text_after(body: &[u8], at: usize) -> Option<(Place, Range<usize>)> {
    const CDATA: &[u8] = b"<![CDATA[";
    let rest = body[at..].trim_ascii_start();
    let start = body.len() - rest.len();
    if let Some(data) = rest.strip_prefix(CDATA) {
        let length = memmem::find(data, b"]]>").unwrap_or(data.len());
        let start = start + CDATA.len();
        return Some((Place::Verbatim, start..start + length));
    }
    let text = rest[..memchr(b'<', rest).unwrap_or(rest.len())].trim_ascii_end();
    (!text.is_empty()).then_some((Place::Markup, start..start + text.len()))
}

/// The `value` or `content` of a tag that has a `name` bears that name.
fn read_attributes<'a>(body: &'a [u8], tag: Range<usize>, each: &mut dyn FnMut(Field<'a>)) {
    let attribute = |found: regex::bytes::Match| {
        let end = tag.start + found.end();
        let text = &body[tag.start + found.start()..end];
        let (name, rest) = text.split_at(memchr(b'=', text).unwrap_or_default());
        let value = rest[1..].trim_ascii_start();
        let quote = usize::from(matches!(value.first(), Some(b'"' | b'\'')));
        let range = end - value.len() + quote..end - quote;
        Field::new(body, local_name(name.trim_ascii()), Place::Markup, range)
    };
    let attributes: Vec<Field> = ATTRIBUTE
        .find_iter(&body[tag.clone()])
        .map(attribute)
        .collect();
    let label = attributes
        .iter()
        .find(|field| field.name.eq_ignore_ascii_case("name"));
    let label = label.map(Field::value);
    for mut field in attributes {
        let holds_value = ["value", "content"]
            .iter()
            .any(|name| field.name.eq_ignore_ascii_case(name));
        if let Some(label) = label.clone().filter(|_| holds_value) {
            field.name = label;
        }
        each(field);
    }
}

pub(super) fn read_script<'a>(
    body: &'a [u8],
    script: Range<usize>,
    each: &mut dyn FnMut(Field<'a>),
) {
    for found in ASSIGNMENT.find_iter(&body[script.clone()]) {
        let end = script.start + found.end();
        let text = &body[script.start + found.start()..end];
        let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_$-".contains(byte);
        let name = &text[..text.iter().take_while(is_name).count()];
        let length = text
            .iter()
            .rev()
            .take_while(|byte| !b"\"'".contains(byte))
            .count();
        each(Field::new(
            body,
            String::from_utf8_lossy(name),
            Place::ScriptString,
            end - length..end,
        ));
    }
}

/// A name without its namespace.
fn local_name(name: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(name.rsplit(|byte| *byte == b':').next().unwrap_or_default())
}
