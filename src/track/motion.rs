//! Joins what the pixels say of a track to what the counts say.

use std::time::Duration;

use kurbo::{Size, Vec2};

use super::{
    Detection, FrameTime, Grid, Pose, Projection, Step, Track,
    follower::{Follower, MAX_COAST_TIME},
    history::Frame,
    matching::{Crowd, Expectation},
    patch::CELL,
};

/// A lost track is remembered for this long after its last detection.
const MAX_LOST_TIME: Duration = Duration::from_secs(60);
/// A place that is less like an object's last detection than this does not show it.
const MIN_LIKENESS: f32 = 0.75;
/// Counts against a track that has only just left its place, in object sizes.
const DOUBT_OF_A_START: f64 = 0.2;
/// The objects in view have a common motion if this many, and this share, agree on it.
const MIN_AGREEING: usize = 2;
const MIN_SHARE_AGREEING: f64 = 0.6;
/// Two motions agree if they differ by less than this share.
const MAX_DISAGREEMENT: f64 = 0.35;

/// What the pixels say of an object that a count has missed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Presence {
    Unknown,
    /// It looks as it did when it was detected.
    Unchanged,
    /// It is being followed.
    Moving,
    /// It has left the view.
    Gone,
}

#[derive(Clone, Copy, PartialEq)]
enum Whereabouts {
    InView,
    /// Out of view, and moving with the objects in view, as in a pan or on a belt.
    Carried,
    Unknown,
}

#[derive(Clone)]
pub(crate) struct Motion {
    pub follower: Follower,
    /// Its state in the frame of its last confident detection.
    pub at_detection: Step,
    /// Its box in the frame of the last count.
    at_count: Pose,
    whereabouts: Whereabouts,
    /// It moves, and is on the object of an older track.
    pub is_duplicate: bool,
    /// The number of the frame of its first detection.
    pub first_frame: u64,
}

impl Motion {
    /// For an object that was detected at `time`.
    pub(super) fn new(follower: Follower, time: FrameTime) -> Self {
        let mut at_detection = *follower.at(time);
        at_detection.time = time;
        let (at_count, whereabouts) = (at_detection.pose, Whereabouts::InView);
        Self {
            follower,
            at_detection,
            at_count,
            whereabouts,
            is_duplicate: false,
            first_frame: time.number,
        }
    }

    /// Its box in the latest frame, if that differs from the last count's.
    pub(crate) fn moved_to(&self) -> Option<Pose> {
        Some(self.follower.now().pose).filter(|&pose| pose != self.at_count)
    }

    /// Frames are missing, so an object that was moving could be anywhere.
    pub(super) fn skip_frames(&mut self) {
        if self.follower.now().is_moving() {
            self.whereabouts = Whereabouts::Unknown;
            self.follower.give_up();
        }
    }

    /// For a lost track.
    pub(super) fn may_return(&self, time: FrameTime) -> bool {
        self.whereabouts != Whereabouts::Unknown
            && time.since(self.at_detection.time) < MAX_LOST_TIME
    }
}

/// How most objects in view have moved in a frame, in fractions of its sides.
#[derive(Clone, Copy)]
pub(super) struct CommonMotion {
    shift: Vec2,
    /// A second.
    pub velocity: Vec2,
}

impl CommonMotion {
    /// From each object's shift, and its step.
    fn of(moves: &[(Vec2, Step)]) -> Option<Self> {
        let median = |axis: fn(Vec2) -> f64| {
            let mut values: Vec<_> = moves.iter().map(|&(shift, _)| axis(shift)).collect();
            *values.select_nth_unstable_by(moves.len() / 2, f64::total_cmp).1
        };
        if moves.len() < MIN_AGREEING {
            return None;
        }
        let median = Vec2::new(median(|shift| shift.x), median(|shift| shift.y));
        let agreeing = moves.iter().filter(|(shift, step)| agree(step.pose, *shift, median));
        let (mut number, mut sum) = (0, Self { shift: Vec2::ZERO, velocity: Vec2::ZERO });
        for (shift, step) in agreeing {
            (number, sum.shift, sum.velocity) =
                (number + 1, sum.shift + *shift, sum.velocity + step.cruise);
        }
        let is_common =
            number >= MIN_AGREEING && number as f64 >= MIN_SHARE_AGREEING * moves.len() as f64;
        let number = number as f64;
        is_common.then(|| Self { shift: sum.shift / number, velocity: sum.velocity / number })
    }
}

