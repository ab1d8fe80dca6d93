//! Follows one object from frame to frame, by its look.

use std::{sync::Arc, time::Duration};

use kurbo::{Size, Vec2};

use super::{
    FrameTime, Pose,
    history::Frame,
    patch::{CELL, DISTANCE_PENALTY, Fit, Patch},
    spot::Spot,
};

/// Nothing is followed between frames that are farther apart.
pub(crate) const MAX_FRAME_TIME: Duration = Duration::from_millis(1500);
/// A hidden object is taken to go on as it did for this long.
pub(super) const MAX_COAST_TIME: Duration = Duration::from_secs(3);
/// A frame that comes again within this time is a repeat, and not a stop.
const MAX_REPEAT_TIME: Duration = Duration::from_millis(250);
/// A fit as similar as this needs no search. Below it, a moving object's template is renewed.
const GOOD_SIMILARITY: f32 = 0.88;
/// What a fit needs for an object that is moving in plain view.
const MIN_SIMILARITY: f32 = 0.6;
/// And for one that is at rest or hidden.
const MIN_SIMILARITY_TO_START: f32 = 0.75;
/// A template that has less of the detected object's look has slid off it.
const MIN_ANCHOR_LIKENESS: f32 = 0.3;
/// A place that is this like an object's last detection has not changed, if it is no farther from
/// there than a camera shakes, in object sizes.
const MIN_UNCHANGED_LIKENESS: f32 = 0.85;
const MAX_SHAKE: f64 = 0.35;
/// An object at rest stays until it is this many cells away, and more the worse the fit is.
const DEAD_BAND: f64 = 0.15;
const DEAD_BAND_PER_MISMATCH: f64 = 6.0;
/// A moving one comes to rest below this many cells a frame.
const MIN_STEP: f64 = 0.03;
/// In object sizes a second.
const MIN_MOVING_SPEED: f64 = 0.15;
/// Nearer than this to the frame's edge, in its sizes, much of an object is cut off.
const EDGE_MARGIN: f64 = 0.25;
/// Over which the cruising velocity is averaged, in seconds.
const CRUISE_TIME: f64 = 0.3;
/// The frames before a detection that its velocity comes from.
const VELOCITY_FRAMES: usize = 3;
/// Of a box's sides, in fractions of the frame's.
const MIN_SIDE: f64 = 1e-4;
const MAX_SIDE: f64 = 2.0;

/// An object's state from one frame on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub time: FrameTime,
    pub pose: Pose,
    /// In fractions of the frame's sides a second. It is exactly zero at rest.
    velocity: Vec2,
    /// The same over a longer time.
    pub(super) cruise: Vec2,
    /// Since when the object has not been found.
    hidden_since: Option<FrameTime>,
}

impl Step {
    pub(crate) fn is_hidden(&self) -> bool {
        self.hidden_since.is_some()
    }

    pub(crate) fn is_moving(&self) -> bool {
        self.speed() >= MIN_MOVING_SPEED
    }

    /// Whether it is on its way out, with its centre at the frame's edge or past it.
    pub(super) fn is_leaving(&self) -> bool {
        self.is_moving() && !self.pose.moved(self.cruise * EDGE_MARGIN / self.speed()).is_in_view()
    }

    /// In its sizes a second.
    pub(crate) fn speed(&self) -> f64 {
        self.pose.in_sizes(self.cruise).length()
    }
}

#[derive(Clone)]
pub(crate) struct Follower {
    /// The look at its last confident detection.
    anchor: Option<Arc<Patch>>,
    /// What is looked for. It is renewed as a moving object's look changes, and never at rest, so
    /// that errors do not add up.
    template: Option<Arc<Patch>>,
    /// From the last frame in which it was looked for, and found at rest.
    resting_spot: Option<Spot>,
    now: Step,
    /// The earlier steps that a late count may need.
    past: Vec<Step>,
    /// Where the last call to the tracker has seen it, in order.
    pub trail: Vec<Step>,
    /// How far the pixels have taken it, in its sizes. A detection's jitter adds nothing.
    travel: Vec2,
    /// The greatest length of `travel` so far.
    pub reach: f64,
    has_given_up: bool,
}

