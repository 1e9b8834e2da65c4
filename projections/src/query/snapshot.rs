//! Stored snapshots: choosing lines from them, and writing those as text or as a tree.

use std::fmt::Write;

use sakshi_journal::{
    ActionId, Code, Id, Kind, Ref, SnapshotId, kind,
    model::{Node, PageHeading, Place},
};
use serde_json::{Map, Value, json};

use crate::{Result, Shown};

/// A whole snapshot, masked.
#[derive(Clone, Debug)]
pub struct StoredSnapshot {
    pub id: SnapshotId,
    pub place: Place,
    pub action: ActionId,
    pub page_version: u64,
    pub heading: PageHeading,
    pub nodes: Vec<Node>,
}

/// Which lines to show.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub root: Option<Ref>,
    pub query: Option<String>,
    pub interactive_only: bool,
    pub max_depth: Option<u32>,
}

impl Shown {
    pub fn snapshot(&self, id: SnapshotId) -> Result<StoredSnapshot> {
        let event = self.introduced(id, |_| true)?;
        let Kind::Snapshot {
            place,
            action,
            page_version,
            ..
        } = event.kind
        else {
            return Err(id.not_found());
        };
        let heading = self.payload::<kind::Snapshot>(&event)?;
        let nodes = self.nodes(&event)?;
        Ok(StoredSnapshot {
            id,
            place,
            action,
            page_version,
            heading,
            nodes,
        })
    }
}

impl StoredSnapshot {
    /// The chosen nodes with their depths made relative, and whether `max_depth` left any out.
    pub fn select(&self, selection: &Selection) -> Result<(Vec<Node>, bool)> {
        let mut nodes = &self.nodes[..];
        if let Some(root) = selection.root {
            let start = nodes.iter().position(|node| node.element_ref == Some(root));
            let start = start.ok_or_else(|| {
                Code::StaleSnapshot.because(format!("{root} is not on the page any more."))
            })?;
            nodes = &nodes[start..subtree_end(nodes, start)];
        }
        let matches = selection
            .query
            .as_ref()
            .map(|query| matching(nodes, &query.to_lowercase()));
        let mut chosen = Vec::new();
        let mut shown_ancestors = Vec::<u32>::new();
        for (at, node) in nodes.iter().enumerate() {
            shown_ancestors.truncate(shown_ancestors.partition_point(|depth| *depth < node.depth));
            let operable =
                node.element_ref.is_some() || ["option", "iframe"].contains(&node.role.as_str());
            if matches.as_ref().is_none_or(|matches| matches[at])
                && (operable || !selection.interactive_only)
            {
                chosen.push(Node {
                    depth: shown_ancestors.len() as u32,
                    ..node.clone()
                });
                shown_ancestors.push(node.depth);
            }
        }
        let all = chosen.len();
        chosen.retain(|node| {
            selection
                .max_depth
                .is_none_or(|max| node.depth < max.max(1))
        });
        let limited = chosen.len() < all;
        Ok((chosen, limited))
    }

    /// Every line.
    pub fn text(&self) -> String {
        self.nodes
            .iter()
            .map(|node| Self::line(node) + "\n")
            .collect()
    }

    /// One node as a line. Page text is quoted and escaped, so it cannot pose as a ref or a header.
    pub fn line(node: &Node) -> String {
        let mut line = "  ".repeat(node.depth as usize);
        if let Some(element_ref) = node.element_ref {
            write!(line, "{element_ref} ").ok();
        }
        line += &node.role;
        if !node.name.is_empty() {
            quote(&mut line, " ", &node.name);
        }
        if let Some(value) = &node.value {
            quote(&mut line, " value=", value);
        }
        for state in &node.states {
            write!(line, " {state}").ok();
        }
        match &shortened_url(node) {
            Some(url)
                if url
                    .bytes()
                    .all(|byte| byte.is_ascii_graphic() && byte != b'"') =>
            {
                _ = write!(line, " {url}")
            }
            Some(url) => quote(&mut line, " ", url),
            None => {}
        }
        line
    }

