//! What the console's page asks for: the journal as it grows, and the tab during a takeover.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::StatusCode,
    response::{Html, IntoResponse, Response},
    routing::{get, post},
};
use sakshi_engine::{
    LiveInput, LiveView,
    control::{GetLiveView, SendLiveInput},
};
use sakshi_journal::Seq;
use sakshi_projections::{Redactor, report::ReportModel};
use serde_json::{Value, json};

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
    pub redactor: Redactor,
}

pub fn console_routes(project: Followed) -> Router {
    Router::new()
        .route("/", get(Html(sakshi_export::console_page())))
        .route("/news/{after}", get(news))
        .route("/detail/{seq}", get(detail))
        .route("/overview", get(overview))
        .route("/verdict", get(verdict))
        .route("/live/{after}", get(live))
        .route("/input", post(input))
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
    let reading = tokio::task::spawn_blocking(move || {
        let shown = project.redactor.now()?;
        Ok(Json(query(shown.report(None)?, shown.position())?))
    });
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
        if news["upto"] != after || project.workspace.journal_modified() != modified {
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

async fn live(
    State(project): State<Arc<Followed>>,
    Path(after): Path<u64>,
) -> Json<Option<LiveView>> {
    let Some(mut connection) = project.workspace.connect().await else {
        return Json(None);
    };
    Json(
        connection
            .request(GetLiveView { after })
            .await
            .ok()
            .flatten(),
    )
}

/// The page sends one batch at a time, so the order holds from end to end.
async fn input(
    State(project): State<Arc<Followed>>,
    Json(inputs): Json<Vec<LiveInput>>,
) -> Result<Json<()>> {
    let no_server = || {
        CliError::failed(
            "No server is running on this project.",
            "Ask the agent to start a takeover again.",
        )
    };
    let mut connection = project.workspace.connect().await.ok_or_else(no_server)?;
    let mut result = Ok(());
    for input in inputs {
        // One refused input, such as an unknown key, must not drop the inputs after it.
        result = result.and(connection.request(SendLiveInput(input)).await);
    }
    result?;
    Ok(Json(()))
}
