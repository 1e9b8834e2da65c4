//! Rows. `tools/export/viewer/types.d.ts` describes the same shapes to the viewer.

use sakshi_journal::{
    ActionId, Code, ContextId, Event, ExchangeId, Kind, Seq, TabId, kind,
    model::{Approval, Decision, Direction, Evidence, Fault, Level, Opcode, Source},
};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{
    ReportModel,
    marks::Mark,
    steps::acts_on_page,
    work::{Fact, facts_of},
};
use crate::{
    Action, Exchange, Result, Sender,
    query::{clipped, without_nulls},
    trace::AccessRow,
    verdict::cause::{Cause, Relation},
};

/// A URL is never cut, so that a search finds its end.
const ROW_BYTES: usize = 4000;

/// The arguments that say most about an action, most telling first.
const TELLING_ARGUMENTS: [&str; 15] = [
    "url",
    "history",
    "value",
    "value_env_var_id",
    "values",
    "text",
    "key",
    "condition",
    "target",
    "name",
    "reason",
    "entry_id",
    "journey_id",
    "title",
    "finding_id",
];

/// One thing that happened, known by the event that began it.
#[derive(Debug)]
pub struct Row {
    pub event: Event,
    pub fields: Map<String, Value>,
}

impl Serialize for Row {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.fields.serialize(serializer)
    }
}

#[derive(Serialize)]
struct RowFields {
    seq: Seq,
    /// Milliseconds since 1970.
    time: i64,
    context: Option<ContextId>,
    identity: Option<String>,
    #[serde(flatten)]
    what: RowKind,
}

/// The action during which something happened, and whether that caused it.
#[derive(Default, Serialize)]
struct Tie {
    action: Option<Seq>,
    relation: Option<Relation>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum RowKind {
    Action {
        tool: String,
        text: String,
        /// It may have changed what its tab shows.
        acts: bool,
        /// The action of which this is a step.
        action: Option<Seq>,
        tab: Option<TabId>,
        code: Option<Code>,
        /// Absent while it runs.
        ms: Option<f64>,
        access: Option<Vec<AccessRow>>,
    },
    Request {
        method: String,
        origin: String,
        url: String,
        source: Source,
        #[serde(flatten)]
        sender: Sender,
        decision: Decision,
        /// Sakshi kept it from the target.
        is_withheld: bool,
        approval: Option<Approval>,
        status: Option<u16>,
        fault: Option<Fault>,
        ms: Option<f64>,
        resource: Option<String>,
        #[serde(flatten)]
        tie: Tie,
    },
    /// What a page or a tool sent over a WebSocket.
    Message {
        socket: ExchangeId,
        origin: String,
        url: String,
        text: String,
    },
    Console {
        level: Level,
        text: String,
        #[serde(flatten)]
        tie: Tie,
    },
    Note {
        text: String,
    },
    /// What the operator, or the clock, did to the work.
    Intervention {
        label: &'static str,
        text: String,
    },
    Start {
        is_reload: bool,
        version: String,
        facts: Vec<Fact>,
    },
    Takeover {
        text: String,
        ms: Option<f64>,
    },
    Snapshot {
        action: Seq,
        tab: TabId,
    },
    Picture {
        action: Seq,
        tab: TabId,
    },
    Read {
        tool: String,
    },
    Mark {
        label: &'static str,
        text: String,
        alarming: bool,
    },
}

impl ReportModel<'_> {
    pub(super) fn row(&self, event: &Event) -> Result<Option<Row>> {
        let what = match event.kind.clone() {
            Kind::Command { tool, parent, .. } => self.action(event, tool, parent)?,
            Kind::Request { action, .. } => self.request(event, action)?,
            Kind::Console {
                level, evidence, ..
            } => {
                let text = if self.is_readable() {
                    self.shown.console_entry(event)?.text
                } else {
                    String::new()
                };
                RowKind::Console {
                    level,
                    text: clipped(text, ROW_BYTES),
                    tie: self.tie(evidence)?,
                }
            }
            Kind::TraceNote { trace } if self.trace.is_none_or(|own| own == trace) => {
                RowKind::Note {
                    text: self.text::<kind::TraceNote>(event)?,
                }
            }
            Kind::Started { .. } | Kind::Reloaded { .. } => {
                let terms = self.shown.terms_of(event)?.unwrap_or_default();
                RowKind::Start {
                    is_reload: matches!(event.kind, Kind::Reloaded { .. }),
                    facts: facts_of(&terms),
                    version: terms.version,
                }
            }
            Kind::Message {
                exchange,
                direction: Direction::Sent,
                opcode: Opcode::Text | Opcode::Binary,
                ..
            } if self.shown.is_sent_data(event) || !self.is_readable() => {
                self.message(event, exchange)?
            }
            Kind::TakeoverStarted { .. } => {
                let end = self
                    .shown
                    .last_about(event.seq, |kind| matches!(kind, Kind::TakeoverEnded { .. }))?;
                RowKind::Takeover {
                    text: self.text::<kind::TakeoverStarted>(event)?,
                    ms: end.map(|end| end.time.millis_since(event.time)),
                }
            }
            Kind::Snapshot { place, action, .. } if self.is_readable() => RowKind::Snapshot {
                action: action.0,
                tab: place.tab,
            },
            Kind::Picture { place, action }
                if self.is_readable() && self.range.contains(&action.0) =>
            {
                RowKind::Picture {
                    action: action.0,
                    tab: place.tab,
                }
            }
            Kind::Read { tool } => RowKind::Read { tool },
            _ if let Some((label, text)) = self.intervention(event)? => {
                RowKind::Intervention { label, text }
            }
            _ => match self.mark(event)? {
                Some(Mark {
                    label,
                    text,
                    alarming,
                }) => RowKind::Mark {
                    label,
                    text: clipped(text, ROW_BYTES),
                    alarming,
                },
                None => return Ok(None),
            },
        };
        let fields = RowFields {
            seq: event.seq,
            time: event.time.0 / 1000,
            context: self.shown.context_of(event)?,
            identity: self.identity_of(event)?,
            what,
        };
        let Value::Object(fields) = without_nulls(serde_json::json!(fields)) else {
            return Ok(None);
        };
        Ok(Some(Row {
            event: event.clone(),
            fields,
        }))
    }

