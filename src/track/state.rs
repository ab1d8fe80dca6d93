//! One track, and how a count changes it.

use std::time::Duration;

use kurbo::{Point, Size};

use super::{Detection, MAX_AGREEING_COUNTS, pace::Pace};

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

#[derive(Clone, Debug)]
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
    mean_score: f32,
    last_confident_score: f32,
    /// Since its last confident detection.
    weak_for: Duration,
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

    /// `size` is the side of an object of its class.
    pub(super) fn update(&mut self, detection: Option<&Detection>, pace: Pace, size: f64) {
        if self.frozen {
            return;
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

        let streaks = &mut self.streaks;
        extend(&mut streaks.confident, confident);
        extend(&mut streaks.not_confident, !confident);
        extend(&mut streaks.missed, detection.is_none());
        extend(&mut streaks.other_class, confident && self.detected_class != self.class);
        if streaks.other_class >= required {
            (self.class, streaks.other_class) = (self.detected_class, 0);
        }
        self.confirmed |=
            streaks.confident >= (required + u32::from(self.is_doubtful)).min(MAX_AGREEING_COUNTS);
        self.is_lost = streaks.missed >= misses_required;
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
