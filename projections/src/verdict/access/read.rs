//! Judging a read by the data that it gave.

use super::{
    IF_MEANT, Judgement, NO_CREDENTIALS, Trial,
    familiar::Offer,
    private::{
        Comparison,
        Strength::{Distinctive, Field, Flag, Prose},
    },
    public::Publicity,
};
use crate::verdict::answer::{Answer, Weight};

/// Shorter prose is more likely a heading than a sentence.
const HEADING_CHARS: usize = 16;

pub struct ReadTrial<'a> {
    pub trial: Trial<'a>,
    /// The same read, sent afresh as the original user. Two show what merely varies.
    pub controls: &'a [Answer],
    pub publicity: Publicity,
}

/// What the values say, before it is asked whether the identity is meant to have them.
enum Reading {
    /// It got data.
    Data,
    /// It got all of a page that has only prose.
    WholePage,
    /// It got some values, which may be anyone's.
    Doubtful,
    Nothing,
}

pub fn judge_read(read: &ReadTrial) -> Judgement {
    let ReadTrial {
        trial, controls, ..
    } = read;
    // A 304 had no content, so only the fresh reads show it.
    let recorded = trial.recorded.filter(|recorded| recorded.status != 304);
    let is_as_before = |control: &Answer| match recorded {
        Some(recorded) => control.ends_like(recorded),
        None => control.is_success() && !control.asks_for_login(&Answer::default()),
    };
    let has_controls = !controls.is_empty() && controls.iter().all(is_as_before);
    let fresh = controls.iter().filter(|_| has_controls);
    let samples: Vec<&Answer> = fresh.chain(recorded).collect();
    let Some(usual) = samples.first().filter(|usual| usual.is_success()) else {
        return Judgement::unclear(
            "the original user does not get it either, so there is nothing to compare",
        );
    };
    if let Some(exposed) = by_markers(trial, &samples).or_else(|| by_earlier_values(trial, usual)) {
        return exposed;
    }
    if trial.doubts.had_no_credentials {
        return Judgement::unclear(NO_CREDENTIALS);
    }
    let comparison = Comparison::of(trial, &samples);
    let had_data = |recorded| Comparison::of(trial, &[recorded]).has_data();
    if has_controls && !comparison.has_data() && recorded.is_some_and(had_data) {
        return judge_changed(read, &samples[..controls.len()]);
    }
    let reading = reading(trial, usual, &comparison);
    if !has_controls && !controls.is_empty() && !matches!(reading, Reading::Data) {
        return Judgement::unclear(format!(
            "the original user now gets a {} too; their login has ended, or the object is gone",
            controls[0].status
        ));
    }
    let mut judgement = by_reading(read, reading, &samples, &comparison);
    let is_still_there =
        trial.earlier.is_empty() || trial.earlier.iter().any(|value| usual.holds(value));
    if is_still_there && comparison.given(Field).next().is_none() {
        judgement.withheld = comparison.withheld(Flag);
    }
    judgement
}

/// The original user's data is not what it was. Either it has changed, and today's is still theirs,
/// or it is gone, and everyone is told so in the same words.
fn judge_changed(read: &ReadTrial, fresh: &[&Answer]) -> Judgement {
    let comparison = Comparison::of(&read.trial, fresh);
    let has_distinctive = comparison.given(Distinctive).next().is_some();
    match reading(&read.trial, fresh[0], &comparison) {
        reading @ Reading::Data if has_distinctive => by_reading(read, reading, fresh, &comparison),
        Reading::Nothing => got_nothing(&read.trial, fresh, &comparison),
        _ => Judgement::unclear("the original user no longer gets what they got then"),
    }
}

