//! Whether a fault is brief enough for the last result to stand.

use std::time::Duration;

use crate::{
    Unknown,
    analytics::ZoneFaults,
    track::{FrameTime, MAX_AGREEING_COUNTS},
};

/// A fault that has lasted this long makes the result unknown.
const MAX_HOLD: Duration = Duration::from_secs(5);
/// What passes between two analysed frames that have the same time, as stills do.
const UNTIMED_STEP: Duration = Duration::from_secs(1);

/// How much of a frame can be counted.
#[derive(Clone)]
pub(super) enum View {
    /// All but these zones.
    Zones(ZoneFaults),
    Nothing(Unknown),
}

impl View {
    fn has_fault(&self) -> bool {
        match self {
            Self::Zones(faults) => !faults.is_empty(),
            Self::Nothing(reason) => reason.is_fault(),
        }
    }

    /// Whether a fault hides something here that was known in `earlier`.
    fn hides_more_than(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (_, Self::Nothing(_)) => false,
            (Self::Nothing(reason), _) => reason.is_fault(),
            (Self::Zones(faults), Self::Zones(earlier)) => faults.exceeds(earlier),
        }
    }
}

/// A frame that gives a new result.
pub(super) struct Admitted {
    /// Since the last result, less the faults that have been held meanwhile.
    pub interval: Duration,
    /// The view of the last result, if that has stood until now.
    pub earlier: Option<View>,
}

#[derive(Clone, Default)]
pub(super) struct Hold {
    /// The view of the result that stands, if one does.
    shown: Option<View>,
    last_analysed: Option<FrameTime>,
    /// How long the fault that is being held has lasted.
    held_for: Option<Duration>,
    /// From the last result to the start of that fault.
    clear_for: Duration,
    /// How many more counts it takes to be sure of what has gone during a fault.
    counts_to_recover: u32,
    /// Whether the next frame is the last, so that no fault in it can prove brief.
    pub is_ending: bool,
}

impl Hold {
    /// `None` if the last result stands in place of this frame's.
    pub(super) fn admit(&mut self, time: FrameTime, view: &View) -> Option<Admitted> {
        let is_ending = std::mem::take(&mut self.is_ending);
        let step = self.last_analysed.replace(time).map(|last| time.since(last));
        let (step, elapsed) = match step.filter(|step| !step.is_zero()) {
            Some(step) => (step, time.elapsed.min(step)),
            None => (UNTIMED_STEP, UNTIMED_STEP),
        };
        if self.shown.as_ref().is_some_and(|shown| view.hides_more_than(shown)) {
            // The frames that were not analysed are taken to have been good.
            let lasted = self.held_for.map_or(elapsed, |held_for| held_for.saturating_add(step));
            if self.held_for.is_none() {
                self.clear_for = step - elapsed;
            }
            if lasted < MAX_HOLD && !is_ending {
                self.held_for = Some(lasted);
                return None;
            }
        }
        self.counts_to_recover = match view.has_fault() || self.held_for.is_some() {
            true => MAX_AGREEING_COUNTS,
            false => self.counts_to_recover.saturating_sub(1),
        };
        let before_fault = self.held_for.take().map_or(Duration::ZERO, |_| self.clear_for);
        let interval = step.saturating_add(before_fault);
        Some(Admitted { interval, earlier: self.shown.replace(view.clone()) })
    }

    /// Whether a fault is being held, or hides everything. One that has settled on a few zones is
    /// left to the usual period, since each try then runs the model.
    pub(super) fn awaits_view(&self) -> bool {
        self.held_for.is_some()
            || matches!(self.shown, Some(View::Nothing(reason)) if reason.is_fault())
    }

    /// Whether one of the last few analysed frames had a fault.
    pub(super) fn is_recovering(&self) -> bool {
        self.counts_to_recover > 0
    }

    /// The last result no longer stands, so it cannot be held.
    pub(super) fn withdraw(&mut self) {
        (self.shown, self.held_for) = (None, None);
    }
}
