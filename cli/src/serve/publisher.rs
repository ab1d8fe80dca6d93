//! The site's one `codipublish`. It is in no camera's pipeline, and so can be replaced while they run.

use std::{collections::BTreeMap, sync::Mutex};

use anyhow::{Context, Result};
use gst::{MessageView, State, prelude::*};
use gstcodi::meta::Count;

use super::{
    blocking,
    bus::{self, Messages},
    log,
    settings::Settings,
};
use crate::lock;

#[derive(Default)]
pub struct Publisher(Mutex<Inner>);

#[derive(Default)]
struct Inner {
    /// `None` if there is nowhere to publish to, and while it is being replaced.
    outputs: Option<Outputs>,
    /// Each camera's last result, for the next element to begin with.
    latest: BTreeMap<String, Count>,
    /// The results that have come while it is being replaced.
    held: Option<Vec<Count>>,
    /// The cameras that are to have a connection to a broker.
    broker_clients: usize,
}

impl Publisher {
    pub fn element(&self) -> Option<gst::Element> {
        lock(&self.0).outputs.as_ref().map(|outputs| outputs.element.clone())
    }

    /// Never blocks.
    pub fn publish(&self, count: &Count) {
        let Inner { outputs, latest, held, .. } = &mut *lock(&self.0);
        outputs.iter().for_each(|outputs| outputs.send(count));
        latest.insert(count.report.source.clone(), count.clone());
        held.iter_mut().for_each(|held| held.push(count.clone()));
    }

    /// The camera goes offline, and leaves the metrics.
    pub fn remove(&self, name: &str) {
        lock(&self.0).latest.remove(name);
        self.element().inspect(|element| element.emit_by_name::<()>("remove-source", &[&name]));
    }

    /// The earlier outputs close first, so that their `offline` cannot follow the new `online`.
    pub async fn replace(&self, outputs: Option<Outputs>) {
        let earlier = {
            let mut inner = lock(&self.0);
            inner.held = Some(inner.latest.values().cloned().collect());
            inner.outputs.take()
        };
        if let Some(earlier) = earlier {
            earlier.close().await;
        }
        let mut inner = lock(&self.0);
        for count in inner.held.take().unwrap_or_default() {
            outputs.iter().for_each(|outputs| outputs.send(&count));
        }
        inner.outputs = outputs;
    }

    pub fn expect_broker_clients(&self, cameras: usize) {
        lock(&self.0).broker_clients = cameras;
    }

    /// The connections to a broker that are not open yet, or are down.
    pub fn sockets_to_come(&self) -> usize {
        let expected = lock(&self.0).broker_clients;
        let open = self.element().filter(|_| expected > 0).and_then(|element| {
            element.property::<gst::Structure>("stats").get::<u64>("mqtt-connections").ok()
        });
        expected.saturating_sub(open.unwrap_or(0) as usize)
    }
}

/// A playing `codipublish`. It connects to no broker until it has a result.
pub struct Outputs {
    element: gst::Element,
    /// `None` once they are being logged.
    messages: Option<Messages>,
    logging: Option<tokio::task::JoinHandle<()>>,
}

impl Outputs {
    /// `None` if there is nowhere to publish to.
    pub fn open(settings: &Settings) -> Result<Option<Self>> {
        if settings.is_empty() {
            return Ok(None);
        }
        let (element, (bus, mut messages)) =
            (gst::ElementFactory::make("codipublish").build()?, bus::new());
        settings.apply(&element);
        element.set_bus(Some(&bus));
        let mut outputs = Self { element, messages: None, logging: None };
        let played = outputs.element.set_state(State::Playing);
        played.map_err(|failure| messages.cause_of(failure.into())).context("[publish]")?;
        outputs.messages = Some(messages);
        Ok(Some(outputs))
    }

    /// Logs its warnings from now on.
    pub fn logged(mut self) -> Self {
        let log_all = async |mut messages: Messages| {
            while let Some(message) = messages.next().await {
                match message.view() {
                    MessageView::Warning(warning) => log(&format!("warning: {}", warning.error())),
                    MessageView::Error(error) => log(&error.error().to_string()),
                    _ => {}
                }
            }
        };
        self.logging = self.messages.take().map(|messages| tokio::spawn(log_all(messages)));
        self
    }

    fn send(&self, count: &Count) {
        self.element.static_pad("sink").inspect(|pad| _ = pad.send_event(count.to_event()));
    }

    /// Waits for its last results and its last warnings.
    async fn close(mut self) {
        let logging = self.logging.take();
        let _ = blocking::run(move || drop(self)).await;
        if let Some(logging) = logging {
            let _ = logging.await;
        }
    }
}

impl Drop for Outputs {
    fn drop(&mut self) {
        // Going down cannot be refused.
        let _ = self.element.set_state(State::Null);
        self.element.set_bus(None);
    }
}
