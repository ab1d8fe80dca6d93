//! Changes to the steady count that can wait, and are then taken all at once.
//!
//! Where the picture has not changed, no object has come or gone: the detector has only changed
//! its mind. That waits for a review. In a crowd something comes or goes all the time, so a small
//! change waits if it follows another, for as long as it still shows in time.

use std::time::Duration;

use super::{FrameTime, follower::Follower, history::Frame, pace::Pace};

const REVIEW_PERIOD: Duration = Duration::from_secs(10);
/// An object that has been there for less than this has arrived.
const MIN_STAY: Duration = Duration::from_secs(5);
/// A change is small if it is of no more than this share of the objects.
const MAX_SMALL_CHANGE: f64 = 0.02;

#[derive(Clone, Default)]
pub(super) struct Review {
    last_at: Option<Duration>,
    /// When objects last came or went.
    changed_at: Option<Duration>,
    /// Counted frames: one that is `MIN_STAY` old or else the first, its successor, and the last.
    frames: Option<[Frame; 3]>,
}

impl Review {
    /// Whether the count at `time` is a review. Call this once for each.
    pub(super) fn is_due(&mut self, time: FrameTime) -> bool {
        let is_due = time.at.saturating_sub(*self.last_at.get_or_insert(time.at)) >= REVIEW_PERIOD;
        if is_due {
            self.last_at = Some(time.at);
        }
        is_due
    }

    /// Whether the arrivals and departures of the count at `time`, among so many objects, wait.
    pub(super) fn postpones(
        &mut self,
        changes: usize,
        objects: usize,
        time: FrameTime,
        pace: Pace,
    ) -> bool {
        let postpones = !pace.is_review
            && changes as f64 <= MAX_SMALL_CHANGE * objects as f64
            && self.changed_at.is_some_and(|at| time.at.saturating_sub(at) < pace.slack());
        if changes > 0 && !postpones {
            self.changed_at = Some(time.at);
        }
        postpones
    }

    /// Whether an object that was detected at `time` had been there, just so, for a while.
    pub(super) fn has_seen(&self, follower: &Follower, time: FrameTime) -> bool {
        self.frames.iter().any(|frames| {
            !follower.at(time).is_moving()
                && frames.iter().all(|frame| follower.is_unchanged_in(frame, time))
        })
    }

    /// `frame` is that of the latest count, if it had pixels.
    pub(super) fn remember(&mut self, frame: Option<&Frame>) {
        self.frames = frame.map(|frame| match self.frames.take() {
            Some([_, newer, _]) if frame.time.since(newer.time) >= MIN_STAY => {
                [newer, frame.clone(), frame.clone()]
            }
            Some([older, newer, _]) => [older, newer, frame.clone()],
            None => [(); 3].map(|()| frame.clone()),
        });
    }
}