impl Follower {
    /// For an object that was detected at `time`. `earlier` and `later` are the frames up to and
    /// from that one. It is followed through both, and `guess` is its likely velocity.
    pub(super) fn new(
        time: FrameTime,
        pose: Pose,
        guess: Vec2,
        [earlier, later]: [&[Frame]; 2],
    ) -> Self {
        let pose = Pose { size: limited(pose.size), ..pose };
        let anchor = later.first().map(|frame| Arc::new(Patch::new(&frame.pyramid, pose)));
        let start = |velocity| Self {
            anchor: anchor.clone(),
            template: anchor.clone(),
            resting_spot: None,
            now: Step { time, pose, velocity, cruise: velocity, hidden_since: None },
            past: Vec::new(),
            trail: Vec::new(),
            travel: Vec2::ZERO,
            reach: 0.0,
            has_given_up: false,
        };
        let (mut backwards, mut velocity) = (start(-guess), guess);
        for (index, pair) in earlier.windows(2).rev().enumerate() {
            if pair[1].time.since(pair[0].time) > MAX_FRAME_TIME {
                break;
            }
            backwards.advance(&pair[1], &pair[0]);
            if backwards.now.is_hidden() {
                break;
            }
            if index < VELOCITY_FRAMES {
                let seconds = time.since(pair[0].time).as_secs_f64();
                let moved = pose.centre - backwards.now.pose.centre;
                velocity = if seconds > 0.0 { moved / seconds } else { Vec2::ZERO };
            }
        }
        let mut follower =
            Self { travel: -backwards.travel, reach: backwards.reach, ..start(velocity) };
        follower.trail = backwards.trail.into_iter().rev().chain([follower.now]).collect();
        later.windows(2).for_each(|pair| follower.advance(&pair[0], &pair[1]));
        follower
    }

    pub(crate) fn now(&self) -> &Step {
        &self.now
    }

    pub(super) fn at(&self, time: FrameTime) -> &Step {
        let later = self.past.partition_point(|step| step.time.number <= time.number);
        match self.now.time.number <= time.number {
            true => &self.now,
            false => self.past.get(later.saturating_sub(1)).unwrap_or(&self.now),
        }
    }

    pub(super) fn has_look(&self) -> bool {
        self.template.is_some()
    }

    /// The object is not looked for any more.
    pub(super) fn give_up(&mut self) {
        (self.template, self.has_given_up) = (None, true);
    }

    pub(super) fn has_given_up(&self) -> bool {
        self.has_given_up
    }

    /// How like its last confident detection `frame` is, where it was then.
    pub(super) fn likeness(&self, frame: &Frame) -> f32 {
        let pose = self.at(frame.time).pose;
        self.anchor.as_ref().map_or(0.0, |anchor| anchor.likeness(&frame.pyramid, pose))
    }

    /// Whether `frame` shows it just as it was detected, and about where it was at `time`.
    pub(super) fn is_unchanged_in(&self, frame: &Frame, time: FrameTime) -> bool {
        let pose = self.at(time).pose;
        self.anchor.as_ref().is_some_and(|anchor| {
            let fit = anchor.align(&frame.pyramid, pose).pose;
            pose.distance(fit) < MAX_SHAKE
                && anchor.likeness(&frame.pyramid, fit) >= MIN_UNCHANGED_LIKENESS
        })
    }

    /// Forgets the steps that had ended by `time`, or else all.
    pub(super) fn trim(&mut self, time: Option<FrameTime>) {
        match time.filter(|time| time.number < self.now.time.number) {
            Some(time) => {
                let later = self.past.partition_point(|step| step.time.number <= time.number);
                self.past.drain(..later.saturating_sub(1));
            }
            None => self.past.clear(),
        }
    }

