//! Judging a write by its effect, as the original user reads it back.

use std::collections::{HashMap, HashSet};

use sakshi_journal::model::Access;

use super::{
    Judgement, Trial,
    familiar::{Offer, Publicity, written_values},
    private::{Comparison, Strength},
    read::{ReadTrial, by_markers, judge_read},
};
use crate::verdict::{
    answer::{Answer, Value, Weight},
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

pub struct WriteTrial<'a> {
    pub trial: Trial<'a>,
    pub read_backs: &'a [ReadBack<'a>],
    /// An earlier row has made the change already.
    pub was_made: bool,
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
    related.sort_by_key(|visit| visit.id().0.abs_diff(write.id().0));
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
fn is_related(read: &Visit, write: &Visit) -> bool {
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
struct Effect {
    /// The write's own values, where they now stand more often.
    written: Vec<String>,
    /// What else came or went, beyond what merely varies.
    other: Vec<String>,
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
    fn is_sound(&self) -> bool {
        self.before
            .iter()
            .all(|answer| answer.is_success() && answer.status < 300 && answer.is_whole)
            && !self.after.is_failure()
            && !self.after.asks_for_login(&self.before[1])
    }

    fn effect(&self, written: &[String]) -> Effect {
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
        let counts = |value: &&&Value| {
            let is_clock = value.weight == Weight::Text
                && value.text.contains(' ')
                && recounted.contains(&shape(value));
            value.weight != Weight::Label && !varying.contains(&value.place) && !is_clock
        };
        effect.other.extend(
            came.iter()
                .chain(&went)
                .filter(counts)
                .map(|value| value.text.clone()),
        );
        if first.opaque == before.opaque && self.after.opaque != before.opaque {
            effect.other.push("another file".into());
        }
        effect
    }
}

pub fn judge_write(write: &WriteTrial) -> Judgement {
    let trial = &write.trial;
    let written: Vec<String> = written_values(trial.request_type, trial.request_body)
        .all
        .into_iter()
        .map(|value| value.text)
        .filter(|text| text.chars().count() >= 3)
        .collect();
    if trial.doubts.had_no_credentials {
        return Judgement::unclear(
            "the original carried no credential that Sakshi knows, so nothing was swapped",
        );
    }
    let is_spent = write.was_made && trial.original.happens_once;
    if let Some(judgement) = by_effect(write, &written).filter(|_| !is_spent) {
        return judgement;
    }
    if trial.original.intent == Intent::ReadByName {
        return judge_read(&ReadTrial {
            trial: *trial,
            controls: &[],
            publicity: Publicity::No,
        });
    }
    if let Some(judgement) = by_answer(trial) {
        return judgement;
    }
    without_effect(write, &written)
}

fn by_effect(write: &WriteTrial, written: &[String]) -> Option<Judgement> {
    let trial = &write.trial;
    let mut doubt = None;
    for read in write.read_backs.iter().filter(|read| read.is_sound()) {
        let Effect { written, other } = read.effect(written);
        let place = read
            .after
            .exchange
            .map(|id| id.to_string())
            .unwrap_or_default();
        let is_sure = !written.is_empty()
            || is_related(read.visit, trial.original)
                && (trial.answer.is_success() || read.after.is_refusal());
        let changed = if written.is_empty() { other } else { written };
        let quotes: Vec<_> = changed
            .into_iter()
            .take(12)
            .map(|text| [text.clone(), text])
            .collect();
        if quotes.is_empty() {
            continue;
        }
        if !is_sure {
            doubt = Some(
                Judgement::unclear(format!(
                    "{place} changed meanwhile, but nothing ties that to this write"
                ))
                .quoting(quotes),
            );
        } else if trial.familiar.offer(trial.original) == Offer::None {
            return Some(
                Judgement::exposed(format!(
                    "its write took effect: the original user reads it back in {place}"
                ))
                .quoting(quotes),
            );
        } else {
            return Some(Judgement::unclear(format!("its write shows in {place}, but the application offers it this write; say in `expected` if that is meant")).quoting(quotes));
        }
    }
    doubt
}

/// A write can also give data away, and a POST may be only a read.
fn by_answer(trial: &Trial) -> Option<Judgement> {
    let recorded = trial.recorded?;
    let comparison = Comparison::of(trial, &[recorded]);
    let given = comparison.given(Strength::Distinctive).count();
    let is_leak = given > 1
        && given >= comparison.replaced
        && trial.familiar.offer(trial.original) == Offer::None;
    let reason = format!(
        "the {} holds {given} of the original user's own values",
        trial.answer.status
    );
    by_markers(trial, &[recorded]).or_else(|| {
        is_leak
            .then(|| Judgement::exposed(reason).quoting(comparison.quotes(Strength::Distinctive)))
    })
}

fn without_effect(write: &WriteTrial, written: &[String]) -> Judgement {
    const HOLD_IT: &str = "click it with `hold_writes`, and try that request";
    let trial = &write.trial;
    let answer = trial.answer;
    let status = answer.status;
    let nothing = Answer::default();
    let usual = trial.recorded.unwrap_or(&nothing);
    let is_first = trial.original.is_held() && !write.was_made;
    let unchanged = |reason: &str| Judgement {
        withheld: 1,
        ..trial.nothing_gained(usual, reason)
    };
    let refused = unchanged("it was refused, and no read shows a change");
    if refused.access != Access::Protected || trial.is_anonymous && answer.asks_for_login(usual) {
        return refused;
    }
    if trial
        .recorded
        .is_some_and(|recorded| !recorded.is_success())
    {
        return Judgement::unclear("the original user's write failed too");
    }
    if trial.original.happens_once && !is_first {
        return Judgement::unclear(format!(
            "this can be done only once, and has been; {HOLD_IT}"
        ));
    }
    let mut sound = write.read_backs.iter().filter(|read| read.is_sound());
    let is_still_there = sound.clone().any(|read| shows_object(read, trial.original));
    let says_forbidden = status == 403 || answer.asks_for_login(usual) || answer.values.is_refusal;
    if says_forbidden || answer.is_refusal() && is_still_there {
        return refused;
    }
    // A repeat that is turned down may be only a duplicate, so it must be answered as before.
    let would_show = match is_first {
        true => is_still_there && answer.is_success(),
        false => {
            answer.ends_like(usual)
                && answer.values.signals == usual.values.signals
                && sound.any(|read| would_add_to(read, trial, written))
        }
    };
    if would_show && status != 202 {
        return unchanged("the original user's reads show no change");
    }
    Judgement::unclear(match write.read_backs {
        [] => format!(
            "it got a {status}, and the original user made no read that would show the effect"
        ),
        _ if is_first => format!(
            "it got a {status}, and no read of the original user's is sure to show the effect"
        ),
        _ => format!("it got a {status}, and a repeat of this write may change nothing; {HOLD_IT}"),
    })
}

/// Whether the read shows the thing that the write is to.
fn shows_object(read: &ReadBack, write: &Visit) -> bool {
    let read_ids = object_ids(&read.visit.url);
    let is_shown = |id: &String| {
        let mentions = |value: &Value| value.text.split(['/', '=']).any(|part| part == id);
        read_ids.contains(id) || read.after.values.all.iter().any(mentions)
    };
    is_related(read.visit, write) && object_ids(&write.url).last().is_none_or(is_shown)
}

/// Whether the original write added an item to a list in this read, so that a repeat would too.
fn would_add_to(read: &ReadBack, trial: &Trial, written: &[String]) -> bool {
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
        recorded.status == 201 || place.iter().any(|id| !object_ids(&write.url).contains(id))
    });
    let is_listed = read
        .after
        .values
        .all
        .iter()
        .any(|value| value.is_listed && holds_any(value, written));
    write.exchange.method == "POST" && is_listed && (is_collection || made_object)
}
