//! The requests of one step, and how those of two runs differ.
//!
//! Which action a request is tied to can turn on timing. So a request that one run's step caused
//! counts as made by the other's if it was sent at all before that run's next step.

use std::{
    collections::{BTreeMap, HashMap},
    ops::RangeInclusive,
};

use sakshi_journal::{Event, ExchangeId, Kind, Seq};

use super::{
    Polling, Renaming,
    outcome::outcome_difference,
    request::{Ending, Request},
};
use crate::{
    Action, List, Record, Result, Shown,
    query::clipped,
    verdict::{answer::Answer, changes::is_sent_data, varying::steady_address},
};

const LINE_BYTES: usize = 300;

/// How a step's second run differs from its first. Each line is masked.
#[derive(Default)]
pub struct Differences {
    pub certain: Vec<String>,
    /// The target was too slow, or not there.
    pub undecided: Vec<String>,
}

/// A masked line for each message that was sent within a range of events.
pub fn sent_messages(
    record: &Record,
    shown: &Shown,
    range: RangeInclusive<Seq>,
) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for event in record.events(range)? {
        let event = event?;
        if let Kind::Message { exchange, .. } = event.kind
            && is_sent_data(record, &event)
        {
            let url = shown.exchange_url(&record.exchange(exchange)?)?;
            let text = shown.message(&event).gist();
            lines.push(format!(
                "a message to {}: {text}",
                url.split('?').next().unwrap_or_default()
            ));
        }
    }
    Ok(lines)
}

#[derive(Clone)]
pub struct Traffic(Vec<Request>);

impl Traffic {
    /// What is tied to the action, and whatever else its identity sent from then up to `until`.
    pub fn of(record: &Record, action: &Action, until: Seq) -> Result<Self> {
        let context = action
            .result
            .as_ref()
            .and_then(|result| result.page.as_ref())
            .map(|page| page.context_id);
        let is_own = |event: &Result<Event>| match event {
            Ok(Event {
                kind: Kind::Fetch { place, .. },
                ..
            }) => Some(place.context) == context,
            _ => true,
        };
        let meanwhile = record
            .list(List::Fetches, action.id.0..=until.max(action.id.0))?
            .filter(is_own);
        let events = record
            .about(action.id.0)?
            .chain(meanwhile)
            .map(|event| event.map(|event| (event.seq, event)));
        let events = events.collect::<Result<BTreeMap<_, _>>>()?;
        events
            .values()
            .filter_map(|event| Request::of(record, action, event).transpose())
            .collect::<Result<_>>()
            .map(Self)
    }

    pub fn ignoring(mut self, polling: &Polling) -> Self {
        for request in &mut self.0 {
            request.caused &= !polling
                .0
                .contains(&(request.method.clone(), request.route.clone()));
        }
        self
    }

    /// The same with this run's ids in its paths.
    pub fn renamed(&self, renaming: &Renaming) -> Self {
        let mut renamed = self.clone();
        for request in &mut renamed.0 {
            request.path = renaming.apply(&request.path);
            request.route = steady_address(&request.path);
        }
        renamed
    }

