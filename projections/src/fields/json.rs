//! The fields of JSON. A parser would not say where they stand, nor read a document that is cut.

use std::{borrow::Cow, ops::Range};

use super::{Field, Place};

/// What is nested deeper is not read.
const MAX_DEPTH: usize = 256;

/// An object or array that has not been closed yet.
struct Container<'a> {
    name: Cow<'a, str>,
    start: usize,
    is_array: bool,
    /// The value of its `name` member, which says what its `value` member is.
    label: Option<Cow<'a, str>>,
}

struct Reader<'a, 'e> {
    body: &'a [u8],
    open: Vec<Container<'a>>,
    key: Option<Cow<'a, str>>,
    each: &'e mut dyn FnMut(Field<'a>),
}

pub(super) fn read<'a>(body: &'a [u8], each: &mut dyn FnMut(Field<'a>)) {
    let mut reader = Reader {
        body,
        open: Vec::new(),
        key: None,
        each,
    };
    let mut at = 0;
    while at < body.len() && reader.open.len() <= MAX_DEPTH {
        at = reader.token(at);
    }
}

impl<'a> Reader<'a, '_> {
    /// Reads the token at `at`, and returns where it ends.
    fn token(&mut self, at: usize) -> usize {
        match self.body[at] {
            b'"' => return self.string(at + 1),
            bracket @ (b'{' | b'[') => {
                let name = self.next_name();
                self.open.push(Container {
                    name,
                    start: at,
                    is_array: bracket == b'[',
                    label: None,
                });
            }
            b'}' | b']' => {
                if let Some(closed) = self.open.pop() {
                    self.found(closed.name, Place::JsonContainer, closed.start..at + 1);
                }
            }
            byte if ends_literal(byte) => {}
            _ => {
                let length = self.body[at..]
                    .iter()
                    .take_while(|byte| !ends_literal(**byte))
                    .count();
                let name = self.next_name();
                self.found(name, Place::JsonLiteral, at..at + length);
                return at + length;
            }
        }
        at + 1
    }

    fn string(&mut self, start: usize) -> usize {
        let end = closing_quote(self.body, start);
        let after = self.body.get(end + 1..).unwrap_or_default();
        if after.trim_ascii_start().starts_with(b":") {
            self.key = Some(unescaped(&self.body[start..end]));
            return end + 1;
        }
        let name = self.next_name();
        if let Some(object) = self.open.last_mut().filter(|_| name == "name") {
            object.label = Some(unescaped(&self.body[start..end]));
        }
        self.found(name, Place::JsonString, start..end);
        end + 1
    }

    /// An array's items bear its name. So does the `value` of an inner object, unless that has a
    /// `name`, as in `[{"name": "password", "value": "…"}]`.
    fn next_name(&mut self) -> Cow<'a, str> {
        match (self.key.take(), &self.open[..]) {
            (Some(key), [_, .., inner]) if key == "value" => {
                inner.label.clone().unwrap_or_else(|| inner.name.clone())
            }
            (Some(key), _) => key,
            (None, [.., array]) if array.is_array => array.name.clone(),
            (None, _) => Cow::Borrowed(""),
        }
    }

    fn found(&mut self, name: Cow<'a, str>, place: Place, range: Range<usize>) {
        let field = Field::new(self.body, name, place, range);
        (self.each)(Field {
            depth: self.open.len(),
            ..field
        });
    }
}

fn ends_literal(byte: u8) -> bool {
    byte.is_ascii_whitespace() || b",:{}[]\"".contains(&byte)
}

/// The end of the body, if the string is never closed.
fn closing_quote(body: &[u8], mut at: usize) -> usize {
    while let Some(found) = body
        .get(at..)
        .and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
    {
        if body[at + found] == b'"' {
            return at + found;
        }
        at += found + 2;
    }
    body.len()
}

/// The text of a string, given what stands between its quotes.
pub(super) fn unescaped(raw: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(raw);
    if !raw.contains(&b'\\') {
        return text;
    }
    serde_json::from_str::<String>(&format!("\"{text}\"")).map_or(text, Cow::Owned)
}
