//! The original's private values, and which of them another answer holds.
//!
//! They are what is left of the original user's answer without what varies, what the other identity
//! is given elsewhere, and what the request itself contained.

use std::collections::HashSet;

use super::{Trial, familiar::written_values};
use crate::verdict::{
    answer::{Answer, Value, Values, Weight, key_of},
    route::segments,
};

/// How sure it is that a value is data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Strength {
    /// A code, an address or a long number; something that the user wrote; or a whole file.
    Distinctive,
    Field,
    Prose,
    Flag,
}

pub(super) struct PrivateValue {
    pub strength: Strength,
    pub is_given: bool,
    /// The user wrote it, or is named in it.
    pub is_owned: bool,
    /// It stands in a field or a cell, and not in prose or an attribute.
    pub is_field: bool,
    /// A reader of the page would not see it.
    pub is_hidden: bool,
    /// The whole value, and the part that counts.
    pub quote: [String; 2],
}

pub(super) struct Comparison {
    /// The strongest first.
    values: Vec<PrivateValue>,
    /// How many fields hold something else in the other answer, as in that user's own record.
    pub replaced: usize,
}

impl Comparison {
    /// `samples` are the original user's answers. Only what all of them hold counts.
    pub fn of(trial: &Trial, samples: &[&Answer]) -> Self {
        let Some((first, others)) = samples.split_first() else {
            return Self {
                values: Vec::new(),
                replaced: 0,
            };
        };
        let other_keys: Vec<_> = others.iter().map(|sample| sample.keys()).collect();
        let is_elsewhere = trial.familiar.elsewhere(trial.original, trial.owner);
        let in_request = request_keys(trial);
        let given = trial.answer.keys();
        let mut seen = HashSet::new();
        let mut is_private = |key: u64| {
            other_keys.iter().all(|keys| keys.contains(&key))
                && !is_elsewhere(key)
                && !trial.public.holds(key)
                && !in_request.contains(&key)
                && seen.insert(key)
        };

        let path = trial.original.url.path();
        let mut searched: Vec<String> = trial
            .original
            .url
            .query_pairs()
            .map(|(_, value)| value.into())
            .collect();
        searched.retain(|text| text.chars().count() >= 4);
        let mut values = Vec::new();
        let mut withheld_places = HashSet::new();
        for value in &first.values.all {
            let is_authored = trial.owner.wrote(value.key);
            let mut add = |strength, key, part: &str| {
                let is_given = given.contains(&key);
                // Each reader is greeted by their own name.
                if !is_given && value.weight == Weight::Data && !trial.owner.is_called(&value.text)
                {
                    withheld_places.insert(value.place);
                }
                values.push(PrivateValue {
                    strength,
                    is_given,
                    is_owned: is_authored || trial.owner.is_named_in(&value.text),
                    is_field: value.weight == Weight::Data,
                    is_hidden: value.weight == Weight::Label,
                    quote: [value.text.clone(), part.into()],
                });
            };
            let mut has_token = false;
            for token in value.tokens() {
                let is_echo = in_request.contains(&key_of(&token.to_lowercase()));
                if !is_echo && is_private(key_of(&token)) {
                    has_token = true;
                    add(Strength::Distinctive, key_of(&token), &token);
                }
            }
            let is_child = value
                .text
                .strip_prefix(path.trim_end_matches('/'))
                .is_some_and(|rest| rest.starts_with('/'));
            let strength = match value.weight {
                // An error page repeats the address that it was asked for.
                _ if has_token || value.text == path => continue,
                Weight::Label => continue,
                // Everybody's empty list has these.
                Weight::Flag
                    if ["=0", "=null", "="]
                        .iter()
                        .any(|end| value.text.ends_with(end)) =>
                {
                    continue;
                }
                Weight::Flag => Strength::Flag,
                Weight::Text if searched.iter().any(|text| value.text.contains(text)) => continue,
                _ if is_authored => Strength::Distinctive,
                Weight::Data
                    if is_child
                        && path != "/"
                        && value.text.bytes().filter(u8::is_ascii_digit).count()
                            > path.bytes().filter(u8::is_ascii_digit).count() =>
                {
                    Strength::Distinctive
                }
                Weight::Data if value.text.chars().count() >= 4 && !is_keyword(&value.text) => {
                    Strength::Field
                }
                Weight::Data | Weight::Text => Strength::Prose,
            };
            if is_private(value.key) {
                add(strength, value.key, &value.text);
            }
        }
        if let Some(key) = first.opaque.filter(|key| is_private(*key)) {
            values.push(PrivateValue {
                strength: Strength::Distinctive,
                is_given: given.contains(&key),
                is_owned: false,
                is_field: true,
                is_hidden: false,
                quote: Default::default(),
            });
        }
        values.sort_by_key(|value| {
            (
                value.strength,
                value.is_hidden,
                value.quote[0].starts_with('/'),
                !value.is_owned,
            )
        });

        let original_keys = first.keys();
        let is_replacement = |value: &&Value| {
            value.weight == Weight::Data
                && withheld_places.contains(&value.place)
                && !original_keys.contains(&value.key)
        };
        let replaced = trial
            .answer
            .values
            .all
            .iter()
            .filter(is_replacement)
            .count();
        Self { values, replaced }
    }

