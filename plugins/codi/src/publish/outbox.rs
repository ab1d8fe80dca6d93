//! A bounded queue between the video and something that may be slow or away.

use std::{
    collections::VecDeque,
    io,
    sync::{Arc, Condvar, Mutex},
    time::{Duration, Instant},
};

use codi::Report;
use tokio::sync::Notify;

use super::Warnings;
use crate::lock;

const BETWEEN_WARNINGS: Duration = Duration::from_secs(60);

pub(super) const OUTPUTS: [&str; 2] = ["file", "mqtt"];

/// A source's, in the order of [`OUTPUTS`].
pub(super) type Outboxes = [Option<Arc<Outbox>>; OUTPUTS.len()];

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

/// Every result that is posted ends up as sent or as dropped.
pub(super) struct Outbox {
    /// The file or the broker, for warnings.
    destination: String,
    max_bytes: usize,
    warnings: Warnings,
    state: Mutex<State>,
    /// Wakes the sender.
    news: Notify,
    /// Wakes whoever waits for the sender.
    progress: Condvar,
}

#[derive(Default)]
struct State {
    lines: VecDeque<Vec<u8>>,
    bytes: usize,
    /// Taken by the sender, and neither sent nor dropped yet.
    in_hand: u64,
    latest: Option<Arc<Report>>,
    totals: Totals,
    /// When drops were last warned of, and how many there had been.
    warned: Option<(Instant, u64)>,
    /// Why the last attempt failed.
    failure: Option<String>,
    closed: bool,
    ended: bool,
}

impl State {
    fn waiting(&self) -> u64 {
        self.lines.len() as u64 + self.in_hand
    }
}

impl Outbox {
    pub(super) fn new(destination: String, max_bytes: usize, warnings: Warnings) -> Self {
        let (state, news, progress) = Default::default();
        Self { destination, max_bytes, warnings, state, news, progress }
    }

    /// `sender` gets a thread of this name, and is to return once the outbox is closed.
    pub(super) fn emptied_by(
        self,
        thread: &str,
        sender: impl AsyncFnOnce(&Self) + Send + 'static,
    ) -> io::Result<Arc<Self>> {
        let outbox = Arc::new(self);
        let own = outbox.clone();
        super::spawn(thread, move || async move {
            sender(&own).await;
            own.change(|state| state.ended = true);
        })?;
        Ok(outbox)
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut lock(&self.state));
        self.progress.notify_all();
        outcome
    }

    /// Never waits: the oldest lines make room. The newest is kept whatever its size.
    pub(super) fn post(&self, report: &Arc<Report>, line: Vec<u8>) {
        let mut state = lock(&self.state);
        state.bytes += line.len();
        while state.bytes > self.max_bytes
            && let Some(oldest) = state.lines.pop_front()
        {
            state.bytes -= oldest.len();
            state.totals.dropped += 1;
        }
        state.lines.push_back(line);
        state.latest = Some(report.clone());
        self.news.notify_one();
    }

    /// Up to `most` of the oldest lines, each of which the sender must then `settle`.
    pub(super) fn take(&self, most: usize) -> Vec<Vec<u8>> {
        let mut state = lock(&self.state);
        let count = most.min(state.lines.len());
        let lines: Vec<_> = state.lines.drain(..count).collect();
        state.bytes -= lines.iter().map(Vec::len).sum::<usize>();
        state.in_hand += count as u64;
        lines
    }

    /// The lines in hand have arrived, or else are lost for this reason. Only a new reason is
    /// warned of.
    pub(super) fn settle(&self, outcome: Result<(), String>) {
        let failure = outcome.err();
        if let Some(cause) = &failure
            && lock(&self.state).failure != failure
        {
            self.warnings.post(&format!("Cannot send results to {}: {cause}", self.destination));
        }
        self.change(|state| {
            let State { totals: Totals { sent, dropped }, in_hand, .. } = state;
            *(if failure.is_some() { dropped } else { sent }) += std::mem::take(in_hand);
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
            self.news.notified().await;
        }
    }

    pub(super) fn warn_of_drops(&self) {
        self.warn_of_drops_after(BETWEEN_WARNINGS);
    }

    fn warn_of_drops_after(&self, pause: Duration) {
        let mut state = lock(&self.state);
        let dropped = state.totals.dropped;
        let is_due = |(at, told): (Instant, u64)| dropped > told && at.elapsed() >= pause;
        if dropped > 0 && state.warned.is_none_or(is_due) {
            state.warned = Some((Instant::now(), dropped));
            drop(state);
            let destination = &self.destination;
            self.warnings.post(&format!("Results for {destination} dropped so far: {dropped}"));
        }
    }

    fn wait_while(&self, deadline: Instant, is_busy: impl FnMut(&mut State) -> bool) {
        let left = deadline.saturating_duration_since(Instant::now());
        drop(self.progress.wait_timeout_while(lock(&self.state), left, is_busy));
    }

    /// Waits for what is queued to go out, unless it cannot.
    pub(super) fn drain(&self, deadline: Instant) {
        self.wait_while(deadline, |state| state.waiting() > 0 && state.failure.is_none());
        self.warn_of_drops_after(Duration::ZERO);
        let waiting = lock(&self.state).waiting();
        if waiting > 0 {
            let destination = &self.destination;
            self.warnings
                .post(&format!("Results for {destination} not sent by the end: {waiting}"));
        }
    }

    pub(super) fn close(&self) {
        lock(&self.state).closed = true;
        self.news.notify_one();
    }

    /// What has not gone out by the deadline is dropped.
    pub(super) fn await_end(&self, deadline: Instant) {
        self.wait_while(deadline, |state| !state.ended);
        self.change(|state| {
            state.totals.dropped += state.waiting();
            (state.lines, state.bytes, state.in_hand) = Default::default();
        });
        self.warn_of_drops_after(Duration::ZERO);
    }
}
