//! A bounded queue between the video and an output that may be slow or unreachable.

use std::{
    collections::VecDeque,
    io,
    sync::{
        Arc, Condvar, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use codi::Crossing;
use tokio::sync::Notify;

use super::{
    destination::{Destination, Health},
    output::Sender,
    runtime,
};
use crate::{lock, meta::Count};

/// How long a stop, and the end of a live stream, each wait for a queue to empty.
pub(super) const MAX_DRAIN_TIME: Duration = Duration::from_secs(2);
/// How long the video waits, in blocking mode, for an output that makes no progress.
pub(super) const MAX_STALL_TIME: Duration = Duration::from_secs(10);

/// The queues of one source: at most one for each output.
pub(super) struct SourceQueues {
    max_bytes: usize,
    queues: Mutex<Vec<Arc<Queue>>>,
}

impl SourceQueues {
    pub(super) fn new(max_bytes: usize) -> Self {
        Self { max_bytes, queues: Mutex::default() }
    }

    pub(super) fn all(&self) -> Vec<Arc<Queue>> {
        lock(&self.queues).clone()
    }

    /// Adds a queue and a task for its `consumer`, which should return once the queue is closed
    /// and empty. It is cancelled if that takes too long.
    pub(super) fn add<F: Future<Output = ()> + Send + 'static>(
        &self,
        destination: Arc<Destination>,
        consumer: impl FnOnce(Arc<Queue>) -> F,
    ) -> io::Result<Sender> {
        let ((state, wake_consumer, progress), max_bytes) = (Default::default(), self.max_bytes);
        let queue = Arc::new(Queue { destination, max_bytes, state, wake_consumer, progress });
        let (consumer, consumed) = (consumer(queue.clone()), queue.clone());
        runtime::spawn(async move {
            let overdue = async {
                consumed.closed().await;
                tokio::time::sleep(MAX_DRAIN_TIME).await;
            };
            tokio::select! {
                () = consumer => {}
                () = overdue => {}
            }
            consumed.end();
        })?;
        lock(&self.queues).push(queue.clone());
        Ok(Box::new(move |count, line| queue.push(count, line.to_vec())))
    }
}

/// One result.
pub(super) struct Entry {
    /// Its JSON, with the newline.
    pub line: Vec<u8>,
    pub crossings: Vec<Crossing>,
}

/// Every result that is pushed ends up as sent or as dropped.
pub(super) struct Queue {
    pub destination: Arc<Destination>,
    max_bytes: usize,
    state: Mutex<State>,
    wake_consumer: Notify,
    /// Wakes whoever waits for the consumer.
    progress: Condvar,
}

#[derive(Default)]
struct State {
    entries: VecDeque<Entry>,
    bytes: usize,
    /// Taken by the consumer, and neither sent nor dropped yet.
    in_flight: u64,
    dropped: u64,
    health: Option<Health>,
    /// The problem when a result was last dropped.
    drop_cause: Option<String>,
    /// The latest result is from a counter in blocking mode.
    blocking: bool,
    last_progress: Option<Instant>,
    /// The video has given up waiting, until the next progress.
    stalled: bool,
    closed: bool,
    ended: bool,
}

impl State {
    fn waiting(&self) -> u64 {
        self.entries.len() as u64 + self.in_flight
    }

    fn problem(&self) -> Option<String> {
        self.health.as_ref()?.problem().map(Into::into)
    }
}

/// The consumer's side.
impl Queue {
    /// Up to `limit` of the oldest results, each of which must then be given to `settle`.
    pub(super) fn take(&self, limit: usize) -> Vec<Entry> {
        self.change(|state| {
            let count = limit.min(state.entries.len());
            let entries: Vec<_> = state.entries.drain(..count).collect();
            state.bytes -= entries.iter().map(|entry| entry.line.len()).sum::<usize>();
            state.in_flight += count as u64;
            entries
        })
    }

    /// The oldest result in flight has arrived, or is lost for good.
    pub(super) fn settle(&self, has_arrived: bool) {
        self.note_progress();
        self.change(|state| {
            state.in_flight = state.in_flight.saturating_sub(1);
            if has_arrived { self.destination.add(1, 0) } else { self.drop_results(state, 1) }
        });
        self.destination.warn_of_drops();
    }

    /// The output is working, so it is worth waiting for.
    pub(super) fn note_progress(&self) {
        let mut state = lock(&self.state);
        (state.last_progress, state.stalled) = (Some(Instant::now()), false);
    }

    pub(super) fn set_health(&self, health: Health) {
        let old = self.change(|state| state.health.replace(health.clone()));
        if old.as_ref() != Some(&health) {
            self.destination.replace_health(old, Some(health));
        }
    }

    /// Returns when there is a result to take, or else `false` when there will be no more.
    pub(super) async fn has_more(&self) -> bool {
        self.until(|state| state.closed || !state.entries.is_empty()).await;
        !lock(&self.state).entries.is_empty()
    }

    pub(super) async fn closed(&self) {
        self.until(|state| state.closed).await;
    }

    async fn until(&self, is_ready: impl Fn(&State) -> bool) {
        loop {
            // Made first, so that it misses no change.
            let changed = self.wake_consumer.notified();
            if is_ready(&lock(&self.state)) {
                return;
            }
            changed.await;
        }
    }

    /// What has not been sent is dropped.
    fn end(&self) {
        let health = lock(&self.state).health.clone();
        self.destination.replace_health(health, None);
        self.change(|state| {
            self.drop_results(state, state.waiting());
            (state.entries, state.bytes, state.in_flight) = Default::default();
            state.ended = true;
        });
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut lock(&self.state));
        self.progress.notify_all();
        outcome
    }

    fn drop_results(&self, state: &mut State, count: u64) {
        state.dropped += count;
        state.drop_cause = state.problem();
        self.destination.add(0, count);
    }
}