    /// One node as an object, without its children.
    pub fn element(node: &Node) -> Map<String, Value> {
        let fields = [
            (
                "ref",
                node.element_ref.map(|element_ref| json!(element_ref)),
            ),
            ("role", Some(json!(node.role))),
            ("name", (!node.name.is_empty()).then(|| json!(node.name))),
            ("value", node.value.as_ref().map(|value| json!(value))),
            (
                "states",
                (!node.states.is_empty()).then(|| json!(node.states)),
            ),
            ("url", shortened_url(node).map(|url| json!(url))),
        ];
        fields
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?)))
            .collect()
    }

    /// Nodes as a tree of objects. Clients limit how deep JSON may nest, so deeper nodes become
    /// siblings.
    pub fn tree(nodes: &[Node]) -> Vec<Value> {
        fn branch(nodes: &[Node], levels_left: u32) -> Vec<Value> {
            let mut elements = Vec::new();
            let mut at = 0;
            while let Some(node) = nodes.get(at) {
                let end = if levels_left == 0 {
                    at + 1
                } else {
                    subtree_end(nodes, at)
                };
                let mut element = StoredSnapshot::element(node);
                if end > at + 1 {
                    element.insert(
                        "children".into(),
                        branch(&nodes[at + 1..end], levels_left - 1).into(),
                    );
                }
                elements.push(element.into());
                at = end;
            }
            elements
        }
        branch(nodes, 40)
    }
}

/// It is masked already, so the cut leaves no half of a secret.
fn shortened_url(node: &Node) -> Option<String> {
    const URL_BYTES: usize = 300;
    node.url.clone().map(|url| super::clipped(url, URL_BYTES))
}

fn subtree_end(nodes: &[Node], root: usize) -> usize {
    root + 1
        + nodes[root + 1..]
            .iter()
            .take_while(|node| node.depth > nodes[root].depth)
            .count()
}

/// Marks the lines that hold `query`, and their ancestors. A matching list or dialog brings its
/// content, and a match in a short row or item brings the rest of that.
fn matching(nodes: &[Node], query: &str) -> Vec<bool> {
    const RECORDS: [&str; 2] = ["row", "listitem"];
    const HOLDERS: [&str; 6] = [
        "listbox",
        "combobox",
        "menu",
        "dialog",
        "alertdialog",
        "radiogroup",
    ];
    const RECORD_LINES: usize = 12;
    let mut shown = vec![false; nodes.len()];
    let mut path = Vec::<usize>::new();
    let mut shown_until = 0;
    let has_role = |at: usize, roles: &[&str]| roles.contains(&nodes[at].role.as_str());
    for (at, node) in nodes.iter().enumerate() {
        path.truncate(path.partition_point(|ancestor| nodes[*ancestor].depth < node.depth));
        path.push(at);
        if at < shown_until
            || !StoredSnapshot::line(node).to_lowercase().contains(query)
                && !node.name.to_lowercase().contains(query)
        {
            continue;
        }
        for ancestor in &path {
            shown[*ancestor] = true;
        }
        let is_short = |record: &usize| {
            nodes[record + 1..]
                .iter()
                .take(RECORD_LINES)
                .take_while(|line| line.depth > nodes[*record].depth)
                .count()
                < RECORD_LINES
        };
        let whole = Some(at).filter(|at| has_role(*at, &RECORDS) || has_role(*at, &HOLDERS));
        if let Some(root) = whole.or_else(|| {
            path.iter()
                .copied()
                .rfind(|at| has_role(*at, &RECORDS))
                .filter(is_short)
        }) {
            shown_until = subtree_end(nodes, root);
            shown[root..shown_until].fill(true);
        }
    }
    shown
}

fn quote(line: &mut String, prefix: &str, text: &str) {
    line.push_str(prefix);
    line.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => line.extend(['\\', character]),
            '\n' => line.push_str("\\n"),
            // Controls, line separators, and the marks that reorder what is displayed.
            '\0'..='\x1f'
            | '\x7f'..='\u{9f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}' => _ = write!(line, "\\u{:04x}", character as u32),
            _ => line.push(character),
        }
    }
    line.push('"');
}
