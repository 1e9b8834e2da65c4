//! The reads that show a write's effect, and what they show.

use std::collections::{HashMap, HashSet};

use super::Trial;
use crate::verdict::{
    answer::{Answer, Value, Values, Weight},
    intent::Intent,
    route::{object_ids, resource},
    varying::without_times,
    visits::Visit,
};

/// How many reads of each sort are sent around a write.
const READS: usize = 3;

/// One of the original user's reads, sent twice before the write and once after it.
pub struct ReadBack<'a> {
    pub visit: &'a Visit,
    pub before: [Answer; 2],
    pub after: Answer,
}

/// The reads that may show a write's effect: those that followed it, and those of the same thing.
/// `own` are its user's requests.
pub fn read_backs<'a>(own: impl Iterator<Item = &'a Visit>, write: &Visit) -> Vec<&'a Visit> {
    let own: Vec<_> = own
        .filter(|visit| !visit.is_check && visit.url.origin() == write.url.origin())
        .collect();
    let following = own
        .iter()
        .filter(|visit| visit.id() > write.id())
        .take_while(|visit| visit.intent != Intent::Write)
        .filter(|visit| visit.is_good_read());
    let mut related: Vec<_> = own
        .iter()
        .filter(|visit| visit.is_good_read() && is_related(visit, write))
        .collect();
    related.sort_by_key(|visit| {
        let is_nearest = visit.url.path() == write.url.path() && visit.url.query().is_none()
            || write.referer.as_deref() == Some(visit.url.as_str());
        (!is_nearest, visit.id().0.abs_diff(write.id().0))
    });
    let mut seen = HashSet::new();
    let mut reads: Vec<_> = related
        .into_iter()
        .filter(|visit| seen.insert(visit.key))
        .take(READS)
        .copied()
        .collect();
    reads.extend(following.filter(|visit| seen.insert(visit.key)).take(READS));
    reads
}

/// Whether a read is of the thing that the write is to, of the list that holds it, or of the page
/// from which it was sent.
pub(super) fn is_related(read: &Visit, write: &Visit) -> bool {
    let path = read.url.path().trim_end_matches('/');
    let is_above = !path.is_empty()
        && write
            .url
            .path()
            .strip_prefix(path)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    is_above || write.referer.as_deref() == Some(read.url.as_str())
}

#[derive(Default)]
pub(super) struct Effect {
    /// The write's own values, where they now stand more often.
    pub(super) written: Vec<String>,
    /// What else came or went, beyond what merely varies.
    pub(super) other: Vec<String>,
}

fn counts(answer: &Answer) -> HashMap<u64, isize> {
    let mut counts = HashMap::new();
    for value in &answer.values.all {
        *counts.entry(value.key).or_default() += 1;
    }
    counts
}

/// The values that stand more often in `one` than in `other`.
fn beyond<'a>(one: &'a Answer, other: &Answer) -> Vec<&'a Value> {
    let mut left = counts(other);
    let is_extra = |value: &&Value| {
        let count = left.entry(value.key).or_default();
        *count -= 1;
        *count < 0
    };
    one.values.all.iter().filter(is_extra).collect()
}

fn holds_any(value: &Value, written: &[String]) -> bool {
    written
        .iter()
        .any(|text| value.text == *text || text.len() >= 6 && value.text.contains(text))
}