    /// It was detected at `pose` in the frame at `time`, which `frames` lie about as in
    /// [`Self::new`]. Only a `confident` detection says what it looks like.
    pub(super) fn correct(
        &mut self,
        time: FrameTime,
        pose: Pose,
        confident: bool,
        [earlier, later]: [&[Frame]; 2],
    ) {
        self.trim(Some(time));
        let then = *self.at(time);
        let is_on_it = self.has_look()
            && then.pose.distance(pose) < 0.5
            && !self.past.iter().chain([&self.now]).any(Step::is_hidden);
        let was_followed = matches!(earlier, [.., before, frame]
            if frame.time.since(before.time) <= MAX_FRAME_TIME);
        if !was_followed {
            self.add_travel(pose.in_sizes(pose.centre - then.pose.centre));
        }
        if is_on_it && let (Some(first), Some(last)) = (later.first(), later.last()) {
            if confident {
                self.shift(then.pose, pose);
                let look = |frame: &Frame, pose| Some(Arc::new(Patch::new(&frame.pyramid, pose)));
                self.anchor = look(first, self.at(time).pose);
                self.template =
                    if later.len() == 1 { self.anchor.clone() } else { look(last, self.now.pose) };
                self.trail.push(self.now);
            }
            return;
        }
        let recent = &earlier[earlier.len().saturating_sub(VELOCITY_FRAMES + 1)..];
        let mut found = Self::new(time, pose, then.cruise, [recent, later]);
        found.trail.retain(|step| step.time.number >= time.number);
        found.add_travel(self.travel);
        found.reach = found.reach.max(self.reach);
        if !confident {
            found.anchor = self.anchor.take();
        }
        *self = found;
    }

    /// Moves and scales every step as `from` is to `to`.
    pub(super) fn shift(&mut self, from: Pose, to: Pose) {
        let offset = from.in_sizes(to.centre - from.centre);
        for Step { pose, .. } in self.past.iter_mut().chain([&mut self.now]) {
            let Size { width, height } = pose.size;
            pose.centre += Vec2::new(offset.x * width, offset.y * height);
            pose.size = limited(Size::new(
                width * to.size.width / from.size.width,
                height * to.size.height / from.size.height,
            ));
        }
    }

    /// Out of view, it goes where the objects in view go.
    pub(super) fn drift(&mut self, time: FrameTime, by: Vec2, velocity: Vec2) {
        let pose = self.now.pose.moved(by);
        self.push(Step { time, pose, velocity, cruise: velocity, hidden_since: Some(time) });
    }

