//! The latest crossings, which tell whether another track's crossing is that of the same object.
//! A detector may put several points on a large object, and a new track may replace a lost one.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use crate::{
    Direction,
    track::{Pose, Step, Track, Tracker},
};

/// Two tracks on one object cross a line within this time of each other.
const MAX_DELAY: Duration = Duration::from_secs(2);
/// Tracks that were never followed in the same frame must have crossed within this time, and this
/// many of their sizes along their way.
const MAX_RETRACE_DELAY: Duration = Duration::from_millis(500);
const MAX_RETRACE_LAG: f64 = 0.4;
/// An object that grows as it nears may split into two boxes that overlap this much. The second is
/// first detected past the line, where a true neighbour would have been detected with the first.
const MIN_SPLIT_OVERLAP: f64 = 1.0 / 3.0;
/// Longer than a crossing can be reported late.
const MEMORY: Duration = Duration::from_secs(20);

/// A track's crossing.
#[derive(Clone)]
pub(super) struct Counted {
    pub line: usize,
    pub direction: Direction,
    pub id: u64,
    /// The first past the line.
    pub step: Step,
    /// Whether it was first detected only after it had crossed.
    is_retraced: bool,
    /// The track's boxes about that time, by frame number.
    path: BTreeMap<u64, Pose>,
}

impl Counted {
    pub(super) fn new(line: usize, direction: Direction, track: &Track, step: Step) -> Self {
        let path = [(step.time.number, step.pose)].into();
        let is_retraced = step.time.number < track.motion.first_frame;
        let mut counted = Self { line, direction, id: track.id, step, is_retraced, path };
        counted.extend_path(track);
        counted
    }

    fn is_near(&self, step: &Step) -> bool {
        step.time.at.abs_diff(self.step.time.at) <= MAX_DELAY
    }

    fn extend_path(&mut self, track: &Track) {
        for step in &track.motion.follower.trail {
            if self.is_near(step) {
                self.path.insert(step.time.number, step.pose);
            }
        }
    }

    fn is_of_object_of(&self, other: &Self) -> bool {
        let (a, b) = (&self.step, &other.step);
        if (self.line, self.direction) != (other.line, other.direction)
            || self.id == other.id
            || !self.is_near(b)
            || a.pose.distance(b.pose).min(b.pose.distance(a.pose)) > 2.0
        {
            return false;
        }
        // Far off, before they came to the line, neighbours overlap.
        let start = a.time.number.min(b.time.number);
        let is_split =
            |a: Pose, b| self.is_retraced != other.is_retraced && a.overlap(b) > MIN_SPLIT_OVERLAP;
        let together = |(frame, &pose): (_, &Pose)| {
            other.path.get(frame).map(|&rival| pose.is_on_object_of(rival) || is_split(pose, rival))
        };
        let votes: Vec<_> = self.path.range(start..).filter_map(together).collect();
        if !votes.is_empty() {
            return 2 * votes.iter().filter(|&&together| together).count() >= votes.len();
        }
        let delay = a.time.at.abs_diff(b.time.at);
        delay <= MAX_RETRACE_DELAY
            && delay.as_secs_f64() * a.speed().max(b.speed()) <= MAX_RETRACE_LAG
            && a.pose.is_on_object_of(b.pose)
    }
}

#[derive(Clone, Default)]
pub(super) struct Recent(VecDeque<Counted>);

impl Recent {
    /// Whether another track has reported this crossing.
    pub(super) fn has(&self, new: &Counted) -> bool {
        self.0.iter().any(|earlier| new.is_of_object_of(earlier))
    }

    pub(super) fn push(&mut self, new: Counted) {
        let is_old = |old: &&Counted| new.step.time.since(old.step.time) > MEMORY;
        self.0.drain(..self.0.iter().take_while(is_old).count());
        self.0.push_back(new);
    }

    /// Call this after each call to `tracker`.
    pub(super) fn extend_paths(&mut self, tracker: &Tracker) {
        for counted in &mut self.0 {
            tracker.find(counted.id).inspect(|track| counted.extend_path(track));
        }
    }

    /// `renumber` returns whether the line is still there.
    pub(super) fn renumber_lines(&mut self, renumber: impl Fn(&mut usize) -> bool) {
        self.0.retain_mut(|counted| renumber(&mut counted.line));
    }
}
