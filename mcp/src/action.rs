//! What every action's reply holds: where the tab stands, and whatever the action caused.

use sakshi_journal::{
    Code, Kind, kind,
    model::{Challenge, Decision, Detail, Level},
};
use sakshi_projections::{
    Action, BlockedHost, ConsoleEntry, NetworkEntry, Related, Result, Shown,
    verdict::cause::Relation,
};
use serde_json::{Map, Value, json};

use crate::reply::shortened;

const TIED_ENTRIES: usize = 500;
const LISTED_REQUESTS: usize = 20;
const LISTED_ERRORS: usize = 5;
const LISTED_TEXT_BYTES: usize = 500;
const LISTED_URL_BYTES: usize = 2000;
/// With more requests than this, a page's own scripts, styles and images are only counted.
const FEW_REQUESTS: usize = 5;

pub(crate) fn action_fields(shown: &Shown, action: &Action) -> Result<Map<String, Value>> {
    let mut fields = Map::from_iter([("browser_action_id".into(), json!(action.id))]);
    let Some(result) = &action.result else {
        return Ok(fields);
    };
    let mut put = |name: &str, value: Value| {
        if !value.is_null() && value != json!([]) {
            fields.insert(name.into(), value);
        }
    };
    if let Some(page) = &result.page {
        put("tab_id", json!(page.tab_id));
        put("context_id", json!(page.context_id));
        put("url", json!(page.url));
        put("page_version", json!(page.page_version));
        put("tab_closed", json!(page.url.is_empty().then_some(true)));

        let tied = shown.correlation(action.id, TIED_ENTRIES)?;
        let caused: Vec<&NetworkEntry> = tied
            .network
            .iter()
            .filter(|tied| tied.cause.is_caused() && !tied.entry.blocked)
            .map(|tied| &tied.entry)
            .collect();
        let listed: Vec<Value> = caused
            .iter()
            .filter(|entry| caused.len() <= FEW_REQUESTS || !is_loaded_asset(entry))
            .take(LISTED_REQUESTS)
            .map(|entry| request_summary(entry))
            .collect();
        let not_listed = caused.len() - listed.len();
        put(
            "requests_not_listed",
            json!((not_listed > 0).then_some(not_listed)),
        );
        put("requests", listed.into());
        put("challenge", unanswered_challenge(shown, &caused)?);
        let errors = tied.console.iter().filter_map(console_error);
        put("console_errors", errors.take(LISTED_ERRORS).collect());
        let blocked = shown.blocked_since(action.id, page.context_id, LISTED_REQUESTS)?;
        put(
            "blocked",
            blocked.into_iter().map(blocked_summary).collect(),
        );
    }
    let context = result.page.as_ref().map(|page| page.context_id);
    let mut waiting = Vec::new();
    for exchange in shown.waiting_since(action.id)? {
        if context.is_some() && exchange.context == context && waiting.len() < LISTED_REQUESTS {
            waiting.push(json!({
                "ogma_history_id": exchange.id,
                "url": shortened(&shown.exchange_url(&exchange)?, LISTED_TEXT_BYTES),
                "method": exchange.method,
                "next": Code::AwaitingApproval.usual_next(),
            }));
        }
    }
    put("awaiting_approval", waiting.into());
    let mut refused_links = Vec::new();
    for event in shown.about(action.id.0)?.take(TIED_ENTRIES) {
        let event = event?;
        if matches!(event.kind, Kind::LinkRefused { .. }) && refused_links.len() < LISTED_ERRORS {
            refused_links.push(shortened(
                &shown.payload::<kind::LinkRefused>(&event)?,
                LISTED_TEXT_BYTES,
            ));
        }
    }
    put("refused_links", refused_links.into());
    put("dialog", json!(result.dialog));
    put(
        "popup",
        json!(result.popup.map(|tab| json!({"tab_id": tab}))),
    );
    let download = result.download.map(|id| shown.download(id)).transpose()?;
    put("download", json!(download));
    put(
        "pending",
        result
            .pending
            .iter()
            .map(|pending| shortened(pending, LISTED_TEXT_BYTES))
            .collect(),
    );
    fields.extend(result.detail.iter().flat_map(detail_fields));
    Ok(fields)
}

