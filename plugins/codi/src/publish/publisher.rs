//! Hands each source's new results to every output.

use std::{
    collections::HashMap,
    io,
    sync::{
        Arc, Mutex, Once,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use super::{
    Reporter,
    destination::Destination,
    output::{OUTPUTS, Output, Sender},
    queue::{MAX_DRAIN_TIME, Queue, SourceQueues},
    settings::Settings,
};
use crate::{lock, meta::Count};

const MAX_SOURCES: usize = 4096;
const MAX_SOURCE_BYTES: usize = 1024;

pub(super) struct Publisher {
    max_queue_bytes: usize,
    reporter: Reporter,
    destinations: Vec<Arc<Destination>>,
    /// Ends any wait for a queue.
    flushing: AtomicBool,
    source_warning: Once,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    outputs: Vec<Arc<dyn Output>>,
    sources: HashMap<String, Source>,
    /// The queues of removed sources, which are sending their last results.
    closing: Vec<Arc<Queue>>,
    /// Why results of a counter in blocking mode have reached no queue.
    refusal: Option<String>,
}

struct Source {
    /// Of the last result that was published.
    serial: Option<u64>,
    senders: Vec<Sender>,
    queues: Arc<SourceQueues>,
}

impl Publisher {
    pub(super) fn open(settings: &Settings, reporter: Reporter) -> Result<Self, String> {
        let outputs = OUTPUTS.iter().filter_map(|kind| (kind.open)(settings, &reporter));
        let outputs: Vec<_> = outputs.collect::<Result<_, _>>()?;
        if outputs.is_empty() {
            let properties: Vec<_> = OUTPUTS.iter().map(|kind| kind.property).collect();
            return Err(format!("No output is set: set one of {}", properties.join(", ")));
        }
        Ok(Self {
            max_queue_bytes: settings.max_queue_bytes,
            reporter,
            destinations: outputs.iter().filter_map(|output| output.destination()).collect(),
            flushing: AtomicBool::new(false),
            source_warning: Once::new(),
            state: State { outputs, ..State::default() }.into(),
        })
    }

    /// This goes by the serial and not by `held`: upstream may drop or repeat the counted frame,
    /// and an event may overtake it.
    pub(super) fn is_new(&self, source: &str, serial: u64) -> bool {
        lock(&self.state).sources.get(source).is_none_or(|source| source.serial < Some(serial))
    }

    /// In blocking mode it returns when the queues have room for the next result.
    pub(super) fn publish(&self, count: &Count) {
        match self.send(count) {
            Ok(queues) => {
                let start = Instant::now();
                for queue in queues {
                    queue.destination.warn_of_drops();
                    queue.await_room(start, &self.flushing);
                }
            }
            Err(error) => {
                let text = format!("The results of a source are dropped: {error}");
                self.source_warning.call_once(|| self.reporter.warn(&text));
                if count.blocking {
                    lock(&self.state).refusal = Some(text);
                }
            }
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
        let queues = Arc::new(SourceQueues::new(self.max_queue_bytes));
        let senders = state.outputs.iter().map(|output| output.clone().add_source(name, &queues));
        let senders = senders
            .collect::<io::Result<_>>()
            .inspect_err(|_| queues.all().iter().for_each(|queue| queue.close()))?;
        Ok(Source { serial: None, senders, queues })
    }

    /// Does not wait for its last results to be sent.
    pub(super) fn remove_source(&self, name: &str) {
        self.reporter.debug(format_args!("Removing the source {name:?}"));
        let mut state = lock(&self.state);
        let queues = state.sources.remove(name).map_or_else(Vec::new, |source| source.queues.all());
        queues.iter().for_each(|queue| queue.close());
        state.closing.retain(|queue| !queue.has_ended());
        state.closing.extend(queues);
    }

    fn queues(&self) -> Vec<Arc<Queue>> {
        let state = lock(&self.state);
        let open = state.sources.values().flat_map(|source| source.queues.all());
        open.chain(state.closing.iter().cloned()).collect()
    }

    pub(super) fn destinations(&self) -> &[Arc<Destination>] {
        &self.destinations
    }

    pub(super) fn is_flushing(&self) -> bool {
        self.flushing.load(Ordering::Relaxed)
    }

    pub(super) fn set_flushing(&self, flushing: bool) {
        self.flushing.store(flushing, Ordering::Relaxed);
        self.queues().iter().for_each(|queue| queue.interrupt());
    }

    /// For the end of the stream. It fails if a counter in blocking mode has lost results. That is
    /// left until now, so that one bad output costs the others nothing.
    pub(super) fn drain(&self) -> Result<(), String> {
        self.reporter.debug(format_args!("Draining the queues"));
        let (all, start) = (self.queues(), Instant::now());
        let mut failures = Vec::from_iter(lock(&self.state).refusal.clone());
        for destination in &self.destinations {
            let queues = all.iter().filter(|queue| Arc::ptr_eq(&queue.destination, destination));
            let left: u64 = queues.clone().map(|queue| queue.drain(start, &self.flushing)).sum();
            let losses = queues.filter_map(|queue| queue.loss());
            let address = &destination.address;
            match losses.reduce(|(sum, cause), (lost, _)| (sum + lost, cause)) {
                _ if self.is_flushing() => return Ok(()),
                Some((lost, cause)) => {
                    failures.push(format!("Results that did not reach {address}: {lost}; {cause}"));
                }
                None if left > 0 => {
                    self.reporter
                        .warn(&format!("Results for {address} not sent by the end: {left}"));
                }
                None => {}
            }
            destination.warn_of_drops_after(Duration::ZERO);
        }
        if failures.is_empty() { Ok(()) } else { Err(failures.join(". ")) }
    }

    /// Only the status remains afterwards.
    pub(super) fn close(&self) {
        self.reporter.debug(format_args!("Closing the outputs"));
        let State { sources, closing, .. } = std::mem::take(&mut *lock(&self.state));
        let open = sources.values().flat_map(|source| source.queues.all());
        let queues: Vec<_> = open.chain(closing).collect();
        queues.iter().for_each(|queue| queue.close());
        // A queue ends itself in half this time, unless a bus handler holds up its thread.
        let deadline = Instant::now() + 2 * MAX_DRAIN_TIME;
        queues.iter().for_each(|queue| queue.await_end(deadline));
        for destination in &self.destinations {
            destination.warn_of_drops_after(Duration::ZERO);
        }
    }
}
