//! A bounded queue between the video and an output that may be slow or unreachable.

use std::{
    collections::VecDeque,
    io,
    sync::{Arc, Condvar, Mutex},
    time::{Duration, Instant},
};

use codi::Report;
use tokio::sync::Notify;

use super::{Reporter, output::Sender};
use crate::lock;

const MIN_WARNING_INTERVAL: Duration = Duration::from_secs(60);

/// The queues of one source: at most one for each output.
pub(super) struct SourceQueues {
    max_bytes: usize,
    reporter: Reporter,
    queues: Mutex<Vec<Arc<Queue>>>,
}

impl SourceQueues {
    pub(super) fn new(max_bytes: usize, reporter: Reporter) -> Self {
        Self { max_bytes, reporter, queues: Mutex::default() }
    }

    pub(super) fn all(&self) -> Vec<Arc<Queue>> {
        lock(&self.queues).clone()
    }

    /// Adds a queue and a thread for its `consumer`, which must return once the queue is closed.
    pub(super) fn add(
        &self,
        name: &'static str,
        destination: String,
        consumer: impl AsyncFnOnce(&Queue) + Send + 'static,
    ) -> io::Result<Sender> {
        let (state, wake_consumer, progress) = Default::default();
        let (max_bytes, reporter) = (self.max_bytes, self.reporter.clone());
        let queue = Arc::new(Queue {
            name,
            destination,
            max_bytes,
            reporter,
            state,
            wake_consumer,
            progress,
        });
        let consumed = queue.clone();
        super::spawn(&format!("codi-{name}"), move || async move {
            consumer(&consumed).await;
            consumed.change(|state| state.ended = true);
        })?;
        lock(&self.queues).push(queue.clone());
        Ok(Box::new(move |count, line| queue.push(&count.report, line.to_vec())))
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub sent: u64,
    pub dropped: u64,
}

impl Totals {
    pub(super) fn plus(self, other: Self) -> Self {
        Self { sent: self.sent + other.sent, dropped: self.dropped + other.dropped }
    }
}

/// Every result that is pushed ends up as sent or as dropped.
pub(super) struct Queue {
    pub name: &'static str,
    /// The file or the broker, for warnings.
    destination: String,
    max_bytes: usize,
    reporter: Reporter,
    state: Mutex<State>,
    wake_consumer: Notify,
    /// Wakes whoever waits for the consumer.
    progress: Condvar,
}

#[derive(Default)]
struct State {
    lines: VecDeque<Vec<u8>>,
    bytes: usize,
    /// Taken by the consumer, and neither sent nor dropped yet.
    in_flight: u64,
    latest: Option<Arc<Report>>,
    totals: Totals,
    /// The time of the last warning about drops, and the number that it gave.
    warned: Option<(Instant, u64)>,
    /// Why the last attempt failed.
    failure: Option<String>,
    closed: bool,
    ended: bool,
}

impl State {
    fn waiting(&self) -> u64 {
        self.lines.len() as u64 + self.in_flight
    }
}

impl Queue {
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut lock(&self.state));
        self.progress.notify_all();
        outcome
    }

    /// Never blocks: the oldest lines are dropped to make room. The newest is kept whatever its size.
    fn push(&self, report: &Arc<Report>, line: Vec<u8>) {
        let mut state = lock(&self.state);
        state.bytes += line.len();
        while state.bytes > self.max_bytes
            && let Some(oldest) = state.lines.pop_front()
        {
            state.bytes -= oldest.len();
            state.totals.dropped += 1;
            self.reporter.debug(format_args!("The {} queue is full: dropping a result", self.name));
        }
        state.lines.push_back(line);
        state.latest = Some(report.clone());
        self.wake_consumer.notify_one();
    }

    /// Up to `limit` of the oldest lines, each of which the consumer must then `settle`.
    pub(super) fn take(&self, limit: usize) -> Vec<Vec<u8>> {
        let mut state = lock(&self.state);
        let count = limit.min(state.lines.len());
        let lines: Vec<_> = state.lines.drain(..count).collect();
        state.bytes -= lines.iter().map(Vec::len).sum::<usize>();
        state.in_flight += count as u64;
        lines
    }

    /// The lines in flight have arrived, or are lost for this reason. Only a new reason gets a
    /// warning.
    pub(super) fn settle(&self, outcome: Result<(), String>) {
        match &outcome {
            Ok(()) => self.reporter.debug(format_args!("Sent to {}", self.destination)),
            Err(cause) => {
                self.reporter.debug(format_args!("Not sent to {}: {cause}", self.destination))
            }
        }
        let failure = outcome.err();
        if let Some(cause) = &failure
            && lock(&self.state).failure != failure
        {
            self.reporter.warn(&format!("Cannot send results to {}: {cause}", self.destination));
        }
        self.change(|state| {
            let State { totals: Totals { sent, dropped }, in_flight, .. } = state;
            *(if failure.is_some() { dropped } else { sent }) += std::mem::take(in_flight);
            state.failure = failure;
        });
        self.warn_of_drops();
    }

    pub(super) fn latest(&self) -> Option<Arc<Report>> {
        lock(&self.state).latest.clone()
    }

    pub(super) fn totals(&self) -> Totals {
        lock(&self.state).totals
    }

    /// Returns when there is a line to take, or else `false` when there will be no more.
    pub(super) async fn has_more(&self) -> bool {
        self.until(|state| state.closed || !state.lines.is_empty()).await;
        !lock(&self.state).lines.is_empty()
    }

    pub(super) async fn closed(&self) {
        self.until(|state| state.closed).await;
    }

    async fn until(&self, is_ready: impl Fn(&State) -> bool) {
        while !is_ready(&lock(&self.state)) {
            self.wake_consumer.notified().await;
        }
    }

    pub(super) fn warn_of_drops(&self) {
        self.warn_of_drops_after(MIN_WARNING_INTERVAL);
    }

    fn warn_of_drops_after(&self, interval: Duration) {
        let mut state = lock(&self.state);
        let dropped = state.totals.dropped;
        let is_due =
            |(at, reported): (Instant, u64)| dropped > reported && at.elapsed() >= interval;
        if dropped > 0 && state.warned.is_none_or(is_due) {
            state.warned = Some((Instant::now(), dropped));
            drop(state);
            let destination = &self.destination;
            self.reporter.warn(&format!("Results for {destination} dropped so far: {dropped}"));
        }
    }

    fn wait_while(&self, deadline: Instant, is_busy: impl FnMut(&mut State) -> bool) {
        let left = deadline.saturating_duration_since(Instant::now());
        drop(self.progress.wait_timeout_while(lock(&self.state), left, is_busy));
    }

    /// Waits for the queue to empty, unless the output is failing.
    pub(super) fn drain(&self, deadline: Instant) {
        self.wait_while(deadline, |state| state.waiting() > 0 && state.failure.is_none());
        self.warn_of_drops_after(Duration::ZERO);
        let waiting = lock(&self.state).waiting();
        if waiting > 0 {
            let destination = &self.destination;
            self.reporter
                .warn(&format!("Results for {destination} not sent by the end: {waiting}"));
        }
    }

    pub(super) fn close(&self) {
        lock(&self.state).closed = true;
        self.wake_consumer.notify_one();
    }

    /// What has not been sent by the deadline is dropped.
    pub(super) fn await_end(&self, deadline: Instant) {
        self.wait_while(deadline, |state| !state.ended);
        self.change(|state| {
            state.totals.dropped += state.waiting();
            (state.lines, state.bytes, state.in_flight) = Default::default();
        });
        self.warn_of_drops_after(Duration::ZERO);
    }
}
