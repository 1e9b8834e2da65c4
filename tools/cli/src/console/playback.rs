//! What the page of a playback asks for.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Path, State},
    response::Html,
    routing::{get, post},
};
use sakshi_engine::{LiveInput, playback::Playback};
use serde_json::{Value, json};

use crate::error::Result;

/// The page lists this many of the newest remarks.
const LISTED_REMARKS: usize = 50;

/// A playback that has come to its step. The texts are masked.
pub struct LookingAround {
    pub playback: Arc<Playback>,
    pub trace: String,
    pub step: String,
    pub time: String,
    /// Some step made other requests than it did in the record.
    pub differs: bool,
}

pub fn playback_routes(looking: LookingAround) -> Router {
    Router::new()
        .route("/", get(Html(sakshi_export::playback_page())))
        .route("/live/{after}", get(live))
        .route("/input", post(input))
        .with_state(Arc::new(looking))
}

async fn live(
    State(looking): State<Arc<LookingAround>>,
    Path(after): Path<u64>,
) -> Result<Json<Value>> {
    let (view, user) = looking.playback.view(after).await?;
    let (totals, remarks) = looking.playback.remarks()?;
    let newest = remarks.iter().rev().take(LISTED_REMARKS);
    let remarks: Vec<_> = newest
        .map(|remark| json!({"is_miss": remark.fit.is_miss(), "text": remark.to_string()}))
        .collect();
    Ok(Json(json!({
        "view": view,
        "user": user,
        "trace": looking.trace,
        "step": looking.step,
        "time": looking.time,
        "differs": looking.differs,
        "misses": totals.misses,
        "inexact": totals.inexact,
        "remarks": remarks,
    })))
}

async fn input(
    State(looking): State<Arc<LookingAround>>,
    Json(inputs): Json<Vec<LiveInput>>,
) -> Result<Json<()>> {
    let mut result = Ok(());
    for input in inputs {
        // One refused input, such as an unknown key, must not drop the inputs after it.
        result = result.and(looking.playback.input(input).await);
    }
    Ok(Json(result?))
}