/// The fields of a command's own result.
fn detail_fields(detail: &Detail) -> Map<String, Value> {
    let mut fields = match detail {
        // Their tools show these in their own ways.
        Detail::Source { .. } | Detail::Preview { .. } => return Map::new(),
        Detail::Evaluated { result } => return Map::from_iter([("result".into(), result.clone())]),
        Detail::Filled { value } => {
            let value = value
                .as_ref()
                .map(|value| shortened(value, LISTED_TEXT_BYTES));
            json!({"value": value})
        }
        other => {
            let mut tagged = json!(other);
            let inner = tagged
                .as_object_mut()
                .and_then(|tagged| tagged.values_mut().next());
            inner.map(Value::take).unwrap_or_default()
        }
    };
    let mut fields = fields
        .as_object_mut()
        .map(std::mem::take)
        .unwrap_or_default();
    fields.retain(|name, value| !value.is_null() || ["dialog", "status"].contains(&name.as_str()));
    fields
}

/// The first HTTP login that one of the requests asked for, and did not get.
fn unanswered_challenge(shown: &Shown, requests: &[&NetworkEntry]) -> Result<Value> {
    let refused = requests
        .iter()
        .filter(|entry| entry.status == Some(401) && entry.served_by.is_none());
    for id in refused.filter_map(|entry| entry.ogma_history_id) {
        let headers = shown.heads(&shown.exchange(id)?)?.response_headers();
        if let Some(challenge) = Challenge::strongest(&headers) {
            return Ok(json!({
                "ogma_history_id": id,
                "scheme": challenge.scheme,
                "realm": shortened(&challenge.realm, LISTED_TEXT_BYTES),
                "next": "The server asks for an HTTP login, and the page got its 401. \
                    A journey with the operator's secret answers it.",
            }));
        }
    }
    Ok(Value::Null)
}

fn is_loaded_asset(entry: &NetworkEntry) -> bool {
    ["Script", "Stylesheet", "Image", "Font"].contains(&entry.resource_type.as_str())
        && entry.error.is_none()
        && entry.status < Some(400)
}

fn request_summary(entry: &NetworkEntry) -> Value {
    let mut summary = json!({
        "ogma_history_id": entry.ogma_history_id,
        "method": entry.method,
        "url": shortened(&entry.url, LISTED_URL_BYTES),
        "status": entry.status,
    });
    if let Some(served_by) = entry.served_by {
        summary["served_by"] = json!(served_by);
    }
    if let Some(name) = &entry.sender.sent_as {
        summary["sent_as"] = name.as_str().into();
    }
    if !entry.sender.mixed_credentials.is_empty() {
        summary["mixed_credentials"] = json!(entry.sender.mixed_credentials);
    }
    if let Some(error) = &entry.error {
        summary["error"] = error.as_str().into();
    }
    summary
}

fn console_error(Related { entry, cause }: &Related<ConsoleEntry>) -> Option<Value> {
    let is_news = cause.relation != Relation::Background && !entry.url.ends_with("/favicon.ico");
    (entry.level == Level::Error && is_news).then(|| {
        json!({
            "text": shortened(&entry.text, LISTED_TEXT_BYTES),
            "url": shortened(&entry.url, LISTED_TEXT_BYTES),
            "line": entry.line,
        })
    })
}

/// A refused host, with what would allow it.
fn blocked_summary(blocked: BlockedHost) -> Value {
    let host = blocked.host;
    let next = match blocked.decision {
        Decision::Excluded => "The operator has ruled it out with --exclude.".into(),
        Decision::NoSandbox => {
            "The browser has no sandbox, so it loads only loopback. `sakshi doctor` tells the \
            operator how to restore it; --no-sandbox goes on without."
                .into()
        }
        Decision::Paused => "The operator has paused all traffic.".into(),
        Decision::OutsideWindow => "It is outside the testing windows.".into(),
        Decision::OwnListener => "It is one of Sakshi's own listeners.".into(),
        Decision::OutOfScope | Decision::InScope | Decision::AllowedHost => format!(
            "The operator can let pages load it with --allow-host {host}, or make it a target with \
             --scope."
        ),
    };
    json!({
        "host": host,
        "url": shortened(&blocked.url, LISTED_TEXT_BYTES),
        "ogma_history_id": blocked.exchange,
        "next": next,
    })
}