    /// From one frame to the next, forwards or backwards in time.
    pub(super) fn advance(&mut self, from: &Frame, to: &Frame) {
        let (last, time) = (self.now, to.time);
        let is_at_rest = last.velocity == Vec2::ZERO;
        let elapsed = time.at.abs_diff(if is_at_rest { from.time.at } else { last.time.at });
        if elapsed.is_zero() || !self.has_look() {
            return;
        }
        if to.repeats(from) && (is_at_rest || !last.is_hidden()) {
            if !is_at_rest && elapsed >= MAX_REPEAT_TIME {
                self.push(Step { time, velocity: Vec2::ZERO, cruise: Vec2::ZERO, ..last });
            }
            return;
        }
        let spot = (is_at_rest && !last.is_hidden()).then(|| Spot::new(&to.pyramid, last.pose));
        if spot.as_ref().zip(self.resting_spot.as_ref()).is_some_and(|(a, b)| a.matches(b)) {
            return;
        }
        let (seconds, frame_time) = (elapsed.as_secs_f64(), time.at.abs_diff(from.time.at));
        let find_after = |seconds: f64| self.find(to, last.pose.moved(last.velocity * seconds));
        // Repeated frames may have been a short stop after all.
        let after_stop = (frame_time < elapsed).then(|| find_after(frame_time.as_secs_f64()));
        let fits = [after_stop.flatten(), find_after(seconds)].into_iter().flatten();
        let Some(fit) = fits.max_by(|a, b| a.similarity.total_cmp(&b.similarity)) else {
            return self.coast(time, seconds);
        };
        let moved = fit.pose.centre - last.pose.centre;
        let cells = last.pose.in_sizes(moved).length() / CELL;
        let dead_band = DEAD_BAND + DEAD_BAND_PER_MISMATCH * f64::from(1.0 - fit.similarity);
        if is_at_rest && cells < dead_band {
            self.resting_spot = spot;
            if last.is_hidden() {
                self.push(Step { time, hidden_since: None, ..last });
            }
            return;
        }
        let pose = Pose { size: limited(fit.pose.size), ..fit.pose };
        if fit.similarity < GOOD_SIMILARITY && last.is_moving() && !last.is_hidden() {
            let likeness = self.anchor.as_ref().map(|anchor| anchor.likeness(&to.pyramid, pose));
            if likeness < Some(MIN_ANCHOR_LIKENESS) {
                return self.coast(time, seconds);
            }
            self.template = Some(Patch::new(&to.pyramid, pose).into());
        }
        let measured = moved / seconds;
        let (velocity, cruise) = if last.is_hidden() {
            (last.velocity, last.cruise)
        } else if cells < MIN_STEP {
            (Vec2::ZERO, Vec2::ZERO)
        } else {
            let velocity = if is_at_rest { measured } else { last.velocity.lerp(measured, 0.6) };
            (velocity, last.cruise.lerp(measured, seconds / (seconds + CRUISE_TIME)))
        };
        self.add_travel(pose.in_sizes(moved));
        self.push(Step { time, pose, velocity, cruise, hidden_since: None });
        self.trail.push(self.now);
    }

    fn find(&self, frame: &Frame, expected: Pose) -> Option<Fit> {
        let (template, frame, last) = (self.template.as_ref()?, &*frame.pyramid, &self.now);
        let near = template.align(frame, expected);
        if near.similarity >= GOOD_SIMILARITY {
            return Some(near);
        }
        // A template may have taken in a part of what now hides the object.
        let anchor = self
            .anchor
            .as_ref()
            .filter(|anchor| last.is_hidden() && !Arc::ptr_eq(anchor, template));
        let searches = [Some(template), anchor].into_iter().flatten();
        let searches = searches.filter(|_| expected.is_in_view());
        let score =
            |fit: &Fit| fit.similarity - DISTANCE_PENALTY * expected.distance(fit.pose) as f32;
        let fits = [near].into_iter().chain(searches.map(|patch| patch.search(frame, expected)));
        let best = fits.max_by(|a, b| score(a).total_cmp(&score(b)))?;
        let is_under_way = last.is_moving() && !last.is_hidden();
        let needed = if is_under_way { MIN_SIMILARITY } else { MIN_SIMILARITY_TO_START };
        (score(&best) >= needed).then_some(best)
    }

    fn coast(&mut self, time: FrameTime, seconds: f64) {
        let last = self.now;
        let since = last.hidden_since.unwrap_or(time);
        let goes_on = last.is_moving() && time.at.abs_diff(since.at) < MAX_COAST_TIME;
        let velocity = if goes_on { last.cruise } else { Vec2::ZERO };
        if !last.is_hidden() || last.velocity != Vec2::ZERO {
            let pose = last.pose.moved(velocity * seconds);
            self.push(Step { time, pose, velocity, cruise: velocity, hidden_since: Some(since) });
        }
    }

    fn add_travel(&mut self, sizes: Vec2) {
        self.travel += sizes;
        self.reach = self.reach.max(self.travel.length());
    }

    fn push(&mut self, step: Step) {
        self.past.push(std::mem::replace(&mut self.now, step));
    }
}

fn limited(Size { width, height }: Size) -> Size {
    let limited = |side: f64| if side > MIN_SIDE { side.min(MAX_SIDE) } else { MIN_SIDE };
    Size::new(limited(width), limited(height))
}
