//! The snapshot tool. The journal keeps the whole snapshot; the arguments choose what the reply
//! shows.

use sakshi_journal::{
    Code, Command,
    command::{Arguments, ResultDetail, Snapshot},
    model::{Detail, Node},
};
use sakshi_projections::{Action, Changes, Result, Selection, Shown, StoredSnapshot};
use serde_json::{Map, Value, json};

use crate::{
    call::Call,
    reply::{BUDGET, Reply, shortened},
    tool::{Tool, ToolResult},
};

pub(super) fn tools() -> Vec<Tool> {
    let description = "Read the page as lines of roles and names, frames and shadow roots \
        included. A line that starts with a ref (e12) can be acted on.";
    vec![Tool {
        command_reply: Some(fresh),
        ..Tool::new(
            Snapshot::TOOL,
            Some(Snapshot::EFFECT),
            description,
            snapshot,
        )
    }]
}

async fn snapshot(call: Call, arguments: Snapshot) -> ToolResult {
    if arguments.changes_only == Some(true) && arguments.previous_snapshot_id.is_none() {
        return Err(call.refuse(
            Code::InvalidArgument.because("`changes_only` needs `previous_snapshot_id`."),
        ));
    }
    let Some(cursor) = &arguments.cursor else {
        return call.command(arguments.into(), fresh).await;
    };
    let Some((id, from)) = cursor
        .split_once(':')
        .and_then(|(id, from)| Some((id.parse().ok()?, from.parse().ok()?)))
    else {
        return Err(call.refuse(Code::InvalidArgument.because(
            "`cursor` must be one that a truncated snapshot gave, such as snap_41:350.",
        )));
    };
    // A cursor goes on through the stored snapshot, as the call that took it chose its lines.
    call.query(move |shown| {
        let stored = shown.snapshot(id)?;
        let Command::Snapshot(first) = shown.action(stored.action)?.command else {
            return Err(Code::NotFound.because(format!("{id} has no more parts.")));
        };
        page_of(
            &stored,
            &Snapshot {
                max_chars: arguments.max_chars.or(first.max_chars),
                ..first
            },
            from,
        )
    })
    .await
}

fn fresh(shown: &Shown, action: &Action) -> Result<Reply> {
    let (Command::Snapshot(arguments), Some(Detail::Snapshot { snapshot_id })) =
        (&action.command, action.detail())
    else {
        return Err(Code::Internal.because("The snapshot was not recorded."));
    };
    let stored = shown.snapshot(*snapshot_id)?;
    let Some(previous) = arguments
        .previous_snapshot_id
        .filter(|_| arguments.changes_only != Some(false))
    else {
        return page_of(&stored, arguments, 0);
    };
    let previous = shown.snapshot(previous)?;
    if previous.heading.document != stored.heading.document {
        return Err(Code::StaleSnapshot.because(format!(
            "{} is of another document than the one that the tab now shows.",
            previous.id
        )));
    }
    let selection = selection(arguments);
    let changes = Changes::between(
        &previous.select(&selection)?.0,
        &stored.select(&selection)?.0,
        true,
    );
    let mut fields = header(&stored);
    fields.insert("previous_snapshot_id".into(), json!(previous.id));
    fields.extend(change_fields(
        &changes,
        arguments.result_detail == Some(ResultDetail::Full),
        arguments.max_chars.unwrap_or(BUDGET),
    ));
    Ok(Reply::sized(fields, arguments.max_chars).with_meta(meta(&stored)))
}

fn selection(arguments: &Snapshot) -> Selection {
    Selection {
        root: arguments.root_ref,
        query: arguments.query.clone(),
        interactive_only: arguments.interactive_only == Some(true),
        max_depth: arguments.max_depth,
    }
}

fn meta(stored: &StoredSnapshot) -> Map<String, Value> {
    Map::from_iter([
        ("snapshot_id".into(), json!(stored.id)),
        ("page_version".into(), json!(stored.page_version)),
        ("tab_id".into(), json!(stored.place.tab)),
    ])
}

fn header(stored: &StoredSnapshot) -> Map<String, Value> {
    let mut fields = meta(stored);
    let more = [
        ("browser_action_id", json!(stored.action)),
        ("context_id", json!(stored.place.context)),
        ("url", json!(shortened(&stored.heading.url, 2000))),
        ("title", json!(shortened(&stored.heading.title, 300))),
    ];
    fields.extend(more.map(|(name, value)| (name.to_owned(), value)));
    fields
}

