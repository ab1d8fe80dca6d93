//! `/metrics` for Prometheus. Elements of one process that name one address share it.

mod series;

use std::{
    io,
    net::SocketAddr,
    sync::{Arc, Mutex, Weak},
    thread::JoinHandle,
};

use axum::{
    Router,
    http::{StatusCode, header},
    routing::get,
};
use tokio::sync::oneshot;

use series::SourceMetrics;

use super::{
    Reporter,
    output::{Opened, Output, Sender},
    queue::SourceQueues,
    runtime,
    settings::Settings,
    shared::Shared,
};
use crate::{address, lock};

const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// A source is listed for as long as its sender lives.
type Sources = Arc<Mutex<Vec<Weak<Mutex<SourceMetrics>>>>>;

/// It stops listening when it is dropped.
pub(super) struct Endpoint {
    sources: Sources,
    server: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Output for Endpoint {
    fn add_source(self: Arc<Self>, _: &str, queues: &Arc<SourceQueues>) -> io::Result<Sender> {
        let metrics = Arc::new(Mutex::new(SourceMetrics::new(queues.clone())));
        let mut sources = lock(&self.sources);
        sources.retain(|source| source.strong_count() > 0);
        sources.push(Arc::downgrade(&metrics));
        Ok(Box::new(move |count, _| lock(&metrics).record(count)))
    }
}

impl Endpoint {
    pub(super) fn open(settings: &Settings, _: &Reporter) -> Opened {
        Some(Self::shared(settings.metrics_address.as_ref()?).map(|endpoint| endpoint as _))
    }

    fn shared(address: &str) -> Result<Arc<Self>, String> {
        static OPEN: Shared<SocketAddr, Endpoint> = Shared::new();
        let refuse = |cause: String| format!("Cannot use metrics-address: {cause}");
        let address = address::socket_address(address).map_err(refuse)?;
        OPEN.get_or_try(address, || Self::new(address)).map_err(|error| refuse(error.to_string()))
    }

    fn new(address: SocketAddr) -> io::Result<Self> {
        let (listener, sources) = (address::listen(address)?, Sources::default());
        let (scraped, (stop, stopped)) = (sources.clone(), oneshot::channel());
        let scrape = async move || {
            // Copies, so that no frame waits while the text is made.
            let sources: Vec<_> = lock(&scraped)
                .iter()
                .flat_map(Weak::upgrade)
                .map(|source| lock(&source).clone())
                .collect();
            let text = series::text(&sources).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
            text.map(|text| ([(header::CONTENT_TYPE, CONTENT_TYPE)], text))
        };
        let routes = Router::new().route("/metrics", get(scrape));
        let (_, thread) = runtime::spawn_thread("codi-metrics", async move || {
            if let Ok(listener) = tokio::net::TcpListener::from_std(listener) {
                tokio::select! {
                    _ = axum::serve(listener, routes) => {}
                    _ = stopped => {}
                }
            }
        })?;
        Ok(Self { sources, server: Some((stop, thread)) })
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.server.take() {
            drop(stop);
            // So that the port is free for a restart.
            let _ = thread.join();
        }
    }
}
