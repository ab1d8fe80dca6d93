//! Decides which frames are counted.

use std::time::Instant;

use gst::ClockTime;

/// Where and when a frame came.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    pub frame: u64,
    pub pts: Option<ClockTime>,
    pub arrival: Instant,
}

impl Moment {
    /// Whether both `interval` frames and `period` nanoseconds have passed since `counted`.
    pub(super) fn is_due_after(self, counted: Self, interval: u32, period: u64) -> bool {
        let elapsed = match (self.pts, counted.pts) {
            // By distance, so that counting goes on when time runs backwards.
            (Some(now), Some(then)) => now.nseconds().abs_diff(then.nseconds()).into(),
            _ => self.arrival.duration_since(counted.arrival).as_nanos(),
        };
        self.frame - counted.frame >= u64::from(interval) && elapsed >= u128::from(period)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn without_timestamps_the_period_is_in_real_time() {
        let counted = Moment { frame: 0, pts: None, arrival: Instant::now() };
        let after = |nanos| Moment {
            frame: 1,
            pts: None,
            arrival: counted.arrival + Duration::from_nanos(nanos),
        };
        assert!(!after(999).is_due_after(counted, 1, 1000));
        assert!(after(1000).is_due_after(counted, 1, 1000));
    }

    #[test]
    fn a_jump_back_in_time_is_due() {
        let at = |frame, seconds| Moment {
            frame,
            pts: Some(ClockTime::from_seconds(seconds)),
            arrival: Instant::now(),
        };
        assert!(at(1, 0).is_due_after(at(0, 3600), 1, ClockTime::SECOND.nseconds()));
    }
}