    /// Whether it has nothing but flags.
    pub fn is_empty(&self) -> bool {
        self.values
            .iter()
            .all(|value| value.strength == Strength::Flag)
    }

    pub fn has_data(&self) -> bool {
        self.values
            .iter()
            .any(|value| value.strength <= Strength::Field)
    }

    /// Those that the other answer holds, and that are at least this strong.
    pub fn given(&self, least: Strength) -> impl Iterator<Item = &PrivateValue> {
        self.values
            .iter()
            .filter(move |value| value.is_given && value.strength <= least)
    }

    pub fn withheld(&self, least: Strength) -> usize {
        self.values
            .iter()
            .filter(|value| !value.is_given && value.strength <= least)
            .count()
    }

    pub fn quotes(&self, least: Strength) -> Vec<[String; 2]> {
        const QUOTED: usize = 12;
        self.given(least)
            .take(QUOTED)
            .map(|value| value.quote.clone())
            .collect()
    }
}

fn request_keys(trial: &Trial) -> HashSet<u64> {
    let url = &trial.original.url;
    let mut values = Values::default();
    let pairs = url
        .query_pairs()
        .map(|(name, value)| (name.into_owned(), value.into_owned()));
    let in_path = segments(url)
        .into_iter()
        .map(|segment| ("id".to_owned(), segment));
    for (name, part) in pairs.chain(in_path) {
        values.add(&part, 0, Weight::Data);
        values.add(&part.to_lowercase(), 0, Weight::Data);
        values.add(part.split('.').next().unwrap_or_default(), 0, Weight::Data);
        values.add(&format!("{name}={part}"), 0, Weight::Data);
    }
    values.add(url.as_str(), 0, Weight::Data);
    values.add(
        trial.original.referer.as_deref().unwrap_or_default(),
        0,
        Weight::Data,
    );
    values.read(trial.request_type, trial.request_body);
    let written = written_values(trial.request_type, trial.request_body);
    for value in written
        .all
        .iter()
        .filter(|value| value.text.starts_with('/') || value.text.starts_with("http"))
    {
        values.add_link(&value.text, 0, "");
    }
    values.keys().chain(written.keys()).collect()
}

/// Like `active` or `IN_PROGRESS`, it is one of a few choices, and anybody's record may have it.
fn is_keyword(text: &str) -> bool {
    let is_made_of =
        |is_letter: fn(&u8) -> bool| text.bytes().all(|byte| is_letter(&byte) || byte == b'_');
    is_made_of(u8::is_ascii_lowercase) || is_made_of(u8::is_ascii_uppercase)
}