fn agree(pose: Pose, motion: Vec2, common: Vec2) -> bool {
    let [difference, common] = [motion - common, common].map(|by| pose.in_sizes(by).length());
    difference <= MAX_DISAGREEMENT * common.max(CELL)
}

/// Follows every track from one frame to the next, and returns their common motion.
pub(super) fn advance(
    mut tracks: Vec<&mut Track>,
    from: &Frame,
    to: &Frame,
) -> Option<CommonMotion> {
    let mut moves = Vec::with_capacity(tracks.len());
    for track in &mut tracks {
        let (is_lost, Motion { follower, whereabouts, .. }) = (track.is_lost(), &mut track.motion);
        let before = *follower.now();
        let has_vanished = is_lost && before.is_hidden() && !before.is_moving();
        if *whereabouts != Whereabouts::Carried && !has_vanished {
            follower.advance(from, to);
            let now = *follower.now();
            if follower.has_look() && !before.is_hidden() && !now.is_hidden() {
                moves.push((now.pose.centre - before.pose.centre, now));
            }
        }
    }
    let common = CommonMotion::of(&moves);
    for Motion { follower, whereabouts, .. } in tracks.into_iter().map(|track| &mut track.motion) {
        let now = *follower.now();
        *whereabouts = match (*whereabouts, common) {
            (Whereabouts::InView, _) if now.pose.is_in_view() || !now.is_hidden() => continue,
            (Whereabouts::InView, Some(common)) if agree(now.pose, now.cruise, common.velocity) => {
                Whereabouts::Carried
            }
            (Whereabouts::Carried, Some(common)) => {
                follower.drift(to.time, common.shift, common.velocity);
                match follower.now().pose.is_in_view() {
                    true => Whereabouts::InView,
                    false => Whereabouts::Carried,
                }
            }
            _ => Whereabouts::Unknown,
        };
    }
    common
}

/// A count, with the frames about its own.
pub(super) struct Count<'a> {
    pub time: FrameTime,
    /// Up to its frame, and from it on.
    pub frames: [&'a [Frame]; 2],
    /// Of an object of each class, in fractions of the frame's sides.
    pub sizes: &'a [Size],
    pub projection: Projection,
    pub crowd: &'a Crowd<'a>,
}

