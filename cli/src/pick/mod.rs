//! `codi pick`: draws a scene in a browser.

mod draft;
mod editor;
mod file;
mod frames;
mod launch;

use std::{
    io::{self, Write},
    net::Ipv4Addr,
    sync::Arc,
};

use anyhow::{Result, anyhow};
use axum::{
    Json, Router,
    extract::{Path, State},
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
    "</style><script type=\"module\">",
    include_str!("page/state.js"),
    include_str!("page/stage.js"),
    include_str!("page/gestures.js"),
    include_str!("page/panel.js"),
    include_str!("page/main.js"),
    "</script>",
);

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
        editor.finish_saving();
        Ok(())
    })
}

fn routes(root: &str) -> Router<Arc<Editor>> {
    type Shared = State<Arc<Editor>>;
    let start =
        async |State(editor): Shared| run_blocking(move || Ok(editor.start())).await.map(Json);
    let take = async |State(editor): Shared, Json(seconds)| {
        run_blocking(move || editor.frames.take(seconds)).await.map(Json)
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
    Router::new()
        .route(root, get(Html(PAGE)))
        .route(&format!("{root}start"), get(start))
        .route(&format!("{root}frames"), post(take))
        .route(&format!("{root}frames/{{id}}"), get(frame))
        .route(&format!("{root}count"), post(count))
        .route(&format!("{root}save"), post(save))
}
