//! Finds the spells in which objects could pass unseen.

use std::time::Duration;

use crate::{
    analytics::Counters,
    track::{FrameTime, MAX_FRAME_TIME},
};

/// Objects are followed through a fault that is briefer than this.
const MIN_FAULT: Duration = Duration::from_millis(900);

#[derive(Clone, Default)]
pub(super) struct Gaps {
    /// Up to here, the time is either observed or in the downtime.
    accounted_until: Option<FrameTime>,
    /// The first analysed frame of the fault that is being held.
    fault_start: Option<FrameTime>,
    /// The first frame after a stall of the video that no count has come after yet.
    stall_end: Option<FrameTime>,
    state: State,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Observing,
    /// It is a gap only if the video goes on.
    Interrupted,
    InGap,
}

impl Gaps {
    /// The video has broken off, or the last count has expired.
    pub(super) fn interrupt(&mut self) {
        if self.state == State::Observing && self.accounted_until.is_some() {
            self.state = State::Interrupted;
        }
    }

    /// The frame at `time` has come. Nothing is followed into it if that took too long.
    pub(super) fn note_frame(&mut self, time: FrameTime) {
        if time.elapsed > MAX_FRAME_TIME && self.has_begun() {
            self.stall_end.get_or_insert(time);
        }
    }

    /// The frame at `time` has a fault that is being held.
    pub(super) fn hold(&mut self, time: FrameTime, counters: &mut Counters) {
        if time.since(*self.fault_start.get_or_insert(time)) >= MIN_FAULT {
            self.miss(time, counters);
        }
    }

    /// The frame at `time` is unknown, wholly or in part.
    pub(super) fn miss(&mut self, time: FrameTime, counters: &mut Counters) {
        if std::mem::replace(&mut self.state, State::InGap) != State::InGap {
            counters.add_gap();
        }
        let last = self.accounted_until.replace(time);
        counters.add_downtime(last.map(|last| time.since(last)).unwrap_or_default());
    }

    /// All of the frame at `time` has been counted.
    pub(super) fn observe(&mut self, time: FrameTime, counters: &mut Counters) {
        let has_stalled = self.stall_end.take_if(|end| end.number <= time.number).is_some();
        if has_stalled || self.state != State::Observing {
            self.miss(time, counters);
        }
        // Video that keeps stalling is one long gap.
        let state = if has_stalled { State::InGap } else { State::Observing };
        *self = Self { accounted_until: Some(time), fault_start: None, state, ..*self };
    }

    /// The counters have been reset, so a gap that goes on is a new one.
    pub(super) fn restart(&mut self) {
        if self.state == State::InGap {
            self.state = State::Interrupted;
        }
    }

    pub(super) fn has_begun(&self) -> bool {
        self.accounted_until.is_some()
    }
}
