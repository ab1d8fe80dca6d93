//! `codi pick`: draws a scene in a browser.

mod autosave;
mod draft;
mod editor;
mod file;
mod frames;
mod launch;
mod merge;

use std::{
    io::{self, Write},
    net::Ipv4Addr,
    sync::Arc,
};

use anyhow::{Result, anyhow};
use axum::{
    Json, Router,
    extract::{Path, State},
    http::header::CONTENT_TYPE,
    response::Html,
    routing::{get, post},
};

use editor::Editor;

use crate::{
    args,
    web::{self, run_blocking},
};

const PAGE: &str = concat!(
    include_str!("page/body.html"),
    "<style>",
    include_str!("../theme.css"),
    include_str!("page/style.css"),
    "</style>",
);

macro_rules! scripts {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

const SCRIPTS: &[(&str, &str)] = scripts![
    "count.js",
    "dom.js",
    "frames.js",
    "geometry.js",
    "gestures.js",
    "labels.js",
    "main.js",
    "panel.js",
    "request.js",
    "saving.js",
    "shapes.js",
    "stage.js",
    "state.js",
    "toolbar.js",
    "view.js"
];

pub fn run(args: &args::Pick) -> Result<()> {
    let editor = Arc::new(Editor::open(args)?);
    // Other pages cannot guess it, and so cannot reach a route.
    let secret = getrandom::u64().and_then(|high| Ok((high, getrandom::u64()?)));
    let (high, low) = secret.map_err(|error| anyhow!("there are no random numbers: {error}"))?;
    let root = format!("/{high:016x}{low:016x}/");
    web::block_on(async {
        let stop = web::stop_signal()?;
        let routes = routes(&root).with_state(editor.clone());
        let address = web::start((Ipv4Addr::LOCALHOST, args.port).into(), routes)?;
        writeln!(io::stdout(), "http://{address}{root}")?;
        writeln!(io::stderr(), "Open that in a browser. Press Ctrl-C here when you have saved.")?;
        stop.await;
        if editor.finish() {
            writeln!(
                io::stderr(),
                "There are unsaved changes. Run this again to go on with them."
            )?;
        }
        Ok(())
    })
}

fn routes(root: &str) -> Router<Arc<Editor>> {
    type Shared = State<Arc<Editor>>;
    let start =
        async |State(editor): Shared| run_blocking(move || Ok(editor.start())).await.map(Json);
    let take = async |State(editor): Shared, Json(seconds)| {
        run_blocking(move || editor.take_frame(seconds)).await.map(Json)
    };
    let frame = async |State(editor): Shared, Path(id)| {
        run_blocking(move || editor.frames.jpeg(id)).await.map(web::jpeg)
    };
    let count = async |State(editor): Shared, Json(request)| {
        run_blocking(move || editor.count(&request)).await.map(Json)
    };
    let save = async |State(editor): Shared, Json(request)| {
        run_blocking(move || editor.save(request)).await.map(Json)
    };
    let status = async |State(editor): Shared, Json(client)| {
        run_blocking(move || Ok(editor.status(&client))).await.map(Json)
    };
    let keep = async |State(editor): Shared, Json(request)| {
        run_blocking(move || editor.keep_draft(request)).await.map(Json)
    };
    let discard = async |State(editor): Shared, Json(client)| {
        run_blocking(move || editor.discard_draft(&client)).await.map(Json)
    };
    let with_script = |routes: Router<_>, &(name, script): &(&str, &'static str)| {
        routes.route(&format!("{root}{name}"), get(([(CONTENT_TYPE, "text/javascript")], script)))
    };
    SCRIPTS
        .iter()
        .fold(Router::new(), with_script)
        .route(root, get(Html(PAGE)))
        .route(&format!("{root}status"), post(status))
        .route(&format!("{root}keep"), post(keep))
        .route(&format!("{root}discard"), post(discard))
        .route(&format!("{root}start"), get(start))
        .route(&format!("{root}frames"), post(take))
        .route(&format!("{root}frames/{{id}}"), get(frame))
        .route(&format!("{root}count"), post(count))
        .route(&format!("{root}save"), post(save))
}