/// The chosen lines from `from` on, as many as fit.
fn page_of(stored: &StoredSnapshot, arguments: &Snapshot, from: usize) -> Result<Reply> {
    let (nodes, depth_limited) = stored.select(&selection(arguments))?;
    let full = arguments.result_detail == Some(ResultDetail::Full);
    let rest = nodes.get(from..).unwrap_or_default();
    let url = shortened(&stored.heading.url, 2000);
    let title = json!(shortened(&stored.heading.title, 300)).to_string();
    let mut chars_left = arguments
        .max_chars
        .unwrap_or(BUDGET)
        .saturating_sub(url.len() + title.len() + 220)
        .max(80);
    let mut lines = String::new();
    let mut listed = 0;
    for node in rest {
        let line = if full {
            json!(StoredSnapshot::element(node)).to_string() + r#","children":[]"#
        } else {
            StoredSnapshot::line(node)
        };
        let size = line.chars().count() + 1;
        if size > chars_left && listed > 0 {
            break;
        }
        lines.extend([
            if size > chars_left {
                shortened(&line, chars_left) + " (raise max_chars for the whole line)"
            } else {
                line
            },
            "\n".into(),
        ]);
        chars_left = chars_left.saturating_sub(size);
        listed += 1;
    }
    let cursor = (listed < rest.len()).then(|| format!("{}:{}", stored.id, from + listed));
    let refs = nodes
        .iter()
        .filter(|node| node.element_ref.is_some())
        .count();
    let truncated = cursor.is_some() || stored.heading.cut;
    if full {
        let mut fields = header(stored);
        let more = [
            ("element_count", json!(refs)),
            ("truncated", json!(truncated)),
            ("depth_limited", json!(depth_limited)),
            ("cursor", json!(cursor)),
        ];
        fields.extend(
            more.into_iter()
                .chain([("elements", StoredSnapshot::tree(&rest[..listed]).into())])
                .map(|(name, value)| (name.to_owned(), value)),
        );
        return Ok(Reply::sized(fields, arguments.max_chars).with_meta(meta(stored)));
    }
    let mut text = format!(
        "snapshot_id: {}\npage_version: {}\nurl: {url}\n\
         elements: {refs}  truncated: {truncated}  depth_limited: {depth_limited}\n",
        stored.id, stored.page_version
    );
    if !stored.heading.title.is_empty() {
        text += &format!("title: {title}\n");
    }
    text += &lines;
    let mut meta = meta(stored);
    if let Some(cursor) = cursor {
        text += &format!(
            "[{} more lines: pass cursor \"{cursor}\", or narrow with query or root_ref]\n",
            rest.len() - listed
        );
        meta.insert("cursor".into(), cursor.into());
    } else if stored.heading.cut {
        text += "[the page has more nodes than a snapshot holds]\n";
    }
    Ok(Reply::Text { text, meta })
}

/// `added`, `removed` and `changed`: as lines, or with `full` as objects. Each list gets a share of
/// `chars_left`.
pub(super) fn change_fields(
    changes: &Changes,
    full: bool,
    mut chars_left: usize,
) -> Map<String, Value> {
    let show = |node: &Node| {
        if full {
            StoredSnapshot::element(node).into()
        } else {
            json!(StoredSnapshot::line(&Node {
                depth: 0,
                ..node.clone()
            }))
        }
    };
    let changed = changes
        .changed
        .iter()
        .map(|(before, after)| json!({"before": show(before), "after": show(after)}));
    let lists: [(&str, Vec<Value>); 3] = [
        ("changed", changed.collect()),
        ("removed", changes.removed.iter().map(show).collect()),
        ("added", changes.added.iter().map(show).collect()),
    ];
    let mut fields = Map::new();
    let mut left_out = 0;
    for (index, (name, mut list)) in lists.into_iter().enumerate() {
        let floor = chars_left - chars_left / (3 - index);
        let all = list.len();
        let mut fitting = 0;
        for item in &list {
            let size = item.to_string().len() + 1;
            if chars_left < floor + size {
                break;
            }
            chars_left -= size;
            fitting += 1;
        }
        list.truncate(fitting);
        left_out += all - fitting;
        fields.insert(name.into(), list.into());
    }
    fields.insert("truncated".into(), (left_out > 0).into());
    if left_out > 0 {
        fields.insert(
            "note".into(),
            format!("{left_out} more changes are not shown; raise max_chars.").into(),
        );
    }
    fields
}
