//! Access checks, and what they leave open: the sitemap and the list of changes.

use sakshi_journal::{
    command::{MarkUndone, Matrix, Review},
    model::{Access, Detail, LeftOut},
};
use sakshi_projections::{Action, Result, Shown, VerdictRow, verdict::access::is_expected};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    action::action_fields,
    reply::{Reply, shortened, within},
    tool::Tool,
};

/// What the lists of each reply may take. The replies are then under 8 KB.
const LIST_BYTES: usize = 6800;
/// Of that, a review's rows give their evidence while they have taken less than this.
const EXPLAINED_BYTES: usize = 4500;
const UNFOLLOWED_BYTES: usize = 2000;
const READ_PATHS_BYTES: usize = 600;
const PATH_BYTES: usize = 200;
const LISTED_VALUES: usize = 3;

#[derive(Deserialize, JsonSchema)]
struct SitemapQuery {
    /// host, host:port or *.host
    host: Option<String>,
    path_contains: Option<String>,
    /// The last reply's next_cursor.
    cursor: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct ChangeQuery {
    /// An identity's name.
    sent_as: Option<String>,
    undone: Option<bool>,
    /// The last reply's next_cursor.
    cursor: Option<u64>,
}

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::command_with::<Review>(
            "Try all that one context did as other profiles, and list what is exposed or unclear. \
             Browse as each user first. If `remaining` is not 0, or the call is cut off, repeat it \
             to go on.",
            review,
        ),
        Tool::command::<Matrix>(
            "Try one captured request as each profile. Each row's `access` is exposed (it got the \
             original user's data, or its write took effect), protected or unclear.",
        ),
        Tool::query(
            "ogma_get_sitemap",
            "The endpoints that were called, by whom, and whether reviewed; and the links and \
             forms never followed.",
            sitemap,
        ),
        Tool::query(
            "ogma_list_changes",
            "What to clean up: the writes and WebSocket messages that reached the target, with who \
             sent them and what they created.",
            changes,
        ),
        Tool::command::<MarkUndone>("Record that changes have been taken back. Sends nothing."),
    ]
}

fn review(shown: &Shown, action: &Action) -> Result<Reply> {
    let mut fields = action_fields(shown, action)?;
    let Some(Detail::Review {
        review_id,
        remaining,
        left_out,
        expected,
        ..
    }) = action.detail()
    else {
        return Ok(Reply::of(fields));
    };
    fields.shift_remove("expected");
    let (meant, rows): (Vec<_>, Vec<_>) =
        shown
            .verdict_rows(*review_id)?
            .into_iter()
            .partition(|row| {
                row.row.access != Some(Access::Protected)
                    && is_expected(expected, row.row.profile_id, &row.method, &row.path)
            });
    let with = |access| {
        rows.iter()
            .filter(move |row| row.row.access == Some(access))
    };
    let counts = json!({
        "exposed": with(Access::Exposed).count(),
        "protected": with(Access::Protected).count(),
        "unclear": with(Access::Unclear).count(),
        "expected": meant.len(),
    });
    fields.insert("counts".into(), counts);

    let has_one_origin = rows.iter().all(|row| row.origin == rows[0].origin);
    let mut used = 0;
    let mut not_listed = 0;
    for access in [Access::Exposed, Access::Unclear] {
        let mut listed = Vec::new();
        for row in with(access) {
            let entry = row_entry(row, !has_one_origin, used < EXPLAINED_BYTES);
            used += entry.to_string().len() + 1;
            match used <= LIST_BYTES {
                true => listed.push(entry),
                false => not_listed += 1,
            }
        }
        fields.insert(access.to_string(), listed.into());
    }
    let mut next = Vec::new();
    if *remaining > 0 {
        next.push("It has paused. Make the same call again to go on.".to_owned());
    }
    if not_listed > 0 {
        fields.insert("not_listed".into(), not_listed.into());
        next.push(format!(
            "All rows: ogma_search_journal with browser_action_id {review_id} \
             and kinds [\"access_judged\"]."
        ));
    }
    if left_out.contains_key(&LeftOut::Write) {
        next.push("Writes were not tried; that needs allow_state_change.".into());
    }
    if !next.is_empty() {
        fields.insert("next".into(), next.join(" ").into());
    }
    Ok(Reply::of(fields))
}

