//! Finding the few secrets that were typed, however a page, a form or a server has encoded them.

use std::{ops::Range, sync::Arc};

use regex::bytes::{Regex, RegexBuilder};

use super::{batches::Finder, spelling};
use crate::credentials::Credential;

/// A longer secret would take seconds to compile, and is looked for as a learned token is.
pub(super) const LONGEST_SPELLED: usize = 2 << 10;
/// The most that one byte of a secret grows when encoded, as in `%5C%5C%5C&amp;%23x00007e%3B`.
pub(super) const WIDEST_BYTE: usize = 28;
/// Secrets share an expression up to this many bytes. Beyond that, its automaton outgrows its
/// cache.
const GROUP_BYTES: usize = 512;

/// Expressions, each with one of its secrets. They are all masked alike, so any one will do.
pub(super) struct TypedSecrets(Vec<(Regex, Arc<Credential>)>);

impl Finder for TypedSecrets {
    fn new(credentials: &[Arc<Credential>]) -> Self {
        let mut secrets = credentials.to_vec();
        // Where one secret starts another, the longer must be tried first.
        secrets.sort_by_key(|secret| (secret.masks_paths, std::cmp::Reverse(secret.value.len())));
        let mut expressions = Vec::new();
        for alike in secrets.chunk_by(|one, other| one.masks_paths == other.masks_paths) {
            let mut rest = alike;
            while let Some(longest) = rest.first() {
                let (group, later) =
                    rest.split_at((GROUP_BYTES / longest.value.len()).clamp(1, rest.len()));
                expressions.push((
                    expression(group.iter().map(|secret| &*secret.value)),
                    longest.clone(),
                ));
                rest = later;
            }
        }
        Self(expressions)
    }

    fn find(&self, text: &[u8], each: &mut dyn FnMut(Range<usize>, &Credential)) {
        for (expression, secret) in &self.0 {
            // One secret's end can be the next one's start.
            let mut from = 0;
            while let Some(hit) = expression.find_at(text, from) {
                each(hit.range(), secret);
                from = hit.start() + 1;
            }
        }
    }
}

pub(super) fn expression<'a>(secrets: impl Iterator<Item = &'a str>) -> Regex {
    let patterns: Vec<String> = secrets.map(spelling::pattern).collect();
    RegexBuilder::new(&patterns.join("|"))
        .unicode(false)
        .size_limit(usize::MAX)
        .dfa_size_limit(32 << 20)
        .build()
        .expect("a secret's pattern is valid, and its length is bounded")
}

/// Whether a text holds the secret, in any of the spellings that masking knows.
pub fn holds_secret(secret: &str, text: &[u8]) -> bool {
    let secret = secret.trim();
    if secret.is_empty() {
        return false;
    }
    let start = &secret[..secret.floor_char_boundary(LONGEST_SPELLED)];
    let expression = expression([start].into_iter());
    if secret.chars().count() >= 5 {
        return expression.is_match(text);
    }
    // One that is shorter turns up inside ordinary words and numbers.
    let is_joined = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    expression.find_iter(text).any(|hit| {
        let before = &text[..hit.start()];
        let ends_escape = matches!(before, [.., b'%', _, _]);
        (ends_escape || !is_joined(before.last())) && !is_joined(text.get(hit.end()))
    })
}
