//! What the console's page asks for: the journal as it grows.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::StatusCode,
    response::{Html, IntoResponse, Response},
    routing::get,
};
use sakshi_journal::Seq;
use sakshi_projections::{Disclosure, Redactor, Shown, report::ReportModel};
use serde_json::{Value, json};

use super::controls::control_routes;
use crate::{
    error::{CliError, Result},
    workspace::Workspace,
};

const MAX_EVENTS_PER_ANSWER: Seq = 10_000;

/// When there are no new events, the answer is held until the journal's file changes, for up to
/// five seconds.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const MAX_POLLS: u32 = 50;

/// The project that the console shows.
pub struct Followed {
    pub workspace: Workspace,
    /// Empty until the project has a journal.
    redactor: OnceLock<Redactor>,
}

impl Followed {
    pub fn new(workspace: Workspace) -> Self {
        Self {
            workspace,
            redactor: OnceLock::new(),
        }
    }

    pub fn now(&self) -> Result<Shown> {
        let redactor = match self.redactor.get() {
            Some(redactor) => redactor,
            None => {
                let store = self.workspace.store()?;
                self.redactor
                    .get_or_init(|| Redactor::new(store, Disclosure::Masked))
            }
        };
        Ok(redactor.now()?)
    }
}

pub fn console_routes(project: Followed) -> Router {
    Router::new()
        .route("/", get(Html(sakshi_export::console_page())))
        .route("/news/{after}", get(news))
        .route("/detail/{seq}", get(detail))
        .route("/overview", get(overview))
        .route("/verdict", get(verdict))
        .route("/recent", get(recent))
        .merge(control_routes())
        .with_state(Arc::new(project))
}

impl IntoResponse for CliError {
    fn into_response(self) -> Response {
        (StatusCode::SERVICE_UNAVAILABLE, self.message()).into_response()
    }
}

async fn read(
    project: Arc<Followed>,
    query: impl FnOnce(ReportModel, Seq) -> sakshi_projections::Result<Value> + Send + 'static,
) -> Result<Json<Value>> {
    read_shown(project, |shown| {
        query(shown.report(None)?, shown.position())
    })
    .await
}

/// The answer is null while the project has no journal.
pub(super) async fn read_shown(
    project: Arc<Followed>,
    query: impl FnOnce(&Shown) -> sakshi_projections::Result<Value> + Send + 'static,
) -> Result<Json<Value>> {
    if project.redactor.get().is_none() && !project.workspace.has_journal() {
        return Ok(Json(Value::Null));
    }
    let reading = tokio::task::spawn_blocking(move || Ok(Json(query(&project.now()?)?)));
    reading.await.map_err(|cause| {
        CliError::failed(
            format!("The journal cannot be read: {cause}."),
            "Run `sakshi verify`.",
        )
    })?
}

async fn news(State(project): State<Arc<Followed>>, Path(after): Path<Seq>) -> Result<Json<Value>> {
    let modified = project.workspace.journal_modified();
    let news = read(project.clone(), move |report, position| {
        let upto = position.min(after.saturating_add(MAX_EVENTS_PER_ANSWER));
        let cover = report.cover()?;
        let rows = report.news(after.saturating_add(1)..=upto)?;
        Ok(json!({"cover": cover, "rows": rows, "upto": upto}))
    })
    .await?;
    for _ in 0..MAX_POLLS {
        if news["upto"].as_u64().is_some_and(|upto| upto != after)
            || project.workspace.journal_modified() != modified
        {
            break;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(news)
}

async fn detail(State(project): State<Arc<Followed>>, Path(seq): Path<Seq>) -> Result<Json<Value>> {
    read(project, move |report, _| Ok(json!(report.detail(seq)?))).await
}

async fn overview(State(project): State<Arc<Followed>>) -> Result<Json<Value>> {
    read(project, |report, _| Ok(json!(report.overview()?))).await
}

async fn verdict(State(project): State<Arc<Followed>>) -> Result<Json<Value>> {
    read(project, |report, _| {
        Ok(json!(report.integrity(&mut |_, _| ())?))
    })
    .await
}

/// Later events can change an earlier row: a request turns out to be a poll, or a user gets a name.
async fn recent(State(project): State<Arc<Followed>>) -> Result<Json<Value>> {
    read(project, |report, position| {
        let from = position.saturating_sub(MAX_EVENTS_PER_ANSWER) + 1;
        Ok(json!(report.news(from..=position)?))
    })
    .await
}
