//! The place in a recording, and the choice of each answer.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
    sync::Arc,
};

use sakshi_journal::{
    ContextId, Seq, Time,
    model::{Header, RequestHead},
};

use super::{
    Fit, Recording, Remarks, Reply,
    likeness::{Comparison, Renames, Said},
    recording::{Identity, Recorded, plain_url},
};
use crate::{
    ExchangeState, Record, Result,
    credentials::LoginId,
    fields::{Syntax, splice},
};

/// An answer may vary with these, but they say nothing of what is asked for.
const IGNORED_HEADERS: [&str; 7] = [
    "accept",
    "accept-encoding",
    "accept-language",
    "authorization",
    "cookie",
    "origin",
    "user-agent",
];

/// A request of the page that is being played.
pub struct Asking<'a> {
    /// The context of this run.
    pub context: ContextId,
    pub head: &'a RequestHead,
    pub body: &'a [u8],
    /// On the page's clock.
    pub time: Time,
}

pub enum Choice {
    Answer(Reply),
    /// The record holds its answer at a later step, if at all. Ask again then.
    NotYet,
    Miss(Fit),
}

#[derive(Default)]
pub struct Player {
    pub(super) recording: Arc<Recording>,
    /// The events of the trace.
    trace: Range<Seq>,
    /// The events from this step's start to the next one's.
    pub(super) step: Range<Seq>,
    step_context: Option<ContextId>,
    /// No further step will come.
    pub(super) is_stopped: bool,
    /// News waits for the step's changes that came before it.
    pub waits_for_changes: bool,
    /// For each context of this run, the recorded one.
    contexts: HashMap<ContextId, ContextId>,
    pub(super) played: HashSet<Seq>,
    /// For each recorded context, its last request and its last page that were played in turn.
    last_request: HashMap<ContextId, Seq>,
    last_page: HashMap<ContextId, Seq>,
    last_write: Seq,
    pub(super) renames: Renames,
    pub remarks: Remarks,
}

/// A recorded request that is alike to the one that is asked.
struct Match<'a> {
    recorded: &'a Recorded,
    /// Absent if they are the same.
    differences: Option<Renames>,
}

enum Pick {
    /// It is the next in the record.
    InTurn(usize),
    /// It was recorded at another moment, and may be given any number of times.
    OutOfTurn(usize),
    NotYet,
    Miss(Fit),
}

impl Player {
    pub fn new(recording: Recording, trace: Range<Seq>) -> Self {
        Self {
            recording: Arc::new(recording),
            step: trace.start..trace.start,
            trace,
            ..Self::default()
        }
    }

    /// `context` is the recorded one in which the step acts.
    pub fn begin_step(&mut self, step: Range<Seq>, context: Option<ContextId>) {
        self.step = step;
        self.step_context = context;
        self.waits_for_changes = true;
    }

    /// Stays at the end of this step.
    pub fn stop(&mut self) {
        self.step.start = self.step.end;
        self.is_stopped = true;
    }

    pub fn step(&self) -> Range<Seq> {
        self.step.clone()
    }

    /// News that was recorded before this event may be passed on.
    pub fn horizon(&self) -> Seq {
        let mut changes = self.recording.changes_by_pages.range(self.step());
        let awaited = changes.find(|seq| self.waits_for_changes && !self.played.contains(seq));
        awaited.copied().unwrap_or(self.step.end)
    }

    /// The user whose pages the step's context is given at an origin.
    pub fn user_at(&self, origin: &str) -> Option<LoginId> {
        match self.identity(self.step_context?, origin) {
            Identity::User(login) => Some(login),
            Identity::Visitor(_) => None,
        }
    }

    /// How far a context has come.
    fn position(&self, context: ContextId) -> Seq {
        let played = self.last_request.get(&context).map_or(0, |seq| seq + 1);
        played.max(self.step.start).max(self.last_write)
    }

    fn identity(&self, context: ContextId, origin: &str) -> Identity {
        self.recording
            .identity_at(context, origin, self.position(context))
    }

