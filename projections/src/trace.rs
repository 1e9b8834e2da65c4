//! Traces: named ranges of the journal, and the JSON document that an export makes of one.

use std::io::Write;

use sakshi_journal::{
    ActionId, Command, ContextId, Event, ExchangeId, Failure, Kind, Seq, SnapshotId, TabId,
    TraceId, kind,
    model::{Detail, Evidence, Locator, MatrixRow},
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::{
    Action, ConsoleEntry, Correlation, Disclosure, HistoryRow, List, Overruling, Result, Sender,
    Shown, Streamed, Terms, VerdictRow,
    query::exchange::{HttpEntry, ShownRequest, ShownResponse},
    record::ALL,
    write_document,
};

/// Of an action's requests, and of its console lines, this many are listed.
const TIED_ENTRIES: usize = 10_000;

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

/// A trace export. Contents are masked with the credentials known at `journal.position`.
#[derive(Serialize, JsonSchema)]
struct TraceDocument<'a> {
    /// `sakshi-trace/1`.
    format: &'static str,
    #[serde(flatten)]
    trace: Trace,
    journal: JournalRange,
    masking: Masking,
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
struct Masking {
    credentials: Disclosure,
    /// What is masked, and what cannot be.
    statement: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Progress {
    Ok,
    Failed,
    /// It had not ended when the export was made.
    Running,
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
    outcome: Progress,
    error: Option<Failure>,
    /// What the action sent itself, as the tools that resend do.
    sent: Vec<SentRequest>,
    #[serde(flatten)]
    tied: Correlation,
}

/// Bodies are shown by their start. A HAR export has them whole.
#[derive(Serialize, JsonSchema)]
struct SentRequest {
    ogma_history_id: ExchangeId,
    #[serde(flatten)]
    sender: Sender,
    request: ShownRequest,
    response: Option<ShownResponse>,
    /// For a row of an access check.
    access: Option<AccessRow>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct AccessRow {
    #[serde(flatten)]
    pub row: MatrixRow,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overruled: Option<Overruling>,
    /// The request that was tried.
    pub entry_id: ExchangeId,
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

impl Shown {
    pub fn trace(&self, id: TraceId) -> Result<Trace> {
        let (from, to) = self.trace_range(id)?.into_inner();
        let name = self.payload::<kind::TraceStarted>(&self.known(id.0)?)?;
        let started_at = self.known(from)?.time.to_string();
        Ok(Trace {
            trace_id: id,
            name,
            from,
            to,
            started_at,
            stopped_at: self.trace_stop(id)?.map(|stop| stop.time.to_string()),
        })
    }

    pub fn traces(&self) -> Result<impl DoubleEndedIterator<Item = Result<Trace>>> {
        Ok(self
            .list(List::Traces, ALL)?
            .map(|event| self.trace(TraceId(event?.seq))))
    }

    /// Writes the trace's document. The same position always gives the same bytes.
    pub fn write_trace(&self, id: TraceId, out: impl Write) -> Result<()> {
        let export = self.for_export()?;
        export.write_range(export.trace(id)?, self.about(id.0)?, out)
    }

    /// Writes the whole project as `trace_0`, an id that no trace has, with the notes of every
    /// trace.
    pub fn write_project_as_trace(&self, out: impl Write) -> Result<()> {
        let to = self.position();
        let whole = Trace {
            trace_id: TraceId(0),
            name: "The whole project".into(),
            from: 1,
            to,
            started_at: self.known(1)?.time.to_string(),
            stopped_at: Some(self.known(to)?.time.to_string()),
        };
        self.for_export()?
            .write_range(whole, self.events(ALL)?, out)
    }

    fn write_range(
        &self,
        trace: Trace,
        with_notes: impl Iterator<Item = Result<Event>>,
        out: impl Write,
    ) -> Result<()> {
        let range = trace.from..=trace.to;
        let rows = |passed: bool| -> Result<_> {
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
                id: self.journal_id().into(),
                head: self.head_at(trace.to)?,
                position: self.position(),
            },
            masking: Masking {
                credentials: self.disclosure(),
                statement: self.statement(),
            },
            terms: Streamed::of(self.terms_for(&range)?, |start| self.terms_of(&start)),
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
                Ok(Some(TracedSnapshot {
                    snapshot_id: snapshot.id,
                    browser_action_id: snapshot.action,
                    tab_id: snapshot.place.tab,
                    context_id: snapshot.place.context,
                    text: snapshot.text(),
                    url: snapshot.heading.url,
                    title: snapshot.heading.title,
                }))
            }),
            notes: Streamed::of(with_notes, |event| match event.kind {
                Kind::TraceNote { .. } => Ok(Some(Note {
                    time: event.time.to_string(),
                    note: self.payload::<kind::TraceNote>(&event)?,
                })),
                _ => Ok(None),
            }),
            trace,
        };
        write_document("trace", &document, out)
    }

    /// The rows that an action judged.
    pub(crate) fn access_rows(&self, action: &Action) -> Result<Vec<AccessRow>> {
        // A row of release 0.1 has no event of its own.
        if let (Command::Matrix(asked), Some(Detail::Matrix { rows, .. })) =
            (&action.command, action.detail())
            && rows.iter().all(|row| row.access.is_none())
        {
            let old = |row: &MatrixRow| AccessRow {
                row: row.clone(),
                overruled: None,
                entry_id: asked.entry_id,
            };
            return Ok(rows.iter().map(old).collect());
        }
        if !matches!(
            action.command,
            Command::Matrix(_) | Command::Review(_) | Command::Retest(_)
        ) {
            return Ok(Vec::new());
        }
        let rows = self.verdict_rows_of_call(action.id)?.into_iter();
        Ok(rows
            .map(
                |VerdictRow {
                     row,
                     overruled,
                     entry_id,
                     ..
                 }| AccessRow {
                    row,
                    overruled,
                    entry_id,
                },
            )
            .collect())
    }

    fn sent_request(&self, rows: &[AccessRow], id: ExchangeId) -> Result<SentRequest> {
        let access = rows
            .iter()
            .find(|access| access.row.ogma_history_id == id)
            .cloned();
        let HttpEntry {
            request,
            response,
            sender,
            ..
        } = self.http_entry(id)?;
        Ok(SentRequest {
            ogma_history_id: id,
            sender,
            request,
            response,
            access,
        })
    }

    fn traced_action(&self, id: ActionId) -> Result<TracedAction> {
        let action = self.action(id)?;
        let result = action.result.as_ref();
        let page = result.and_then(|result| result.page.as_ref());
        let failure = result.and_then(|result| result.failure.clone());
        let rows = self.access_rows(&action)?;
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
            duration_ms: action.ended.map(|ended| ended.millis_since(action.time)),
            tool: action.command.tool(),
            arguments: action.arguments(),
            context_id: page.map(|page| page.context_id),
            context_name: page
                .map(|page| self.context_name(page.context_id))
                .transpose()?,
            tab_id: page.map(|page| page.tab_id),
            url: page.map(|page| page.url.clone()),
            locator: result.and_then(|result| Some(result.elements.first()?.locator.clone())),
            outcome: match (result, &failure) {
                (None, _) => Progress::Running,
                (Some(_), None) => Progress::Ok,
                (Some(_), Some(_)) => Progress::Failed,
            },
            error: failure,
            sent: sent
                .map(|event| self.sent_request(&rows, ExchangeId(event?.seq)))
                .collect::<Result<_>>()?,
            tied: self.correlation(id, TIED_ENTRIES)?,
        })
    }
}
