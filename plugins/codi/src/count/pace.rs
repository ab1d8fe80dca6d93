//! Decides which frames are counted, and how far apart they are.

use std::time::{Duration, Instant};

use gst::ClockTime;

/// Where and when a frame came.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    pub frame: u64,
    /// Running time, which goes on through new segments.
    pub time: Option<ClockTime>,
    pub arrival: Instant,
}

impl Moment {
    /// In the video's time, or in real time where that is missing or has run backwards.
    pub(super) fn since(self, earlier: Self) -> Duration {
        let in_video = self.time.zip(earlier.time).and_then(|(now, then)| now.checked_sub(then));
        in_video.map_or(self.arrival.duration_since(earlier.arrival), Into::into)
    }

    /// Whether both `interval` frames and `period` nanoseconds have passed since `counted`.
    pub(super) fn is_due_after(self, counted: Self, interval: u32, period: u64) -> bool {
        let elapsed = match self.time.zip(counted.time) {
            // By distance, so that counting goes on when time runs backwards.
            Some((now, then)) if now != then => now.nseconds().abs_diff(then.nseconds()).into(),
            _ => self.arrival.duration_since(counted.arrival).as_nanos(),
        };
        self.frame - counted.frame >= u64::from(interval) && elapsed >= u128::from(period)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_timestamps_or_with_stuck_ones_the_period_is_in_real_time() {
        for time in [None, Some(ClockTime::SECOND)] {
            let counted = Moment { frame: 0, time, arrival: Instant::now() };
            let after = |nanos| Moment {
                frame: 1,
                time,
                arrival: counted.arrival + Duration::from_nanos(nanos),
            };
            assert!(!after(999).is_due_after(counted, 1, 1000));
            assert!(after(1000).is_due_after(counted, 1, 1000));
        }
    }

    #[test]
    fn a_jump_back_in_time_is_due_and_takes_real_time() {
        let arrival = Instant::now();
        let at = |frame, seconds| Moment {
            frame,
            time: Some(ClockTime::from_seconds(seconds)),
            arrival,
        };
        assert!(at(1, 0).is_due_after(at(0, 3600), 1, ClockTime::SECOND.nseconds()));
        assert_eq!([at(1, 0), at(1, 9)].map(|now| now.since(at(0, 5)).as_secs()), [0, 4]);
    }
}
