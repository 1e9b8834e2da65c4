//! Traces: named ranges of the journal, and the JSON document that an export makes of one.

use std::{io::Write, ops::RangeInclusive};

use sakshi_journal::{model::*, *};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::{
    Action, Answer, ConsoleEntry, Correlation, HistoryRow, List, Projection,
    exchange::{HttpEntry, ShownRequest, ShownResponse},
    projection::{ALL, not_found},
    streamed::{Streamed, write_document},
};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Trace {
    pub trace_id: TraceId,
    pub name: String,
    /// The first and the last event of the trace.
    pub from: Seq,
    pub to: Seq,
    pub started_at: String,
    /// Absent while it runs.
    pub stopped_at: Option<String>,
}

/// A trace export. Contents are masked with the secrets known at `journal.position`.
#[derive(Serialize, JsonSchema)]
struct TraceDocument<'a> {
    /// `sakshi-trace/1`.
    format: &'static str,
    #[serde(flatten)]
    trace: Trace,
    journal: JournalRange,
    /// The scope and permissions in force when the trace began, and at each restart within it.
    terms: Streamed<'a, Terms>,
    actions: Streamed<'a, TracedAction>,
    /// Every exchange that passed the scope check, whether or not it is tied to an action.
    exchanges: Streamed<'a, HistoryRow>,
    blocked: Streamed<'a, HistoryRow>,
    /// The console lines that are tied to no action.
    console: Streamed<'a, ConsoleEntry>,
    snapshots: Streamed<'a, TracedSnapshot>,
    notes: Streamed<'a, Note>,
}

#[derive(Serialize, JsonSchema)]
struct JournalRange {
    id: String,
    /// The hash of the trace's last event, which commits to all before it.
    head: String,
    /// The journal's length when the export was made.
    position: Seq,
}

#[derive(Serialize, JsonSchema)]
struct Terms {
    version: String,
    scope: ScopeRules,
    permissions: Permissions,
}

#[derive(Serialize, JsonSchema)]
struct TracedAction {
    browser_action_id: ActionId,
    /// The action, such as a login, of which this is a step.
    parent_action_id: Option<ActionId>,
    time: String,
    duration_ms: Option<f64>,
    tool: &'static str,
    arguments: Value,
    context_id: Option<ContextId>,
    context_name: Option<String>,
    tab_id: Option<TabId>,
    /// Where the tab stood afterwards.
    url: Option<String>,
    locator: Option<Locator>,
    /// `ok`, `failed`, or `running` when the export was made.
    outcome: &'static str,
    error: Option<Failure>,
    /// What the action sent itself, as replay tools do.
    sent: Vec<SentRequest>,
    #[serde(flatten)]
    tied: Correlation,
}

/// Bodies are shown by their start. A HAR export has them whole.
#[derive(Serialize, JsonSchema)]
struct SentRequest {
    ogma_history_id: ExchangeId,
    request: ShownRequest,
    response: Option<ShownResponse>,
    /// For a row of an access check.
    access: Option<AccessRow>,
}

#[derive(Serialize, JsonSchema)]
struct AccessRow {
    /// Absent for the anonymous row.
    profile_id: Option<ProfileId>,
    name: String,
    verdict: AccessVerdict,
    reason: String,
}

#[derive(Serialize, JsonSchema)]
struct TracedSnapshot {
    snapshot_id: SnapshotId,
    browser_action_id: ActionId,
    tab_id: TabId,
    context_id: ContextId,
    url: String,
    title: String,
    text: String,
}

#[derive(Serialize, JsonSchema)]
struct Note {
    time: String,
    note: String,
}

/// The JSON Schema of a trace export.
pub fn trace_schema() -> Value {
    schemars::generate::SchemaSettings::draft2020_12()
        .for_serialize()
        .into_generator()
        .into_root_schema_for::<TraceDocument>()
        .to_value()
}

