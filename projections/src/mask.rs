//! Finding secrets in text, however a page, a form or a server has encoded them.

use std::{borrow::Cow, fmt::Write, ops::Range, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use regex::bytes::{Regex, RegexBuilder};
use serde_json::Value;

/// What stands in for a secret.
pub const MASK: &str = "[secret]";

/// A shorter secret turns up inside ordinary words and numbers, so it is masked only where it stands alone.
pub const SAFE_SECRET_CHARS: usize = 5;

/// The longest that one character gets when encoded: four bytes, each percent-encoded twice.
const WIDEST_CHAR: usize = 20;
const LONGEST_FIELD: usize = 1024;

/// Passwords that Sakshi did not type (an operator's, another client's) are known by their field's name.
static PASSWORD_FIELDS: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"[\w.\[\]%-]{0,40}(?:password|passwd|passphrase|pwd)[\w\]%-]{0,40}";
    let forms = [
        format!(r"(?:^|[?&]){name}=([^&#\s]+)"),
        format!(r#""{name}"\s*:\s*"((?:[^"\\]|\\.)+)""#),
        format!(r#"name="{name}"\r\n\r\n([^\r]+)"#),
    ];
    Regex::new(&format!("(?i-u){}", forms.join("|"))).expect("the pattern is valid")
});

/// Knows some secrets, and hides them.
#[derive(Clone, Default)]
pub struct Masker {
    anywhere: Vec<Regex>,
    alone: Vec<Regex>,
    /// Values that are hidden only as they stand, such as an exchange's own cookies.
    verbatim: Vec<Vec<u8>>,
    password_fields: bool,
    longest: usize,
}

impl Masker {
    pub fn new(secrets: &[String]) -> Self {
        let mut secrets: Vec<&str> =
            secrets.iter().map(|secret| secret.trim()).filter(|secret| !secret.is_empty()).collect();
        // Where one secret starts another, the longer must be tried first.
        secrets.sort_by_key(|secret| (std::cmp::Reverse(secret.len()), *secret));
        secrets.dedup();
        let mut masker = Self { longest: secrets.first().map_or(0, |secret| secret.len()), ..Self::default() };
        let (long, short): (Vec<&str>, Vec<&str>) =
            secrets.iter().partition(|secret| secret.chars().count() >= SAFE_SECRET_CHARS);
        for (secrets, patterns) in [(long, &mut masker.anywhere), (short, &mut masker.alone)] {
            for group in secrets.chunks(32) {
                let pattern = group.iter().map(|secret| pattern(secret)).collect::<Vec<_>>().join("|");
                match RegexBuilder::new(&pattern).unicode(false).size_limit(64 << 20).build() {
                    Ok(regex) => patterns.push(regex),
                    Err(_) => masker.verbatim.extend(group.iter().map(|secret| secret.as_bytes().to_vec())),
                }
            }
        }
        masker
    }

    /// This masker, also hiding these values as they stand.
    pub(crate) fn with_verbatim(&self, values: impl IntoIterator<Item = String>) -> Self {
        let mut masker = self.clone();
        masker.verbatim.extend(values.into_iter().map(String::into_bytes));
        masker.longest = masker.verbatim.iter().map(Vec::len).fold(masker.longest, usize::max);
        masker
    }

    /// This masker, also hiding the values of fields that are named like passwords.
    pub(crate) fn with_password_fields(&self) -> Self {
        Self { password_fields: true, ..self.clone() }
    }

    /// How far a match can extend, and so how much a reader of a stream must look ahead.
    pub(crate) fn reach(&self) -> usize {
        self.longest * WIDEST_CHAR + LONGEST_FIELD
    }

    /// Where the secrets are, in order and without overlaps.
    pub(crate) fn spans(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> =
            self.anywhere.iter().flat_map(|regex| regex.find_iter(bytes).map(|hit| hit.range())).collect();
        let joins = |at: Option<usize>| {
            at.and_then(|at| bytes.get(at)).is_some_and(|byte| byte.is_ascii_alphanumeric() || b"._-%".contains(byte))
        };
        let short = self.alone.iter().flat_map(|regex| regex.find_iter(bytes).map(|hit| hit.range()));
        found.extend(short.filter(|hit| !joins(hit.start.checked_sub(1)) && !joins(Some(hit.end))));
        for value in &self.verbatim {
            found.extend(memchr::memmem::find_iter(bytes, value).map(|start| start..start + value.len()));
        }
        if self.password_fields {
            found.extend(
                PASSWORD_FIELDS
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
            Value::Object(fields) => {
                fields.iter_mut().filter(|(name, _)| !is_ours(name)).for_each(|(_, field)| self.json(field))
            }
            _ => {}
        }
    }

    /// Masks a document that came from a page: every string, the names of fields included.
    pub fn foreign_json(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.text(&text).into_owned().into(),
            Value::Array(items) => items.into_iter().map(|item| self.foreign_json(item)).collect(),
            Value::Object(fields) => fields
                .into_iter()
                .map(|(name, field)| (self.text(&name).into_owned(), self.foreign_json(field)))
                .collect(),
            Value::Number(number) if !self.spans(number.to_string().as_bytes()).is_empty() => MASK.into(),
            other => other,
        }
    }
}

fn is_ours(field: &str) -> bool {
    ["_id", "_ids", "_ref"].iter().any(|suffix| field.ends_with(suffix))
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

/// Matches a secret with each character in any of its encodings, or the whole in base64 or hex.
fn pattern(secret: &str) -> String {
    let mut pattern = spelled(secret);
    if secret.chars().count() < SAFE_SECRET_CHARS {
        return pattern;
    }
    // Inside a longer text, such as Basic credentials, the secret can start at any of three alignments.
    for shift in 0..3 {
        let encoded = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..shift], secret.as_bytes()].concat());
        let (from, to) = ((shift * 8).div_ceil(6), (shift + secret.len()) * 8 / 6);
        let shared = |partial: bool| if partial { "[A-Za-z0-9+/_-]?" } else { "" };
        let core = encoded[from..to].replace('+', "(?:[+ -]|%2[Bb])").replace('/', r"(?:\\?/|_|%2[Ff])");
        write!(pattern, "|{}{core}{}", shared(shift > 0), shared(to < encoded.len())).ok();
    }
    pattern + "|(?i:" + &hex::encode(secret) + ")"
}

