//! The health of a file or a broker. Its sources' queues report here, so that a fault which hits
//! them all gets one warning.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant, SystemTime},
};

use super::{Reporter, status::OutputStatus};
use crate::lock;

const MIN_WARNING_INTERVAL: Duration = Duration::from_secs(60);

/// How one source's results get through. The worst is first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Health {
    Down(String),
    /// Connected, but something is refused or lacking.
    Degraded(String),
    Up,
}

impl Health {
    pub(super) fn is_connected(&self) -> bool {
        !matches!(self, Self::Down(_))
    }

    pub(super) fn problem(&self) -> Option<&str> {
        match self {
            Self::Down(cause) | Self::Degraded(cause) => Some(cause),
            Self::Up => None,
        }
    }
}

pub(super) struct Destination {
    /// In `stats` and in the metrics.
    pub name: &'static str,
    /// The path or the URI, for messages.
    pub address: String,
    pub reporter: Reporter,
    state: Mutex<State>,
}

struct State {
    /// How many sources have each health.
    sources: BTreeMap<Health, usize>,
    since: SystemTime,
    sent: u64,
    dropped: u64,
    /// The time of the last warning about drops, and the number that it gave.
    warned: Option<(Instant, u64)>,
}

impl State {
    fn worst(&self) -> Option<&Health> {
        self.sources.keys().next()
    }

    fn is_connected(&self) -> bool {
        self.worst().is_some_and(Health::is_connected)
    }
}

impl Destination {
    pub(super) fn new(name: &'static str, address: String, reporter: &Reporter) -> Arc<Self> {
        let (sources, since) = (BTreeMap::new(), SystemTime::now());
        let state = State { sources, since, sent: 0, dropped: 0, warned: None }.into();
        Arc::new(Self { name, address, reporter: reporter.clone(), state })
    }

    /// For one source. A problem that no other source has gets a warning.
    pub(super) fn replace_health(&self, old: Option<Health>, new: Option<Health>) {
        let mut state = lock(&self.state);
        let was_connected = state.is_connected();
        let unseen = new.clone().filter(|new| !state.sources.contains_key(new));
        new.into_iter().for_each(|new| *state.sources.entry(new).or_default() += 1);
        old.into_iter()
            .for_each(|old| _ = state.sources.entry(old).and_modify(|count| *count -= 1));
        state.sources.retain(|_, count| *count > 0);
        if state.is_connected() != was_connected {
            state.since = SystemTime::now();
        }
        drop(state);
        let address = &self.address;
        match unseen {
            Some(Health::Down(cause)) => {
                self.reporter.warn(&format!("Cannot send results to {address}: {cause}"));
            }
            Some(Health::Degraded(cause)) => {
                self.reporter.warn(&format!("Connected to {address}, but {cause}"));
            }
            Some(Health::Up) => self.reporter.debug(format_args!("Connected to {address}")),
            None => {}
        }
    }

    pub(super) fn add(&self, sent: u64, dropped: u64) {
        let mut state = lock(&self.state);
        state.sent += sent;
        state.dropped += dropped;
    }

    /// The number of sources that are connected.
    pub(super) fn connections(&self) -> u64 {
        let state = lock(&self.state);
        let connected = state.sources.iter().filter(|(health, _)| health.is_connected());
        connected.map(|(_, &count)| count as u64).sum()
    }

    pub(super) fn status(&self) -> OutputStatus {
        let state = lock(&self.state);
        OutputStatus {
            name: self.name.into(),
            destination: self.address.clone(),
            connected: state.is_connected(),
            since: state.since,
            problem: state.worst().and_then(Health::problem).map(Into::into),
            sent: state.sent,
            dropped: state.dropped,
        }
    }

    pub(super) fn warn_of_drops(&self) {
        self.warn_of_drops_after(MIN_WARNING_INTERVAL);
    }

    pub(super) fn warn_of_drops_after(&self, interval: Duration) {
        let mut state = lock(&self.state);
        let dropped = state.dropped;
        let is_due =
            |(at, reported): (Instant, u64)| dropped > reported && at.elapsed() >= interval;
        if dropped > 0 && state.warned.is_none_or(is_due) {
            state.warned = Some((Instant::now(), dropped));
            drop(state);
            self.reporter.warn(&format!("Results for {} dropped so far: {dropped}", self.address));
        }
    }
}
