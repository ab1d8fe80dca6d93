//! Hands each source's new results to every output.

use std::{
    collections::HashMap,
    io,
    sync::{Arc, Mutex, Once},
    time::{Duration, Instant},
};

use super::{
    Reporter,
    output::{OUTPUTS, Output, Sender},
    queue::{Queue, SourceQueues, Totals},
    settings::Settings,
};
use crate::{lock, meta::Count};

const MAX_SOURCES: usize = 256;
const MAX_SOURCE_BYTES: usize = 1024;
/// How long the end of the stream, and a stop, each wait for the queues to empty.
const MAX_DRAIN_TIME: Duration = Duration::from_secs(2);

pub(super) struct Publisher {
    max_queue_bytes: usize,
    reporter: Reporter,
    source_warning: Once,
    state: Mutex<State>,
}

struct State {
    outputs: Vec<Arc<dyn Output>>,
    sources: HashMap<String, Source>,
}

struct Source {
    /// Of the last result that was published.
    serial: Option<u64>,
    senders: Vec<Sender>,
    queues: Arc<SourceQueues>,
}

impl Publisher {
    pub(super) fn open(settings: &Settings, reporter: Reporter) -> Result<Self, String> {
        let outputs: Vec<_> =
            OUTPUTS.iter().filter_map(|kind| (kind.open)(settings)).collect::<Result<_, _>>()?;
        if outputs.is_empty() {
            let properties: Vec<_> = OUTPUTS.iter().map(|kind| kind.property).collect();
            return Err(format!("No output is set: set one of {}", properties.join(", ")));
        }
        Ok(Self {
            max_queue_bytes: settings.max_queue_bytes,
            reporter,
            source_warning: Once::new(),
            state: State { outputs, sources: HashMap::new() }.into(),
        })
    }

    /// This goes by the serial and not by `held`: upstream may drop or repeat the counted frame,
    /// and an event may overtake it.
    pub(super) fn is_new(&self, source: &str, serial: u64) -> bool {
        lock(&self.state).sources.get(source).is_none_or(|source| source.serial < Some(serial))
    }

    pub(super) fn publish(&self, count: &Count) {
        match self.send(count) {
            Ok(queues) => queues.iter().for_each(|queue| queue.warn_of_drops()),
            Err(error) => self.source_warning.call_once(|| {
                self.reporter.warn(&format!("The results of a source are dropped: {error}"))
            }),
        }
    }

    /// Holds one lock throughout, so that results from buffers and from events stay in order.
    /// Returns the queues that got the result.
    fn send(&self, count: &Count) -> io::Result<Vec<Arc<Queue>>> {
        let (mut state, name, serial) = (lock(&self.state), &count.report.source, count.serial);
        if !state.sources.contains_key(name) {
            let source = self.add_source(name, &state)?;
            state.sources.insert(name.clone(), source);
        }
        let Some(source) =
            state.sources.get_mut(name).filter(|source| source.serial < Some(serial))
        else {
            self.reporter.debug(format_args!("Skipping result {serial} of {name:?}: not new"));
            return Ok(Vec::new());
        };
        self.reporter.debug(format_args!("Publishing result {serial} of {name:?}"));
        source.serial = Some(serial);
        let mut line = Vec::new();
        count.report.write_json_line(&mut line)?;
        source.senders.iter_mut().for_each(|send| send(count, &line));
        Ok(source.queues.all())
    }

    fn add_source(&self, name: &str, state: &State) -> io::Result<Source> {
        if state.sources.len() == MAX_SOURCES || name.len() > MAX_SOURCE_BYTES {
            return Err(io::Error::other(format!(
                "codipublish takes {MAX_SOURCES} sources, with names of up to {MAX_SOURCE_BYTES} bytes"
            )));
        }
        self.reporter.debug(format_args!("Adding the source {name:?}"));
        let queues = Arc::new(SourceQueues::new(self.max_queue_bytes, self.reporter.clone()));
        let senders = state.outputs.iter().map(|output| output.clone().add_source(name, &queues));
        let senders = senders
            .collect::<io::Result<_>>()
            .inspect_err(|_| queues.all().iter().for_each(|queue| queue.close()))?;
        Ok(Source { serial: None, senders, queues })
    }

    fn queues(&self) -> Vec<Arc<Queue>> {
        lock(&self.state).sources.values().flat_map(|source| source.queues.all()).collect()
    }

    /// Summed over the sources.
    pub(super) fn totals(&self, queue_name: &str) -> Totals {
        let queues = self.queues().into_iter().filter(|queue| queue.name == queue_name);
        queues.map(|queue| queue.totals()).fold(Totals::default(), Totals::plus)
    }

    pub(super) fn drain(&self) {
        self.reporter.debug(format_args!("Draining the queues"));
        let deadline = Instant::now() + MAX_DRAIN_TIME;
        self.queues().iter().for_each(|queue| queue.drain(deadline));
    }

    /// Only the totals remain afterwards.
    pub(super) fn close(&self) {
        self.reporter.debug(format_args!("Closing the outputs"));
        let (queues, deadline) = (self.queues(), Instant::now() + MAX_DRAIN_TIME);
        queues.iter().for_each(|queue| queue.close());
        queues.iter().for_each(|queue| queue.await_end(deadline));
        let mut state = lock(&self.state);
        state.sources.values_mut().for_each(|source| source.senders.clear());
        state.outputs.clear();
    }
}