/// The video's side.
impl Queue {
    /// Never blocks. The oldest results are dropped to make room, unless the video is going to wait
    /// for it. The newest is kept whatever its size.
    fn push(&self, count: &Count, line: Vec<u8>) {
        let mut state = lock(&self.state);
        state.bytes += line.len();
        state.blocking = count.blocking;
        while state.bytes > self.max_bytes
            && (!state.blocking || state.stalled)
            && let Some(oldest) = state.entries.pop_front()
        {
            state.bytes -= oldest.line.len();
            self.drop_results(&mut state, 1);
            let Destination { reporter, name, .. } = &*self.destination;
            reporter.debug(format_args!("The {name} queue is full: dropping a result"));
        }
        state.entries.push_back(Entry { line, crossings: count.report.crossings.clone() });
        self.wake_consumer.notify_waiters();
    }

    pub(super) fn dropped(&self) -> u64 {
        lock(&self.state).dropped
    }

    pub(super) fn is_connected(&self) -> bool {
        lock(&self.state).health.as_ref().is_some_and(Health::is_connected)
    }

    /// In blocking mode, waits until the queue is within its size.
    pub(super) fn await_room(&self, start: Instant, flushing: &AtomicBool) {
        self.wait_while(start, flushing, |state| state.blocking && state.bytes > self.max_bytes);
    }

    /// Waits for the queue to empty, and returns how many results are left. A live stream does not
    /// wait for an output that is down.
    pub(super) fn drain(&self, start: Instant, flushing: &AtomicBool) -> u64 {
        self.wait_while(start, flushing, |state| {
            state.waiting() > 0
                && (state.blocking || !matches!(state.health, Some(Health::Down(_))))
        });
        lock(&self.state).waiting()
    }

    fn wait_while(&self, start: Instant, flushing: &AtomicBool, is_busy: impl Fn(&State) -> bool) {
        let mut state = lock(&self.state);
        while is_busy(&state) && !state.stalled && !flushing.load(Ordering::Relaxed) {
            let deadline = match state.blocking {
                true => state.last_progress.map_or(start, |last| last.max(start)) + MAX_STALL_TIME,
                false => start + MAX_DRAIN_TIME,
            };
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                state.stalled = true;
                return;
            };
            state =
                self.progress.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Makes a waiting thread look at `flushing` again.
    pub(super) fn interrupt(&self) {
        self.change(|_| ());
    }

    /// In blocking mode, how many results have not arrived, if any, and why.
    pub(super) fn loss(&self) -> Option<(u64, String)> {
        let state = lock(&self.state);
        let lost = state.dropped + state.waiting();
        let stall = || format!("it took nothing for {} seconds", MAX_STALL_TIME.as_secs());
        let cause = || state.drop_cause.clone().or(state.problem()).unwrap_or_else(stall);
        (state.blocking && lost > 0).then(|| (lost, cause()))
    }

    pub(super) fn close(&self) {
        lock(&self.state).closed = true;
        self.wake_consumer.notify_waiters();
    }

    pub(super) fn has_ended(&self) -> bool {
        lock(&self.state).ended
    }

    pub(super) fn await_end(&self, deadline: Instant) {
        let left = deadline.saturating_duration_since(Instant::now());
        drop(self.progress.wait_timeout_while(lock(&self.state), left, |state| !state.ended));
    }
}
