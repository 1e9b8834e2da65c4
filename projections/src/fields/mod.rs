//! The one reader of queries, forms, JSON, XML, HTML and multipart bodies.
//!
//! It gives each field's name, place and byte range, and an edit splices bytes, so that nothing
//! else changes. It is lenient: of a body that is cut short or malformed, it reads what it can.

mod json;
mod markup;
mod multipart;

use std::{borrow::Cow, ops::Range};

pub use multipart::file_name;
use percent_encoding::percent_decode;
use sakshi_journal::model::{Header, RequestHead};

/// How a body is written.
#[derive(Clone, Debug, PartialEq)]
pub enum Syntax {
    /// A query, or a URL-encoded form.
    Form,
    /// Also JSON among other text, as in an event stream.
    Json,
    /// XML or HTML.
    Markup,
    /// Assignments of quoted text, as in JavaScript or GraphQL.
    Script,
    Multipart {
        boundary: String,
    },
}

/// Where a value stands, which decides how it is escaped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// After the `=` of a pair.
    Pair,
    /// A pair that is only a name. Its range is empty.
    BareName,
    /// Between the quotes.
    JsonString,
    /// A number, `true`, `false` or `null`.
    JsonLiteral,
    /// A whole object or array.
    JsonContainer,
    /// An attribute's value, or an element's text.
    Markup,
    /// Between the quotes.
    ScriptString,
    /// A part of a multipart body that is no file, or a CDATA section.
    Verbatim,
    File,
}

#[derive(Clone, Debug)]
pub struct Field<'a> {
    pub name: Cow<'a, str>,
    pub place: Place,
    /// 1 for a field of the body itself, and more for one within another.
    pub depth: usize,
    /// Where the value is.
    pub range: Range<usize>,
    /// Where the field begins, with its name.
    pub start: usize,
    raw: &'a [u8],
}

/// The new bytes of a range.
pub type Edit = (Range<usize>, Vec<u8>);

impl Syntax {
    pub fn of_request(head: &RequestHead, body: &[u8]) -> Option<Self> {
        let content_type = Header::find(&head.headers, "content-type").unwrap_or_default();
        Self::of(&content_type, body)
    }

    /// Clients label JSON as a form or as plain text, so how the body begins counts first.
    pub fn of(content_type: &str, body: &[u8]) -> Option<Self> {
        let label = content_type.to_ascii_lowercase();
        if let Some(boundary) = multipart::boundary(content_type, body) {
            return Some(Self::Multipart { boundary });
        }
        let text = body
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(body)
            .trim_ascii_start();
        let says = |words: &[&str]| words.iter().any(|word| label.contains(word));
        let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-.%[]".contains(byte);
        Some(match text.first()? {
            b'{' | b'[' => Self::Json,
            b'<' => Self::Markup,
            _ if says(&["urlencoded"]) => Self::Form,
            _ if says(&["json", "event-stream"]) => Self::Json,
            _ if says(&["script", "graphql"]) => Self::Script,
            _ if text.iter().find(|byte| !is_name(byte)) == Some(&b'=') => Self::Form,
            _ if says(&["html", "xml"]) => Self::Markup,
            _ if label.is_empty() || says(&["text/plain"]) => Self::Json,
            _ => return None,
        })
    }

    /// Passes on each field of `body`. An object or array comes after what it holds.
    pub fn read<'a>(&self, body: &'a [u8], each: &mut dyn FnMut(Field<'a>)) {
        match self {
            Self::Form => read_pairs(body, 0..body.len(), each),
            Self::Json => json::read(body, each),
            Self::Markup => markup::read(body, each),
            Self::Script => markup::read_script(body, 0..body.len(), each),
            Self::Multipart { boundary } => multipart::read(body, boundary, each),
        }
    }

    pub fn fields<'a>(&self, body: &'a [u8]) -> Vec<Field<'a>> {
        let mut fields = Vec::new();
        self.read(body, &mut |field| fields.push(field));
        fields
    }

    /// `text` as it must be written for a value in a body of this syntax.
    pub fn escape(&self, text: &str) -> String {
        match self {
            Self::Form => Place::Pair,
            Self::Json => Place::JsonString,
            Self::Markup => Place::Markup,
            Self::Script => Place::ScriptString,
            Self::Multipart { .. } => Place::Verbatim,
        }
        .escape(text)
    }
}

