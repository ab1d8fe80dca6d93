//! How many counts a change needs, from how often they come.

use std::time::Duration;

/// Consecutive counts that must agree on a change, when there is time for them.
pub(crate) const MAX_AGREEING_COUNTS: u32 = 3;
/// A change shows within this time, or else at the next count.
const MAX_DELAY: Duration = Duration::from_secs(5);
/// A moving object is believed after the counts that fit in this time, and one more.
const MAX_DELAY_IN_MOTION: Duration = Duration::from_millis(300);

#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// Since the count before.
    pub interval: Duration,
    /// Consecutive counts that must agree to confirm a track, delete it, move it or change its
    /// class.
    pub required: u32,
    /// Detections that make an object of something that moves. Its motion is evidence too.
    pub required_in_motion: u32,
    /// Whether changes that the picture does not show are taken now. They always are if counts are
    /// too rare for several to agree.
    pub is_review: bool,
}

impl Pace {
    pub(super) fn new(interval: Duration, is_review: bool) -> Self {
        let in_time = |&counts: &u32| interval.saturating_mul(counts) <= MAX_DELAY;
        let is_prompt = |&counts: &u32| interval.saturating_mul(counts - 1) <= MAX_DELAY_IN_MOTION;
        let required = (1..=MAX_AGREEING_COUNTS).rfind(in_time).unwrap_or(1);
        Self {
            interval,
            required,
            is_review: is_review || required == 1,
            required_in_motion: (1..=MAX_AGREEING_COUNTS).rfind(is_prompt).unwrap_or(1),
        }
    }

    /// How much longer than the agreeing counts a change may take to show.
    pub(super) fn slack(self) -> Duration {
        MAX_DELAY.saturating_sub(self.interval.saturating_mul(self.required))
    }
}
