//! How a page differs from the one that the trace saw.

use sakshi_journal::{SnapshotId, model::Node};

use crate::{
    Changes, Result, Shown, StoredSnapshot,
    query::clipped,
    verdict::varying::{steady_address, steady_text},
};

const SHOWN_LINES: usize = 10;
const SHOWN_LINE_BYTES: usize = 160;

/// The first lines that went and came, marked `-` and `+`. They decide nothing, so it is
/// the masked pages that are compared.
pub fn page_differences(shown: &Shown, old: SnapshotId, new: SnapshotId) -> Result<Vec<String>> {
    let steady = |node: Node| Node {
        depth: 0,
        element_ref: None,
        name: steady_text(&node.name),
        value: node.value.as_deref().map(steady_text),
        url: node.url.as_deref().map(steady_address),
        ..node
    };
    let nodes = |id| {
        shown
            .snapshot(id)
            .map(|snapshot| snapshot.nodes.into_iter().map(steady).collect::<Vec<_>>())
    };
    let Changes {
        added,
        removed,
        changed,
    } = Changes::between(&nodes(old)?, &nodes(new)?, false);
    let (before, after): (Vec<_>, Vec<_>) = changed.into_iter().unzip();
    let mut lines = Vec::new();
    for (sign, nodes) in [
        ('-', [removed, before].concat()),
        ('+', [added, after].concat()),
    ] {
        for node in nodes.iter().take(SHOWN_LINES) {
            lines.push(format!(
                "{sign} {}",
                clipped(StoredSnapshot::line(node), SHOWN_LINE_BYTES)
            ));
        }
        if nodes.len() > SHOWN_LINES {
            lines.push(format!("{sign} and {} more", nodes.len() - SHOWN_LINES));
        }
    }
    Ok(lines)
}
