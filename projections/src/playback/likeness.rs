//! Whether two requests differ only in values that the page made up: its clock and its dice.
//!
//! Any value that a server or the agent gave must be equal, so one record never passes for another.

use std::{borrow::Cow, collections::HashMap, sync::LazyLock};

use regex::bytes::{Captures, Regex};
use sakshi_journal::{Seq, Time};

use crate::verdict::answer::key_of;

/// A shorter word is never taken for a random one.
const RANDOM_CHARS: usize = 6;
const RANDOM_DIGITS: usize = 9;
/// Two times mean the same if each lies about as far from the moment of its request.
const SAME_TIME_MS: f64 = 600_000.0;

/// A date with its time, a decimal number, or a word.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)|\d+\.\d+|[\w-]+")
        .expect("the pattern is valid")
});

pub(super) fn long_words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    WORD.find_iter(text)
        .map(|word| word.as_bytes())
        .filter(|word| word.len() >= RANDOM_CHARS)
}

/// The text between the words. Texts that are alike have the same.
pub(super) fn shape_of(text: &[u8]) -> u64 {
    key_of(&WORD.split(text).collect::<Vec<_>>())
}

/// The words that pages were given, each with the event that first gave it.
#[derive(Default)]
pub(super) struct GivenWords(HashMap<u64, Seq>);

impl GivenWords {
    pub fn add(&mut self, text: &[u8], at: Seq) {
        for word in long_words(text) {
            let first = self.0.entry(key_of(&word)).or_insert(at);
            *first = at.min(*first);
        }
    }

    pub fn holds(&self, word: &[u8], before: Seq) -> bool {
        self.0
            .get(&key_of(&word))
            .is_some_and(|first| *first < before)
    }
}

/// What this run's page has made up in place of the recorded one's values.
#[derive(Default)]
pub(super) struct Renames(HashMap<Vec<u8>, Vec<u8>>);

impl Renames {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Keeps only those that the server repeats somewhere.
    pub fn learn(&mut self, found: Self, given: &GivenWords) {
        let repeated = found.0.into_iter();
        self.0
            .extend(repeated.filter(|(old, _)| given.holds(old, Seq::MAX)));
    }

    /// A recorded answer with this run's values. A binary one must keep its offsets.
    pub fn apply<'a>(&self, answer: &'a [u8]) -> Cow<'a, [u8]> {
        if self.is_empty() {
            return answer.into();
        }
        let is_text = std::str::from_utf8(answer).is_ok() && !answer.contains(&0);
        WORD.replace_all(answer, |word: &Captures| {
            let old = &word[0];
            let new = self.0.get(old);
            new.filter(|new| is_text || new.len() == old.len())
                .map_or(old, Vec::as_slice)
                .to_vec()
        })
    }
}

/// A request or a message, and the time on its page's clock.
#[derive(Clone, Copy)]
pub(super) struct Said<'a> {
    pub text: &'a [u8],
    pub time: Time,
}

pub(super) struct Comparison<'a> {
    pub given: &'a GivenWords,
    pub renames: &'a Renames,
}

impl Comparison<'_> {
    /// The values in which they differ, if they are alike. `old` was recorded at `seq`.
    pub fn differences(&self, old: Said, seq: Seq, new: Said) -> Option<Renames> {
        if !WORD.split(old.text).eq(WORD.split(new.text)) {
            return None;
        }
        let mut found = Renames::default();
        for (then, now) in WORD.find_iter(old.text).zip(WORD.find_iter(new.text)) {
            let (then, now) = (then.as_bytes(), now.as_bytes());
            if then == now || self.renames.0.get(then).is_some_and(|known| known == now) {
                continue;
            }
            if self.given.holds(then, seq) || self.given.holds(now, Seq::MAX) {
                return None;
            }
            let is_alike = match time_in(then).zip(time_in(now)) {
                Some((then, now)) => {
                    (then.millis_since(old.time) - now.millis_since(new.time)).abs() < SAME_TIME_MS
                }
                None => are_random(then, now),
            };
            if !is_alike {
                return None;
            }
            found.0.insert(then.into(), now.into());
        }
        Some(found)
    }
}

/// A date with its time, or the seconds, milliseconds or microseconds since 1970.
fn time_in(word: &[u8]) -> Option<Time> {
    let word = std::str::from_utf8(word).ok()?;
    if let Ok(time) = word.parse::<jiff::Timestamp>() {
        return Some(Time(time.as_microsecond()));
    }
    let whole = word.split('.').next().filter(|_| word.starts_with('1'))?;
    let micros_in_unit = match whole.len() {
        10 => 1_000_000,
        13 => 1_000,
        16 => 1,
        _ => return None,
    };
    Some(Time(whole.parse::<i64>().ok()? * micros_in_unit))
}

/// Two throws of the dice differ all over, where `order17` and `order18` do not.
fn are_random(one: &[u8], other: &[u8]) -> bool {
    let is_random = |word: &[u8]| match word {
        _ if word.contains(&b'.') => word.starts_with(b"0.") && word.len() > RANDOM_DIGITS,
        _ if word.iter().all(u8::is_ascii_digit) => word.len() >= RANDOM_DIGITS,
        _ => word.len() >= RANDOM_CHARS,
    };
    let same = one.iter().zip(other).filter(|(a, b)| a == b).count();
    is_random(one) && is_random(other) && 3 * same <= 2 * one.len().min(other.len())
}