fn row_entry(row: &VerdictRow, with_origin: bool, with_evidence: bool) -> Value {
    let mut entry = json!({
        "method": row.method,
        "path": shortened(&row.path, PATH_BYTES),
        "profile_id": row.row.profile_id,
        "ogma_history_id": row.row.ogma_history_id,
    });
    if let Some(detail) = &row.detail {
        entry["detail"] = shortened(detail, PATH_BYTES / 2).into();
    }
    if with_origin {
        entry["origin"] = json!(row.origin);
    }
    if let Some(overruled) = &row.overruled {
        entry["overruled"] = shortened(&overruled.reason, PATH_BYTES).into();
    }
    if with_evidence {
        let values = &row.row.evidence.values;
        entry["entry_id"] = json!(row.entry_id);
        entry["status"] = json!(row.row.status);
        entry["reason"] = json!(row.row.reason);
        entry["evidence"] = json!({"values": values[..values.len().min(LISTED_VALUES)]});
    }
    entry
}

fn sitemap(shown: &Shown, query: SitemapQuery) -> Result<Reply> {
    let sitemap = shown.sitemap(query.host.as_deref(), query.path_contains.as_deref())?;
    let start = query.cursor.unwrap_or(0);
    let origin = sitemap
        .endpoints
        .first()
        .map(|endpoint| endpoint.origin.clone());
    let mut fields = Map::from_iter([("origin".into(), json!(origin))]);

    let endpoints = sitemap.endpoints.iter().skip(start).map(|endpoint| {
        let mut entry = json!(endpoint);
        if let Some(entry) = entry
            .as_object_mut()
            .filter(|_| Some(&endpoint.origin) == origin.as_ref())
        {
            entry.shift_remove("origin");
        }
        entry
    });
    let endpoints = within(endpoints, LIST_BYTES - UNFOLLOWED_BYTES);
    // One cursor runs through the endpoints, and then through the links.
    let skipped_links = start.saturating_sub(sitemap.endpoints.len());
    let links = sitemap
        .never_followed
        .iter()
        .skip(skipped_links)
        .map(|(own, path, method)| {
            let own = if Some(own) == origin.as_ref() {
                ""
            } else {
                own
            };
            json!(format!("{method} {own}{path}"))
        });
    let links = within(
        links,
        LIST_BYTES - json!(endpoints).to_string().len().min(LIST_BYTES),
    );
    let mut next = start + endpoints.len();
    if next >= sitemap.endpoints.len() {
        next += links.len();
    }
    let total = sitemap.endpoints.len() + sitemap.never_followed.len();
    fields.extend([
        ("endpoints".into(), endpoints.into()),
        ("endpoint_count".into(), sitemap.endpoints.len().into()),
        ("never_followed".into(), links.into()),
        (
            "never_followed_count".into(),
            sitemap.never_followed.len().into(),
        ),
        ("next_cursor".into(), json!((next < total).then_some(next))),
    ]);
    Ok(Reply::of(fields))
}

fn changes(shown: &Shown, query: ChangeQuery) -> Result<Reply> {
    let mut list = shown.changes()?;
    list.changes.retain(|change| {
        change.seq > query.cursor.unwrap_or(0)
            && query.undone.is_none_or(|undone| undone == change.undone)
            && (query.sent_as.is_none() || query.sent_as == change.sender.sent_as)
    });
    let listed = within(list.changes.iter().map(|change| json!(change)), LIST_BYTES);
    let reads = list.taken_as_reads.iter().map(|path| json!(path));
    let is_cut = listed.len() < list.changes.len();
    Ok(Reply::of(json!({
        "next_cursor": is_cut.then(|| list.changes[listed.len() - 1].seq),
        "changes": listed,
        "total": list.changes.len(),
        "posts_taken_as_reads": within(reads, READ_PATHS_BYTES),
    })))
}
