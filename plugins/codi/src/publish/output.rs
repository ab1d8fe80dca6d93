//! The interface of an output, and the list of them.

use std::{io, sync::Arc};

use super::{
    Reporter, destination::Destination, file::JsonLines, metrics::Endpoint, mqtt::Broker,
    queue::SourceQueues, settings::Settings,
};
use crate::meta::Count;

/// Somewhere that results go.
pub(super) trait Output: Send + Sync {
    /// Called before a source's first result. An output that can be slow or unreachable adds a
    /// queue to `queues`, and returns that queue's sender.
    fn add_source(self: Arc<Self>, source: &str, queues: &Arc<SourceQueues>) -> io::Result<Sender>;

    /// Of its queues, if it has any.
    fn destination(&self) -> Option<Arc<Destination>> {
        None
    }
}

/// Takes each new result of one source, and its line of JSON. It runs on the streaming thread, so
/// it must not block. It is dropped when the element stops.
pub(super) type Sender = Box<dyn FnMut(&Count, &[u8]) + Send>;

/// `None` if the settings do not ask for this output.
pub(super) type Opened = Option<Result<Arc<dyn Output>, String>>;

pub(super) struct OutputKind {
    /// The property that turns it on.
    pub property: &'static str,
    /// The name of its queues in `stats` and in the metrics, if it has any.
    pub queue: Option<&'static str>,
    pub open: fn(&Settings, &Reporter) -> Opened,
}

/// The file is last, so that it is not created when another output is misconfigured.
pub(super) const OUTPUTS: &[OutputKind] = &[
    OutputKind { property: "mqtt-uri", queue: Some(Broker::QUEUE), open: Broker::open },
    OutputKind { property: "metrics-address", queue: None, open: Endpoint::open },
    OutputKind { property: "location", queue: Some(JsonLines::QUEUE), open: JsonLines::open },
];
