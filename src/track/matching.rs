//! Greedy association of detections with tracks.

use super::{Detection, Track};

/// The gate for a confident detection of the track's class, in object sizes.
const MAX_DISTANCE: f64 = 0.75;
/// The gate for any other detection.
const MAX_WEAK_DISTANCE: f64 = 0.4;

/// Returns each track's detection, and the detections that matched no track.
pub(super) fn associate<'a>(
    tracks: &[Track],
    detections: &'a [Detection],
    sizes: &[f64],
) -> (Vec<Option<&'a Detection>>, Vec<&'a Detection>) {
    // Sorted by x, so that a track is compared only with a narrow band of a crowd.
    let mut by_x: Vec<_> = detections.iter().enumerate().collect();
    by_x.sort_by(|(_, a), (_, b)| a.position.x.total_cmp(&b.position.x));

    let mut candidates = Vec::new();
    for (track_index, track) in tracks.iter().enumerate() {
        let (x, size) = (track.position.x, sizes[track.class]);
        let start = by_x.partition_point(|(_, detection)| detection.position.x < x - size);
        let band = by_x[start..].iter().take_while(|(_, other)| other.position.x <= x + size);
        for &(index, detection) in band {
            let is_strong = detection.confident && detection.class == track.class;
            let gate = size * if is_strong { MAX_DISTANCE } else { MAX_WEAK_DISTANCE };
            let distance = track.position.distance_squared(detection.position);
            if distance <= gate * gate && track.accepts(detection) {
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
