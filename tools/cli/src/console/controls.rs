//! What the console's page asks of the running server: how it stands, its tab, and the operator's
//! orders.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Path, State},
    routing::{get, post},
};
use sakshi_engine::{
    LiveInput, LiveView,
    control::{
        AnswerWrite, GetGateStatus, GetLiveView, HandBack, Pause, Resume, SendLiveInput, Stop,
        TakeOver,
    },
};
use sakshi_journal::Code;
use serde::Deserialize;
use serde_json::{Value, json};

use super::routes::{Followed, read_shown};
use crate::error::Result;

pub(super) fn control_routes() -> Router<Arc<Followed>> {
    Router::new()
        .route("/status", get(status))
        .route("/order", post(order))
        .route("/live/{after}", get(live))
        .route("/input", post(input))
}

async fn status(State(project): State<Arc<Followed>>) -> Result<Json<Value>> {
    let answer = match project.workspace.connect().await {
        Some(mut owner) => Some(owner.request(GetGateStatus).await),
        None => None,
    };
    let server = match &answer {
        Some(Ok(_)) => "running",
        Some(Err(failure)) if failure.code != Code::NotFound => "silent",
        _ => "absent",
    };
    let gate = answer.and_then(|answer| answer.ok());
    let Json(mut status) = read_shown(project, move |shown| {
        let (mut waiting, mut takeover) = (Vec::new(), None);
        if let Some(gate) = gate.as_ref().filter(|_| shown.has_key()) {
            waiting = shown.waiting_writes()?;
            waiting.retain(|write| gate.waiting.contains(&write.id));
            takeover = shown.last_takeover()?;
        }
        Ok(json!({
            "pause": shown.pause()?,
            "closed": gate.and_then(|gate| gate.closed).map(|closed| shown.failure(closed).message),
            "waiting": waiting,
            "takeover": takeover,
        }))
    })
    .await?;
    status["server"] = server.into();
    Ok(Json(status))
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Order {
    Pause(Pause),
    Resume,
    Stop,
    Answer(AnswerWrite),
    TakeOver,
    HandBack,
}

async fn order(State(project): State<Arc<Followed>>, Json(order): Json<Order>) -> Result<Json<()>> {
    let workspace = &project.workspace;
    match order {
        Order::Pause(pause) if workspace.has_journal() => {
            workspace.write_to_existing(pause).await?
        }
        Order::Pause(pause) => workspace.write(pause).await?,
        Order::Resume => _ = workspace.write_to_existing(Resume).await?,
        Order::Stop => workspace.server().await?.request(Stop).await?,
        Order::Answer(answer) => workspace.server().await?.request(answer).await?,
        Order::TakeOver => workspace.server().await?.request(TakeOver).await?,
        Order::HandBack => workspace.server().await?.request(HandBack).await?,
    }
    Ok(Json(()))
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
    let mut connection = project.workspace.server().await?;
    let mut result = Ok(());
    for input in inputs {
        // One refused input, such as an unknown key, must not drop the inputs after it.
        result = result.and(connection.request(SendLiveInput(input)).await);
    }
    Ok(Json(result?))
}
