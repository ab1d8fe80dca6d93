//! The pages, and the routes for programs.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use axum::{
    Json, Router,
    extract::{Path, State},
    http::{StatusCode, Uri, header},
    response::{Html, IntoResponse, Response},
    routing::get,
};
use serde_json::{Value, json};

use super::{
    export,
    history::Reader,
    page,
    query::{NotFound, Query},
    site_status::SiteStatus,
    status::Status,
};
use crate::{
    annotate,
    args::Overlay,
    lock, output,
    web::{self, ErrorResponse},
};

const SNAPSHOT_WIDTH: i32 = 640;
const MIN_SNAPSHOT_WIDTH: i32 = 160;
const MAX_SNAPSHOT_WIDTH: i32 = 1920;

type Site = State<Arc<SiteStatus>>;

pub fn all(site: Arc<SiteStatus>, overlay: Overlay) -> Router {
    Router::new()
        .route("/", get(async |State(site): Site| Html(page::overview(&site))))
        .route("/camera", get(camera))
        .route("/plot", get(plot))
        .route("/health", get(health))
        .route("/cameras", get(cameras))
        .route("/history.csv", get(history))
        .route("/snapshots/{file}", get(move |site, file, uri| snapshot(site, file, uri, overlay)))
        .with_state(site)
}

async fn camera(State(site): Site, uri: Uri) -> Response {
    let query = Query::of(&uri);
    let name = query.text("name").unwrap_or_default();
    match site.camera(name) {
        Some(camera) => Html(page::camera(&site, &camera)).into_response(),
        None => (StatusCode::NOT_FOUND, Html(page::no_camera(&site, name))).into_response(),
    }
}

/// Always 200: a restart would mend none of this.
async fn health(State(site): Site) -> Json<Value> {
    let (cameras, problems) = (site.cameras(), site.problems());
    let known = cameras.iter().filter(|camera| camera.state().known().is_some()).count();
    let mut health = json!({"status": "ok", "cameras": cameras.len(), "known": known});
    if !problems.is_empty() {
        (health["status"], health["problems"]) = (json!("degraded"), json!(problems));
    }
    Json(health)
}

async fn cameras(State(site): Site) -> Json<Value> {
    let entry = |camera: &Arc<Status>| {
        let state = camera.state().clone();
        let (age, result) = (state.age().map(|age| age.as_nanos() as u64), state.report.as_deref());
        json!({"name": camera.name, "problem": state.problem, "age": age, "result": result})
    };
    Json(site.cameras().iter().map(entry).collect())
}

async fn history(State(site): Site, uri: Uri) -> Response {
    let headers = [(header::CONTENT_TYPE, "text/csv; charset=utf-8")];
    from_history(site, &uri, export::csv).await.map(|csv| (headers, csv)).into_response()
}

async fn plot(State(site): Site, uri: Uri) -> Response {
    from_history(site, &uri, page::plot).await.map(Json).into_response()
}

/// Runs `read` on the history of the camera that the query names.
async fn from_history<T: Send + 'static>(
    site: Arc<SiteStatus>,
    uri: &Uri,
    read: fn(&Reader, &str, &Query) -> Result<T>,
) -> Result<T, (StatusCode, String)> {
    let query = Query::of(uri);
    let work = move || {
        // One at a time, so that viewers cannot take every core from the counts.
        static READING: Mutex<()> = Mutex::new(());
        let (_guard, reader) = (lock(&READING), site.history.read()?);
        let running: Vec<_> = site.cameras().iter().map(|camera| camera.name.clone()).collect();
        read(&reader, &query.camera(&reader, &running)?, &query)
    };
    let outcome = tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(error.into()));
    outcome.map_err(|error| {
        let status = if error.is::<NotFound>() {
            StatusCode::NOT_FOUND
        } else {
            StatusCode::UNPROCESSABLE_ENTITY
        };
        (status, format!("{error:#}\n"))
    })
}

async fn snapshot(
    State(site): Site,
    Path(file): Path<String>,
    uri: Uri,
    overlay: Overlay,
) -> Result<Response, ErrorResponse> {
    let width = Query::of(&uri).number("width")?.unwrap_or(SNAPSHOT_WIDTH);
    let width = width.clamp(MIN_SNAPSHOT_WIDTH, MAX_SNAPSHOT_WIDTH) as u32;
    let camera = file.strip_suffix(".jpg").and_then(|name| site.camera(name));
    let draw = move || {
        // As for the history. The frame is taken after the wait, so that it is the latest.
        static DRAWING: Mutex<()> = Mutex::new(());
        let _guard = lock(&DRAWING);
        let frame = camera.and_then(|camera| camera.frame());
        frame
            .map(|frame| {
                output::encoded(
                    &annotate::frame(&frame, width, &overlay)?,
                    image::ImageFormat::Jpeg,
                )
            })
            .transpose()
    };
    let absent = || (StatusCode::NOT_FOUND, "No such camera is being counted\n").into_response();
    Ok(web::run_blocking(draw).await?.map_or_else(absent, web::jpeg))
}
