//! What the viewer shows when a row is opened.

use base64::{Engine, prelude::BASE64_STANDARD};
use sakshi_journal::{
    ActionId, Command, Event, ExchangeId, Kind, Seq, SnapshotId,
    model::{Node, Place},
};
use serde_json::{Value, json};

use super::ReportModel;
use crate::{
    Changes, List, Result, StoredSnapshot,
    query::{clipped, without_nulls},
};

const DIFF_LINES: usize = 150;
const LINE_BYTES: usize = 300;

/// How many snapshots back the same tab is looked for, which keeps a report's cost linear.
const SNAPSHOTS_BACK: usize = 200;

impl ReportModel<'_> {
    pub fn detail(&self, seq: Seq) -> Result<Option<Value>> {
        let Some(event) = self
            .shown
            .event(seq)?
            .filter(|_| self.is_readable() && self.range.contains(&seq))
        else {
            return Ok(None);
        };
        Ok(Some(without_nulls(match event.kind {
            Kind::Command { .. } => self.action_detail(ActionId(seq))?,
            Kind::Request { .. } => self.request_detail(ExchangeId(seq))?,
            Kind::Message { .. } => self.message_detail(&event)?,
            Kind::Console { .. } => json!(self.shown.console_entry(&event)?),
            Kind::Snapshot { place, .. } => self.page_change(seq, place)?,
            Kind::Picture { .. } => {
                json!({"jpeg": BASE64_STANDARD.encode(self.shown.picture(&event)?)})
            }
            _ => return Ok(None),
        })))
    }

    fn action_detail(&self, id: ActionId) -> Result<Value> {
        let mut action = self.shown.action(id)?;
        let result = action.result.take().unwrap_or_default();
        // A note is a row of its own, and only in the report of its own trace.
        let arguments = match &action.command {
            Command::TraceNote(note) => json!({"trace_id": note.trace_id}),
            _ => action.arguments(),
        };
        Ok(json!({
            "arguments": arguments,
            "url": result.page.map(|page| page.url),
            "locator": result.elements.first().map(|element| &element.locator),
            "error": result.failure,
        }))
    }

    /// How a snapshot differs from its tab's one before, or all its lines if it is the first in the
    /// report.
    fn page_change(&self, seq: Seq, place: Place) -> Result<Value> {
        let mut earlier = self
            .shown
            .list(
                List::Snapshots,
                place.tab.0.max(*self.range.start())..=seq - 1,
            )?
            .rev()
            .take(SNAPSHOTS_BACK);
        let same_tab = |event: &Event| match event.kind {
            Kind::Snapshot { place: other, .. } => other == place,
            _ => false,
        };
        let before = earlier
            .find(|event| event.as_ref().map_or(true, same_tab))
            .transpose()?;
        let before = before
            .map(|event| self.shown.snapshot(SnapshotId(event.seq)))
            .transpose()?;
        let after = self.shown.snapshot(SnapshotId(seq))?;
        let changes = Changes::between(
            before.as_ref().map_or(&[], |before| &before.nodes),
            &after.nodes,
            false,
        );
        let line = |sign: &str, node: &Node| {
            let node = Node {
                depth: 0,
                element_ref: None,
                ..node.clone()
            };
            clipped(
                format!("{sign} {}", StoredSnapshot::line(&node)),
                LINE_BYTES,
            )
        };
        let changed = changes
            .changed
            .iter()
            .take(DIFF_LINES)
            .flat_map(|(old, new)| [line("-", old), line("+", new)]);
        let added = changes
            .added
            .iter()
            .take(DIFF_LINES)
            .map(|node| line("+", node));
        let removed = changes
            .removed
            .iter()
            .take(DIFF_LINES)
            .map(|node| line("-", node));
        let counts = [
            changes.changed.len(),
            changes.added.len(),
            changes.removed.len(),
        ];
        Ok(json!({
            "title": after.heading.title,
            "url": after.heading.url,
            "before": before.map(|before| before.id.0),
            "lines": changed.chain(added).chain(removed).collect::<Vec<_>>(),
            "omitted": counts.iter().map(|count| count.saturating_sub(DIFF_LINES)).sum::<usize>(),
        }))
    }
}
