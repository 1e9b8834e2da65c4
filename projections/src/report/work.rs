//! What was tested, as whom and under which terms, and where the record was cut short.

use std::collections::BTreeMap;

use sakshi_journal::{ActionId, Code, Event, ExchangeId, Id, Kind, Time, kind, model::Decision};
use serde::Serialize;

use super::ReportModel;
use crate::{Result, Terms};

#[derive(Default, Serialize)]
pub struct Work {
    /// The times of the first and the last request or message that was let through.
    pub tested: Option<[String; 2]>,
    /// The busiest first.
    pub hosts: Vec<Host>,
    /// In the order of their first appearance.
    pub identities: Vec<IdentityWork>,
    /// Each time that they changed.
    pub terms: Vec<TermsInForce>,
    /// Each pause, approval and the like, in order.
    pub interventions: Vec<Intervention>,
    /// The actions that a crash cut short, or that have no outcome.
    pub unfinished: Vec<ActionId>,
    /// The last recorded moment of each server that did not stop in good order.
    pub killed_at: Vec<String>,
    /// The events end while a server was running.
    pub has_open_end: bool,
}

#[derive(Serialize)]
pub struct Host {
    pub origin: String,
    /// The path that a rule excludes, on a host that may be in scope.
    pub path: Option<String>,
    pub decision: Decision,
    pub is_blocked: bool,
    pub requests: usize,
    /// Those of them that were held back, or found no connection.
    pub undelivered: usize,
    /// Over WebSockets, in both directions.
    pub messages: usize,
}

#[derive(Default, Serialize)]
pub struct IdentityWork {
    pub name: String,
    pub actions: usize,
    pub requests: usize,
}

#[derive(Serialize)]
pub struct TermsInForce {
    pub since: String,
    pub facts: Vec<Fact>,
}

#[derive(Serialize)]
pub struct Intervention {
    pub time: String,
    pub text: String,
}

