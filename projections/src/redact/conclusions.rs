//! The list of changes and the sitemap. They are concluded from the true record, and masked here.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
};

use sakshi_journal::{ActionId, Event, ExchangeId, Kind, Seq, kind, model::Part};
use serde::Serialize;

use super::{Sender, Shown};
use crate::{
    Exchange, List, Result,
    query::{clipped, history::is_host},
    record::ALL,
    verdict::{
        answer::Answer,
        changes::{Change, changes, is_sent_data},
        coverage::{Coverage, Route},
        intent::Intent,
        outcome::Outcome,
        route::template,
        visits::{Visit, Visits, each_visit},
    },
};

const URL_BYTES: usize = 300;

/// A write that reached the target, or what one action sent over a WebSocket.
#[derive(Debug, Serialize)]
pub struct ChangeEntry {
    /// The request's history id, or `msg_` and the first message's event.
    pub change_id: String,
    #[serde(skip)]
    pub seq: Seq,
    pub ogma_history_id: ExchangeId,
    pub time: String,
    /// `WS` for messages.
    pub method: String,
    pub url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    pub status: Option<u16>,
    pub outcome: Outcome,
    #[serde(flatten)]
    pub sender: Sender,
    pub browser_action_id: Option<ActionId>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub created: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub messages: Option<usize>,
    /// What the first message says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    pub undone: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undone_how: Option<String>,
}

#[derive(Debug, Default)]
pub struct ChangeList {
    /// Oldest first.
    pub changes: Vec<ChangeEntry>,
    /// The paths of the POSTs that are left out only because they are named like reads.
    pub taken_as_reads: BTreeSet<String>,
}

#[derive(Debug, Serialize)]
pub struct Endpoint {
    pub origin: String,
    pub method: String,
    pub path: String,
    pub called_by: BTreeSet<String>,
    pub requests: usize,
    /// The newest of them.
    pub ogma_history_id: ExchangeId,
    /// Whether one of them was tried as another identity.
    pub reviewed: bool,
}

#[derive(Debug, Default)]
pub struct Sitemap {
    pub endpoints: Vec<Endpoint>,
    /// Each is an origin, a path and a method.
    pub never_followed: Vec<Route>,
}

/// What the list of changes and the sitemap need of the requests within a range of events.
pub(crate) struct Survey {
    range: RangeInclusive<Seq>,
    coverage: Coverage,
    writes: Visits,
}

impl Survey {
    /// Requests are added in order.
    pub fn add(&mut self, visit: Visit) {
        if self.range.contains(&visit.id().0) {
            self.coverage.add(&visit);
        }
        if visit.may_change() {
            self.writes.0.push(visit);
        }
    }
}

impl Shown {
    pub fn changes(&self) -> Result<ChangeList> {
        let mut writes = Visits::default();
        each_visit(&self.record, self, ALL, |visit| {
            writes.0.extend(visit.may_change().then_some(visit));
        })?;
        self.changes_of(&writes, &ALL)
    }

    /// Begins with the requests before the range, since a socket from then can carry a change.
    pub(crate) fn begin_survey(&self, range: &RangeInclusive<Seq>) -> Result<Survey> {
        let mut survey = Survey {
            range: range.clone(),
            coverage: Coverage::new(&self.record.at(*range.end()))?,
            writes: Visits::default(),
        };
        let before = 0..=range.start().saturating_sub(1);
        each_visit(&self.record, self, before, |visit| survey.add(visit))?;
        Ok(survey)
    }

    /// What a survey takes of an event.
    pub(crate) fn visit_of(&self, event: &Event) -> Result<Option<Visit>> {
        Visit::to_target(&self.record, self, event)
    }

    /// Ends with the requests after the range, since one of those can undo a change.
    pub(crate) fn end_survey(&self, mut survey: Survey) -> Result<(ChangeList, Sitemap)> {
        let range = survey.range.clone();
        let after = range.end().saturating_add(1)..=Seq::MAX;
        each_visit(&self.record, self, after, |visit| survey.add(visit))?;
        Ok((
            self.changes_of(&survey.writes, &range)?,
            self.up_to(*range.end())
                .sitemap_of(survey.coverage, None, None)?,
        ))
    }

    /// Whether it is a message from the client that is more than a sign of life.
    pub(crate) fn is_sent_data(&self, event: &Event) -> bool {
        is_sent_data(&self.record, event)
    }

