//! Judging a write by its effect, as the original user reads it back.

use sakshi_journal::model::Access;

use super::{
    IF_MEANT, Judgement, NO_CREDENTIALS, Trial,
    effect::{Effect, ReadBack, is_related, shows_fields, shows_object, would_add_to},
    familiar::{Offer, written_values},
    private::{Comparison, Strength},
    public::Publicity,
    read::{ReadTrial, by_markers, judge_read},
};
use crate::verdict::{answer::Answer, intent::Intent};

pub struct WriteTrial<'a> {
    pub trial: Trial<'a>,
    pub read_backs: &'a [ReadBack<'a>],
    /// An earlier row has made the change already.
    pub was_made: bool,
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
        return Judgement::unclear(NO_CREDENTIALS);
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
    let is_sent_to_login = trial
        .recorded
        .is_some_and(|usual| trial.answer.asks_for_login(usual));
    let was_accepted = trial.answer.is_success() && !is_sent_to_login;
    let mut doubt = None;
    for read in write.read_backs.iter().filter(|read| read.is_sound()) {
        let Effect { written, other } = read.effect(written);
        let place = read
            .after
            .exchange
            .map(|id| id.to_string())
            .unwrap_or_default();
        let is_sure = !written.is_empty()
            || is_related(read.visit, trial.original) && (was_accepted || read.after.is_refusal());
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
            let reason =
                format!("its write shows in {place}, but it is offered this write; {IF_MEANT}");
            return Some(Judgement::unclear(reason).quoting(quotes));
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
    let mut sound = write.read_backs.iter().filter(|read| read.is_sound());
    let is_still_there = sound.clone().any(|read| shows_object(read, trial.original));
    let unchanged = |reason: &str| Judgement {
        withheld: usize::from(is_still_there || !trial.names_object()),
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
    if trial.original.happens_once && !is_still_there && !write.read_backs.is_empty() {
        return Judgement::unclear(
            "no read of the original user's shows that the object is still there",
        );
    }
    let says_forbidden = status == 403 || answer.asks_for_login(usual) || answer.values.is_refusal;
    if says_forbidden || answer.is_refusal() && is_still_there {
        return refused;
    }
    // A repeat that is turned down may be only a duplicate, so it must be answered as before.
    let would_show = match is_first {
        true => {
            let is_visible = trial.original.happens_once
                || answer.values.complains()
                || sound.any(|read| shows_fields(read, trial));
            is_still_there && answer.is_success() && is_visible
        }
        false => {
            answer.ends_like(usual)
                && answer.values.signals == usual.values.signals
                && answer.sibling_of(usual, &trial.original.url).is_none()
                && sound.any(|read| would_add_to(read, trial, written))
        }
    };
    if would_show {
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
