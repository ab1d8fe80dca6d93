//! What has been seen of one space, for as long as its pixels stay the same.

use std::time::Duration;

use kurbo::{Affine, Point};

use super::State;
use crate::{
    Picture,
    analytics::polygon::Polygon,
    models::{Contents, Look, Parallelogram},
};

/// In pixels of the frame. A smaller space shows nothing that the classifier was trained on.
const MIN_AREA: f64 = 36.0;
/// Within these log-odds a glance leaves doubt. They, and the weights of a glance and of a close
/// look together, were chosen on ACPDS's training set.
const MIN_CERTAINTY: f32 = 2.5;
const WEIGHTS: [f32; 2] = [0.55, 0.6];
/// Both looks need these log-odds for a space to be hidden.
const MIN_HIDDEN: f32 = 2.0;
/// So that no score is 0 or 1.
const MAX_LOG_ODDS: f32 = 6.0;
/// Hysteresis: the log-odds in favour of what a space was.
const INERTIA: f32 = 0.5;
/// Columns and rows of the thumbnail, and samples on a side of each cell.
const CELLS: [usize; 2] = [8, 5];
const SAMPLES: usize = 4;
/// A cell has changed when it has moved by these levels plus this share of its level.
const LEVELS: f32 = 3.0;
const SHARE: f32 = 0.05;

pub(super) struct Space {
    /// In pixels of the scene's picture.
    pub shape: Parallelogram,
    pub to_frame: Affine,
    /// A glance at it in the scene's picture, once that has been needed.
    pub reference: Option<Contents>,
    /// What the model's detections say, as log-odds.
    detection: f32,
    /// What the last state adds to those.
    inertia: f32,
    seen: Seen,
}

struct Seen {
    /// Of the frame that the glance was at, so that slow changes add up.
    thumbnail: Vec<f32>,
    age: Duration,
    /// By [`Look`].
    contents: [Option<Contents>; 2],
}

impl Space {
    /// `None` if there is too little to look at.
    pub(super) fn new(
        frame: &Picture,
        polygon: &Polygon,
        to_frame: Affine,
        detection: f32,
    ) -> Option<Self> {
        let area = polygon.area * to_frame.determinant().abs();
        let shape = Parallelogram::like(&polygon.corners).filter(|_| area >= MIN_AREA)?;
        let thumbnail = thumbnail(frame, to_frame * Look::Glance.window(&shape));
        let seen = Seen { thumbnail, age: Duration::ZERO, contents: [None; 2] };
        Some(Self { shape, to_frame, reference: None, detection, inertia: 0.0, seen })
    }

    /// With what still holds of the same space `elapsed` ago.
    pub(super) fn after(self, earlier: Self, elapsed: Duration, max_age: Duration) -> Self {
        let Self { reference, inertia, seen, .. } = earlier;
        let age = seen.age.saturating_add(elapsed);
        let is_same =
            |(old, new): (&f32, &f32)| (old - new).abs() <= LEVELS + SHARE * old.min(*new);
        let holds = age < max_age && seen.thumbnail.iter().zip(&self.seen.thumbnail).all(is_same);
        let seen = if holds { Seen { age, ..seen } } else { self.seen };
        Self { reference, inertia, seen, ..self }
    }

    pub(super) fn needs(&self, look: Look) -> bool {
        self.seen.contents[look as usize].is_none() && self.certainty() < MIN_CERTAINTY
    }

    pub(super) fn record(&mut self, look: Look, contents: Contents) {
        self.seen.contents[look as usize] = Some(contents);
    }

    /// The log-odds of the likelier of free and taken, or 0 if it may be neither, or if the glance
    /// denies a detection.
    pub(super) fn certainty(&self) -> f32 {
        match self.seen.contents[Look::Glance as usize] {
            Some(glance) if glance.taken() < 0.0 && self.detection > 0.0 => 0.0,
            Some(glance) if glance.hidden() < MIN_HIDDEN => self.log_odds().abs(),
            _ => 0.0,
        }
    }

    pub(super) fn needs_reference(&self) -> bool {
        self.reference.is_none() && self.seems_hidden()
    }

    /// Its score is on the model's scale: even odds are at the `default` threshold.
    pub(super) fn decide(&mut self, [default, threshold]: [f32; 2], is_detected: bool) -> State {
        let is_usual = self.reference.is_some_and(|reference| reference.hidden() > 0.0);
        if self.seems_hidden() && !is_usual && !is_detected {
            return State::Hidden;
        }
        let score = |log_odds: f32| default / (default + (1.0 - default) * (-log_odds).exp());
        let is_taken = score(self.log_odds() + self.inertia) >= threshold;
        self.inertia = if is_taken { INERTIA } else { -INERTIA };
        if is_taken { State::Taken(score(self.log_odds()).max(threshold)) } else { State::Free }
    }

    /// If there was no time for a close look, the glance decides.
    fn seems_hidden(&self) -> bool {
        self.seen.contents.iter().flatten().all(|contents| contents.hidden() >= MIN_HIDDEN)
    }

    fn log_odds(&self) -> f32 {
        let looks = match self.seen.contents {
            [Some(glance), Some(close)] => WEIGHTS[0] * glance.taken() + WEIGHTS[1] * close.taken(),
            [glance, _] => glance.map_or(0.0, Contents::taken),
        };
        (looks + self.detection).clamp(-MAX_LOG_ODDS, MAX_LOG_ODDS)
    }
}

/// The mean level of each cell of `window`, with no conversion of a video frame.
fn thumbnail(frame: &Picture, window: Affine) -> Vec<f32> {
    let ((samples, channels), size) = (frame.samples(), frame.size().map(|side| side as usize));
    let [columns, rows] = CELLS.map(|cells| cells * SAMPLES);
    let share = |index: usize, count: usize| (index as f64 + 0.5) / count as f64 - 0.5;
    let mut sums = vec![0; CELLS[0] * CELLS[1]];
    for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
        let at = window * Point::new(share(column, columns), share(row, rows));
        let [x, y] = [(at.x as usize).min(size[0] - 1), (at.y as usize).min(size[1] - 1)];
        let pixel = &samples[(y * size[0] + x) * channels..][..channels];
        sums[row / SAMPLES * CELLS[0] + column / SAMPLES] +=
            pixel.iter().map(|&level| u32::from(level)).sum::<u32>();
    }
    sums.iter().map(|&sum| sum as f32 / (SAMPLES * SAMPLES * channels) as f32).collect()
}
