//! One track, and how a count changes it.

use std::time::Duration;

use kurbo::{Point, Size};

use super::{
    Detection, MAX_AGREEING_COUNTS,
    motion::{Motion, Presence},
    pace::Pace,
};

/// A low-confidence detection below this share of a track's mean score does not match it. It is
/// usually the mark that the object has left behind.
const MIN_SCORE_RATIO: f32 = 0.6;
/// Two scores with this ratio or more differ only by noise. A track whose mean score is that near
/// to its last confident one hovers about the threshold, and is kept for good.
const MIN_HOVERING_RATIO: f32 = 0.75;
/// Low-confidence detections keep any other track until both of these have passed.
const MAX_WEAK_TIME: Duration = Duration::from_secs(120);
const MAX_WEAK_COUNTS: u32 = 6;
/// The weight of a new score in a track's moving average.
const SCORE_SMOOTHING: f32 = 0.2;
/// The average falls no faster than over this time, so that it outlasts an object's leaving.
const SCORE_MEMORY: Duration = Duration::from_secs(20);
/// A point that is farther than this from where its track has settled has moved, in object sizes.
const MAX_JITTER: f64 = 0.25;
/// A review deletes a track whose object looks unchanged once it has been missed for this long.
const MAX_UNCHANGED_TIME: Duration = Duration::from_secs(3);
/// How long the pixels alone keep a track whose object moves.
const MAX_FOLLOWED_TIME: Duration = Duration::from_secs(2);
/// An object has moved once the pixels have taken it this many of its sizes.
const MIN_TRAVEL: f64 = 0.25;
/// One that has gone this far and left the view may have had no time for a second detection.
const MIN_FLEETING_TRAVEL: f64 = 1.5;

#[derive(Clone)]
pub(crate) struct Track {
    pub id: u64,
    pub class: usize,
    /// The class of its last detection, which `class` follows with a delay.
    pub detected_class: usize,
    pub position: Point,
    /// `position` without its jitter. It follows a move once enough counts agree.
    pub settled: Point,
    /// That of its last detection.
    pub size: Option<Size>,
    /// In the latest count; 0 if it was missed.
    pub score: f32,
    /// Confirmed tracks make up the steady count.
    pub confirmed: bool,
    /// Its part of the view is spoilt.
    pub frozen: bool,
    pub motion: Motion,
    /// The timestamp of the frame of its first detection.
    pub first_pts: Option<u64>,
    /// Its place looked the same before it was detected, so only a review confirms it.
    pub(super) was_there: bool,
    mean_score: f32,
    last_confident_score: f32,
    /// Since its last confident detection.
    weak_for: Duration,
    /// Since its last detection of any kind.
    missed_for: Duration,
    /// Its confident detections, and the counts that have missed it.
    hits: u32,
    misses: u32,
    /// As of the last count.
    hits_required_in_motion: u32,
    /// It began as a score that crept over the threshold, or as a weaker second point on an
    /// object, so one count never confirms it.
    is_doubtful: bool,
    streaks: Streaks,
    pending: Pending,
    is_lost: bool,
}

/// Numbers of consecutive counts, up to the latest.
#[derive(Clone, Debug, Default)]
struct Streaks {
    confident: u32,
    not_confident: u32,
    missed: u32,
    other_class: u32,
    moved: u32,
}

/// What has happened since the last count that could see the track.
#[derive(Clone, Debug, Default)]
struct Pending {
    gap: bool,
    new_settings: bool,
    fault: bool,
}

impl Track {
    /// `score_before` is that of a low-confidence detection at its place in the last count, and
    /// `best_score` the highest on the same object in this one.
    pub(super) fn new(
        id: u64,
        &Detection { class, position, size, score, .. }: &Detection,
        motion: Motion,
        [score_before, best_score]: [Option<f32>; 2],
        pace: Pace,
        at_once: bool,
    ) -> Self {
        let hovered_at = score_before.filter(|&before| before >= MIN_HOVERING_RATIO * score);
        let is_second_point = best_score.is_some_and(|best| score < MIN_HOVERING_RATIO * best);
        let is_doubtful = hovered_at.is_some() || is_second_point;
        Self {
            id,
            class,
            detected_class: class,
            position,
            settled: position,
            size,
            score,
            confirmed: at_once || (pace.required == 1 && !is_doubtful),
            frozen: false,
            mean_score: hovered_at.unwrap_or(score),
            last_confident_score: score,
            weak_for: Duration::ZERO,
            first_pts: motion.at_detection.time.pts,
            motion,
            was_there: false,
            missed_for: Duration::ZERO,
            hits: 1,
            misses: 0,
            hits_required_in_motion: pace.required_in_motion,
            is_doubtful,
            streaks: Streaks { confident: 1, ..Streaks::default() },
            pending: Pending::default(),
            is_lost: false,
        }
    }

    /// Whether the latest count matched it with a confident detection.
    pub(crate) fn is_detected(&self) -> bool {
        !self.frozen && self.streaks.confident > 0
    }

    /// Whether the latest count found nothing at its place.
    pub(crate) fn is_missed(&self) -> bool {
        self.streaks.missed > 0
    }

    /// Whether it is kept out of the steady count until the next review.
    pub(crate) fn awaits_review(&self) -> bool {
        self.was_there && !self.confirmed
    }

    /// Whether it is surely an object, for the total.
    pub(crate) fn is_distinct(&self) -> bool {
        let follower = &self.motion.follower;
        let was_fleeting =
            follower.reach >= MIN_FLEETING_TRAVEL && !follower.now().pose.is_in_view();
        self.confirmed
            || (self.may_cross() && self.hits >= self.misses && (self.hits > 1 || was_fleeting))
    }

