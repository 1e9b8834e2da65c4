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
        changes::{Change, Outcome, changes, is_sent_data},
        coverage::{Route, coverage},
        intent::Intent,
        route::template,
        visits::{Visit, Visits},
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

impl Shown {
    pub fn changes(&self) -> Result<ChangeList> {
        self.changes_of(&Visits::of(&self.record, self)?, &ALL)
    }

    /// Both for a range of events, from one reading of the traffic.
    pub(crate) fn changes_and_sitemap(
        &self,
        range: &RangeInclusive<Seq>,
    ) -> Result<(ChangeList, Sitemap)> {
        let mut visits = Visits::of(&self.record, self)?;
        let changes = self.changes_of(&visits, range)?;
        visits.0.retain(|visit| range.contains(&visit.id().0));
        let sitemap = self.up_to(*range.end()).sitemap_of(&visits, None, None)?;
        Ok((changes, sitemap))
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
        self.sitemap_of(&Visits::of(&self.record, self)?, host, path_contains)
    }

    fn sitemap_of(
        &self,
        visits: &Visits,
        host: Option<&str>,
        path_contains: Option<&str>,
    ) -> Result<Sitemap> {
        let coverage = coverage(&self.record, visits)?;
        let shown_route = |(origin, path, method): Route| {
            let path = clipped(self.url(&path), URL_BYTES);
            let is_wanted = host.is_none_or(|host| is_host(&origin, &host.to_ascii_lowercase()))
                && path_contains
                    .is_none_or(|part| path.to_lowercase().contains(&part.to_lowercase()));
            is_wanted.then_some((origin, path, method))
        };
        let mut sitemap = Sitemap::default();
        for (route, calls) in coverage.called {
            let (Some((origin, path, method)), Some(newest)) = (shown_route(route), calls.last())
            else {
                continue;
            };
            let caller = |login: Option<_>| login.and_then(|login| self.name_of(login));
            sitemap.endpoints.push(Endpoint {
                origin,
                method,
                path,
                called_by: calls
                    .iter()
                    .filter_map(|visit| caller(visit.login))
                    .collect(),
                requests: calls.len(),
                ogma_history_id: newest.id(),
                reviewed: calls
                    .iter()
                    .any(|visit| coverage.reviewed.contains(&visit.id())),
            });
        }
        sitemap.never_followed = coverage
            .never_followed
            .into_iter()
            .filter_map(shown_route)
            .collect();
        Ok(sitemap)
    }
}
