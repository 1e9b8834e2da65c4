//! Whether two answers of one status say that the same thing happened.

use std::collections::{BTreeSet, HashMap};

use super::Renaming;
use crate::verdict::{
    answer::{Answer, Weight},
    varying::{steady_address, steady_text},
};

/// How the second differs, in true words. `follows_write` is for a write's own answer, and for the
/// page that it leads to.
pub fn outcome_difference(
    old: &Answer,
    new: &Answer,
    follows_write: bool,
    renaming: &Renaming,
) -> Option<String> {
    if new.asks_for_login(old) && !old.asks_for_login(new) {
        return Some("now asks for a login".into());
    }
    let signals = |answer: &Answer| -> BTreeSet<String> {
        let all = answer.values.signals.iter();
        all.filter(|signal| follows_write || !signal.starts_with("status="))
            .cloned()
            .collect()
    };
    let (then, now) = (signals(old), signals(new));
    if then != now || old.values.is_refusal != new.values.is_refusal {
        let listed = |signals: BTreeSet<String>| match signals.is_empty() {
            true => "no such thing".into(),
            false => Vec::from_iter(signals).join(", "),
        };
        return Some(format!("said {}, now {}", listed(then), listed(now)));
    }
    if !follows_write {
        return None;
    }
    let destination = |location: &str| {
        let path = location.split(['?', '#']).next().unwrap_or_default();
        steady_address(path.split_once("//").map_or(path, |(_, rest)| {
            rest.find('/').map_or("", |at| &rest[at..])
        }))
    };
    if destination(&renaming.apply(&old.location)) != destination(&new.location) {
        return Some(format!(
            "led to {}, now to {}",
            destination(&old.location),
            destination(&new.location)
        ));
    }
    let (then, now) = (
        sentences(old, |text| renaming.apply(text)),
        sentences(new, str::to_owned),
    );
    let mut places: Vec<_> = then.keys().collect();
    places.sort();
    places.into_iter().find_map(|place| {
        let (then, now) = (&then[place], now.get(place)?);
        let went = then
            .iter()
            .find(|(steady, _)| now.iter().all(|(other, _)| other != steady))?;
        let came = now
            .iter()
            .find(|(steady, _)| then.iter().all(|(other, _)| other != steady))?;
        Some(format!("said “{}”, now “{}”", went.1, came.1))
    })
}

/// What an answer says outside its lists, by place: without numbers, ids and times, and as it is.
fn sentences(
    answer: &Answer,
    renamed: impl Fn(&str) -> String,
) -> HashMap<u64, Vec<(String, &str)>> {
    let is_page = answer.media_type.contains("html") || answer.media_type.contains("plain");
    let mut sentences = HashMap::<_, Vec<_>>::new();
    for value in &answer.values.all {
        let is_words = value.weight != Weight::Label
            && !value.text.starts_with('/')
            && (is_page || value.text.contains(' '));
        if is_words && !value.is_listed {
            let words = steady_text(&renamed(&value.text));
            let words = words
                .split_whitespace()
                .filter(|word| !word.contains(char::is_numeric) && !word.contains('{'));
            // One item and two items are the same outcome.
            let stems: Vec<_> = words
                .map(|word| word.trim_end_matches(['s', '.', ',']))
                .collect();
            sentences
                .entry(value.place)
                .or_default()
                .push((stems.join(" "), value.text.as_str()));
        }
    }
    sentences
}
