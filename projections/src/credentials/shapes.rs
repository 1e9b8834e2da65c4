//! What a value looks like: made by a machine, or something that ordinary text may hold.

use std::{ops::Range, sync::LazyLock};

use jiff::civil::DateTime;
use regex::bytes::Regex;

/// Fewer characters than this never look generated.
const GENERATED_CHARS: usize = 16;
/// Fewer characters than this can never be told from ordinary text.
pub(crate) const DISTINCTIVE_CHARS: usize = 6;
/// Few words of any language are longer.
const WORD_CHARS: usize = 14;

/// Whether some part of the value looks random: a hash, a UUID or base64.
pub(crate) fn is_generated(value: &str) -> bool {
    let separates =
        |character: char| !character.is_ascii_alphanumeric() && !"_-+/".contains(character);
    value.len() >= GENERATED_CHARS
        && !is_address(value)
        && value
            .split(separates)
            .any(|run| run.len() >= GENERATED_CHARS && looks_random(run))
}

fn looks_random(run: &str) -> bool {
    let is_long = |piece: &&str| piece.len() >= GENERATED_CHARS;
    let mut pieces = run.split(['_', '-', '+', '/']).filter(is_long);
    is_uuid(run)
        || irregular_steps(run) >= 4
        || pieces.any(|piece| is_hex(piece) || !is_pronounceable(piece))
}

/// How often letters and digits alternate, or a capital follows a small letter and begins no word.
fn irregular_steps(run: &str) -> usize {
    let bytes = run.as_bytes();
    let is_irregular = |at: &usize| {
        let (before, byte) = (bytes[at - 1], bytes[*at]);
        let begins_word = bytes
            .get(at + 1..at + 3)
            .is_some_and(|next| next.iter().all(u8::is_ascii_lowercase));
        before.is_ascii_digit() && byte.is_ascii_alphabetic()
            || before.is_ascii_alphabetic() && byte.is_ascii_digit()
            || before.is_ascii_lowercase() && byte.is_ascii_uppercase() && !begins_word
    };
    (1..bytes.len()).filter(is_irregular).count()
}

/// Whether the value is unlike anything that ordinary text holds, so that wherever it stands, it is
/// this value. A word, a short number, a date and a path are not.
pub(crate) fn is_distinctive(value: &str) -> bool {
    let length = value.chars().count();
    let is_filler = value.chars().all(|character| value.starts_with(character));
    if length < DISTINCTIVE_CHARS || is_filler || is_address(value) || is_timestamp(value) {
        return false;
    }
    if is_generated(value) {
        return true;
    }
    let has = |test: fn(char) -> bool| value.chars().any(test);
    if !has(char::is_alphabetic) {
        return has(|character| !character.is_numeric() && !" ._-/:,".contains(character));
    }
    if is_words(value) {
        let is_phrase = has(is_separator);
        let mut letters = value.chars().zip(value.chars().skip(1));
        let is_compound = letters.any(|(one, next)| one.is_lowercase() && next.is_uppercase());
        return length > WORD_CHARS
            || is_phrase && length >= 12
            || length >= 8 && (is_compound || !is_pronounceable(value));
    }
    length > DISTINCTIVE_CHARS
        || has(|character| !character.is_alphanumeric() && !is_separator(character))
        || irregular_steps(value) >= 2
}

/// The same for a value that was given as a secret. That can also be an address, as of a webhook.
pub fn is_distinctive_secret(value: &str) -> bool {
    let value = value.trim();
    let has_private_part = || value.contains('@') || value.split(['/', '?']).any(is_generated);
    is_distinctive(value) || is_address(value) && has_private_part()
}

/// Whether what a person entered is a code or a long number, and not a name, a date or words.
pub fn is_code(value: &str) -> bool {
    let digits = value.bytes().filter(u8::is_ascii_digit).count();
    let is_number = value
        .chars()
        .all(|mark| mark.is_ascii_digit() || mark == ' ');
    let is_mixed = digits > 0 && value.contains(char::is_uppercase) || irregular_steps(value) >= 3;
    match is_number {
        true => digits >= DISTINCTIVE_CHARS,
        false => is_distinctive(value) && is_mixed && !is_prose(value) && !is_email_address(value),
    }
}

/// A label or a sentence, such as `Password:` or `Too short`.
pub(crate) fn is_prose(value: &str) -> bool {
    let ends_label = |character| ":*?!…。：？！".contains(character);
    value.contains(' ') || is_words(value.trim_end_matches(ends_label))
}

pub(crate) fn is_email_address(value: &str) -> bool {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)^[\w.+-]+@[\w.-]+\.[a-z]{2,}$").expect("the pattern is valid")
    });
    ADDRESS.is_match(value.as_bytes())
}

fn is_timestamp(value: &str) -> bool {
    value.get(10..11) == Some("T") && value.trim_end_matches('Z').parse::<DateTime>().is_ok()
}

/// Only letters, and what stands between words.
fn is_words(value: &str) -> bool {
    value
        .chars()
        .all(|character| character.is_alphabetic() || is_separator(character))
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || "._-/".contains(character)
}

fn is_pronounceable(word: &str) -> bool {
    let is_consonant =
        |character: char| character.is_ascii_alphabetic() && !"aeiouyAEIOUY".contains(character);
    word.split(|character| !is_consonant(character))
        .all(|consonants| consonants.len() < 6)
}

/// A URL, or a path that begins with a word or a number.
pub(crate) fn is_address(value: &str) -> bool {
    let Some(path) = value.strip_prefix('/') else {
        return value.starts_with("http://") || value.starts_with("https://");
    };
    let first = path.split(['/', '?']).next().unwrap_or_default();
    let is_plain = |character: char| {
        character.is_lowercase() || character.is_numeric() || is_separator(character)
    };
    first.len() < GENERATED_CHARS && first.chars().all(is_plain)
}

/// The shapes in which applications name their records: a number, a UUID or an object id.
pub(crate) fn is_identifier(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_digit())
        || is_uuid(value)
        || value.len() == 24 && is_hex(value)
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.split('-').all(is_hex)
}

/// Where text holds a credential that shows what it is: a JSON Web Token, the secret of an
/// `otpauth` URI, a bearer token or a private key.
pub(crate) fn self_evident(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
        let shapes = [
            r"(eyJ[\w-]{8,}\.[\w-]*\.[\w-]+(?:\.[\w-]{16,}){0,3}|eyJ[\w-]{8,}\.eyJ[\w-]+)",
            r#"otpauth(?::|%3[Aa])[^\s"'<>]*?secret(?:=|%3[Dd])([A-Za-z2-7]{8,})"#,
            r"[Bb]earer(?: |%20)([\w.~+/-]{15,}[\w~+/-]=*)",
            r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----([\w\s+/=\\]{64,})",
        ];
        Regex::new(&format!("(?-u){}", shapes.join("|"))).expect("the pattern is valid")
    });
    let found = SHAPES.is_match(bytes).then(|| SHAPES.captures_iter(bytes));
    found.into_iter().flatten().filter_map(|shape| {
        let is_placeholder =
            |token: regex::bytes::Match| !is_generated(&String::from_utf8_lossy(token.as_bytes()));
        if shape.get(3).is_some_and(is_placeholder) {
            return None;
        }
        shape
            .iter()
            .skip(1)
            .flatten()
            .next()
            .map(|value| value.range())
    })
}