impl Projection {
    /// The events of a trace. It needs no data key.
    pub fn trace_range(&self, id: TraceId) -> Answer<RangeInclusive<Seq>> {
        let Kind::TraceStarted { from } = self.introduced(id.0, id, |_| true)?.kind else {
            return Err(not_found(id));
        };
        Ok(from..=self
            .trace_stop(id)?
            .map_or(self.view.position(), |stop| stop.seq))
    }

    fn trace_stop(&self, id: TraceId) -> Answer<Option<Event>> {
        self.last_about(id.0, |kind| matches!(kind, Kind::TraceStopped { .. }))
    }

    pub fn trace(&self, id: TraceId) -> Answer<Trace> {
        let (from, to) = self.trace_range(id)?.into_inner();
        let (name, started_at) = (
            self.sealed_text(&self.view.known(id.0)?)?,
            self.view.known(from)?.time.to_string(),
        );
        Ok(Trace {
            trace_id: id,
            name,
            from,
            to,
            started_at,
            stopped_at: self.trace_stop(id)?.map(|stop| stop.time.to_string()),
        })
    }

    pub fn traces(&self) -> Answer<impl DoubleEndedIterator<Item = Answer<Trace>>> {
        Ok(self
            .list(List::Traces, ALL)?
            .map(|event| self.trace(TraceId(event?.seq))))
    }

    /// The position from which the trace was last exported in this format, and whether credentials
    /// were revealed.
    pub fn last_export(&self, id: TraceId, wanted: ExportFormat) -> Answer<Option<(Seq, bool)>> {
        Ok(
            match self.last_about(
                id.0,
                |kind| matches!(kind, Kind::Exported { format, .. } if *format == wanted),
            )? {
                Some(Event {
                    kind:
                        Kind::Exported {
                            position, revealed, ..
                        },
                    ..
                }) => Some((position, revealed)),
                _ => None,
            },
        )
    }

    /// The starts whose terms hold somewhere in a range.
    pub fn starts_for(
        &self,
        range: &RangeInclusive<Seq>,
    ) -> Answer<impl Iterator<Item = Answer<Event>> + use<>> {
        let before = self
            .list(List::Starts, 0..=range.start().saturating_sub(1))?
            .next_back();
        Ok(before
            .into_iter()
            .chain(self.list(List::Starts, range.clone())?))
    }

    pub fn context_name(&self, context: ContextId) -> Answer<String> {
        self.sealed_text(&self.view.known(context.0)?)
    }

    /// Writes the trace's document. The same position always gives the same bytes.
    pub fn write_trace(&self, id: TraceId, out: impl Write) -> Answer<()> {
        self.write_range(self.trace(id)?, self.about(id.0)?, out)
    }

    /// Writes the whole project as `trace_0`, an id that no trace has, with the notes of every
    /// trace.
    pub fn write_project_as_trace(&self, out: impl Write) -> Answer<()> {
        let (to, name) = (self.view.position(), "The whole project".into());
        let (started_at, ended_at) = (
            self.view.known(1)?.time.to_string(),
            self.view.known(to)?.time.to_string(),
        );
        let whole = Trace {
            trace_id: TraceId(0),
            name,
            from: 1,
            to,
            started_at,
            stopped_at: Some(ended_at),
        };
        self.write_range(whole, self.view.events(ALL)?.map(|event| Ok(event?)), out)
    }

