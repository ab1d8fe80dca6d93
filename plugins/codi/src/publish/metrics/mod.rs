//! `/metrics` for Prometheus. Elements of one process that name one address share it.

mod figures;

use std::{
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

pub(super) use figures::Figures;

use crate::{address, lock};

const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

type Shown = Arc<Mutex<Vec<Arc<Mutex<Figures>>>>>;

/// It stops listening when it is dropped.
pub(super) struct Endpoint {
    address: SocketAddr,
    shown: Shown,
    server: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Endpoint {
    pub(super) fn shared(address: &str) -> Result<Arc<Self>, String> {
        static OPEN: Mutex<Vec<Weak<Endpoint>>> = Mutex::new(Vec::new());
        let refuse = |cause: String| format!("Cannot use metrics-address: {cause}");
        let address = address::socket_address(address).map_err(refuse)?;
        let mut open = lock(&OPEN);
        open.retain(|own| own.strong_count() > 0);
        if let Some(own) = open.iter().flat_map(Weak::upgrade).find(|own| own.address == address) {
            return Ok(own);
        }
        let endpoint = Arc::new(Self::new(address).map_err(|error| refuse(error.to_string()))?);
        open.push(Arc::downgrade(&endpoint));
        Ok(endpoint)
    }

    fn new(address: SocketAddr) -> std::io::Result<Self> {
        let (listener, shown) = (address::listen(address)?, Shown::default());
        let (own, (stop, stopped)) = (shown.clone(), oneshot::channel());
        let scrape = async move || {
            // Copies, so that no frame waits while the text is made.
            let sources: Vec<_> = lock(&own).iter().map(|own| lock(own).clone()).collect();
            let text = figures::text(&sources).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
            text.map(|text| ([(header::CONTENT_TYPE, CONTENT_TYPE)], text))
        };
        let routes = Router::new().route("/metrics", get(scrape));
        let thread = super::spawn("codi-metrics", async move || {
            if let Ok(listener) = tokio::net::TcpListener::from_std(listener) {
                tokio::select! {
                    _ = axum::serve(listener, routes) => {}
                    _ = stopped => {}
                }
            }
        })?;
        Ok(Self { address, shown, server: Some((stop, thread)) })
    }

    pub(super) fn show(&self, figures: &Arc<Mutex<Figures>>) {
        lock(&self.shown).push(figures.clone());
    }

    pub(super) fn hide(&self, figures: &Arc<Mutex<Figures>>) {
        lock(&self.shown).retain(|own| !Arc::ptr_eq(own, figures));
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
