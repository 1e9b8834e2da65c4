//! Finding any of thousands of learned values in one pass.
//!
//! The automaton holds only a short piece of each value, its anchor, which no escape changes. A hit
//! is then checked against the whole value, whose symbols may be escaped as URLs, JSON and HTML do.

use std::{collections::HashMap, ops::Range, sync::Arc};

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::batches::Finder;
use crate::credentials::Credential;

const ANCHOR_BYTES: usize = 12;
/// The longest escape of one byte, as in `&#x0002f;`.
pub(super) const WIDEST_ESCAPE: usize = 9;

/// A value that has some anchor at this offset.
struct Anchored {
    credential: Arc<Credential>,
    offset: usize,
}

pub(super) struct Tokens {
    automaton: AhoCorasick,
    /// For each anchor, its values.
    values: Vec<Vec<Anchored>>,
}

impl Finder for Tokens {
    fn new(credentials: &[Arc<Credential>]) -> Self {
        let mut anchors = HashMap::<&[u8], Vec<Anchored>>::new();
        for credential in credentials {
            let value = credential.value.as_bytes();
            // Tokens of one issuer share their start or their end, so an unused piece is looked
            // for.
            let pieces = || anchors_of(value);
            let unused = pieces().find(|piece| !anchors.contains_key(&value[piece.clone()]));
            let piece = unused.or_else(|| pieces().next()).unwrap_or(0..value.len());
            let anchored = Anchored {
                credential: credential.clone(),
                offset: piece.start,
            };
            anchors.entry(&value[piece]).or_default().push(anchored);
        }
        let (patterns, values): (Vec<_>, _) = anchors.into_iter().unzip();
        let automaton = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .dense_depth(2)
            .build(patterns)
            .expect("a batch is far below the automaton's limits");
        Self { automaton, values }
    }

    fn find(&self, text: &[u8], each: &mut dyn FnMut(Range<usize>, &Credential)) {
        for hit in self.automaton.find_overlapping_iter(text) {
            for Anchored { credential, offset } in &self.values[hit.pattern()] {
                if let Some(range) =
                    whole_value(text, hit.start(), credential.value.as_bytes(), *offset)
                {
                    each(range, credential);
                }
            }
        }
    }
}

/// The pieces of a value that could be its anchor: its longest stretches of letters and digits.
fn anchors_of(value: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let longest = value
        .split(|byte| !byte.is_ascii_alphanumeric())
        .map(<[u8]>::len)
        .max();
    let length = longest.unwrap_or_default().min(ANCHOR_BYTES);
    // A shorter anchor would hit at every other word, so such a value is found only as it stands.
    let starts = if length < 4 {
        0
    } else {
        value.len() - length + 1
    };
    (0..starts)
        .rev()
        .map(move |start| start..start + length)
        .filter(|piece| value[piece.clone()].iter().all(u8::is_ascii_alphanumeric))
}

/// Where the value is, given that its byte at `offset` stands at `at` in the text.
fn whole_value(text: &[u8], at: usize, value: &[u8], offset: usize) -> Option<Range<usize>> {
    let (before, rest) = value.split_at(offset);
    let end = at + written_length(&text[at..], rest)?;
    let symbols = before
        .iter()
        .filter(|byte| !byte.is_ascii_alphanumeric())
        .count();
    let nearest = at.checked_sub(offset)?;
    let start = (nearest.saturating_sub(symbols * WIDEST_ESCAPE)..=nearest)
        .rfind(|start| written_length(&text[*start..at], before) == Some(at - start))?;
    Some(start..end)
}

/// How many bytes at the start of `text` spell `value`.
fn written_length(text: &[u8], value: &[u8]) -> Option<usize> {
    if text.starts_with(value) {
        return Some(value.len());
    }
    let mut at = 0;
    for &byte in value {
        let rest = &text[at..];
        let escaped = if byte.is_ascii_alphanumeric() {
            None
        } else {
            escape_length(rest, byte)
        };
        at += escaped.or((rest.first() == Some(&byte)).then_some(1))?;
    }
    Some(at)
}

/// The length of the escape of `byte` that `text` begins with.
fn escape_length(text: &[u8], byte: u8) -> Option<usize> {
    let escapes = match text.first()? {
        b'%' => vec![format!("%25{byte:02x}"), format!("%{byte:02x}")],
        b'\\' => vec![
            format!("\\u{byte:04x}"),
            format!("\\x{byte:02x}"),
            format!("\\\\\\{}", byte as char),
            format!("\\\\{}", byte as char),
            format!("\\{}", byte as char),
        ],
        b'&' if byte == b'\'' && text.starts_with(b"&apos;") => return Some("&apos;".len()),
        b'&' => {
            let named =
                html_escape::encode_quoted_attribute(&(byte as char).to_string()).into_owned();
            vec![
                format!("&#{byte};"),
                format!("&#0{byte};"),
                format!("&#x{byte:02x};"),
                named,
            ]
        }
        b'+' if byte == b' ' => return Some(1),
        _ => return None,
    };
    let begins_text = |escape: &&String| {
        text.get(..escape.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(escape.as_bytes()))
    };
    escapes.iter().find(begins_text).map(String::len)
}