    fn write_range(
        &self,
        trace: Trace,
        with_notes: impl Iterator<Item = Answer<Event>>,
        out: impl Write,
    ) -> Answer<()> {
        let range = trace.from..=trace.to;
        let rows = |passed: bool| -> Answer<_> {
            Ok(Streamed::of(
                self.list(List::Exchanges, range.clone())?,
                move |request| match request.kind {
                    Kind::Request { decision, .. } if decision.passes() == passed => {
                        self.history_row(&self.exchange_of(request)?).map(Some)
                    }
                    _ => Ok(None),
                },
            ))
        };
        let document = TraceDocument {
            format: "sakshi-trace/1",
            journal: JournalRange {
                id: self.view.journal_id().into(),
                head: self.view.head_at(trace.to)?,
                position: self.view.position(),
            },
            terms: Streamed::of(self.starts_for(&range)?, |event| match event.kind {
                Kind::Started {
                    version,
                    scope,
                    permissions,
                } => Ok(Some(Terms {
                    version,
                    scope,
                    permissions,
                })),
                _ => Ok(None),
            }),
            actions: Streamed::of(self.list(List::Actions, range.clone())?, |event| {
                self.traced_action(ActionId(event.seq)).map(Some)
            }),
            exchanges: rows(true)?,
            blocked: rows(false)?,
            console: Streamed::of(
                self.list(List::Console, range.clone())?,
                |event| match event.kind {
                    Kind::Console {
                        evidence: Evidence { action: None, .. },
                        ..
                    } => self.console_entry(&event).map(Some),
                    _ => Ok(None),
                },
            ),
            snapshots: Streamed::of(self.list(List::Snapshots, range.clone())?, |event| {
                let snapshot = self.snapshot(SnapshotId(event.seq))?;
                let (text, Place { context, tab }, PageHeading { url, title, .. }) =
                    (snapshot.text(), snapshot.place, snapshot.heading);
                Ok(Some(TracedSnapshot {
                    snapshot_id: snapshot.id,
                    browser_action_id: snapshot.action,
                    tab_id: tab,
                    context_id: context,
                    url,
                    title,
                    text,
                }))
            }),
            notes: Streamed::of(with_notes, |event| match event.kind {
                Kind::TraceNote { .. } => Ok(Some(Note {
                    time: event.time.to_string(),
                    note: self.sealed_text(&event)?,
                })),
                _ => Ok(None),
            }),
            trace,
        };
        write_document("trace", &document, out)
    }

    fn sent_request(&self, action: &Action, id: ExchangeId) -> Answer<SentRequest> {
        let row = match action.report().and_then(|report| report.detail.as_ref()) {
            Some(Detail::Matrix { rows, .. }) => rows.iter().find(|row| row.ogma_history_id == id),
            _ => None,
        };
        let access = row.map(|row| AccessRow {
            profile_id: row.profile_id,
            name: self.mask(&row.name),
            verdict: row.verdict,
            reason: self.mask(&row.reason),
        });
        let HttpEntry {
            request, response, ..
        } = self.http_entry(id)?;
        Ok(SentRequest {
            ogma_history_id: id,
            request,
            response,
            access,
        })
    }

    fn traced_action(&self, id: ActionId) -> Answer<TracedAction> {
        let action = self.action(id)?;
        let (page, failure) = (
            action.report().and_then(|report| report.page.as_ref()),
            action.report().and_then(|report| report.failure.as_ref()),
        );
        let sent = self.about(id.0)?.filter(|event| {
            matches!(
                event,
                Err(_)
                    | Ok(Event {
                        kind: Kind::Request { .. },
                        ..
                    })
            )
        });
        Ok(TracedAction {
            browser_action_id: id,
            parent_action_id: action.parent,
            time: action.time.to_string(),
            duration_ms: action
                .outcome
                .as_ref()
                .map(|(time, _)| time.millis_since(action.time)),
            tool: action.command.tool(),
            arguments: self.shown_arguments(&action),
            context_id: page.map(|page| page.context_id),
            context_name: page
                .map(|page| self.context_name(page.context_id))
                .transpose()?,
            tab_id: page.map(|page| page.tab_id),
            url: page.map(|page| self.shown_url(&page.url)),
            locator: action
                .report()
                .and_then(|report| report.elements.first())
                .map(|element| self.shown_locator(&element.locator)),
            outcome: if action.outcome.is_none() {
                "running"
            } else if failure.is_some() {
                "failed"
            } else {
                "ok"
            },
            error: failure.map(|failure| self.shown_failure(failure)),
            sent: sent
                .map(|event| self.sent_request(&action, ExchangeId(event?.seq)))
                .collect::<Answer<_>>()?,
            tied: self.correlation(id, 10_000)?,
        })
    }
}
