//! Rows. `tools/viewer/types.d.ts` describes the same shapes to the viewer.

use sakshi_journal::{model::*, *};
use serde::Serialize;
use serde_json::Value;

use super::{Story, clipped};
use crate::{Answer, Relation, action::without_nulls};

const ROW_BYTES: usize = 500;

/// The arguments that say most about an action, most telling first.
const TELLING_ARGUMENTS: [&str; 13] = [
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
];

/// One thing that happened, known by the event that began it.
#[derive(Debug)]
pub struct Row {
    pub seq: Seq,
    shown: Value,
}

impl Serialize for Row {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        self.shown.serialize(serializer)
    }
}

#[derive(Serialize)]
struct Shown {
    seq: Seq,
    /// Milliseconds since 1970.
    time: i64,
    context: Option<ContextId>,
    identity: Option<String>,
    #[serde(flatten)]
    what: What,
}

/// The action during which something happened, and whether that caused it.
#[derive(Default, Serialize)]
struct Tie {
    action: Option<Seq>,
    relation: Option<Relation>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum What {
    Action {
        tool: String,
        text: String,
        /// The action of which this is a step.
        action: Option<Seq>,
        tab: Option<TabId>,
        code: Option<Code>,
        /// Absent while it runs.
        ms: Option<f64>,
        access: Option<Vec<MatrixRow>>,
    },
    Request {
        method: String,
        origin: String,
        url: String,
        source: Source,
        decision: Decision,
        status: Option<u16>,
        fault: Option<Fault>,
        ms: Option<f64>,
        resource: Option<String>,
        #[serde(flatten)]
        tie: Tie,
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
    Start {
        version: String,
        scope: ScopeRules,
        permissions: Permissions,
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

impl Story<'_> {
    pub(super) fn row(&self, event: &Event) -> Answer<Option<Row>> {
        let what = match event.kind.clone() {
            Kind::Command { tool, parent } => self.action(event, tool, parent)?,
            Kind::Request { action, .. } => self.request(event, action)?,
            Kind::Console {
                level, evidence, ..
            } => {
                let text = if self.is_readable() {
                    self.now.console_entry(event)?.text
                } else {
                    String::new()
                };
                What::Console {
                    level,
                    text: clipped(text, ROW_BYTES),
                    tie: self.tie(evidence)?,
                }
            }
            Kind::TraceNote { trace } if self.trace.is_none_or(|own| own == trace) => What::Note {
                text: self.text(event)?,
            },
            Kind::Started {
                version,
                scope,
                permissions,
            } => What::Start {
                version,
                scope,
                permissions,
            },
            Kind::TakeoverStarted { .. } => {
                let end = self
                    .now
                    .last_about(event.seq, |kind| matches!(kind, Kind::TakeoverEnded { .. }))?;
                What::Takeover {
                    text: self.text(event)?,
                    ms: end.map(|end| end.time.millis_since(event.time)),
                }
            }
            Kind::Snapshot { place, action, .. } if self.is_readable() => What::Snapshot {
                action: action.0,
                tab: place.tab,
            },
            Kind::Picture { place, action }
                if self.is_readable() && self.range.contains(&action.0) =>
            {
                What::Picture {
                    action: action.0,
                    tab: place.tab,
                }
            }
            Kind::Read { tool } => What::Read { tool },
            _ => match self.mark(event)? {
                Some((label, text, alarming)) => What::Mark {
                    label,
                    text: clipped(text, ROW_BYTES),
                    alarming,
                },
                None => return Ok(None),
            },
        };
        let context = self.now.context_of(event)?;
        let identity = context
            .map(|context| self.text(&self.now.view.known(context.0)?))
            .transpose()?;
        let shown = Shown {
            seq: event.seq,
            time: event.time.0 / 1000,
            context,
            identity,
            what,
        };
        Ok(Some(Row {
            seq: event.seq,
            shown: without_nulls(serde_json::json!(shown)),
        }))
    }

    fn action(&self, event: &Event, tool: String, parent: Option<ActionId>) -> Answer<What> {
        let outcome = self
            .now
            .last_about(event.seq, |kind| matches!(kind, Kind::Outcome { .. }))?;
        let ms = outcome
            .as_ref()
            .map(|outcome| outcome.time.millis_since(event.time));
        let (code, place, role) = match outcome.map(|outcome| outcome.kind) {
            Some(Kind::Outcome {
                code, place, role, ..
            }) => (code, place, role),
            _ => (None, None, None),
        };
        let (mut words, mut access) = (Vec::from_iter(role), None);
        if self.is_readable() {
            let action = self.now.action(ActionId(event.seq))?;
            let arguments = self.now.shown_arguments(&action);
            let plain = |value: &Value| {
                value
                    .as_str()
                    .map_or_else(|| value.to_string(), String::from)
            };
            match action.report().and_then(|report| report.elements.first()) {
                Some(element) if element.locator.name.is_empty() => {
                    words.push(self.now.mask(&element.locator.css))
                }
                Some(element) => words.push(format!("“{}”", self.now.mask(&element.locator.name))),
                None => words.extend(
                    arguments
                        .get("selector")
                        .or(arguments.get("element_ref"))
                        .map(plain),
                ),
            }
            words.extend(TELLING_ARGUMENTS.iter().filter_map(|name| {
                arguments.get(name).map(|value| {
                    if *name == "url" {
                        self.now.shown_url(&plain(value))
                    } else {
                        plain(value)
                    }
                })
            }));
            if let Some(Report {
                detail: Some(Detail::Matrix { rows, .. }),
                ..
            }) = action.report()
            {
                let masked = |row: &MatrixRow| MatrixRow {
                    name: self.now.mask(&row.name),
                    reason: self.now.mask(&row.reason),
                    ..row.clone()
                };
                access = Some(rows.iter().map(masked).collect());
            }
        }
        let (text, action) = (
            clipped(words.join(" "), ROW_BYTES),
            parent.map(|parent| parent.0),
        );
        Ok(What::Action {
            tool,
            text,
            action,
            tab: place.map(|place| place.tab),
            code,
            ms,
            access,
        })
    }

    fn request(&self, event: &Event, sender: Option<ActionId>) -> Answer<What> {
        let exchange = self.now.exchange_of(event.clone())?;
        let (resource, tie) = match (
            self.now.fetch_of(exchange.id)?.map(|fetch| fetch.kind),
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
        let url = match self.is_readable() {
            true => self.now.exchange_url(&exchange)?,
            false => format!("{}{}", exchange.origin, exchange.path),
        };
        Ok(What::Request {
            ms: exchange.duration_ms(),
            method: exchange.method,
            origin: self.now.mask(&exchange.origin),
            url: clipped(url, ROW_BYTES),
            source: exchange.source,
            decision: exchange.decision,
            status: exchange.status,
            fault: exchange.fault,
            resource,
            tie,
        })
    }

    fn tie(&self, evidence: Evidence) -> Answer<Tie> {
        let Some(action) = evidence.action else {
            return Ok(Tie::default());
        };
        Ok(Tie {
            action: Some(action.0),
            relation: Some(self.now.relate(evidence)?.0),
        })
    }
}