    fn changes_of(&self, visits: &Visits, range: &RangeInclusive<Seq>) -> Result<ChangeList> {
        let mut marked = BTreeMap::new();
        for event in self.list(List::Undoings, ALL)? {
            let event = event?;
            if let Kind::ChangeUndone { change } = event.kind {
                marked.insert(change, self.payload::<kind::ChangeUndone>(&event)?);
            }
        }
        let entry = |change: Change| {
            let how = marked.get(&change.seq).cloned();
            self.change_entry(change, how)
        };
        Ok(ChangeList {
            changes: changes(&self.record, visits, range)?
                .into_iter()
                .map(entry)
                .collect::<Result<_>>()?,
            taken_as_reads: visits
                .0
                .iter()
                .filter(|visit| visit.intent == Intent::ReadByName && !visit.is_check)
                .map(|visit| clipped(self.url(&template(visit.url.path())), URL_BYTES))
                .collect(),
        })
    }

    fn change_entry(&self, change: Change, marked: Option<String>) -> Result<ChangeEntry> {
        let exchange = &change.visit.exchange;
        let first = change.messages.first();
        let undone_how = marked.or(change.deleted_by.map(|id| format!("deleted by {id}")));
        let mut created: Vec<_> = change
            .created
            .iter()
            .map(|object| self.text(&format!("{} {}", object.kind, object.id)))
            .collect();
        created.dedup();
        Ok(ChangeEntry {
            change_id: first.map_or(exchange.id.to_string(), |message| {
                format!("msg_{}", message.seq)
            }),
            seq: change.seq,
            ogma_history_id: exchange.id,
            time: first.unwrap_or(&exchange.request).time.to_string(),
            method: first.map_or(exchange.method.clone(), |_| "WS".into()),
            url: clipped(self.exchange_url(exchange)?, URL_BYTES),
            operation: change
                .visit
                .operation
                .as_deref()
                .map(|name| self.text(name)),
            status: exchange.status,
            outcome: change.outcome,
            sender: self.sender(&exchange.request)?,
            browser_action_id: change.action,
            created,
            messages: first.map(|_| change.messages.len()),
            message: first.map(|message| self.message(message).gist()),
            undone: undone_how.is_some(),
            undone_how: undone_how.filter(|how| !how.is_empty()),
        })
    }

    /// The values of an answer once it is masked. Only these may be quoted, or searched for on the
    /// agent's word, which could otherwise test guesses at a credential.
    pub fn masked_answer(&self, id: ExchangeId) -> Result<Answer> {
        const READ_BYTES: usize = 8 << 20;
        let exchange = self.exchange(id)?;
        let headers = self.heads(&exchange)?.response_headers();
        let body = self
            .body(&exchange, Part::Response)?
            .bytes_from(0, READ_BYTES);
        let mut answer = Answer::new(exchange.status.unwrap_or_default(), &headers, &body);
        for message in self.messages(id, ALL)? {
            answer
                .values
                .read("", &message?.content.bytes_from(0, READ_BYTES));
        }
        Ok(answer)
    }

    /// The name of a request's GraphQL operation.
    pub(crate) fn operation_of(&self, exchange: &Exchange) -> Result<Option<String>> {
        let visit = Visit::of(&self.record, self, exchange.clone())?;
        Ok(visit
            .and_then(|visit| visit.operation)
            .map(|name| self.text(&name)))
    }

    /// `host` and `path_contains` are as in a search of the history.
    pub fn sitemap(&self, host: Option<&str>, path_contains: Option<&str>) -> Result<Sitemap> {
        let mut coverage = Coverage::new(&self.record)?;
        each_visit(&self.record, self, ALL, |visit| coverage.add(&visit))?;
        self.sitemap_of(coverage, host, path_contains)
    }

    fn sitemap_of(
        &self,
        coverage: Coverage,
        host: Option<&str>,
        path_contains: Option<&str>,
    ) -> Result<Sitemap> {
        let never_followed = coverage.never_followed(&self.record)?;
        let shown_route = |(origin, path, method): Route| {
            let path = clipped(self.url(&path), URL_BYTES);
            let is_wanted = host.is_none_or(|host| is_host(&origin, &host.to_ascii_lowercase()))
                && path_contains
                    .is_none_or(|part| path.to_lowercase().contains(&part.to_lowercase()));
            is_wanted.then_some((origin, path, method))
        };
        let mut sitemap = Sitemap::default();
        for (route, calls) in coverage.called {
            let Some((origin, path, method)) = shown_route(route) else {
                continue;
            };
            sitemap.endpoints.push(Endpoint {
                origin,
                method,
                path,
                called_by: calls
                    .logins
                    .iter()
                    .filter_map(|login| self.name_of(*login))
                    .collect(),
                requests: calls.count,
                ogma_history_id: calls.newest,
                reviewed: calls.is_reviewed,
            });
        }
        sitemap.never_followed = never_followed.into_iter().filter_map(shown_route).collect();
        Ok(sitemap)
    }
}
