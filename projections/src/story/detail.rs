//! What the viewer shows when a row is opened.

use base64::prelude::*;
use sakshi_journal::{model::*, *};
use serde_json::{Value, json};

use super::{Story, clipped};
use crate::{Answer, Changes, List, StoredSnapshot, action::without_nulls};

const DIFF_LINES: usize = 150;
const LINE_BYTES: usize = 300;
const MESSAGES: usize = 50;

/// How many snapshots back the same tab is looked for, which keeps a report's cost linear.
const SNAPSHOTS_BACK: usize = 200;

impl Story<'_> {
    pub fn detail(&self, seq: Seq) -> Answer<Option<Value>> {
        let Some(event) = self
            .now
            .view
            .event(seq)?
            .filter(|_| self.is_readable() && self.range.contains(&seq))
        else {
            return Ok(None);
        };
        Ok(Some(without_nulls(match event.kind {
            Kind::Command { .. } => self.action_detail(ActionId(seq))?,
            Kind::Request { .. } => self.request_detail(ExchangeId(seq))?,
            Kind::Console { .. } => json!(self.now.console_entry(&event)?),
            Kind::Snapshot { place, .. } => self.page_change(seq, place)?,
            Kind::Picture { .. } => {
                json!({"jpeg": BASE64_STANDARD.encode(self.now.view.content(&event)?)})
            }
            _ => return Ok(None),
        })))
    }

    fn action_detail(&self, id: ActionId) -> Answer<Value> {
        let action = self.now.action(id)?;
        let report = action.report().cloned().unwrap_or_default();
        let mut arguments = self.now.shown_arguments(&action);
        if let Some(Value::String(url)) = arguments.get_mut("url") {
            *url = self.now.shown_url(url);
        }
        // A note is a row of its own, and only in the story of its own trace.
        if let Some(given) = arguments.as_object_mut() {
            given.shift_remove("note");
        }
        Ok(json!({
            "arguments": arguments,
            "url": report.page.map(|page| self.now.shown_url(&page.url)),
            "locator": report.elements.first().map(|element| self.now.shown_locator(&element.locator)),
            "error": report.failure.map(|failure| self.now.shown_failure(&failure)),
        }))
    }

    fn request_detail(&self, id: ExchangeId) -> Answer<Value> {
        let mut entry = self.now.http_entry(id)?;
        // Base64 tells a reader nothing, and would be most of a report's size.
        let bodies = entry
            .response
            .as_mut()
            .map(|response| &mut response.body)
            .into_iter();
        for body in bodies
            .chain([&mut entry.request.body])
            .filter(|body| body.body_encoding != "text")
        {
            body.body_preview.clear();
        }
        let (mut messages, mut message_count) = (Vec::new(), 0);
        if entry
            .response
            .as_ref()
            .is_some_and(|response| response.status == 101)
        {
            for event in self.now.list(List::About(id.0), self.range.clone())? {
                let event = event?;
                let Kind::Message {
                    direction, opcode, ..
                } = event.kind
                else {
                    continue;
                };
                message_count += 1;
                if message_count <= MESSAGES {
                    let text = (opcode == Opcode::Text)
                        .then(|| self.now.event_content(&event).slice(0, LINE_BYTES).data);
                    messages.push(json!({"direction": direction, "opcode": opcode, "bytes": event.size, "text": text}));
                }
            }
        }
        let fetch = self.now.fetch_of(id)?.map(|fetch| fetch.kind);
        let basis = match fetch {
            Some(Kind::Fetch {
                evidence:
                    evidence @ Evidence {
                        action: Some(_), ..
                    },
                ..
            }) => Some(self.now.relate(evidence)?.1),
            _ => None,
        };
        let tls = entry.tls.map(|tls| {
            format!(
                "{}, issued by {}{}",
                tls.version,
                tls.issuer,
                if tls.verified { "" } else { ", not verified" }
            )
        });
        Ok(json!({
            "request": entry.request,
            "response": entry.response,
            "error": entry.error,
            "peer": entry.peer,
            "tls": tls,
            "basis": basis,
            "messages": messages,
            "message_count": message_count,
        }))
    }

    /// How a snapshot differs from its tab's one before, or all its lines if it is the first in the
    /// story.
    fn page_change(&self, seq: Seq, place: Place) -> Answer<Value> {
        let mut earlier = self
            .now
            .list(
                List::Snapshots,
                place.tab.0.max(*self.range.start())..=seq - 1,
            )?
            .rev()
            .take(SNAPSHOTS_BACK);
        let same_tab = |event: &Event| matches!(event.kind, Kind::Snapshot { place: other, .. } if other == place);
        let before = earlier
            .find(|event| event.as_ref().map_or(true, same_tab))
            .transpose()?;
        let before = before
            .map(|event| self.now.snapshot(SnapshotId(event.seq)))
            .transpose()?;
        let after = self.now.snapshot(SnapshotId(seq))?;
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