    /// The exchanges that are no assets, in order.
    pub fn exchanges(&self) -> impl Iterator<Item = ExchangeId> {
        self.0
            .iter()
            .filter(|request| !request.asset)
            .filter_map(|request| request.exchange)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each write's method and masked address.
    pub fn writes(&self, shown: &Shown) -> impl Iterator<Item = String> {
        let writes = self
            .0
            .iter()
            .filter(|request| request.is_write && request.ending != Ending::Blocked);
        writes.map(|write| {
            format!(
                "{} {}{}",
                write.method,
                write.origin,
                shown.url(&write.path)
            )
        })
    }

    fn required_requests(&self) -> impl Iterator<Item = &Request> {
        let is_required = |request: &&Request| request.caused && request.is_required();
        self.0.iter().filter(is_required)
    }

    /// How many requests the comparison holds the other run to.
    pub fn required(&self) -> usize {
        self.required_requests().count()
    }

    /// The last of those that reached the proxy.
    pub fn last_required(&self) -> Option<ExchangeId> {
        let required = self.required_requests();
        required.filter_map(|request| request.exchange).max()
    }

    /// How long after the step's start the last of those was answered.
    pub fn took_ms(&self) -> u64 {
        let required = self.required_requests();
        required
            .map(|request| request.ended_ms as u64)
            .max()
            .unwrap_or(0)
    }

    /// Whether `new` has made and got an answer to all that this one caused, the same answer or
    /// not.
    pub fn is_answered_by(&self, new: &Self) -> bool {
        let ended = |old: &Request, new: &Request| {
            old.is_repeated_by(new) || old.has_route_of(new) && new.ending != Ending::Unanswered
        };
        self.unmatched(new, ended)
            .iter()
            .all(|old| !old.is_required())
    }

    pub fn differences(&self, new: &Self, shown: &Shown) -> Differences {
        let mut appeared = new.unmatched(self, |new, old| old.is_repeated_by(new));
        let mut lines = Vec::new();
        let mut undecided = Vec::new();
        for old in self.unmatched(new, Request::is_repeated_by) {
            let instead = appeared
                .iter()
                .position(|new| old.has_route_of(new))
                .map(|at| appeared.remove(at));
            let instead = instead.or(new
                .0
                .iter()
                .find(|new| old.has_route_of(new) && old.ending != new.ending));
            let now = match instead.map(|new| new.ending) {
                Some(ending) if old.is_required() || matches!(ending, Ending::Status(_)) => {
                    ending.to_string()
                }
                None if old.is_required() => "not sent".into(),
                _ => continue,
            };
            let is_undecided = instead.is_some_and(|new| {
                matches!(
                    new.ending,
                    Ending::Unanswered | Ending::Unreachable | Ending::Status(502..=504)
                )
            });
            let list = if is_undecided {
                &mut undecided
            } else {
                &mut lines
            };
            list.push(format!(
                "{} {}: was {}, now {now}",
                old.method,
                shown.url(&old.path),
                old.ending
            ));
        }
        // A page may read more than it did, as from a cache that is now cold.
        let added = appeared
            .into_iter()
            .filter(|new| new.is_required() && (new.is_write || new.is_page));
        lines.extend(added.map(|new| {
            format!(
                "{} {}: was not sent, now {}",
                new.method,
                shown.url(&new.path),
                new.ending
            )
        }));
        lines.dedup();
        undecided.dedup();
        // What was to follow a slow answer is missing because of that.
        if !undecided.is_empty() {
            undecided.extend(lines.extract_if(.., |line| line.ends_with("now not sent")));
        }
        Differences {
            certain: lines,
            undecided,
        }
    }

    /// The requests that got the same status as before, and yet went otherwise.
    pub fn other_outcomes(
        &self,
        new: &Self,
        record: &Record,
        shown: &Shown,
        renaming: &Renaming,
    ) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        let mut has_written = false;
        let counterparts: HashMap<_, _> = self.counterparts(new).into_iter().collect();
        for old in self.0.iter().filter(|old| old.caused && old.is_required()) {
            let follows_write = old.is_write || has_written && (old.is_redirected || old.is_page);
            has_written |= old.is_write;
            let Some((then, now)) = old
                .exchange
                .and_then(|id| Some((id, *counterparts.get(&id)?)))
            else {
                continue;
            };
            let answer = |id| Answer::of(record, &record.exchange(id)?);
            if let Some((then, now)) = answer(then)?.zip(answer(now)?)
                && then.status == now.status
                && now.is_whole
                && let Some(difference) = outcome_difference(&then, &now, follows_write, renaming)
            {
                let line = format!(
                    "{} {}: its {} {}",
                    old.method,
                    shown.url(&old.path),
                    now.status,
                    shown.text(&difference)
                );
                lines.push(clipped(line, LINE_BYTES));
            }
        }
        Ok(lines)
    }

    /// The caused requests that have no like in `other`. Reads may be repeated freely; each write
    /// counts.
    fn unmatched(&self, other: &Self, alike: impl Fn(&Request, &Request) -> bool) -> Vec<&Request> {
        let mut free = Vec::from_iter(&other.0);
        let mut take = |own: &Request| {
            let found = free.iter().position(|theirs| alike(own, theirs));
            if let Some(at) = found.filter(|_| own.is_write) {
                free.remove(at);
            }
            found.is_some()
        };
        self.0
            .iter()
            .filter(|own| own.caused && !take(own))
            .collect()
    }

    /// Each exchange with the one that took its place.
    pub fn counterparts(&self, new: &Self) -> Vec<(ExchangeId, ExchangeId)> {
        let mut free = Vec::from_iter(&new.0);
        let pair = |old: &Request| {
            let exact = free
                .iter()
                .position(|new| old.has_route_of(new) && old.path == new.path);
            let at = exact.or_else(|| free.iter().position(|new| old.has_route_of(new)))?;
            old.exchange.zip(free.remove(at).exchange)
        };
        self.0.iter().filter_map(pair).collect()
    }
}
