//! How a page differs from the one that the trace saw.

use sakshi_journal::{SnapshotId, model::Node};
use sakshi_projections::{Answer, Changes, Projection, StoredSnapshot};

use super::varying::{steady_address, steady_text};

const SHOWN_LINES: usize = 10;
const SHOWN_LINE_BYTES: usize = 160;

/// The first lines that went and came, marked `-` and `+`.
pub fn differences(now: &Projection, old: SnapshotId, new: SnapshotId) -> Answer<Vec<String>> {
    let steady = |node: Node| Node {
        depth: 0,
        element_ref: None,
        name: steady_text(&node.name),
        value: node.value.as_deref().map(steady_text),
        url: node.url.as_deref().map(steady_address),
        ..node
    };
    let nodes = |id| {
        now.snapshot(id)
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
        lines.extend(nodes.iter().take(SHOWN_LINES).map(|node| {
            let line = StoredSnapshot::line(node);
            let shown = &line[..line.floor_char_boundary(SHOWN_LINE_BYTES)];
            format!(
                "{sign} {shown}{}",
                if shown.len() < line.len() { "…" } else { "" }
            )
        }));
        lines.extend(
            (nodes.len() > SHOWN_LINES)
                .then(|| format!("{sign} and {} more", nodes.len() - SHOWN_LINES)),
        );
    }
    Ok(lines)
}
