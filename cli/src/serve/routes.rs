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
    status::{Roster, Status},
};
use crate::{
    annotate, lock, output,
    shard::Shard,
    web::{self, Refusal},
};

const SNAPSHOT_WIDTH: u32 = 640;

pub fn all(roster: Roster, shard: Shard) -> Router {
    let page = async move |State(roster)| Html(page::render(&cameras_of(&roster), shard));
    Router::new()
        .route("/", get(page))
        .route("/health", get(health))
        .route("/cameras", get(cameras))
        .route("/snapshots/{file}", get(snapshot))
        .with_state(roster)
}

fn cameras_of(roster: &Roster) -> Vec<Arc<Status>> {
    lock(roster).clone()
}

/// Dead cameras do not fail it: a restart would not bring them back.
async fn health(State(roster): State<Roster>) -> Json<Value> {
    let cameras = cameras_of(&roster);
    let known = cameras.iter().filter(|camera| camera.seen().known().is_some()).count();
    Json(json!({"status": "ok", "cameras": cameras.len(), "known": known}))
}

async fn cameras(State(roster): State<Roster>) -> Json<Value> {
    let entry = |camera: &Arc<Status>| {
        let seen = camera.seen().clone();
        let (age, result) = (seen.age().map(|age| age.as_nanos() as u64), seen.report.as_deref());
        json!({"name": camera.name, "problem": seen.problem, "age": age, "result": result})
    };
    Json(cameras_of(&roster).iter().map(entry).collect())
}

async fn snapshot(
    State(roster): State<Roster>,
    Path(file): Path<String>,
) -> Result<Response, Refusal> {
    let is_meant = |camera: &Arc<Status>| file.strip_suffix(".jpg") == Some(&camera.name);
    let Some(frame) = cameras_of(&roster).into_iter().find(is_meant).and_then(|own| own.frame())
    else {
        return Ok((StatusCode::NOT_FOUND, "No such camera is being counted\n").into_response());
    };
    let draw = move || {
        // One at a time, so that viewers cannot take every core from the counts.
        static DRAWING: Mutex<()> = Mutex::new(());
        let _alone = lock(&DRAWING);
        output::encoded(&annotate::frame(&frame, SNAPSHOT_WIDTH)?, image::ImageFormat::Jpeg)
    };
    web::apart(draw).await.map(web::jpeg)
}