impl Count<'_> {
    pub(super) fn pose_of(&self, detection: &Detection) -> Pose {
        let size = detection.size.map(|size| self.projection.size_in_frame(size));
        Pose {
            centre: self.projection.point_in_frame(detection.position),
            size: size.unwrap_or(self.sizes[detection.class]),
        }
    }

    fn likeness(&self, track: &Track) -> f32 {
        self.frames[1].first().map_or(0.0, |frame| track.motion.follower.likeness(frame))
    }

    pub(super) fn expect(&self, track: &Track) -> Expectation {
        let Motion { follower, at_detection, at_count, .. } = &track.motion;
        let (step, in_scene) = (follower.at(self.time), |at| self.projection.point_in_scene(at));
        let (has_moved, was_moving) = (step.pose != *at_count, at_detection.is_moving());
        let looks_alike = || self.likeness(track) >= MIN_LIKENESS;

        let followed = if has_moved { in_scene(step.pose.centre) } else { track.position };
        let followed = Some(followed).filter(|_| {
            !follower.has_given_up() && (!track.is_lost() || step.is_moving() || looks_alike())
        });
        // The pixels may have misled: an occluder stops a follower, and a likeness starts one.
        let since = self.time.since(at_detection.time);
        let reckoned = match was_moving {
            true => {
                (since <= MAX_COAST_TIME && !follower.has_given_up() && !looks_alike()).then(|| {
                    in_scene(at_detection.pose.centre + at_detection.cruise * since.as_secs_f64())
                })
            }
            false => (has_moved && !track.is_lost()).then_some(track.settled),
        };
        Expectation {
            places: [followed, reckoned],
            size: self.projection.size_in_scene(step.pose.size),
            is_seen: follower.has_look() && !step.is_hidden(),
            doubt: if has_moved && !was_moving { DOUBT_OF_A_START } else { 0.0 },
        }
    }

    /// Corrects the track's motion by its detection, or else its position by its motion.
    pub(super) fn apply(
        &self,
        track: &mut Track,
        detection: Option<&Detection>,
        expected: &Expectation,
    ) -> Presence {
        let (step, follower) = (*track.motion.follower.at(self.time), &mut track.motion.follower);
        follower.trail.clear();
        if track.frozen {
            return Presence::Unknown;
        }
        if let Some(detection) = detection {
            let mut pose = self.pose_of(detection);
            // The exemplars do not know how an object has grown on its way.
            if detection.size.is_none() && expected.is_seen && step.is_moving() {
                pose.size = step.pose.size;
            }
            follower.correct(self.time, pose, detection.confident, self.frames);
            let at_count = follower.at(self.time).pose;
            if detection.confident {
                track.motion = Motion::new(follower.clone(), self.time);
            }
            track.motion.at_count = at_count;
            return Presence::Unknown;
        }

        if let [Some(place), _] = expected.places {
            track.position = place;
            // The camera may have moved while nothing was followed.
            let pose = Pose { centre: self.projection.point_in_frame(place), ..step.pose };
            if step.pose.distance(pose) > CELL {
                follower.shift(step.pose, pose);
            }
        }
        let has_given_up = follower.has_given_up();
        track.motion.at_count = follower.at(self.time).pose;
        if has_given_up || step.is_leaving() {
            Presence::Gone
        } else if !expected.is_seen {
            Presence::Unknown
        } else if step.is_moving() {
            let has_other_track = track.motion.is_duplicate
                || self.crowd.has_confident_at(track.position, expected.side());
            if has_other_track { Presence::Unknown } else { Presence::Moving }
        } else {
            let is_unchanged = |frame| track.motion.follower.is_unchanged_in(frame, self.time);
            match self.frames[1].first().is_some_and(is_unchanged) {
                true => Presence::Unchanged,
                false => Presence::Unknown,
            }
        }
    }
}

/// A detector may put several points on one large object. `tracks` are in order of id.
pub(super) fn mark_duplicates(tracks: &mut [Track]) {
    tracks.iter_mut().for_each(|track| track.motion.is_duplicate = false);
    let moving = tracks.iter().enumerate().filter(|(_, track)| {
        let now = track.motion.follower.now();
        now.is_moving() && !now.is_hidden()
    });
    let moving: Vec<_> =
        moving.map(|(index, track)| (index, track.motion.follower.now().pose)).collect();
    let radius = |pose: Pose| pose.size.to_vec2().length() / 2.0;
    let reach = moving.iter().map(|&(_, pose)| radius(pose)).fold(f64::INFINITY, f64::min);
    let grid = Grid::new(moving.iter().map(|(_, pose)| pose.centre), reach);
    for &(index, pose) in &moving {
        for (other, other_pose) in grid.near(pose.centre, radius(pose)).map(|near| moving[near]) {
            if other != index && pose.is_on_object_of(other_pose) {
                tracks[index.max(other)].motion.is_duplicate = true;
            }
        }
    }
}
