//! What the console's page asks for: the journal as it grows, and the tab during a takeover.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::StatusCode,
    middleware,
    response::{Html, IntoResponse, Response},
    routing::{get, post},
};
use sakshi_engine::{
    LiveInput, LiveView,
    control::{GetLiveView, SendLiveInput},
};
use sakshi_journal::Seq;
use sakshi_projections::{Answer, Projector, Story};
use serde_json::{Value, json};

use super::guard::{Guard, check_request};
use crate::{
    error::{CliError, Result},
    workspace::Workspace,
};

const MAX_EVENTS_PER_ANSWER: Seq = 10_000;

/// When there are no new events, the answer is held until the journal's file changes, for up to
/// five seconds.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const MAX_POLLS: u32 = 50;

pub fn router(workspace: Arc<Workspace>, port: u16, token: &str) -> Router {
    Router::new()
        .route("/", get(Html(sakshi_export::console_page())))
        .route("/news/{after}", get(news))
        .route("/detail/{seq}", get(detail))
        .route("/verdict", get(verdict))
        .route("/live/{after}", get(live))
        .route("/input", post(input))
        .layer(middleware::from_fn_with_state(
            Guard {
                port,
                token: blake3::hash(token.as_bytes()),
            },
            check_request,
        ))
        .with_state(workspace)
}

impl IntoResponse for CliError {
    fn into_response(self) -> Response {
        (StatusCode::SERVICE_UNAVAILABLE, self.message()).into_response()
    }
}

/// The project is opened anew each time, so the console follows a server that starts, crashes or
/// restarts.
async fn read(
    workspace: Arc<Workspace>,
    query: impl FnOnce(Story, Seq) -> Answer<Value> + Send + 'static,
) -> Result<Json<Value>> {
    let reading = tokio::task::spawn_blocking(move || {
        let now = Projector::new(workspace.store()?, false).now()?;
        Ok(Json(query(now.story(None)?, now.view().position())?))
    });
    reading.await.map_err(|cause| {
        CliError::failed(
            format!("The journal cannot be read: {cause}."),
            "Run `sakshi verify`.",
        )
    })?
}

async fn news(
    State(workspace): State<Arc<Workspace>>,
    Path(after): Path<Seq>,
) -> Result<Json<Value>> {
    let modified = workspace.journal_modified();
    let news = read(workspace.clone(), move |story, position| {
        let upto = position.min(after.saturating_add(MAX_EVENTS_PER_ANSWER));
        let cover = story.cover()?;
        let rows = story.news(after.saturating_add(1)..=upto)?;
        Ok(json!({"cover": cover, "rows": rows, "upto": upto}))
    })
    .await?;
    for _ in 0..MAX_POLLS {
        if news["upto"] != after || workspace.journal_modified() != modified {
            break;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(news)
}

async fn detail(
    State(workspace): State<Arc<Workspace>>,
    Path(seq): Path<Seq>,
) -> Result<Json<Value>> {
    read(workspace, move |story, _| Ok(json!(story.detail(seq)?))).await
}

async fn verdict(State(workspace): State<Arc<Workspace>>) -> Result<Json<Value>> {
    read(workspace, |story, _| {
        Ok(json!(story.verdict(&mut |_, _| ())?))
    })
    .await
}

async fn live(
    State(workspace): State<Arc<Workspace>>,
    Path(after): Path<u64>,
) -> Json<Option<LiveView>> {
    let Some(mut connection) = workspace.connect().await else {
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
    State(workspace): State<Arc<Workspace>>,
    Json(inputs): Json<Vec<LiveInput>>,
) -> Result<Json<()>> {
    let no_server = || {
        CliError::failed(
            "No server is running on this project.",
            "Ask the agent to start a takeover again.",
        )
    };
    let mut connection = workspace.connect().await.ok_or_else(no_server)?;
    let mut result = Ok(());
    for input in inputs {
        // One refused input, such as an unknown key, must not drop the inputs after it.
        result = result.and(connection.request(SendLiveInput(input)).await);
    }
    result?;
    Ok(Json(()))
}