    fn action(&self, event: &Event, tool: String, parent: Option<ActionId>) -> Result<RowKind> {
        let id = ActionId(event.seq);
        let outcome = self.shown.outcome_of(id)?;
        let ms = outcome
            .as_ref()
            .map(|outcome| outcome.time.millis_since(event.time));
        let (code, place, role) = match outcome.map(|outcome| outcome.kind) {
            Some(Kind::Outcome {
                code, place, role, ..
            }) => (code, place, role),
            _ => (None, None, None),
        };
        let mut words = Vec::from_iter(role);
        let mut access = None;
        let mut acts = false;
        if self.is_readable() {
            let action = self.shown.action(id)?;
            words = action_words(&action);
            acts = acts_on_page(&action.command);
            access = Some(self.shown.access_rows(&action)?).filter(|rows| !rows.is_empty());
        }
        Ok(RowKind::Action {
            tool,
            text: clipped(words.join(" "), ROW_BYTES),
            acts,
            action: parent.map(|parent| parent.0),
            tab: place.map(|place| place.tab),
            code,
            ms,
            access,
        })
    }

    fn request(&self, event: &Event, sender: Option<ActionId>) -> Result<RowKind> {
        let exchange = self.shown.exchange_of(event.clone())?;
        let (resource, tie) = match (
            self.shown.fetch_of(exchange.id)?.map(|fetch| fetch.kind),
            sender,
        ) {
            (_, Some(action)) => (
                None,
                Tie {
                    action: Some(action.0),
                    relation: Some(Relation::Caused),
                },
            ),
            (
                Some(Kind::Fetch {
                    resource_type,
                    evidence,
                    ..
                }),
                _,
            ) => (Some(resource_type), self.tie(evidence)?),
            _ => (None, Tie::default()),
        };
        Ok(RowKind::Request {
            url: self.url_of(&exchange)?,
            sender: self.shown.sender(event)?,
            ms: exchange.duration_ms(),
            is_withheld: exchange.was_withheld(),
            approval: exchange.approval,
            method: exchange.method,
            origin: exchange.origin,
            source: exchange.source,
            decision: exchange.decision,
            status: exchange.status,
            fault: exchange.fault,
            resource,
            tie,
        })
    }

    fn message(&self, event: &Event, socket: ExchangeId) -> Result<RowKind> {
        let exchange = self.shown.exchange(socket)?;
        let text = self.is_readable().then(|| self.shown.message(event).gist());
        Ok(RowKind::Message {
            socket,
            url: self.url_of(&exchange)?,
            origin: exchange.origin,
            text: text.unwrap_or_default(),
        })
    }

    pub(super) fn url_of(&self, exchange: &Exchange) -> Result<String> {
        if self.is_readable() {
            return self.shown.exchange_url(exchange);
        }
        let path = self.shown.path(&exchange.request)?;
        Ok(exchange.origin.clone() + &path.unwrap_or_default())
    }

    fn tie(&self, evidence: Evidence) -> Result<Tie> {
        let Some(action) = evidence.action else {
            return Ok(Tie::default());
        };
        Ok(Tie {
            action: Some(action.0),
            relation: Some(Cause::of(self.shown, evidence)?.relation),
        })
    }
}

/// The element that an action was aimed at, and its most telling arguments.
pub(super) fn action_words(action: &Action) -> Vec<String> {
    let arguments = action.arguments();
    let argument = |name: &str| {
        let value = arguments.get(name)?;
        Some(
            value
                .as_str()
                .map_or_else(|| value.to_string(), String::from),
        )
    };
    let element = action
        .result
        .as_ref()
        .and_then(|result| result.elements.first());
    let mut words = match element.map(|element| &element.locator) {
        Some(locator) if locator.name.is_empty() => vec![locator.role.clone(), locator.css.clone()],
        Some(locator) => vec![locator.role.clone(), format!("“{}”", locator.name)],
        None => Vec::from_iter(argument("selector").or(argument("element_ref"))),
    };
    words.extend(TELLING_ARGUMENTS.into_iter().filter_map(argument));
    words
}