fn by_reading(
    read: &ReadTrial,
    reading: Reading,
    samples: &[&Answer],
    comparison: &Comparison,
) -> Judgement {
    let trial = &read.trial;
    let is_its_own_address =
        trial.familiar.offer(trial.original) != Offer::None && !trial.names_object();
    let judgement = match (reading, read.publicity) {
        (Reading::Data | Reading::WholePage, Publicity::Possibly) => Judgement::unclear(format!(
            "it is part of a public page, and is given without a login; {IF_MEANT}"
        )),
        (Reading::Data, _) => return got_data(trial, comparison),
        (Reading::WholePage | Reading::Doubtful, Publicity::Linked) => meant_for_it(trial),
        (Reading::WholePage, _) => got_page(trial),
        (Reading::Doubtful, _) if !is_its_own_address => Judgement::unclear(
            "it got some of the same values, which may be the original user's or everyone's; \
             `markers` can decide",
        ),
        (Reading::Doubtful | Reading::Nothing, _) => got_nothing(trial, samples, comparison),
    };
    judgement.quoting(comparison.quotes(Flag))
}

/// In a retest, what was private before is so still, wherever the identity has seen it since.
fn by_earlier_values(trial: &Trial, usual: &Answer) -> Option<Judgement> {
    let given = trial
        .earlier
        .iter()
        .filter(|value| trial.answer.holds(value));
    let quotes: Vec<_> = given.map(|value| [value.clone(), value.clone()]).collect();
    let is_as_before = trial.answer.ends_like(usual) && 2 * quotes.len() > trial.earlier.len();
    is_as_before.then(|| Judgement::exposed("it still gets what it got before").quoting(quotes))
}

impl Trial<'_> {
    pub(super) fn names_object(&self) -> bool {
        !self.owner.objects_in(&self.original.url).is_empty()
    }
}

pub(super) fn by_markers(trial: &Trial, samples: &[&Answer]) -> Option<Judgement> {
    let request = format!(
        "{} {}",
        trial.original.url,
        String::from_utf8_lossy(trial.request_body)
    );
    let is_given = |marker: &&String| {
        trial.answer.holds(marker)
            && !request.contains(*marker)
            && samples.iter().any(|sample| sample.holds(marker))
    };
    let given: Vec<_> = trial
        .markers
        .iter()
        .filter(is_given)
        .map(|marker| [marker.clone(), marker.clone()])
        .collect();
    let reason = format!(
        "the {} holds text that is marked as private",
        trial.answer.status
    );
    (!given.is_empty()).then(|| Judgement::exposed(reason).quoting(given))
}

fn reading(trial: &Trial, usual: &Answer, comparison: &Comparison) -> Reading {
    let ends_alike = trial.answer.ends_like(usual);
    if comparison.given(Field).next().is_some() {
        return reading_of_fields(comparison, ends_alike);
    }
    let prose = comparison.given(Prose).count();
    let withheld = comparison.withheld(Prose);
    let has_only_headings = comparison
        .given(Prose)
        .all(|value| value.quote[0].chars().count() < HEADING_CHARS);
    if !ends_alike || comparison.replaced > 0 {
        Reading::Nothing
    } else if prose == 0 {
        let flags = comparison.given(Flag).count();
        match comparison.withheld(Flag) {
            0 if flags > 0 && trial.names_object() => Reading::WholePage,
            others if flags > others => Reading::Doubtful,
            _ => Reading::Nothing,
        }
    } else if withheld == 0 && has_only_headings && prose == 1 && !trial.names_object() {
        Reading::Doubtful
    } else if withheld == 0 {
        Reading::WholePage
    } else if has_only_headings && withheld >= prose {
        Reading::Nothing
    } else if comparison.withheld(Field) == 0 || trial.names_object() && prose > 2 * withheld {
        Reading::Doubtful
    } else {
        Reading::Nothing
    }
}

fn reading_of_fields(comparison: &Comparison, ends_alike: bool) -> Reading {
    let distinctive = comparison.given(Distinctive).count();
    let given = comparison.given(Field).count();
    let withheld = comparison.withheld(Field);
    // Two users' own records also have values in common, such as their office.
    let is_own_record = comparison.replaced > 0 && comparison.replaced >= distinctive;
    // A refusal has the site's telephone number too.
    let is_around_refusal =
        !ends_alike && withheld >= given && comparison.given(Field).all(|value| !value.is_field);
    let stands_alone = distinctive == 0 && withheld > 4 * given;
    // A template has codes of its own where no reader sees them.
    let is_only_hidden = withheld > given && comparison.given(Field).all(|value| value.is_hidden);
    let is_owned = comparison.given(Distinctive).any(|value| value.is_owned);
    if is_owned || !(is_own_record || is_around_refusal || stands_alone || is_only_hidden) {
        Reading::Data
    } else {
        Reading::Doubtful
    }
}

