//! One object's way across one line. The hysteresis is here.

use crate::{Direction, track::Step};

/// How far past a line an object's centre must be for it to have crossed, in its sizes.
const MIN_DEPTH: f64 = 0.1;
/// From here on all of it is off the line. Until then it has to go this far back to count again.
const CLEAR_DEPTH: f64 = 0.6;

#[derive(Clone, Copy, Default)]
pub(super) struct Passage {
    /// A crossing that has not been counted yet, and the first step past the line.
    pub pending: Option<(Direction, Step)>,
    /// The last one that was counted, while the object is still on the line.
    straddling: Option<Direction>,
}

impl Passage {
    /// Its centre has gone over the line.
    pub(super) fn go(&mut self, direction: Direction, step: Step) {
        self.pending = match self.pending {
            Some((pending, _)) if pending != direction => None,
            None if self.straddling != Some(direction) => Some((direction, step)),
            // It has come back round the line's end.
            pending => pending,
        };
    }

    /// Takes the pending crossing, if it `is_credible` and the object is far enough from the line.
    pub(super) fn settle(&mut self, depth: f64, is_credible: bool) -> Option<(Direction, Step)> {
        if depth >= CLEAR_DEPTH {
            self.straddling = None;
        }
        let counts = is_credible && depth >= MIN_DEPTH && self.straddling.is_none();
        let crossing = self.pending.take_if(|_| counts)?;
        self.straddling = Some(crossing.0).filter(|_| depth < CLEAR_DEPTH);
        Some(crossing)
    }

    pub(super) fn is_over(&self) -> bool {
        self.pending.is_none() && self.straddling.is_none()
    }
}