fn spelled(secret: &str) -> String {
    let mut pattern = String::new();
    let mut characters = secret.chars().peekable();
    while let Some(character) = characters.next() {
        if character.is_whitespace() {
            // Pages and snapshots collapse white space.
            while characters.next_if(|next| next.is_whitespace()).is_some() {}
            let kinds = [' ', '\t', '\n', '\r', '\u{a0}', character].map(encodings).join("|");
            write!(pattern, r"(?:\+|%2[Bb]|{kinds})+").ok();
        } else {
            write!(pattern, "(?:{})", encodings(character)).ok();
        }
    }
    pattern
}

/// Escapes come before the bare character, so that a `%`, `&` or `\` at a secret's end takes its whole escape with it.
fn encodings(character: char) -> String {
    let (code, utf8) = (character as u32, character.to_string().into_bytes());
    let each = |form: &dyn Fn(&u8) -> String| utf8.iter().map(form).collect::<String>();
    let utf16: String =
        character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\{{1,2}}u{unit:04x}")).collect();
    let mut escapes = vec![
        each(&|byte| format!("%(?:25)?{byte:02x}")),
        utf16,
        format!("&(?:amp;)?#(?:0{{0,4}}{code}|x0{{0,4}}{code:x});"),
    ];
    if !character.is_ascii_alphanumeric() {
        escapes.push(each(&|byte| format!(r"\\x{byte:02x}")));
        let short = [
            ('\n', r"\\n"),
            ('\r', r"\\r"),
            ('\t', r"\\t"),
            ('&', "&(?:amp;){1,2}"),
            ('"', "&(?:amp;)?quot;"),
            ('\'', "&apos;"),
            ('<', "&(?:amp;)?lt;"),
            ('>', "&(?:amp;)?gt;"),
        ];
        escapes.extend(short.iter().filter(|(plain, _)| *plain == character).map(|(_, escape)| escape.to_string()));
    }
    if (0x80..0x100).contains(&code) {
        // Latin-1, as legacy pages submit it, and entities such as `&eacute;`.
        escapes.push(format!(r"%{code:02x}|\x{code:02x}|&[a-z]{{3,6}};"));
    }
    if code >= 0x100 {
        escapes.push(format!("%26%23{code}%3b"));
    }
    let bare = each(&|byte| format!(r"\x{byte:02x}"));
    if character.is_ascii_punctuation() {
        // JSON and script strings, possibly inside one another or inside a URL.
        format!(r"(?:\\{{1,3}}|%5[Cc])?(?:(?i:{})|{bare})", escapes.join("|"))
    } else {
        format!("(?i:{})|{bare}", escapes.join("|"))
    }
}