/// A name and its value.
pub type Fact = (&'static str, String);

pub(super) fn facts_of(terms: &Terms) -> Vec<Fact> {
    let Terms {
        scope, permissions, ..
    } = terms;
    let sending = match permissions.send_requests {
        true => "drive the browser and send requests",
        false => "only read the record",
    };
    let mut allowed = vec![sending];
    allowed.extend(permissions.run_scripts.then_some("run its own scripts"));
    allowed.extend(permissions.reveal_credentials.then_some("see credentials"));
    let included = match &scope.include[..] {
        [] => "loopback only".into(),
        rules => rules.join(", "),
    };
    let mut facts = vec![
        ("Scope", included),
        ("Excluded", scope.exclude.join(", ")),
        ("Third parties", scope.allow_hosts.join(", ")),
        ("Writes need approval", scope.approve_writes.join(", ")),
        ("Testing windows", scope.windows.join("; ")),
        ("The agent may", allowed.join("; ")),
    ];
    facts.retain(|(_, value)| !value.is_empty());
    facts
}

/// The work so far, as the events are read in order.
pub(super) struct Tally {
    work: Work,
    hosts: BTreeMap<(String, Option<String>, Decision), Host>,
    tested: Option<[Time; 2]>,
    /// The last moment of the server that is running.
    running: Option<Time>,
}

/// What one event adds to the work.
#[derive(Default)]
pub(super) struct Counts {
    identity: Option<String>,
    host: Option<Host>,
    /// It is a request or a message that was let through.
    is_traffic: bool,
    is_unfinished: bool,
    intervention: Option<String>,
}

impl Tally {
    pub fn add(&mut self, event: &Event, counts: Counts) {
        let work = &mut self.work;
        match (&event.kind, counts.identity) {
            (Kind::Started { .. }, _) => {
                let killed = self.running.replace(event.time);
                work.killed_at.extend(killed.map(|time| time.to_string()));
            }
            (Kind::Stopped {}, _) => self.running = None,
            (Kind::Command { .. }, Some(name)) => work.identity(name).actions += 1,
            (Kind::Request { .. }, Some(name)) => work.identity(name).requests += 1,
            _ => {}
        }
        work.unfinished
            .extend(counts.is_unfinished.then_some(ActionId(event.seq)));
        work.interventions
            .extend(counts.intervention.map(|text| Intervention {
                time: event.time.to_string(),
                text,
            }));
        if let Some(host) = counts.host {
            let known = self
                .hosts
                .entry((host.origin.clone(), host.path.clone(), host.decision));
            known
                .and_modify(|known| {
                    known.requests += host.requests;
                    known.undelivered += host.undelivered;
                    known.messages += host.messages;
                })
                .or_insert(host);
        }
        if counts.is_traffic {
            self.tested.get_or_insert([event.time; 2])[1] = event.time;
        }
        if self.running.is_some() && !is_by_another_process(&event.kind) {
            self.running = Some(event.time);
        }
    }
}

impl ReportModel<'_> {
    pub(super) fn begin_tally(&self) -> Result<Tally> {
        let mut work = Work::default();
        for start in self.shown.terms_for(&self.range)? {
            let start = start?;
            let facts = facts_of(&self.shown.terms_of(&start)?.unwrap_or_default());
            if work.terms.last().is_none_or(|last| last.facts != facts) {
                let since = start.time.to_string();
                work.terms.push(TermsInForce { since, facts });
            }
        }
        Ok(Tally {
            work,
            hosts: BTreeMap::new(),
            tested: None,
            // A trace begins while a server runs.
            running: self.trace.map(|_| Time(0)),
        })
    }

    pub(super) fn end_tally(&self, tally: Tally) -> Result<Work> {
        let trace_stop = self.trace.map(|id| self.shown.trace_stop(id)).transpose()?;
        let mut hosts: Vec<_> = tally.hosts.into_values().collect();
        hosts.sort_by_key(|host| std::cmp::Reverse(host.requests));
        Ok(Work {
            has_open_end: tally.running.is_some() && trace_stop.flatten().is_none(),
            tested: tally.tested.map(|times| times.map(|time| time.to_string())),
            hosts,
            ..tally.work
        })
    }

    pub(super) fn counts_of(&self, event: &Event) -> Result<Counts> {
        let mut counts = Counts::default();
        match event.kind {
            Kind::Command { .. } => {
                let outcome = self.shown.outcome_of(ActionId(event.seq))?;
                counts.identity = self.identity_of(event)?;
                counts.is_unfinished = outcome.is_none_or(|outcome| {
                    matches!(
                        outcome.kind,
                        Kind::Outcome {
                            code: Some(Code::Interrupted),
                            ..
                        }
                    )
                });
            }
            Kind::Request { .. } => {
                let exchange = self.shown.exchange_of(event.clone())?;
                counts.identity = self.identity_of(event)?;
                counts.is_traffic = !exchange.was_withheld();
                counts.host = Some(Host {
                    requests: 1,
                    undelivered: usize::from(
                        exchange.decision.passes() && exchange.is_undelivered(),
                    ),
                    ..self.host_of(event)?
                });
            }
            Kind::Message { exchange, .. } => {
                counts.is_traffic = true;
                counts.host = Some(Host {
                    messages: 1,
                    ..self.host_of(&self.shown.known(exchange.0)?)?
                });
            }
            Kind::ApprovalAsked { exchange, .. } => {
                counts.intervention = self.unanswered_write(exchange)?;
            }
            _ => {
                let line = |(label, text)| format!("{label}. {text}").trim_end().into();
                counts.intervention = self.intervention(event)?.map(line);
            }
        }
        Ok(counts)
    }

    fn host_of(&self, request: &Event) -> Result<Host> {
        let Kind::Request {
            ref origin,
            decision,
            ..
        } = request.kind
        else {
            return Err(ExchangeId(request.seq).not_found());
        };
        Ok(Host {
            origin: origin.clone(),
            path: match decision {
                Decision::Excluded => self.shown.path(request)?,
                _ => None,
            },
            decision,
            is_blocked: !decision.passes(),
            requests: 0,
            undelivered: 0,
            messages: 0,
        })
    }

    /// A request or a message is the user's whose credentials it carried, whatever its context is
    /// called. Anything else is its context's.
    pub(crate) fn identity_of(&self, event: &Event) -> Result<Option<String>> {
        let shown = self.shown;
        if let Kind::Message { exchange, .. } = event.kind {
            return self.identity_of(&shown.known(exchange.0)?);
        }
        if let Kind::Request { action, .. } = event.kind
            && self.is_readable()
        {
            let sender = shown.sender(event)?;
            if !sender.mixed_credentials.is_empty() {
                return Ok(Some(sender.mixed_credentials.join(" + ")));
            }
            if sender.sent_as.is_some() {
                return Ok(sender.sent_as);
            }
            if action.is_some()
                && let Some(verdict) = shown.verdict_of(ExchangeId(event.seq))?
            {
                return Ok(Some(shown.payload::<kind::AccessJudged>(&verdict)?.name));
            }
        }
        let Some(context) = shown.context_of(event)? else {
            return Ok(None);
        };
        let name = self.text::<kind::ContextOpened>(&shown.known(context.0)?)?;
        Ok(Some(match name.is_empty() {
            true => context.to_string(),
            false => name,
        }))
    }
}

/// A command of the operator appends these with no server too.
fn is_by_another_process(kind: &Kind) -> bool {
    matches!(
        kind,
        Kind::Exported { .. }
            | Kind::EngagementDescribed {}
            | Kind::Redacted {}
            | Kind::Paused {}
            | Kind::Resumed {}
            | Kind::Overruled { .. }
            | Kind::VariableSet { .. }
            | Kind::ArtifactOpened { .. }
            | Kind::ArtifactData { .. }
            | Kind::ArtifactClosed { .. }
    )
}

impl Work {
    fn identity(&mut self, name: String) -> &mut IdentityWork {
        let known = self.identities.iter().position(|known| known.name == name);
        let at = known.unwrap_or(self.identities.len());
        if known.is_none() {
            self.identities.push(IdentityWork {
                name,
                ..IdentityWork::default()
            });
        }
        &mut self.identities[at]
    }
}