impl Place {
    fn escape(self, text: &str) -> String {
        match self {
            Self::Pair => form_urlencoded::byte_serialize(text.as_bytes()).collect(),
            Self::BareName => format!("={}", Self::Pair.escape(text)),
            // The string may be in either kind of quotes, and the script within a page.
            Self::ScriptString => Self::JsonString
                .escape(text)
                .replace("\\\"", "\\u0022")
                .replace('\'', "\\u0027")
                .replace('<', "\\u003c"),
            Self::JsonString => {
                let quoted = serde_json::Value::from(text).to_string();
                quoted[1..quoted.len() - 1].into()
            }
            // What was a number, a flag or a list stays one if the new text allows.
            Self::JsonLiteral | Self::JsonContainer => {
                match serde_json::from_str::<serde::de::IgnoredAny>(text) {
                    Ok(_) => text.into(),
                    Err(_) => serde_json::Value::from(text).to_string(),
                }
            }
            Self::Markup => html_escape::encode_quoted_attribute(text).into(),
            Self::Verbatim | Self::File => text.into(),
        }
    }
}

impl<'a> Field<'a> {
    fn new(body: &'a [u8], name: Cow<'a, str>, place: Place, range: Range<usize>) -> Self {
        Self {
            name,
            place,
            depth: 1,
            start: range.start,
            raw: &body[range.clone()],
            range,
        }
    }

    /// The value, unescaped.
    pub fn value(&self) -> Cow<'a, str> {
        match self.place {
            Place::Pair => form_decoded(self.raw),
            Place::JsonString | Place::ScriptString => json::unescaped(self.raw),
            Place::Markup if self.raw.contains(&b'&') => {
                let text = String::from_utf8_lossy(self.raw);
                html_escape::decode_html_entities(&text).into_owned().into()
            }
            _ => String::from_utf8_lossy(self.raw),
        }
    }

    /// The edit that gives this field another value.
    pub fn set(&self, value: &str) -> Edit {
        (self.range.clone(), self.place.escape(value).into_bytes())
    }
}

/// Where a URL's query is, without its `?`. Without a query, it is the empty range at its place.
pub fn query_range(url: &str) -> Range<usize> {
    let end = url.find('#').unwrap_or(url.len());
    url[..end].find('?').map_or(end, |mark| mark + 1)..end
}

pub fn query_fields(url: &str) -> Vec<Field<'_>> {
    let mut fields = Vec::new();
    read_pairs(url.as_bytes(), query_range(url), &mut |field| {
        fields.push(field)
    });
    fields
}

/// `body` with the edits made. An edit that overlaps an earlier one is left out.
pub fn splice(body: &[u8], mut edits: Vec<Edit>) -> Vec<u8> {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let mut spliced = Vec::with_capacity(body.len());
    let mut done = 0;
    for (range, bytes) in edits {
        if range.start >= done {
            spliced.extend_from_slice(&body[done..range.start]);
            spliced.extend(bytes);
            done = range.end;
        }
    }
    spliced.extend_from_slice(&body[done..]);
    spliced
}

/// Reads the `name=value` pairs in one range of `body`.
pub(crate) fn read_pairs<'a>(body: &'a [u8], range: Range<usize>, each: &mut dyn FnMut(Field<'a>)) {
    let mut start = range.start;
    for pair in body[range].split(|byte| *byte == b'&') {
        let end = start + pair.len();
        let field = match memchr::memchr(b'=', pair) {
            Some(at) => Field::new(
                body,
                form_decoded(&pair[..at]),
                Place::Pair,
                start + at + 1..end,
            ),
            None => Field::new(body, form_decoded(pair), Place::BareName, end..end),
        };
        if !pair.is_empty() {
            each(Field { start, ..field });
        }
        start = end + 1;
    }
}

fn form_decoded(raw: &[u8]) -> Cow<'_, str> {
    if !raw.contains(&b'+') {
        return percent_decode(raw).decode_utf8_lossy();
    }
    let spaced = String::from_utf8_lossy(raw).replace('+', " ");
    percent_decode(spaced.as_bytes())
        .decode_utf8_lossy()
        .into_owned()
        .into()
}
