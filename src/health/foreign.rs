//! Finds where a frame has plenty of detail, but not the reference's.

use super::{Homography, align::Match, grid::Grid};

/// A part that has kept less than this share of the landmarks that the rest has kept is foreign.
const MAX_RECALL_RATIO: f32 = 0.2;
/// It takes this share of all landmarks to tell.
const MIN_EVIDENCE: f32 = 0.04;

/// The bands between `seams`, which are in fractions of the frame's height, that do not match.
/// The mask is over the reference's view.
pub(super) fn bands(found: &Match, alignment: &Homography, seams: &[f64]) -> Grid<bool> {
    let agreement = &found.agreement;
    let band = Grid::from_fn(agreement.size(), |at| {
        let y = alignment.apply(agreement.centre(at)).y;
        seams.partition_point(|&seam| seam < y)
    });
    let mut sums = vec![[0.0; 2]; seams.len() + 1];
    for (&band, [found, expected]) in band.values.iter().zip(&agreement.values) {
        sums[band] = [sums[band][0] + found, sums[band][1] + expected];
    }
    let enough = MIN_EVIDENCE * sums.iter().map(|[_, expected]| expected).sum::<f32>();
    let recall = |&[found, expected]: &[f32; 2]| (expected > enough).then(|| found / expected);
    let best = sums.iter().filter_map(recall).fold(0.0, f32::max);
    band.map(|band| recall(&sums[band]).is_some_and(|recall| recall < MAX_RECALL_RATIO * best))
}
