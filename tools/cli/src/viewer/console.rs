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
use sakshi_engine::{LiveInput, LiveView};
use sakshi_journal::Seq;
use sakshi_projections::{Answer, Projector, Story};
use serde_json::{Value, json};

use super::{
    guard::{Guard, admit},
    page::{self, Mode},
};
use crate::{
    owner::{Link, Request},
    problem::{Problem, Result},
    site::Site,
};

/// One answer covers at most this many events.
const EVENTS_AT_ONCE: Seq = 10_000;

/// A request for news waits for a change of the journal's file, looking this often, this many
/// times.
const LOOK_EVERY: Duration = Duration::from_millis(100);
const LOOKS: u32 = 50;

pub fn console_routes(site: Arc<Site>, port: u16, token: &str) -> Router {
    Router::new()
        .route(
            "/",
            get(Html(page::opening(Mode::Console) + &page::closing())),
        )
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
            admit,
        ))
        .with_state(site)
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let text = match self {
            Self::Failed { cause, next } | Self::Usage { cause, next } => format!("{cause} {next}"),
            _ => String::new(),
        };
        (StatusCode::SERVICE_UNAVAILABLE, text).into_response()
    }
}

/// The project is opened anew each time, so the console follows a server that starts, crashes or
/// restarts.
async fn read(
    site: Arc<Site>,
    query: impl FnOnce(Story, Seq) -> Answer<Value> + Send + 'static,
) -> Result<Json<Value>> {
    let reading = tokio::task::spawn_blocking(move || {
        let now = Projector::new(site.store()?, false).now()?;
        Ok(Json(query(now.story(None)?, now.view().position())?))
    });
    reading.await.map_err(|cause| {
        Problem::failed(
            format!("The journal cannot be read: {cause}."),
            "Run `sakshi verify`.",
        )
    })?
}

async fn news(State(site): State<Arc<Site>>, Path(after): Path<Seq>) -> Result<Json<Value>> {
    let changed_at = || {
        std::fs::metadata(site.project.journal_file())
            .and_then(|file| file.modified())
            .ok()
    };
    let seen = changed_at();
    let news = read(site.clone(), move |story, position| {
        let upto = position.min(after.saturating_add(EVENTS_AT_ONCE));
        Ok(json!({"cover": story.cover()?, "rows": story.news(after.saturating_add(1)..=upto)?, "upto": upto}))
    })
    .await?;
    for _ in 0..LOOKS {
        if news["upto"] != after || changed_at() != seen {
            break;
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
    Ok(news)
}

async fn detail(State(site): State<Arc<Site>>, Path(seq): Path<Seq>) -> Result<Json<Value>> {
    read(site, move |story, _| Ok(json!(story.detail(seq)?))).await
}

async fn verdict(State(site): State<Arc<Site>>) -> Result<Json<Value>> {
    read(site, |story, _| Ok(json!(story.verdict(&mut |_, _| ())?))).await
}

async fn live(State(site): State<Arc<Site>>, Path(after): Path<u64>) -> Json<Option<LiveView>> {
    let Some(mut link) = Link::open(&site).await else {
        return Json(None);
    };
    Json(link.ask(&Request::LiveView { after }).await.ok().flatten())
}

/// The page sends one batch at a time, so the order holds from end to end.
async fn input(
    State(site): State<Arc<Site>>,
    Json(inputs): Json<Vec<LiveInput>>,
) -> Result<Json<()>> {
    let gone = || {
        Problem::failed(
            "No server is running on this project.",
            "Ask the agent to start a takeover again.",
        )
    };
    let (mut link, mut passed) = (Link::open(&site).await.ok_or_else(gone)?, Ok(()));
    for input in inputs {
        // A key that has no name must not swallow the keys after it.
        passed = passed.and(link.ask(&Request::LiveInput(input)).await);
    }
    passed.map(Json)
}
