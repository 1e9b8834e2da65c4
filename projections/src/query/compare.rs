//! Differences between two snapshots, and between two responses.

use std::collections::BTreeSet;

use sakshi_journal::model::{Node, Part};
use serde::Serialize;
use similar::{Algorithm, ChangeTag, DiffOp, TextDiff};

use super::clipped;
use crate::{BodyEncoding, Exchange, Result, Shown, Slice};

/// Bodies are compared over this many bytes from their start.
const COMPARED_BYTES: usize = 256 << 10;
const SHOWN_LINES: usize = 40;
const SHOWN_LINE_BYTES: usize = 200;

/// Headers that differ between any two responses.
const VOLATILE_HEADERS: [&str; 5] = ["date", "expires", "age", "content-length", "x-request-id"];

/// How one list of nodes became another.
#[derive(Debug, Default)]
pub struct Changes {
    pub added: Vec<Node>,
    pub removed: Vec<Node>,
    /// The same element before and after, with another value, state or link.
    pub changed: Vec<(Node, Node)>,
}

impl Changes {
    /// With `by_ref`, nodes are the same only if their refs are; without, by content alone, which
    /// works across pages and contexts.
    pub fn between(before: &[Node], after: &[Node], by_ref: bool) -> Self {
        fn keys(nodes: &[Node], by_ref: bool) -> Vec<(&str, &str, Option<u64>)> {
            nodes
                .iter()
                .map(|node| {
                    (
                        &*node.role,
                        &*node.name,
                        node.element_ref
                            .filter(|_| by_ref)
                            .map(|element_ref| element_ref.0),
                    )
                })
                .collect()
        }
        // Where the focus happens to be is no part of a page's content.
        let states = |node: &Node| {
            node.states
                .iter()
                .filter(|state| by_ref || *state != "focused")
                .cloned()
                .collect::<Vec<_>>()
        };
        let mut changes = Self::default();
        for step in similar::capture_diff_slices(
            Algorithm::Myers,
            &keys(before, by_ref),
            &keys(after, by_ref),
        ) {
            let old = &before[step.old_range()];
            let new = &after[step.new_range()];
            if let DiffOp::Equal { .. } = step {
                let differs = |(old, new): &(&Node, &Node)| {
                    old.value != new.value || old.url != new.url || states(old) != states(new)
                };
                changes.changed.extend(
                    old.iter()
                        .zip(new)
                        .filter(differs)
                        .map(|(old, new)| (old.clone(), new.clone())),
                );
            } else {
                changes.removed.extend_from_slice(old);
                changes.added.extend_from_slice(new);
            }
        }
        changes
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty() && self.changed.is_empty()
    }
}

/// How a resent request's response differs from the original.
#[derive(Debug, Serialize)]
pub struct ResponseDifference {
    pub original_status: Option<u16>,
    pub status_changed: bool,
    pub headers_changed: Vec<String>,
    pub original_body_bytes: u64,
    pub body_changed: bool,
    /// The first changed lines, marked `-` and `+`.
    pub body_diff: Vec<String>,
}

/// A response, as far as it is compared.
struct Compared {
    headers: BTreeSet<(String, Vec<u8>)>,
    body: Slice,
}

impl Shown {
    fn compared(&self, exchange: &Exchange) -> Result<Compared> {
        let headers = self.heads(exchange)?.response_headers();
        Ok(Compared {
            headers: headers
                .into_iter()
                .map(|header| (header.name.to_ascii_lowercase(), header.value))
                .collect(),
            body: self
                .body(exchange, Part::Response)?
                .slice(0, COMPARED_BYTES),
        })
    }

    pub fn response_difference(
        &self,
        original: &Exchange,
        resent: &Exchange,
    ) -> Result<ResponseDifference> {
        let old = self.compared(original)?;
        let new = self.compared(resent)?;
        let mut headers_changed: Vec<String> = old
            .headers
            .symmetric_difference(&new.headers)
            .map(|(name, _)| name.clone())
            .collect();
        headers_changed.retain(|name| !VOLATILE_HEADERS.contains(&name.as_str()));
        headers_changed.dedup();
        let mut body_diff = Vec::new();
        if old.body.encoding == BodyEncoding::Text && new.body.encoding == BodyEncoding::Text {
            let diff = TextDiff::from_lines(&old.body.data, &new.body.data);
            let lines = diff
                .iter_all_changes()
                .filter(|change| change.tag() != ChangeTag::Equal);
            for change in lines.take(SHOWN_LINES) {
                let line = clipped(change.value().trim().into(), SHOWN_LINE_BYTES);
                body_diff.push(format!("{}{line}", change.tag()));
            }
        }
        Ok(ResponseDifference {
            original_status: original.status,
            status_changed: original.status != resent.status,
            headers_changed,
            original_body_bytes: old.body.total_bytes,
            body_changed: old.body.data != new.body.data
                || old.body.total_bytes != new.body.total_bytes,
            body_diff,
        })
    }
}
