//! The status page and the routes for programs.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::StatusCode,
    response::{Html, IntoResponse, Response},
    routing::get,
};
use serde_json::{Value, json};

use super::{
    page,
    status::{Status, Statuses},
};
use crate::{
    annotate,
    args::Overlay,
    lock, output,
    shard::Shard,
    web::{self, ErrorResponse},
};

const SNAPSHOT_WIDTH: u32 = 640;

pub fn all(statuses: Statuses, shard: Shard, overlay: Overlay) -> Router {
    let page = async move |State(statuses)| Html(page::render(&cameras_of(&statuses), shard));
    Router::new()
        .route("/", get(page))
        .route("/health", get(health))
        .route("/cameras", get(cameras))
        .route("/snapshots/{file}", get(move |state, file| snapshot(state, file, overlay)))
        .with_state(statuses)
}

fn cameras_of(statuses: &Statuses) -> Vec<Arc<Status>> {
    lock(statuses).clone()
}

/// Dead cameras do not fail it: a restart would not bring them back.
async fn health(State(statuses): State<Statuses>) -> Json<Value> {
    let cameras = cameras_of(&statuses);
    let known = cameras.iter().filter(|camera| camera.state().known().is_some()).count();
    Json(json!({"status": "ok", "cameras": cameras.len(), "known": known}))
}

async fn cameras(State(statuses): State<Statuses>) -> Json<Value> {
    let entry = |camera: &Arc<Status>| {
        let state = camera.state().clone();
        let (age, result) = (state.age().map(|age| age.as_nanos() as u64), state.report.as_deref());
        json!({"name": camera.name, "problem": state.problem, "age": age, "result": result})
    };
    Json(cameras_of(&statuses).iter().map(entry).collect())
}

async fn snapshot(
    State(statuses): State<Statuses>,
    Path(file): Path<String>,
    overlay: Overlay,
) -> Result<Response, ErrorResponse> {
    let is_requested = |camera: &Arc<Status>| file.strip_suffix(".jpg") == Some(&camera.name);
    let Some(frame) =
        cameras_of(&statuses).into_iter().find(is_requested).and_then(|camera| camera.frame())
    else {
        return Ok((StatusCode::NOT_FOUND, "No such camera is being counted\n").into_response());
    };
    let draw = move || {
        // One at a time, so that viewers cannot take every core from the counts.
        static DRAWING: Mutex<()> = Mutex::new(());
        let _guard = lock(&DRAWING);
        output::encoded(
            &annotate::frame(&frame, SNAPSHOT_WIDTH, &overlay)?,
            image::ImageFormat::Jpeg,
        )
    };
    web::run_blocking(draw).await.map(web::jpeg)
}