    pub fn choose(&mut self, record: &Record, asking: &Asking) -> Result<Choice> {
        // A context sends its first request in a step of its own.
        let context = self.step_context.unwrap_or(asking.context);
        let context = *self.contexts.entry(asking.context).or_insert(context);
        let recording = self.recording.clone();
        let mut matches = Vec::new();
        let mut is_of_others = false;
        for recorded in recording.shaped_like(&asking.head.method, &asking.head.url) {
            match self.compare(record, recorded, asking)? {
                Some(found) if self.is_own(recorded, context) => matches.push(found),
                Some(_) => is_of_others = true,
                None => {}
            }
        }
        if matches.iter().any(|found| !found.recorded.is_abandoned()) {
            matches.retain(|found| found.recorded.is_write || !found.recorded.is_abandoned());
        }
        let pick = match matches.first() {
            None if is_of_others => Pick::Miss(Fit::OnlyForOthers),
            None => Pick::Miss(Fit::NotRecorded),
            Some(first) if first.recorded.is_write => self.pick_write(&matches, context),
            Some(_) => self.pick_read(&matches, context),
        };
        let (at, is_in_turn) = match pick {
            Pick::InTurn(at) => (at, true),
            Pick::OutOfTurn(at) => (at, false),
            Pick::NotYet => return Ok(Choice::NotYet),
            Pick::Miss(fit) => return Ok(self.miss(asking, fit)),
        };
        let Match {
            recorded,
            differences,
        } = matches.swap_remove(at);
        let since = recorded.seq() + 1..self.position(context);
        let is_outdated = !(is_in_turn || recorded.is_asset || recorded.brings_news)
            && recording.last_change(since).is_some();
        let fit = match is_outdated {
            true => Some(Fit::Outdated(recorded.exchange.id)),
            false => differences
                .is_some()
                .then_some(Fit::MadeUpValues(recorded.exchange.id)),
        };
        self.renames
            .learn(differences.unwrap_or_default(), &recording.given);
        let Some(reply) = self.reply(record, recorded, asking.head)? else {
            return Ok(self.miss(asking, Fit::NotRecorded));
        };
        if is_in_turn || recorded.brings_news {
            self.mark_played(recorded, is_in_turn);
        }
        self.remarks.add(&asking.head.method, &asking.head.url, fit);
        Ok(Choice::Answer(reply))
    }

    fn miss(&mut self, asking: &Asking, fit: Fit) -> Choice {
        self.remarks
            .add(&asking.head.method, &asking.head.url, Some(fit));
        Choice::Miss(fit)
    }

    fn mark_played(&mut self, recorded: &Recorded, is_in_turn: bool) {
        let seq = recorded.seq();
        self.played.insert(seq);
        if !is_in_turn {
            return;
        }
        let last = self.last_request.entry(recorded.context).or_default();
        *last = seq.max(*last);
        if recorded.is_page {
            self.last_page.insert(recorded.context, seq);
        }
        if recorded.is_write {
            self.last_write = self.last_write.max(seq + 1);
        }
    }

    /// Whether it was recorded for the identity that asks.
    fn is_own(&self, recorded: &Recorded, context: ContextId) -> bool {
        let is_of_context = recorded.context == context;
        is_of_context && (recorded.is_asset || self.step.contains(&recorded.seq()))
            || recorded.identity == self.identity(context, &recorded.exchange.origin)
    }

