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

type Hosts = BTreeMap<(String, Option<String>, Decision), Host>;

impl ReportModel<'_> {
    pub(super) fn work(&self) -> Result<Work> {
        let shown = self.shown;
        let mut work = Work::default();
        for start in shown.terms_for(&self.range)? {
            let start = start?;
            let facts = facts_of(&shown.terms_of(&start)?.unwrap_or_default());
            if work.terms.last().is_none_or(|last| last.facts != facts) {
                let since = start.time.to_string();
                work.terms.push(TermsInForce { since, facts });
            }
        }
        let mut hosts = Hosts::new();
        let mut tested = None;
        // The last moment of the server that is running. A trace begins within one.
        let mut running = self.trace.map(|_| Time(0));
        for event in shown.events(self.range.clone())? {
            let event = event?;
            if let Kind::Started { .. } = event.kind {
                let killed = running.replace(event.time);
                work.killed_at.extend(killed.map(|time| time.to_string()));
            } else if let Kind::Stopped {} = event.kind {
                running = None;
            } else if let Kind::Command { .. } = event.kind {
                self.count_action(&mut work, &event)?;
            } else if let Kind::Request { .. } = event.kind {
                self.count_request(&mut work, &mut hosts, &event)?;
            } else if let Kind::Message { exchange, .. } = event.kind {
                self.host_of(&mut hosts, &shown.known(exchange.0)?)?
                    .messages += 1;
            }
            if let Some((label, text)) = self.intervention(&event)? {
                work.interventions.push(Intervention {
                    time: event.time.to_string(),
                    text: format!("{label}. {text}").trim_end().into(),
                });
            }
            let is_traffic = match event.kind {
                Kind::Request { .. } => !shown.exchange_of(event.clone())?.was_withheld(),
                _ => matches!(event.kind, Kind::Message { .. }),
            };
            if is_traffic {
                tested.get_or_insert([event.time; 2])[1] = event.time;
            }
            if running.is_some() && !is_by_another_process(&event.kind) {
                running = Some(event.time);
            }
        }
        let trace_stop = self.trace.map(|id| shown.trace_stop(id)).transpose()?;
        work.has_open_end = running.is_some() && trace_stop.flatten().is_none();
        work.tested = tested.map(|times| times.map(|time| time.to_string()));
        work.hosts = hosts.into_values().collect();
        work.hosts
            .sort_by_key(|host| std::cmp::Reverse(host.requests));
        Ok(work)
    }

    fn count_action(&self, work: &mut Work, event: &Event) -> Result<()> {
        let id = ActionId(event.seq);
        let is_finished = self.shown.outcome_of(id)?.is_some_and(|outcome| {
            !matches!(
                outcome.kind,
                Kind::Outcome {
                    code: Some(Code::Interrupted),
                    ..
                }
            )
        });
        if !is_finished {
            work.unfinished.push(id);
        }
        if let Some(name) = self.identity_of(event)? {
            work.identity(name).actions += 1;
        }
        Ok(())
    }

    fn count_request(&self, work: &mut Work, hosts: &mut Hosts, event: &Event) -> Result<()> {
        let exchange = self.shown.exchange_of(event.clone())?;
        let host = self.host_of(hosts, event)?;
        host.requests += 1;
        if exchange.decision.passes() && exchange.is_undelivered() {
            host.undelivered += 1;
        }
        if let Some(name) = self.identity_of(event)? {
            work.identity(name).requests += 1;
        }
        Ok(())
    }

    fn host_of<'a>(&self, hosts: &'a mut Hosts, request: &Event) -> Result<&'a mut Host> {
        let Kind::Request {
            origin, decision, ..
        } = request.kind.clone()
        else {
            return Err(ExchangeId(request.seq).not_found());
        };
        let path = match decision {
            Decision::Excluded => self.shown.path(request)?,
            _ => None,
        };
        let host = hosts.entry((origin.clone(), path.clone(), decision));
        Ok(host.or_insert(Host {
            origin,
            path,
            decision,
            is_blocked: !decision.passes(),
            requests: 0,
            undelivered: 0,
            messages: 0,
        }))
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
