//! Multi-object tracking by detection.
//!
//! [`Tracker::predict`] runs on every frame. [`Tracker::correct`] runs when a frame's detections
//! arrive, which may be many frames later. There is no motion model: a track stays where it was
//! last detected.

mod matching;

use std::time::Duration;

use kurbo::Point;

/// Consecutive counts that must agree to confirm a track, delete it or change its class.
pub(crate) const MIN_AGREEING_COUNTS: u32 = 3;
/// A low-confidence detection below this share of a track's mean score does not match it. It is
/// usually the mark that the object has left behind.
const MIN_SCORE_RATIO: f32 = 0.35;
/// Consecutive counts for which low-confidence detections alone keep a track alive.
const MAX_LOW_CONFIDENCE_COUNTS: u32 = 100;
/// The weight of a new score in a track's moving average.
const SCORE_SMOOTHING: f32 = 0.2;

/// One object in one frame.
#[derive(Clone, Copy, Debug)]
pub struct Detection {
    /// An index into the scene's classes.
    pub class: usize,
    /// In pixels of the scene's picture.
    pub position: Point,
    /// From 0 to 1.
    pub score: f32,
    /// Whether the score reaches the threshold. Only such a detection starts a track.
    pub confident: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Track {
    pub id: u64,
    pub class: usize,
    /// The class of its last detection, which `class` follows with a delay.
    pub detected_class: usize,
    pub position: Point,
    /// In the latest count; 0 if it was missed.
    pub score: f32,
    /// Confirmed tracks make up the steady count.
    pub confirmed: bool,
    mean_score: f32,
    streaks: Streaks,
}

/// Numbers of consecutive counts, up to the latest.
#[derive(Clone, Debug, Default)]
struct Streaks {
    confident: u32,
    not_confident: u32,
    missed: u32,
    other_class: u32,
}

#[derive(Clone, Default)]
pub(crate) struct Tracker {
    /// In order of id.
    tracks: Vec<Track>,
    last_id: u64,
    /// The time of the latest frame.
    now: Duration,
    /// The time of the frame that the tracks were last corrected with.
    corrected_at: Duration,
    /// False at the start and after a gap, when a single count confirms or deletes a track.
    is_continuous: bool,
}

impl Tracker {
    pub(crate) fn tracks(&self) -> &[Track] {
        &self.tracks
    }

    pub(crate) fn corrected_at(&self) -> Duration {
        self.corrected_at
    }

    /// Advances to a frame that comes `elapsed` after the last, and returns that frame's time.
    pub(crate) fn predict(&mut self, elapsed: Duration) -> Duration {
        self.now = self.now.saturating_add(elapsed);
        self.now
    }

    /// Applies the detections of the frame whose time `predict` gave. The outcome does not depend
    /// on how many frames have passed since. `sizes` has the side of an object of each class.
    pub(crate) fn correct(&mut self, time: Duration, detections: &[Detection], sizes: &[f64]) {
        let required = if self.is_continuous { MIN_AGREEING_COUNTS } else { 1 };
        (self.corrected_at, self.is_continuous) = (time, true);

        let (mut matches, unmatched) = matching::associate(&self.tracks, detections, sizes);
        for detection in unmatched.into_iter().filter(|detection| detection.confident) {
            self.last_id += 1;
            self.tracks.push(Track::new(self.last_id, detection));
            matches.push(Some(detection));
        }
        for (track, detection) in self.tracks.iter_mut().zip(matches) {
            track.update(detection, required);
        }
        self.tracks.retain(|track| track.streaks.missed < required);
    }

    /// Keeps the tracks, but lets the next count alone confirm or delete them.
    pub(crate) fn mark_gap(&mut self) {
        self.is_continuous = false;
    }

    /// Deletes every track. Ids are not reused.
    pub(crate) fn clear(&mut self) {
        self.tracks.clear();
        self.mark_gap();
    }
}

impl Track {
    fn new(id: u64, &Detection { class, position, score, .. }: &Detection) -> Self {
        Self {
            id,
            class,
            detected_class: class,
            position,
            score,
            confirmed: false,
            mean_score: score,
            streaks: Streaks::default(),
        }
    }

    /// Whether the latest count matched it with a confident detection.
    pub(crate) fn is_detected(&self) -> bool {
        self.streaks.confident > 0
    }

    fn accepts(&self, detection: &Detection) -> bool {
        detection.confident
            || (detection.score >= MIN_SCORE_RATIO * self.mean_score
                && self.streaks.not_confident < MAX_LOW_CONFIDENCE_COUNTS)
    }

    fn update(&mut self, detection: Option<&Detection>, required: u32) {
        let confident = detection.is_some_and(|detection| detection.confident);
        self.score = detection.map_or(0.0, |detection| detection.score);
        if let Some(detection) = detection {
            (self.position, self.detected_class) = (detection.position, detection.class);
        }
        if confident {
            self.mean_score += SCORE_SMOOTHING * (self.score - self.mean_score);
        }

        let extend = |streak: &mut u32, continues: bool| {
            *streak = if continues { streak.saturating_add(1) } else { 0 };
        };
        let streaks = &mut self.streaks;
        extend(&mut streaks.confident, confident);
        extend(&mut streaks.not_confident, !confident);
        extend(&mut streaks.missed, detection.is_none());
        extend(&mut streaks.other_class, confident && self.detected_class != self.class);
        if streaks.other_class >= required {
            (self.class, streaks.other_class) = (self.detected_class, 0);
        }
        self.confirmed |= streaks.confident >= required;
    }
}
