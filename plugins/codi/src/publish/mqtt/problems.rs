//! What a broker that is connected refuses or lacks.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use super::packet::Dialect;
use crate::publish::destination::Health;

/// How often what was refused is tried again, and what cannot be retained is repeated.
pub(super) const RETRY_INTERVAL: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    Results,
    Values,
    Discovery,
}

pub(super) struct Problems {
    dialect: Dialect,
    /// The first cause and the last time. It is kept for a while, so that results of which only
    /// some are refused get one warning.
    refusals: BTreeMap<Subject, (String, Instant)>,
}

impl Problems {
    pub(super) fn new(dialect: Dialect) -> Self {
        Self { dialect, refusals: BTreeMap::new() }
    }

    pub(super) fn add(&mut self, subject: Subject, cause: &str) {
        let now = Instant::now();
        self.refusals.entry(subject).or_insert_with(|| (cause.into(), now)).1 = now;
    }

    pub(super) fn needs_resending(&self) -> bool {
        !self.dialect.retain || self.refusals.keys().any(|&subject| subject != Subject::Results)
    }

    pub(super) fn health(&mut self) -> Health {
        self.refusals.retain(|_, (_, last)| last.elapsed() < 2 * RETRY_INTERVAL);
        let lacks = [
            (self.dialect.retain, "it has no retained messages, so a new subscriber must wait"),
            (self.dialect.qos_1, "it has no QoS 1, so it cannot confirm that results are taken"),
        ];
        let lacks = lacks.into_iter().filter(|(has, _)| !has).map(|(_, text)| text);
        let causes: Vec<_> =
            self.refusals.values().map(|(cause, _)| &**cause).chain(lacks).collect();
        if causes.is_empty() { Health::Up } else { Health::Degraded(causes.join("; ")) }
    }
}