fn got_data(trial: &Trial, comparison: &Comparison) -> Judgement {
    let given = comparison.given(Field).count();
    let is_owned = comparison.given(Field).any(|value| value.is_owned)
        || trial.owner.is_named_in(trial.original.url.path());
    let is_file = trial.answer.opaque.is_some();
    let judgement = match trial.familiar.offer(trial.original) {
        Offer::None if is_file => Judgement::exposed("it got the same file"),
        Offer::None => Judgement::exposed(format!(
            "the {} holds {given} of the original user's {} own values",
            trial.answer.status,
            given + comparison.withheld(Field)
        )),
        Offer::Linked
            if !is_owned
                && (trial.names_object()
                    || comparison.given(Distinctive).all(|value| !value.is_field)) =>
        {
            return meant_for_it(trial);
        }
        Offer::Linked | Offer::Asked => Judgement::unclear(format!(
            "it got the same data, but the application leads it there; {IF_MEANT}"
        )),
    };
    judgement.quoting(comparison.quotes(Field))
}

fn got_page(trial: &Trial) -> Judgement {
    match trial.familiar.offer(trial.original) {
        Offer::None if trial.is_anonymous => {
            Judgement::unclear("it got the same text without a login; the page may be public")
        }
        Offer::None => Judgement::exposed(
            "it got all that the original user got, and none of its own pages leads there",
        ),
        _ if trial.owner.is_named_in(trial.original.url.path()) => Judgement::unclear(format!(
            "it got the same page, but the application leads it there; {IF_MEANT}"
        )),
        _ => meant_for_it(trial),
    }
}

fn meant_for_it(trial: &Trial) -> Judgement {
    trial.nothing_gained(
        trial.answer,
        "the application itself leads it there, and nothing in it is known as the original user's",
    )
}

fn got_nothing(trial: &Trial, samples: &[&Answer], comparison: &Comparison) -> Judgement {
    let answer = trial.answer;
    let usual = samples[0];
    let ends_alike = answer.ends_like(usual);
    let is_offered = trial.familiar.offer(trial.original) != Offer::None;
    let is_same_kind = ends_alike && answer.media_type == usual.media_type;
    if !answer.is_whole || ends_alike && !usual.is_whole {
        return Judgement::unclear("an answer is too long or too damaged to be read to its end");
    }
    if is_same_kind
        && usual.opaque.is_some()
        && samples.iter().any(|sample| sample.opaque != usual.opaque)
    {
        return Judgement::unclear(
            "the file differs at every download, so its bytes cannot be compared",
        );
    }
    if answer.opaque.is_some() && usual.opaque.is_none() && answer.is_success() {
        return Judgement::unclear("it got a file that cannot be read as text");
    }
    if comparison.is_empty() && ends_alike && !is_offered {
        if usual.status == 101 {
            return Judgement::exposed(
                "it was let into the same WebSocket, which none of its own pages opens",
            );
        }
        if usual.is_empty_list() {
            return Judgement::unclear(
                "the original user's list is empty, so it shows nothing; add an item and try again",
            );
        }
        if trial.original.exchange.method == "HEAD" || has_only_changing_data(samples) {
            return Judgement::unclear(
                "it was answered alike, and the answer has nothing steady to compare",
            );
        }
    }
    let reason = match comparison.withheld(Prose) {
        0 if ends_alike => "the original holds nothing that it is not given elsewhere".into(),
        0 => "it was turned away".into(),
        withheld => format!("it lacks the original user's {withheld} own values"),
    };
    let mut judgement = trial.nothing_gained(usual, &reason);
    judgement.shows_login = is_same_kind && comparison.replaced > 1;
    judgement
}

/// As with a live reading, where every number is new each time.
fn has_only_changing_data(samples: &[&Answer]) -> bool {
    let [first, second, ..] = samples else {
        return false;
    };
    let later = second.keys();
    let data = || {
        first
            .values
            .all
            .iter()
            .filter(|value| value.weight == Weight::Data)
    };
    data().count() > 1 && data().all(|value| !later.contains(&value.key))
}
