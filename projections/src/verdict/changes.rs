//! What may have altered the target: the writes that reached it, and what was sent over sockets.

use std::{collections::HashMap, ops::RangeInclusive};

use sakshi_journal::{
    ActionId, Event, ExchangeId, Kind, Seq,
    model::{Access, Direction, Opcode},
};

use super::{
    cause::Cause,
    created::{Created, created_by},
    intent::Intent,
    outcome::{Outcome, outcome_of},
    visits::{Visit, Visits},
};
use crate::{List, Record, Result, record::ALL};

/// A message that follows an action this soon is counted as that action's.
const AFTER_ACTION_MS: f64 = 1000.0;
/// How many actions back the one of a message is looked for.
const ACTIONS_BACK: usize = 20;
/// A sign of life is shorter.
const HEARTBEAT_BYTES: usize = 64;

pub struct Change<'a> {
    /// The request, or the first message.
    pub seq: Seq,
    pub visit: &'a Visit,
    pub outcome: Outcome,
    pub action: Option<ActionId>,
    pub created: Vec<Created>,
    /// What one action sent over the socket. Empty for a request.
    pub messages: Vec<Event>,
    /// A later request that deleted all that it created.
    pub deleted_by: Option<ExchangeId>,
}

/// The changes within a range of events, oldest first.
pub fn changes<'a>(
    record: &Record,
    visits: &'a Visits,
    range: &RangeInclusive<Seq>,
) -> Result<Vec<Change<'a>>> {
    let mut rows = HashMap::new();
    for event in record.list(List::Verdicts, ALL)? {
        if let Kind::AccessJudged {
            exchange, access, ..
        } = event?.kind
        {
            rows.insert(exchange, access);
        }
    }
    let mut changes = Vec::<Change>::new();
    for visit in &visits.0 {
        if visit.exchange.is_web_socket() {
            changes.extend(socket_changes(record, visit, range)?);
        }
        let row = rows.get(&visit.id());
        let is_control = visit.is_check && row.is_none() && visit.exchange.method == "GET";
        // A read makes no object, whatever it is called.
        let is_write = visit.intent == Intent::Write
            || visit.intent == Intent::ReadByName
                && visit.url.path().ends_with("list")
                && !created_by(record, &visit.exchange)?.is_empty();
        if !is_write || is_control {
            continue;
        }
        // An access check has read the effect back, which says more than the answer does.
        let outcome = match row {
            Some(Access::Exposed) => Some(Outcome::Succeeded),
            Some(Access::Protected) => None,
            Some(Access::Unclear) => outcome_of(record, visit)?.and(Some(Outcome::Unknown)),
            None => outcome_of(record, visit)?,
        };
        let Some(outcome) = outcome else { continue };
        if visit.happens_once && visit.exchange.method == "DELETE" && outcome == Outcome::Succeeded
        {
            let path = visit.url.path().trim_end_matches('/');
            let is_deleted = |object: &Created| {
                object
                    .mentions(path)
                    .iter()
                    .any(|range| range.end == path.len())
            };
            let earlier = changes
                .iter_mut()
                .filter(|change| change.visit.url.origin() == visit.url.origin());
            for change in earlier.filter(|change| change.created.iter().any(is_deleted)) {
                change.deleted_by.get_or_insert(visit.id());
            }
        }
        changes.push(Change {
            seq: visit.id().0,
            visit,
            outcome,
            action: cause_of(record, visit)?,
            created: created_by(record, &visit.exchange)?,
            messages: Vec::new(),
            deleted_by: None,
        });
    }
    changes.retain(|change| range.contains(&change.seq));
    changes.sort_by_key(|change| change.seq);
    Ok(changes)
}

fn cause_of(record: &Record, visit: &Visit) -> Result<Option<ActionId>> {
    if let Kind::Request {
        action: Some(action),
        ..
    } = visit.exchange.request.kind
    {
        return Ok(Some(action));
    }
    Ok(match record.fetch_of(visit.id())?.map(|fetch| fetch.kind) {
        Some(Kind::Fetch { evidence, .. }) if Cause::of(record, evidence)?.is_caused() => {
            evidence.action
        }
        _ => None,
    })
}

/// Whether it is a message from the client that is more than a sign of life.
pub fn is_sent_data(record: &Record, event: &Event) -> bool {
    let is_sent = matches!(
        event.kind,
        Kind::Message {
            direction: Direction::Sent,
            opcode: Opcode::Text | Opcode::Binary,
            ..
        }
    );
    is_sent && !is_heartbeat(&record.content(event).start(HEARTBEAT_BYTES).bytes)
}

pub fn is_heartbeat(message: &[u8]) -> bool {
    if message.len() >= HEARTBEAT_BYTES {
        return false;
    }
    let text = String::from_utf8_lossy(message).to_lowercase();
    let mut words = text.split(|character: char| !character.is_alphanumeric());
    text.len() <= 1 || words.any(|word| ["ping", "pong", "heartbeat", "keepalive"].contains(&word))
}

fn socket_changes<'a>(
    record: &Record,
    socket: &'a Visit,
    range: &RangeInclusive<Seq>,
) -> Result<Vec<Change<'a>>> {
    let mut changes = Vec::<Change>::new();
    for event in record.list(List::About(socket.id().0), range.clone())? {
        let event = event?;
        if !is_sent_data(record, &event) {
            continue;
        }
        let action = match socket.exchange.request.kind {
            Kind::Request {
                action: Some(action),
                ..
            } => Some(action),
            _ => action_during(record, socket, &event)?,
        };
        match changes.last_mut() {
            Some(last) if last.action == action => last.messages.push(event),
            _ => changes.push(Change {
                seq: event.seq,
                visit: socket,
                outcome: Outcome::Unknown,
                action,
                created: Vec::new(),
                messages: vec![event],
                deleted_by: None,
            }),
        }
    }
    Ok(changes)
}

/// The action in the socket's context that ran, or had just run, when a message was sent.
fn action_during(record: &Record, socket: &Visit, message: &Event) -> Result<Option<ActionId>> {
    for command in record
        .list(List::Actions, 0..=message.seq)?
        .rev()
        .take(ACTIONS_BACK)
    {
        let action = record.action(ActionId(command?.seq))?;
        let context = action
            .result
            .as_ref()
            .and_then(|result| Some(result.page.as_ref()?.context_id));
        if action.command.effect().acts() && context.is_some() && context == socket.exchange.context
        {
            let is_recent = action
                .ended
                .is_none_or(|ended| message.time.millis_since(ended) < AFTER_ACTION_MS);
            return Ok(is_recent.then_some(action.id));
        }
    }
    Ok(None)
}
