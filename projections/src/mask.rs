//! Finding secrets in text, however a page, a form or a server has encoded them.

mod spelling;

use std::{
    borrow::Cow,
    ops::Range,
    sync::{Arc, LazyLock},
};

use regex::bytes::{Regex, RegexBuilder};
use serde_json::Value;

/// What stands in for a secret.
pub const MASK: &str = "[secret]";

/// A shorter secret turns up inside ordinary words and numbers, so it is masked only where it
/// stands alone.
pub const SAFE_SECRET_CHARS: usize = 5;

/// The most that one byte of a secret grows when encoded, as in `%5C%5C%5C&amp;%23x00007e%3B`.
const WIDEST_BYTE: usize = 28;
/// A password field with its name. Longer ones may show in part, in content that is read in
/// windows.
const LONGEST_FIELD: usize = 1024;
/// A longer secret would take seconds to compile, and is masked only as it stands.
const LONGEST_SPELLED: usize = 8 << 10;
/// Secrets share an expression up to this many bytes, beyond which its automaton outgrows its
/// cache.
const GROUP_BYTES: usize = 512;

/// Passwords that Sakshi did not type (an operator's, another client's) are known by their field's
/// name.
static PASSWORD_FIELDS: LazyLock<Regex> = LazyLock::new(|| fields_named(PASSWORD_WORDS));
const PASSWORD_WORDS: &str = "password|passwd|passphrase|pwd";

/// An operator also types second factors. Elsewhere these names are too common to hide.
static OPERATOR_FIELDS: LazyLock<Regex> = LazyLock::new(|| {
    fields_named(&format!(
        "{PASSWORD_WORDS}|otp|mfa|2fa|code|token|pin|answer"
    ))
});

/// Finds the values of form, JSON and multipart fields whose names hold one of these words.
fn fields_named(words: &str) -> Regex {
    let name = format!(r"[\w.\[\]%-]{{0,40}}(?:{words})[\w\]%-]{{0,40}}");
    let forms = [
        format!(r"(?:^|[?&]){name}=([^&#\s]+)"),
        format!(r#""{name}"\s*:\s*"((?:[^"\\]|\\.)+)"#),
        format!(r#"name="{name}"\r\n(?:content-[^\r]{{1,100}}\r\n){{0,3}}\r\n([^\r]+)"#),
    ];
    Regex::new(&format!("(?i-u){}", forms.join("|"))).expect("the pattern is valid")
}

/// Knows some secrets, and hides them.
#[derive(Clone, Default)]
pub struct Masker {
    /// Shared between clones, because a cloned `Regex` builds its automaton again.
    anywhere: Arc<[Regex]>,
    alone: Arc<[Regex]>,
    /// Values that are hidden only as they stand, such as an exchange's own cookies.
    verbatim: Vec<Vec<u8>>,
    /// Finds fields that are hidden by their name.
    fields: Option<&'static Regex>,
    /// The longest that a known secret can be in a text.
    widest: usize,
}

impl Masker {
    pub fn new(secrets: &[String]) -> Self {
        let mut secrets: Vec<&str> = secrets
            .iter()
            .map(|secret| secret.trim())
            .filter(|secret| !secret.is_empty())
            .collect();
        // Where one secret starts another, the longer must be tried first.
        secrets.sort_by_key(|secret| (std::cmp::Reverse(secret.len()), *secret));
        secrets.dedup();
        let (long, short): (Vec<&str>, Vec<&str>) = secrets
            .iter()
            .partition(|secret| secret.chars().count() >= SAFE_SECRET_CHARS);
        let mut verbatim = Vec::new();
        let (anywhere, alone) = (
            compile(&long, &mut verbatim),
            compile(&short, &mut verbatim),
        );
        let longest = secrets.first().map_or(0, |secret| secret.len());
        let widest = longest.max(longest.min(LONGEST_SPELLED) * WIDEST_BYTE);
        Self {
            anywhere,
            alone,
            verbatim,
            fields: None,
            widest,
        }
    }

    /// This masker, also hiding these values as they stand.
    pub(crate) fn with_verbatim(&self, values: impl IntoIterator<Item = String>) -> Self {
        let mut masker = self.clone();
        masker
            .verbatim
            .extend(values.into_iter().map(String::into_bytes));
        masker.widest = masker
            .verbatim
            .iter()
            .map(Vec::len)
            .fold(masker.widest, usize::max);
        masker
    }

    /// This masker, also hiding the values of fields that are named like passwords.
    pub(crate) fn with_password_fields(&self) -> Self {
        Self {
            fields: Some(&PASSWORD_FIELDS),
            ..self.clone()
        }
    }

    /// This masker, also hiding the values of fields that are named like passwords or one-time
    /// codes.
    pub(crate) fn with_operator_fields(&self) -> Self {
        Self {
            fields: Some(&OPERATOR_FIELDS),
            ..self.clone()
        }
    }

    /// How far a match can extend, and so how much a reader of a stream must look ahead and back.
    pub(crate) fn reach(&self) -> usize {
        self.widest + LONGEST_FIELD
    }

    /// Where the secrets are, in order and without overlaps.
    pub(crate) fn spans(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut found: Vec<_> = hits(&self.anywhere, bytes).collect();
        found.extend(hits(&self.alone, bytes).filter(|hit| stands_alone(bytes, hit)));
        for value in &self.verbatim {
            found.extend(
                memchr::memmem::find_iter(bytes, value).map(|start| start..start + value.len()),
            );
        }
        if let Some(fields) = self.fields {
            found.extend(
                fields
                    .captures_iter(bytes)
                    .filter_map(|field| Some(field.iter().skip(1).flatten().next()?.range())),
            );
        }
        found.sort_by_key(|span| span.start);
        found.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        found
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let spans = self.spans(text.as_bytes());
        if spans.is_empty() {
            return Cow::Borrowed(text);
        }
        let (mut masked, mut from) = (String::new(), 0);
        for span in spans {
            masked.push_str(&text[from..text.floor_char_boundary(span.start).max(from)]);
            masked.push_str(MASK);
            from = text.ceil_char_boundary(span.end);
        }
        Cow::Owned(masked + &text[from..])
    }

    /// Masks the strings of one of Sakshi's own documents, leaving its ids and fixed words alone.
    pub fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => fields
                .iter_mut()
                .filter(|(name, field)| field.is_object() || !is_ours(name))
                .for_each(|(_, field)| self.json(field)),
            _ => {}
        }
    }

    /// Masks a document that came from a page: every string, the names of fields included.
    pub fn foreign_json(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.text(&text).into_owned().into(),
            Value::Array(items) => items
                .into_iter()
                .map(|item| self.foreign_json(item))
                .collect(),
            Value::Object(fields) => fields
                .into_iter()
                .map(|(name, field)| (self.text(&name).into_owned(), self.foreign_json(field)))
                .collect(),
            Value::Number(number) if !self.spans(number.to_string().as_bytes()).is_empty() => {
                MASK.into()
            }
            other => other,
        }
    }
}