    /// Whether it is an object that has moved, and not a detection that jitters or flickers.
    pub(crate) fn may_cross(&self) -> bool {
        let is_believed = self.confirmed
            || (self.hits >= self.hits_required_in_motion && (self.hits > 1 || self.misses == 0));
        is_believed && self.motion.follower.reach >= MIN_TRAVEL
    }

    pub(super) fn is_counted(&self) -> bool {
        self.confirmed && !self.is_lost
    }

    /// Whether the next count alone decides on it.
    pub(super) fn follows_gap(&self) -> bool {
        self.pending.gap || self.pending.fault
    }

    /// Undoes the arrival or the departure that the last update has made. The next makes it again.
    pub(super) fn postpone_change(&mut self) {
        match self.is_lost {
            true => self.is_lost = false,
            false => self.confirmed = false,
        }
    }

    pub(super) fn is_lost(&self) -> bool {
        self.is_lost
    }

    pub(super) fn set_frozen(&mut self, frozen: bool) {
        self.frozen = frozen;
        if frozen {
            self.pending = Pending { gap: self.pending.new_settings, fault: true, ..self.pending };
        }
    }

    pub(super) fn mark_gap(&mut self) {
        self.pending.gap = true;
    }

    pub(super) fn mark_new_settings(&mut self) {
        self.pending.new_settings = true;
    }

    pub(super) fn accepts(&self, &Detection { score, confident, .. }: &Detection) -> bool {
        let may_be_weak = self.mean_score >= MIN_HOVERING_RATIO * self.last_confident_score
            || self.weak_for < MAX_WEAK_TIME
            || self.streaks.not_confident < MAX_WEAK_COUNTS;
        // During a fault the light may have changed, so earlier scores say little.
        let is_alike =
            self.pending.fault || (may_be_weak && score >= MIN_SCORE_RATIO * self.mean_score);
        confident || (is_alike && !self.pending.new_settings)
    }

    /// `size` is the side of its object. A detection revives a lost track.
    pub(super) fn update(
        &mut self,
        detection: Option<&Detection>,
        presence: Presence,
        pace: Pace,
        size: f64,
    ) {
        if self.frozen || (self.is_lost && detection.is_none()) {
            return;
        }
        if let Some(detection) = detection.filter(|_| self.is_lost) {
            (self.confirmed, self.settled) = (false, detection.position);
        }
        let Pending { gap, fault, .. } = std::mem::take(&mut self.pending);
        // A view that has just returned is trusted for what it shows, but not for what it lacks.
        let required = if gap || fault { 1 } else { pace.required };
        let misses_required = if gap { 1 } else { pace.required };
        if fault {
            self.streaks = Streaks::default();
        }

        let confident = detection.is_some_and(|detection| detection.confident);
        self.score = detection.map_or(0.0, |detection| detection.score);
        if let Some(detection) = detection {
            (self.detected_class, self.size) = (detection.class, detection.size);
            self.move_to(detection.position, size, required);
            self.is_doubtful &=
                !(gap || fault) && self.mean_score >= MIN_HOVERING_RATIO * self.score;
            self.mean_score += self.score_weight(pace, fault) * (self.score - self.mean_score);
        }
        self.weak_for = self.weak_for.saturating_add(pace.interval);
        if confident {
            (self.last_confident_score, self.weak_for) = (self.score, Duration::ZERO);
        }

        self.missed_for = match detection {
            Some(_) => Duration::ZERO,
            None => self.missed_for.saturating_add(pace.interval),
        };
        self.hits = self.hits.saturating_add(confident.into());
        self.misses =
            self.misses.saturating_add((detection.is_none() && presence != Presence::Gone).into());
        self.hits_required_in_motion = pace.required_in_motion;

        let streaks = &mut self.streaks;
        extend(&mut streaks.confident, confident);
        extend(&mut streaks.not_confident, !confident);
        extend(&mut streaks.missed, detection.is_none());
        extend(&mut streaks.other_class, confident && self.detected_class != self.class);
        if streaks.other_class >= required {
            (self.class, streaks.other_class) = (self.detected_class, 0);
        }
        self.was_there &= !(gap || fault || self.motion.at_detection.is_moving());
        self.confirmed |= (pace.is_review || !self.was_there)
            && streaks.confident
                >= (required + u32::from(self.is_doubtful)).min(MAX_AGREEING_COUNTS);
        let kept_for = match presence {
            Presence::Unchanged if self.confirmed && !gap => match pace.is_review {
                true => MAX_UNCHANGED_TIME,
                false => Duration::MAX,
            },
            Presence::Moving if !gap => MAX_FOLLOWED_TIME,
            _ => Duration::ZERO,
        };
        self.is_lost = presence == Presence::Gone
            || (streaks.missed >= misses_required && self.missed_for >= kept_for);
    }

    fn score_weight(&self, pace: Pace, after_fault: bool) -> f32 {
        match (after_fault, self.score < self.mean_score) {
            (true, _) => 1.0,
            (false, true) => pace.interval.div_duration_f32(SCORE_MEMORY).min(SCORE_SMOOTHING),
            (false, false) => SCORE_SMOOTHING,
        }
    }

    fn move_to(&mut self, position: Point, size: f64, required: u32) {
        let has_moved = position.distance(self.settled) > MAX_JITTER * size;
        extend(&mut self.streaks.moved, has_moved);
        self.position = position;
        if !has_moved {
            self.settled = self.settled.lerp(position, f64::from(required).recip());
        } else if self.streaks.moved >= required {
            self.settled = position;
        }
    }
}

fn extend(streak: &mut u32, continues: bool) {
    *streak = if continues { streak.saturating_add(1) } else { 0 };
}
