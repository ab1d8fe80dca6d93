//! How many counts a change needs, from how often they come.

use std::time::Duration;

/// Consecutive counts that must agree on a change, when there is time for them.
pub(crate) const MAX_AGREEING_COUNTS: u32 = 3;
/// A change shows within this time, or else at the next count.
const MAX_DELAY: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// Since the count before.
    pub interval: Duration,
    /// Consecutive counts that must agree to confirm a track, delete it, move it or change its
    /// class.
    pub required: u32,
}

impl Pace {
    pub(super) fn new(interval: Duration) -> Self {
        let in_time = |&counts: &u32| interval.saturating_mul(counts) <= MAX_DELAY;
        Self { interval, required: (1..=MAX_AGREEING_COUNTS).rfind(in_time).unwrap_or(1) }
    }
}