/// Expressions for the secrets, in their order. Those that get none are added to `verbatim`.
fn compile(mut secrets: &[&str], verbatim: &mut Vec<Vec<u8>>) -> Arc<[Regex]> {
    let mut expressions = Vec::new();
    while let Some(longest) = secrets.first() {
        let group;
        (group, secrets) = secrets.split_at((GROUP_BYTES / longest.len()).clamp(1, secrets.len()));
        let build = || {
            let pattern = group
                .iter()
                .map(|secret| spelling::pattern(secret))
                .collect::<Vec<_>>()
                .join("|");
            RegexBuilder::new(&pattern)
                .unicode(false)
                .size_limit(128 << 20)
                .dfa_size_limit(32 << 20)
                .build()
                .ok()
        };
        match (longest.len() <= LONGEST_SPELLED).then(build).flatten() {
            Some(expression) => expressions.push(expression),
            None => verbatim.extend(group.iter().map(|secret| secret.as_bytes().to_vec())),
        }
    }
    expressions.into()
}

/// Every match, those that begin inside another included: one secret's end can be the next one's
/// start.
fn hits<'a>(expressions: &'a [Regex], bytes: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
    expressions.iter().flat_map(move |expression| {
        std::iter::successors(expression.find(bytes), move |hit| {
            expression.find_at(bytes, hit.start() + 1)
        })
        .map(|hit| hit.range())
    })
}

/// Whether a match is no part of a longer word, number, version or address.
fn stands_alone(bytes: &[u8], hit: &Range<usize>) -> bool {
    let joined_before = match &bytes[..hit.start] {
        // An escape ends in a letter or a digit, and mostly stands for a separator.
        [.., b'%', b'0'..=b'9', _] | [.., b'\\', b'n' | b'r' | b't'] => false,
        [.., next, b'.' | b'_' | b'-'] | [.., next] => next.is_ascii_alphanumeric(),
        [] => false,
    };
    let joined_after = match &bytes[hit.end..] {
        [b'.' | b'_' | b'-', next, ..] | [next, ..] => next.is_ascii_alphanumeric(),
        [] => false,
    };
    !joined_before && !joined_after
}

fn is_ours(field: &str) -> bool {
    ["_id", "_ids", "_ref"]
        .iter()
        .any(|suffix| field.ends_with(suffix))
        || [
            "id",
            "code",
            "next",
            "tool",
            "role",
            "type",
            "status",
            "state",
            "method",
            "verdict",
            "popup",
            "download",
            "confirmation_token",
        ]
        .contains(&field)
}
