//! Greedy association of detections with tracks.

use kurbo::{Point, Size, Vec2};

use super::{Detection, Grid, Track};

/// The gate for a confident detection of the track's class, in object sizes.
const MAX_DISTANCE: f64 = 0.75;
/// The gate for any other detection.
const MAX_WEAK_DISTANCE: f64 = 0.4;
/// The gate for a frozen track, which must not take the detection of a neighbour in plain view.
const MAX_FROZEN_DISTANCE: f64 = 0.25;
/// Points that are nearer than this to an object's centre are on it.
const OBJECT_RADIUS: f64 = 0.5;
/// A track that has grown to more than this many times a detection's size gets no wider gate.
const MAX_SIZE_RATIO: f64 = 2.0;

/// A count's detections, by place.
pub(super) struct Crowd<'a> {
    detections: &'a [Detection],
    /// The side of an object of each class.
    sides: &'a [f64],
    grid: Grid,
}

impl<'a> Crowd<'a> {
    pub(super) fn new(detections: &'a [Detection], sides: &'a [f64]) -> Self {
        let reach = sides.iter().copied().fold(f64::INFINITY, f64::min);
        let grid = Grid::new(detections.iter().map(|detection| detection.position), reach);
        Self { detections, sides, grid }
    }

    /// That of a square with the area of its own box, or else of its class's.
    pub(super) fn side_of(&self, detection: &Detection) -> f64 {
        detection.size.map_or(self.sides[detection.class], |size| size.area().sqrt())
    }

    /// The highest score on an object of this size.
    pub(super) fn score_at(&self, at: Point, size: f64) -> Option<f32> {
        let near = self.grid.near(at, OBJECT_RADIUS * size);
        near.map(|index| self.detections[index].score).reduce(f32::max)
    }

    pub(super) fn has_confident_at(&self, at: Point, size: f64) -> bool {
        self.grid.near(at, OBJECT_RADIUS * size).any(|index| self.detections[index].confident)
    }
}

/// Where a track's detection is looked for, in pixels of the scene's picture.
pub(super) struct Expectation {
    /// The likelier first. The second takes only a confident detection of the track's class.
    pub places: [Option<Point>; 2],
    pub size: Size,
    /// Whether the pixels show the object at the first place.
    pub is_seen: bool,
    /// Added to each distance from the first place, in object sizes.
    pub doubt: f64,
}

impl Expectation {
    pub(super) fn side(&self) -> f64 {
        self.size.area().sqrt()
    }
}

/// Returns each track's detection, and the detections that matched no track.
pub(super) fn associate<'a>(
    tracks: &[Track],
    expectations: &[Expectation],
    crowd: &Crowd<'a>,
) -> (Vec<Option<&'a Detection>>, Vec<&'a Detection>) {
    let mut candidates = Vec::new();
    for (track_index, (track, expected)) in tracks.iter().zip(expectations).enumerate() {
        let (side, Size { width, height }) = (expected.side(), expected.size);
        let reach = (MAX_DISTANCE * side).max(OBJECT_RADIUS * width.max(height));
        for (place, is_first) in expected.places.into_iter().zip([true, false]) {
            let Some(place) = place else { continue };
            for index in crowd.grid.near(place, reach) {
                let detection = &crowd.detections[index];
                let is_strong = detection.confident && detection.class == track.class;
                let offset = detection.position - place;
                let is_on_it = is_first
                    && expected.is_seen
                    && Vec2::new(offset.x / width, offset.y / height).length() <= OBJECT_RADIUS;
                let distance =
                    offset.length() / side.min(MAX_SIZE_RATIO * crowd.side_of(detection));
                let is_near = match (track.frozen, is_strong) {
                    (true, _) => distance <= MAX_FROZEN_DISTANCE,
                    (false, true) => distance <= MAX_DISTANCE || is_on_it,
                    (false, false) => distance <= MAX_WEAK_DISTANCE,
                };
                let may_be_weak = is_first && !track.is_lost();
                if is_near && (is_strong || may_be_weak) && track.accepts(detection) {
                    let is_likely = is_on_it || (is_first && !expected.is_seen);
                    // In order of precedence.
                    let rank = [
                        detection.confident,
                        is_strong,
                        is_likely,
                        !track.is_lost(),
                        track.confirmed,
                    ];
                    let cost = distance + if is_first { expected.doubt } else { 0.0 };
                    candidates.push((rank.map(|is| !is), cost, (track_index, index)));
                }
            }
        }
    }
    candidates.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)).then(a.2.cmp(&b.2)));

    let mut matches = vec![None; tracks.len()];
    let mut unmatched: Vec<_> = crowd.detections.iter().map(Some).collect();
    for (.., (track, detection)) in candidates {
        if matches[track].is_none() {
            matches[track] = unmatched[detection].take();
        }
    }
    (matches, unmatched.into_iter().flatten().collect())
}
