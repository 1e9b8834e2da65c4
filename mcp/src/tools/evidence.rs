//! Traces, comparisons, correlation and the journal itself.

use std::ops::ControlFlow;

use sakshi_journal::{
    ActionId, ContextId, Seq, SnapshotId, TraceId,
    command::{SnapshotSave, TraceExport, TraceNote, TraceStart, TraceStop},
    model::Detail,
};
use sakshi_projections::{Action, Changes, Result, Shown, TimelineEntry, TimelineFilter};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    action::action_fields,
    reply::{BUDGET, Reply, up_to},
    tool::Tool,
};

#[derive(Deserialize, JsonSchema)]
struct Compare {
    before_snapshot_id: SnapshotId,
    after_snapshot_id: SnapshotId,
    /// Default 20000.
    #[schemars(range(min = 200, max = 2_000_000))]
    max_chars: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Correlate {
    browser_action_id: ActionId,
    /// Of each list. Default 40.
    #[schemars(range(min = 1, max = 5000))]
    max_entries: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// RFC 3339, or a date.
    since: Option<String>,
    until: Option<String>,
    /// Like command, outcome, request, response, console, login, refused.
    kinds: Option<Vec<String>>,
    context_id: Option<ContextId>,
    browser_action_id: Option<ActionId>,
    trace_id: Option<TraceId>,
    /// Text anywhere in the event, bodies excepted.
    contains: Option<String>,
    newest_first: Option<bool>,
    /// Default 50.
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<usize>,
    /// The last reply's next_cursor.
    cursor: Option<Seq>,
}

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::command::<TraceStart>(
            "Name a range of the record, and keep a screenshot after each action for the report. \
             Everything is recorded anyway.",
        ),
        Tool::command::<TraceNote>("Add a note for the auditor to a running trace."),
        Tool::command::<TraceStop>("End a trace, and sign the journal up to it."),
        Tool::command_with::<TraceExport>(
            "Export a trace as a JSON artifact: actions, their requests and console lines, \
             replays, access verdicts, snapshots and notes. Whole bodies and screenshots are in \
             the operator's bundle: pass on tell_operator.",
            exported,
        ),
        Tool::command::<SnapshotSave>(
            "Give a snapshot a name in the record. All snapshots are kept.",
        ),
        Tool::query(
            "ogma_browser_page_state_compare",
            "Compare two snapshots by content, also across pages and contexts.",
            compare,
        ),
        Tool::query(
            "ogma_browser_action_correlation",
            "The requests and console lines during an action, each caused, background or unknown, \
             with the basis.",
            correlate,
        ),
        Tool::query(
            "ogma_search_journal",
            "The journal's events, oldest first, also from before a restart.",
            search,
        ),
    ]
}

fn exported(shown: &Shown, action: &Action) -> Result<Reply> {
    let mut fields = action_fields(shown, action)?;
    if let Some(Detail::Exported {
        trace_id,
        artifact_id,
        ..
    }) = action.detail()
    {
        let advice = format!(
            "On this project, `sakshi export bundle --trace {trace_id} --out evidence.zip` makes a \
             signed bundle with the report, screenshots and traffic. `sakshi files get \
             {artifact_id} --out trace.json` saves this document alone."
        );
        fields.insert("tell_operator".into(), advice.into());
    }
    Ok(Reply::of(fields))
}

fn compare(
    shown: &Shown,
    Compare {
        before_snapshot_id,
        after_snapshot_id,
        max_chars,
    }: Compare,
) -> Result<Reply> {
    let before = shown.snapshot(before_snapshot_id)?;
    let after = shown.snapshot(after_snapshot_id)?;
    let changes = Changes::between(&before.nodes, &after.nodes, false);
    let mut fields = super::snapshot::change_fields(&changes, false, max_chars.unwrap_or(BUDGET));
    fields.extend([
        ("identical".into(), changes.is_empty().into()),
        ("before_url".into(), before.heading.url.into()),
        ("after_url".into(), after.heading.url.into()),
    ]);
    Ok(Reply::sized(fields, max_chars))
}

fn correlate(
    shown: &Shown,
    Correlate {
        browser_action_id,
        max_entries,
    }: Correlate,
) -> Result<Reply> {
    let mut fields = json!(shown.correlation(browser_action_id, max_entries.unwrap_or(40))?);
    fields["browser_action_id"] = json!(browser_action_id);
    Ok(Reply::sized(
        fields,
        max_entries.map(|entries| entries * 500),
    ))
}

fn search(shown: &Shown, asked: Search) -> Result<Reply> {
    let filter = TimelineFilter {
        since: asked
            .since
            .as_deref()
            .map(TimelineFilter::time)
            .transpose()?,
        until: asked
            .until
            .as_deref()
            .map(TimelineFilter::end_time)
            .transpose()?,
        kinds: asked.kinds.unwrap_or_default(),
        context: asked.context_id,
        action: asked.browser_action_id,
        trace: asked.trace_id,
        contains: asked.contains,
        newest_first: asked.newest_first == Some(true),
    };
    let range = match asked.cursor {
        None => 1..=Seq::MAX,
        Some(cursor) if filter.newest_first => 1..=cursor.saturating_sub(1),
        Some(cursor) => cursor.saturating_add(1)..=Seq::MAX,
    };
    let mut events = Vec::<TimelineEntry>::new();
    let mut fits = up_to(asked.limit.unwrap_or(50));
    let mut next_cursor = None;
    shown.timeline(&filter, range, |entry| -> Result<_> {
        if !fits(&entry) {
            next_cursor = events.last().map(|last| last.seq);
            return Ok(ControlFlow::Break(()));
        }
        events.push(entry);
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(Reply::of(
        json!({"count": events.len(), "events": events, "next_cursor": next_cursor}),
    ))
}
