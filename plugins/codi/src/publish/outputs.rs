//! Hands each source's new results to the file, the broker and the metrics.

use std::{
    collections::HashMap,
    io,
    sync::{Arc, Mutex, Once},
    time::{Duration, Instant},
};

use super::{
    Warnings,
    lines::Lines,
    metrics::{Endpoint, Figures},
    mqtt::{self, Broker},
    outbox::{OUTPUTS, Outbox, Outboxes, Totals},
    settings::Settings,
};
use crate::{lock, meta::Count};

const MAX_SOURCES: usize = 256;
const MAX_SOURCE_BYTES: usize = 1024;
/// How long the end of the stream, and a stop, wait for results to go out.
const DEADLINE: Duration = Duration::from_secs(2);

pub(super) struct Outputs {
    lines: Option<Arc<Lines>>,
    broker: Option<Arc<Broker>>,
    max_queue_bytes: usize,
    warnings: Warnings,
    refusal: Once,
    state: Mutex<State>,
}

struct State {
    endpoint: Option<Arc<Endpoint>>,
    sources: HashMap<String, Source>,
}

/// Each has a connection of its own, since a connection has only one last will.
struct Source {
    /// Of the last result that was published.
    serial: Option<u64>,
    outboxes: Outboxes,
    figures: Arc<Mutex<Figures>>,
}

impl Outputs {
    pub(super) fn open(settings: &Settings, warnings: Warnings) -> Result<Self, String> {
        let Settings { location, mqtt_uri, metrics_address, .. } = settings;
        if [location, mqtt_uri, metrics_address].iter().all(|own| own.is_none()) {
            return Err("Say where results go: set location, mqtt-uri or metrics-address".into());
        }
        let broker = mqtt_uri.as_deref().map(|uri| Broker::new(uri, settings)).transpose()?;
        let endpoint = metrics_address.as_deref().map(Endpoint::shared).transpose()?;
        Ok(Self {
            lines: location.as_deref().map(Lines::open).transpose()?.map(Arc::new),
            broker: broker.map(Arc::new),
            max_queue_bytes: settings.max_queue_bytes as usize,
            warnings,
            refusal: Once::new(),
            state: State { endpoint, sources: HashMap::new() }.into(),
        })
    }

    /// Not by `held`: on the way here the counted frame may be dropped or repeated, and an event
    /// may overtake it.
    pub(super) fn is_new(&self, source: &str, serial: u64) -> bool {
        lock(&self.state).sources.get(source).is_none_or(|own| own.serial < Some(serial))
    }

    pub(super) fn publish(&self, count: &Count) {
        match self.post(count) {
            Ok(outboxes) => outboxes.iter().flatten().for_each(|outbox| outbox.warn_of_drops()),
            Err(error) => self.refusal.call_once(|| {
                self.warnings.post(&format!("The results of a source are dropped: {error}"))
            }),
        }
    }

    /// Under one lock, so that results from buffers and from events keep their order.
    fn post(&self, count: &Count) -> io::Result<Outboxes> {
        let (mut state, name) = (lock(&self.state), &count.report.source);
        if !state.sources.contains_key(name) {
            let source = self.source(name, &state)?;
            state.sources.insert(name.clone(), source);
        }
        let is_new = |source: &&mut Source| source.serial < Some(count.serial);
        let Some(source) = state.sources.get_mut(name).filter(is_new) else {
            return Ok(Default::default());
        };
        source.serial = Some(count.serial);
        lock(&source.figures).note(count);
        let mut line = Vec::new();
        count.report.write_json_line(&mut line)?;
        for outbox in source.outboxes.iter().flatten() {
            outbox.post(&count.report, line.clone());
        }
        Ok(source.outboxes.clone())
    }

    fn source(&self, name: &str, state: &State) -> io::Result<Source> {
        if state.sources.len() == MAX_SOURCES || name.len() > MAX_SOURCE_BYTES {
            return Err(io::Error::other(format!(
                "codipublish takes {MAX_SOURCES} sources, with names of up to {MAX_SOURCE_BYTES} bytes"
            )));
        }
        let outbox = |to: String| Outbox::new(to, self.max_queue_bytes, self.warnings.clone());
        let file = self.lines.clone().map(|lines| {
            outbox(format!("{:?}", lines.path))
                .emptied_by("codi-file", async move |outbox| lines.write_all(outbox).await)
        });
        let mqtt = self.broker.clone().map(|broker| {
            let name = name.to_owned();
            outbox(broker.name.clone()).emptied_by("codi-mqtt", async move |outbox| {
                mqtt::run(&broker, &name, outbox).await
            })
        });
        let outboxes = [file.transpose()?, mqtt.transpose()?];
        let figures = Arc::new(Mutex::new(Figures::new(outboxes.clone())));
        state.endpoint.iter().for_each(|endpoint| endpoint.show(&figures));
        Ok(Source { serial: None, outboxes, figures })
    }

    fn outboxes(&self) -> Vec<Arc<Outbox>> {
        let state = lock(&self.state);
        state.sources.values().flat_map(|source| source.outboxes.clone()).flatten().collect()
    }

    /// In the order of [`OUTPUTS`].
    pub(super) fn totals(&self) -> [Totals; OUTPUTS.len()] {
        let state = lock(&self.state);
        std::array::from_fn(|index| {
            let outboxes = state.sources.values().flat_map(|source| &source.outboxes[index]);
            outboxes.map(|outbox| outbox.totals()).fold(Totals::default(), Totals::plus)
        })
    }

    pub(super) fn drain(&self) {
        let deadline = Instant::now() + DEADLINE;
        self.outboxes().iter().for_each(|outbox| outbox.drain(deadline));
    }

    pub(super) fn close(&self) {
        let (outboxes, deadline) = (self.outboxes(), Instant::now() + DEADLINE);
        outboxes.iter().for_each(|outbox| outbox.close());
        outboxes.iter().for_each(|outbox| outbox.await_end(deadline));
        let mut state = lock(&self.state);
        if let Some(endpoint) = state.endpoint.take() {
            state.sources.values().for_each(|source| endpoint.hide(&source.figures));
        }
    }
}
