//! Judging a read by the data that it gave.

use sakshi_journal::model::Access;

use super::{
    Judgement, Trial,
    familiar::{Offer, Publicity},
    private::{
        Comparison,
        Strength::{Distinctive, Field, Prose},
    },
};
use crate::verdict::answer::{Answer, Weight};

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

pub fn judge_read(
    ReadTrial {
        trial,
        controls,
        publicity,
    }: &ReadTrial,
) -> Judgement {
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
    let mut comparison = Comparison::of(trial, &samples);
    if let Some(exposed) = by_markers(trial, &samples) {
        return exposed;
    }
    if trial.doubts.had_no_credentials {
        return Judgement::unclear(
            "the original carried no credential that Sakshi knows, so nothing was swapped",
        );
    }
    let had_data = |recorded| {
        let then = Comparison::of(trial, &[recorded]);
        then.given(Field).count() + then.withheld(Field) > 0
    };
    let has_data = comparison.given(Field).count() + comparison.withheld(Field) > 0;
    let is_gone = has_controls && !has_data && recorded.is_some_and(had_data);
    if is_gone {
        // Either the data has changed, or only a token in it has. Today's is still the user's.
        comparison = Comparison::of(trial, &samples[..controls.len()]);
    }
    let mut judgement = match reading(trial, usual, &comparison) {
        Reading::Data | Reading::WholePage if *publicity == Publicity::Possibly => {
            Judgement::unclear("it is given without a login too, and is part of a public page; say in `expected` if that is meant").quoting(comparison.quotes(Prose))
        }
        Reading::Data => got_data(trial, &comparison),
        _ if !has_controls && !controls.is_empty() => Judgement::unclear(format!(
            "the original user now gets a {} too; their login has ended, or the object is gone",
            controls[0].status
        )),
        Reading::WholePage | Reading::Doubtful if is_gone => {
            Judgement::unclear("the original user no longer gets what they got then")
        }
        Reading::WholePage | Reading::Doubtful if *publicity == Publicity::Linked => meant_for_it(trial),
        Reading::WholePage => got_page(trial).quoting(comparison.quotes(Prose)),
        Reading::Doubtful if trial.familiar.offer(trial.original) == Offer::None || trial.names_object() => {
            Judgement::unclear("it got some of the same values, which may be the original user's or everyone's; `markers` can decide")
                .quoting(comparison.quotes(Prose))
        }
        Reading::Doubtful | Reading::Nothing => got_nothing(trial, &samples, &comparison),
    };
    let still_given: Vec<_> = trial
        .earlier
        .iter()
        .filter(|value| trial.answer.holds(value))
        .collect();
    if judgement.access != Access::Exposed
        && trial.answer.ends_like(usual)
        && 2 * still_given.len() > trial.earlier.len()
    {
        let quotes = still_given
            .into_iter()
            .map(|value| [value.clone(), value.clone()]);
        return Judgement::exposed("it still gets what it got before").quoting(quotes.collect());
    }
    let is_still_there =
        trial.earlier.is_empty() || trial.earlier.iter().any(|value| usual.holds(value));
    if !is_gone && is_still_there && comparison.given(Field).next().is_none() {
        judgement.withheld = comparison.withheld(Prose);
    }
    judgement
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
    let distinctive = comparison.given(Distinctive).count();
    let fields = comparison.given(Field).count();
    let all = comparison.given(Prose).count();
    let is_owned = comparison.given(Distinctive).any(|value| value.is_owned);
    let ends_alike = trial.answer.ends_like(usual);
    if fields > 0 {
        // Two users' own records also have values in common, such as their office.
        let outweighs = comparison.replaced == 0 || distinctive >= comparison.replaced;
        let is_hidden = comparison.given(Field).all(|value| value.is_hidden);
        let stands_alone = (distinctive == 0 || is_hidden && !ends_alike)
            && comparison.withheld(Field) > 4 * fields;
        return if is_owned || outweighs && !stands_alone {
            Reading::Data
        } else {
            Reading::Doubtful
        };
    }
    if !ends_alike || all == 0 {
        Reading::Nothing
    } else if comparison.withheld(Prose) == 0 {
        Reading::WholePage
    } else if comparison.replaced > 0 {
        Reading::Nothing
    } else if comparison.withheld(Field) == 0
        || trial.names_object() && all > 2 * comparison.withheld(Prose)
    {
        Reading::Doubtful
    } else {
        Reading::Nothing
    }
}

fn got_data(trial: &Trial, comparison: &Comparison) -> Judgement {
    let given = comparison.given(Field).count();
    let is_owned = comparison.given(Field).any(|value| value.is_owned)
        || trial.owner.is_named_in(trial.original.url.path());
    let is_file = trial.answer.opaque.is_some();
    let judgement = match trial.familiar.offer(trial.original) {
        Offer::None if is_file => Judgement::exposed("it got the same file, byte for byte"),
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
        Offer::Linked | Offer::Asked => Judgement::unclear(
            "it got the same data, but the application itself leads it there; say in `expected` if that is meant",
        ),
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
        _ if trial.owner.is_named_in(trial.original.url.path()) => Judgement::unclear(
            "it got the same page, but the application itself leads it there; say in `expected` if that is meant",
        ),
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
