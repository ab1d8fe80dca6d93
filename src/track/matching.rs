//! Greedy association of detections with tracks.

use kurbo::Point;

use super::{Detection, Track};

/// The gate for a confident detection of the track's class, in object sizes.
const MAX_DISTANCE: f64 = 0.75;
/// The gate for any other detection.
const MAX_WEAK_DISTANCE: f64 = 0.4;
/// The gate for a frozen track, which must not take the detection of a neighbour in plain view.
const MAX_FROZEN_DISTANCE: f64 = 0.25;
/// Points that are nearer than this to an object's centre are on it.
const OBJECT_RADIUS: f64 = 0.5;

/// Detections sorted by x, so that a place is compared only with a narrow band of a crowd.
pub(super) struct Band<'a>(Vec<(usize, &'a Detection)>);

impl<'a> Band<'a> {
    pub(super) fn new(detections: &'a [Detection]) -> Self {
        let mut by_x: Vec<_> = detections.iter().enumerate().collect();
        by_x.sort_by(|(_, a), (_, b)| a.position.x.total_cmp(&b.position.x));
        Self(by_x)
    }

    /// The detections within `reach` of `at`, each with its index.
    fn near(&self, at: Point, reach: f64) -> impl Iterator<Item = (usize, &'a Detection)> {
        let start = self.0.partition_point(|(_, detection)| detection.position.x < at.x - reach);
        let band = self.0[start..].iter().copied();
        band.take_while(move |(_, detection)| detection.position.x <= at.x + reach)
            .filter(move |(_, detection)| detection.position.distance_squared(at) <= reach * reach)
    }

    /// The highest score on an object of this size.
    pub(super) fn score_at(&self, at: Point, size: f64) -> Option<f32> {
        let near = self.near(at, OBJECT_RADIUS * size);
        near.map(|(_, detection)| detection.score).reduce(f32::max)
    }
}

/// Returns each track's detection, and the detections that matched no track.
pub(super) fn associate<'a>(
    tracks: &[Track],
    detections: &'a [Detection],
    sizes: &[f64],
) -> (Vec<Option<&'a Detection>>, Vec<&'a Detection>) {
    let (band, mut candidates) = (Band::new(detections), Vec::new());
    for (track_index, track) in tracks.iter().enumerate() {
        let size = sizes[track.class];
        for (index, detection) in band.near(track.position, MAX_DISTANCE * size) {
            let is_strong = detection.confident && detection.class == track.class;
            let gate = match (track.frozen, is_strong) {
                (true, _) => MAX_FROZEN_DISTANCE,
                (false, true) => MAX_DISTANCE,
                (false, false) => MAX_WEAK_DISTANCE,
            };
            let distance = track.position.distance(detection.position);
            if distance <= gate * size && track.accepts(detection) {
                // Confident detections first, then those of the same class, then confirmed tracks.
                let rank = (!detection.confident, !is_strong, !track.confirmed);
                candidates.push((rank, distance, (track_index, index)));
            }
        }
    }
    candidates.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)).then(a.2.cmp(&b.2)));

    let mut matches = vec![None; tracks.len()];
    let mut unmatched: Vec<_> = detections.iter().map(Some).collect();
    for (.., (track, detection)) in candidates {
        if matches[track].is_none() {
            matches[track] = unmatched[detection].take();
        }
    }
    (matches, unmatched.into_iter().flatten().collect())
}
