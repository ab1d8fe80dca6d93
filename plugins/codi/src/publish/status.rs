//! How the outputs are, and the `stats` property that holds it.

use std::{
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use gst::{Array, Structure, glib::SendValue, prelude::*};

use super::{destination::Destination, mqtt::Broker, output::OUTPUTS};

/// A file or a broker, over all sources of one `codipublish`.
#[derive(Clone, Debug, PartialEq)]
pub struct OutputStatus {
    /// `file` or `mqtt`.
    pub name: String,
    /// The path, or the URI without its credentials.
    pub destination: String,
    /// It is false with no `problem` until the first attempt has ended.
    pub connected: bool,
    /// When `connected` last changed.
    pub since: SystemTime,
    /// Why it is not connected, or what it refuses or lacks.
    pub problem: Option<String>,
    pub sent: u64,
    pub dropped: u64,
}

impl OutputStatus {
    fn to_structure(&self) -> Structure {
        let since = self.since.duration_since(UNIX_EPOCH).unwrap_or_default();
        Structure::builder("output")
            .field("name", &self.name)
            .field("destination", &self.destination)
            .field("connected", self.connected)
            .field("since", since.as_nanos() as u64)
            .field_if_some("problem", self.problem.as_ref().map(|text| text.replace('\0', "")))
            .field("sent", self.sent)
            .field("dropped", self.dropped)
            .build()
    }

    fn from_structure(fields: &gst::StructureRef) -> Option<Self> {
        Some(Self {
            name: fields.get("name").ok()?,
            destination: fields.get("destination").ok()?,
            connected: fields.get("connected").ok()?,
            since: UNIX_EPOCH + Duration::from_nanos(fields.get("since").ok()?),
            problem: fields.get("problem").ok(),
            sent: fields.get("sent").ok()?,
            dropped: fields.get("dropped").ok()?,
        })
    }
}

pub(super) fn stats(destinations: &[Arc<Destination>]) -> Structure {
    let outputs: Vec<_> = destinations.iter().map(|destination| destination.status()).collect();
    let mut stats = Structure::new_empty("application/x-codipublish-stats");
    for name in OUTPUTS.iter().filter_map(|kind| kind.queue) {
        let output = outputs.iter().find(|output| output.name == name);
        stats.set(format!("{name}-sent"), output.map_or(0, |output| output.sent));
        stats.set(format!("{name}-dropped"), output.map_or(0, |output| output.dropped));
    }
    let broker = destinations.iter().find(|destination| destination.name == Broker::QUEUE);
    stats.set("mqtt-connections", broker.map_or(0, |broker| broker.connections()));
    let outputs = outputs.iter().map(|output| SendValue::from_owned(output.to_structure()));
    stats.set("outputs", Array::from_values(outputs));
    stats
}

/// The file and the broker of a `codipublish` that has started, where it has them.
pub fn outputs_of(publisher: &gst::Element) -> Vec<OutputStatus> {
    let outputs: Array =
        publisher.property::<Structure>("stats").get("outputs").unwrap_or_default();
    outputs.iter().filter_map(|output| OutputStatus::from_structure(output.get().ok()?)).collect()
}
