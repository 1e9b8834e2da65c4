//! Which of a user's requests a review tries, and which rows were to be expected.

use std::collections::{BTreeMap, HashSet};

use sakshi_journal::{
    ProfileId, Seq,
    command::{Expected, Review},
    model::{LeftOut, Source},
};

use crate::{
    HistoryFilter, Result, Shown,
    verdict::{
        intent::Intent,
        visits::{Visit, Visits},
    },
};

#[derive(Default)]
pub struct Selection<'a> {
    /// The reads first, so that no write changes what they compare.
    pub tried: Vec<&'a Visit>,
    pub left_out: BTreeMap<LeftOut, usize>,
}

/// It takes what the context sent, and what its users sent through other clients or as replays,
/// before the review `began`.
pub fn select_for_review<'a>(
    shown: &Shown,
    visits: &'a Visits,
    review: &Review,
    began: Seq,
) -> Result<Selection<'a>> {
    let is_in_context = |visit: &Visit| {
        visit.exchange.context == Some(review.context_id) && visit.exchange.source != Source::Replay
    };
    let logins: HashSet<_> = visits
        .0
        .iter()
        .filter(|visit| is_in_context(visit))
        .filter_map(|visit| visit.login)
        .collect();
    let is_theirs = |visit: &&Visit| {
        let has_no_page = matches!(visit.exchange.source, Source::Client | Source::Replay);
        is_in_context(visit)
            || has_no_page
                && !visit.is_check
                && logins
                    .iter()
                    .any(|login| shown.is_same_user(Some(*login), visit.login))
    };
    let filter = HistoryFilter {
        host: review.host.clone(),
        method: review.method.clone(),
        path_contains: review.path_contains.clone(),
        ..HistoryFilter::default()
    };
    let mut selection = Selection::default();
    let mut seen = HashSet::new();
    // Of repeats, the newest is kept: an older answer may hold what has since been changed.
    for visit in visits
        .0
        .iter()
        .rev()
        .filter(|visit| visit.id().0 < began)
        .filter(is_theirs)
    {
        if shown
            .matching(visit.exchange.request.clone(), &filter)?
            .is_none()
        {
            continue;
        }
        let has_failed =
            visit.exchange.status.is_none_or(|status| status >= 400) && !visit.is_held();
        let reason = match visit.intent {
            Intent::Asset => LeftOut::Asset,
            _ if visit.exchange.method == "OPTIONS" => LeftOut::Asset,
            Intent::Login | Intent::Logout => LeftOut::LoginOrLogout,
            _ if has_failed => LeftOut::Failed,
            _ if !visit.has_credentials && visit.login.is_none() => LeftOut::NoCredentials,
            _ if !seen.insert((visit.key, visit.login)) => LeftOut::Repeat,
            Intent::Write | Intent::ReadByName if review.allow_state_change != Some(true) => {
                LeftOut::Write
            }
            _ => {
                selection.tried.push(visit);
                continue;
            }
        };
        *selection.left_out.entry(reason).or_default() += 1;
    }
    selection.tried.sort_by_key(|visit| {
        (
            visit.intent == Intent::Write,
            visit.happens_once,
            visit.id(),
        )
    });
    Ok(selection)
}

/// A pattern without a method covers every method. `*` stands for any text.
pub fn is_expected(
    expected: &[Expected],
    profile: Option<ProfileId>,
    method: &str,
    path: &str,
) -> bool {
    let covers = |pattern: &String| {
        let (wanted, pattern) = pattern
            .trim()
            .split_once(' ')
            .unwrap_or((method, pattern.trim()));
        let pattern = regex::escape(pattern.trim()).replace(r"\*", ".*");
        wanted.eq_ignore_ascii_case(method)
            && regex::Regex::new(&format!("^{pattern}$"))
                .is_ok_and(|pattern| pattern.is_match(path))
    };
    let own = expected
        .iter()
        .filter(|expected| expected.profile_id == profile);
    own.flat_map(|expected| &expected.paths).any(covers)
}