    fn compare<'a>(
        &self,
        record: &Record,
        recorded: &'a Recorded,
        asking: &Asking,
    ) -> Result<Option<Match<'a>>> {
        let comparison = Comparison {
            given: &self.recording.given,
            renames: &self.renames,
        };
        let differences = |old: &[u8], new: &[u8]| {
            let old = Said {
                text: old,
                time: recorded.exchange.request.time,
            };
            let new = Said {
                text: new,
                time: asking.time,
            };
            comparison.differences(old, recorded.seq(), new)
        };
        let (old_url, new_url) = (plain_url(&recorded.url), plain_url(&asking.head.url));
        if old_url != new_url && differences(&old_url, &new_url).is_none() {
            return Ok(None);
        }
        let heads = record.heads(&recorded.exchange)?;
        let head = heads.request.clone();
        if !asks_for_same_form(&head, asking.head, &heads.response_headers()) {
            return Ok(None);
        }
        let old_body = plain_body(&head, &record.stored_request_body(&recorded.exchange)?);
        let new_body = plain_body(asking.head, asking.body);
        if recorded.url == asking.head.url && old_body == new_body {
            return Ok(Some(Match {
                recorded,
                differences: None,
            }));
        }
        let old = [old_url, old_body].join(&b'\n');
        let new = [new_url, new_body].join(&b'\n');
        Ok(differences(&old, &new).map(|differences| Match {
            recorded,
            differences: Some(differences),
        }))
    }

    /// A write is answered once, and only by its own context's record in the trace.
    fn pick_write(&self, matches: &[Match], context: ContextId) -> Pick {
        let unplayed = |within: Range<Seq>| {
            matches.iter().position(|Match { recorded, .. }| {
                recorded.context == context
                    && within.contains(&recorded.seq())
                    && !self.played.contains(&recorded.seq())
            })
        };
        match unplayed(self.step()).or_else(|| unplayed(self.trace.start..self.step.start)) {
            Some(at) => Pick::InTurn(at),
            None if !self.is_stopped && unplayed(self.trace.clone()).is_some() => Pick::NotYet,
            None => Pick::Miss(Fit::NewWrite),
        }
    }

    /// The next answer since the last change and the page's load, or else the newest before now.
    fn pick_read(&self, matches: &[Match], context: ContextId) -> Pick {
        let now = self.position(context);
        let page_load = self.last_page.get(&context).copied().unwrap_or_default();
        let last_change = self.recording.last_change(0..now).unwrap_or_default();
        let floor = self.trace.start.max(page_load).max(last_change);
        let is_due = |recorded: &Recorded| {
            let from = if recorded.brings_news {
                page_load.max(self.trace.start)
            } else {
                floor
            };
            recorded.context == context
                && (from..self.step.end).contains(&recorded.seq())
                && !self.played.contains(&recorded.seq())
                && !self.is_stopped
        };
        let find = |wanted: &dyn Fn(&Recorded) -> bool| {
            matches.iter().position(|found| wanted(found.recorded))
        };
        let is_of_step = |recorded: &Recorded| {
            (recorded.is_caused || recorded.is_page) && recorded.seq() >= self.step.start
        };
        let horizon = self.horizon();
        let next = find(&|recorded| is_due(recorded) && is_of_step(recorded))
            .or_else(|| find(&|recorded| is_due(recorded) && recorded.seq() < horizon));
        if let Some(at) = next {
            return Pick::InTurn(at);
        }
        let newest = matches.iter().rposition(|found| found.recorded.seq() < now);
        // To give a page the same news again would make them up.
        let is_spent = |at: &usize| {
            let recorded = matches[*at].recorded;
            let has_ended = recorded.exchange.state() == ExchangeState::Complete
                && !recorded.exchange.is_web_socket();
            recorded.brings_news && has_ended && self.played.contains(&recorded.seq())
        };
        let is_current = |at: &usize| {
            let recorded = matches[*at].recorded;
            let between = recorded.seq().min(now)..recorded.seq().max(now);
            recorded.is_asset || self.recording.last_change(between).is_none()
        };
        let repeatable = newest.filter(|at| !is_spent(at));
        if let Some(at) = repeatable.filter(is_current) {
            return Pick::OutOfTurn(at);
        }
        if let Some(at) = find(&is_due) {
            return Pick::InTurn(at);
        }
        if newest.is_some() && repeatable.is_none() {
            return Pick::NotYet;
        }
        let later = find(&|recorded| recorded.seq() >= now);
        if let Some(at) = later.filter(is_current).or(repeatable) {
            return Pick::OutOfTurn(at);
        }
        let is_coming =
            |recorded: &Recorded| recorded.context == context && recorded.seq() < self.trace.end;
        match find(&is_coming) {
            Some(_) if !self.is_stopped => Pick::NotYet,
            _ => Pick::Miss(Fit::OnlyAfterChange),
        }
    }
}

/// One URL can give a page or its data, and the whole or a part.
fn asks_for_same_form(old: &RequestHead, new: &RequestHead, answer: &[Header]) -> bool {
    let wanted_type = |head: &RequestHead| {
        let accepted = Header::find(&head.headers, "accept").unwrap_or_default();
        let first = accepted.split([',', ';']).next().unwrap_or_default();
        first.split('/').next().unwrap_or_default().to_owned()
    };
    let varied = answer.iter().filter(|header| header.is("vary"));
    let varied: Vec<_> = varied.map(|header| header.text().to_lowercase()).collect();
    let names = varied
        .iter()
        .flat_map(|line| line.split(',').map(str::trim));
    wanted_type(old) == wanted_type(new)
        && names
            .chain(["range"])
            .filter(|name| !IGNORED_HEADERS.contains(name))
            .all(|name| Header::find(&old.headers, name) == Header::find(&new.headers, name))
}

/// A body without a form's escapes, or an upload's random boundary.
fn plain_body(head: &RequestHead, body: &[u8]) -> Vec<u8> {
    match Syntax::of_request(head, body) {
        Some(Syntax::Form) => percent_encoding::percent_decode(body).collect(),
        Some(Syntax::Multipart { boundary }) => {
            let starts = memchr::memmem::find_iter(body, &boundary);
            let cuts = starts.map(|start| (start..start + boundary.len(), Vec::new()));
            splice(body, cuts.collect())
        }
        _ => body.into(),
    }
}