impl ReadBack<'_> {
    /// Whether the original user could read it.
    pub(super) fn is_sound(&self) -> bool {
        self.before
            .iter()
            .all(|answer| answer.is_success() && answer.status < 300 && answer.is_whole)
            && self.after.exchange.is_some()
            && !self.after.is_failure()
            && !self.after.asks_for_login(&self.before[1])
    }

    pub(super) fn effect(&self, written: &[String]) -> Effect {
        let [first, before] = &self.before;
        let mut effect = Effect::default();
        if self.after.status != before.status {
            effect.other.push(format!(
                "{} instead of {}",
                self.after.status, before.status
            ));
            return effect;
        }
        let varying: HashSet<u64> = [beyond(first, before), beyond(before, first)]
            .concat()
            .iter()
            .map(|value| value.place)
            .collect();
        let came = beyond(&self.after, before);
        let went = beyond(before, &self.after);
        let times = |values: &[&Value]| {
            values
                .iter()
                .filter(|value| holds_any(value, written))
                .count()
        };
        if times(&came) > times(&went) {
            effect.written.extend(
                came.iter()
                    .filter(|value| holds_any(value, written))
                    .map(|value| value.text.clone()),
            );
        }
        // "2 minutes ago" changes by itself, and too slowly for two reads to show it.
        let shape = |value: &Value| without_times(&value.text).replace(char::is_numeric, "");
        let shapes = |values: &[&Value]| {
            values
                .iter()
                .map(|value| shape(value))
                .collect::<HashSet<_>>()
        };
        let recounted = &shapes(&came) & &shapes(&went);
        let is_page = before.media_type.contains("html");
        let counts = |value: &&&Value| {
            let is_clock = value.weight == Weight::Text
                && value.text.contains(' ')
                && recounted.contains(&shape(value));
            // Of a page's captions there are too many that change with no cause.
            let is_caption =
                value.weight == Weight::Label && (is_page || shape(value).len() < value.text.len());
            !is_caption && !varying.contains(&value.place) && !is_clock
        };
        effect.other.extend(
            came.iter()
                .chain(&went)
                .filter(counts)
                .map(|value| value.text.clone()),
        );
        let order = |answer: &Answer| -> Vec<u64> {
            let steady =
                answer.values.all.iter().filter(|value| {
                    value.weight != Weight::Label && !varying.contains(&value.place)
                });
            steady.map(|value| value.key).collect()
        };
        if came.is_empty()
            && went.is_empty()
            && order(first) == order(before)
            && order(before) != order(&self.after)
        {
            effect.other.push("another order".into());
        }
        if first.opaque == before.opaque && self.after.opaque != before.opaque {
            effect.other.push("another file".into());
        }
        effect
    }
}

/// Whether the read shows the thing that the write is to.
pub(super) fn shows_object(read: &ReadBack, write: &Visit) -> bool {
    let read_ids = object_ids(&read.visit.url);
    let is_shown = |id: &String| {
        let mentions = |value: &Value| value.text.split(['/', '=']).any(|part| part == id);
        read_ids.contains(id) || read.after.values.all.iter().any(mentions)
    };
    is_related(read.visit, write) && object_ids(&write.url).last().is_none_or(is_shown)
}

/// Whether the original write added an item to a list in this read, so that a repeat would too.
pub(super) fn would_add_to(read: &ReadBack, trial: &Trial, written: &[String]) -> bool {
    let write = trial.original;
    let address = |url| resource(url).split('?').next().map(String::from);
    let is_collection = write.operation.is_none()
        && address(&read.visit.url) == address(&write.url)
        && object_ids(&write.url)
            .last()
            .is_none_or(|id| !write.url.path().trim_end_matches('/').ends_with(id));
    let made_object = trial.recorded.is_some_and(|recorded| {
        let place = write
            .url
            .join(&recorded.location)
            .map(|url| object_ids(&url))
            .unwrap_or_default();
        let mut made = place
            .iter()
            .filter(|id| !object_ids(&write.url).contains(id));
        // A second object does not show on the first one's page.
        let is_its_page = made
            .clone()
            .any(|id| object_ids(&read.visit.url).contains(id));
        (recorded.status == 201 || made.next().is_some()) && !is_its_page
    });
    let is_listed =
        read.after.values.all.iter().any(|value| {
            value.is_listed && value.weight != Weight::Label && holds_any(value, written)
        });
    // A form that shows what was saved edits one thing, whatever the page lists beside it.
    let filled_in = &read.after.values.filled_in;
    let is_edit = filled_in.iter().any(|text| written.contains(text));
    write.exchange.method == "POST" && is_listed && !is_edit && (is_collection || made_object)
}

/// Whether the read shows another value in one of the fields that the write sets.
pub(super) fn shows_fields(read: &ReadBack, trial: &Trial) -> bool {
    let mut written = Values::default();
    written.read_json(trial.request_body, Weight::Data);
    let places: HashSet<u64> = read
        .after
        .values
        .all
        .iter()
        .map(|value| value.place)
        .collect();
    let shown = read.after.keys();
    written
        .all
        .iter()
        .any(|value| places.contains(&value.place) && !shown.contains(&value.key))
}
