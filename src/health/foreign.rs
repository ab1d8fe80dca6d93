//! Finds where a frame has plenty of detail, but not the reference's.

use super::{
    Homography,
    align::Match,
    detail::{DARK_LEVEL, Detail},
    grid::{Grid, quantile},
    reference::Reference,
};

/// A part that has kept less than this share of the landmarks that the rest has kept is foreign.
const MAX_RECALL_RATIO: f32 = 0.2;
/// It takes this share of all landmarks to tell.
const MIN_EVIDENCE: f32 = 0.04;

/// Smaller patches than this share of the view are vans, trees in the wind and shadows.
const MIN_UNFAMILIAR_SHARE: f32 = 0.08;
/// A pattern has this share of an object's contrast. What is plainer is left to the other checks.
const MIN_PATTERN_CONTRAST: f32 = 0.08;
/// A surface that has only moved keeps its level and its contrast within this factor.
const MAX_SURFACE_RATIO: f32 = 1.3;

/// Where the landmarks have given way to something else, which may be a cover or a crowd of
/// objects. The mask has the cells of [`Detail`].
pub(super) fn unfamiliar(found: &Match, reference: &Reference, frame: &Detail) -> Grid<bool> {
    let [kept, expected] = [0, 1].map(|index| found.agreement.map(|sums| sums[index]).blurred(4));
    let enough = 0.3 * expected.values.iter().sum::<f32>() / expected.values.len() as f32;
    let recall = kept.zip(&expected, |kept, expected| (expected > enough).then(|| kept / expected));
    let lowest = MAX_RECALL_RATIO * quantile(recall.values.iter().flatten().copied(), 0.75);
    let cells = &reference.landmarks;
    let is_lost = Grid::from_fn(cells.size(), |at| Some(recall.at(cells.centre(at))?? < lowest));
    // Where there were no landmarks to lose, a cover shows by its level alone.
    let change = frame.level.zip(&reference.detail.level, |now, before| {
        ((now + DARK_LEVEL) / (before + DARK_LEVEL)).ln()
    });
    let exposure = quantile(
        cells.positions().filter(|&at| is_lost[at] == Some(false)).map(|at| change[at]),
        0.5,
    );
    let has_changed =
        change.map(|change| (change - exposure).abs() > MAX_SURFACE_RATIO.ln()).density(1);
    let may_be_hidden = is_lost.zip(&has_changed, |is_lost, share| is_lost.unwrap_or(share > 0.4));
    let min_area = MIN_UNFAMILIAR_SHARE * cells.values.len() as f32;
    let is_foreign = |region: &[[usize; 2]]| {
        let area = region.len() as f32;
        let region: Vec<_> =
            region.iter().copied().filter(|&at| is_lost[at] == Some(true)).collect();
        let differs = |value: fn(&Detail, [usize; 2]) -> f32| {
            let [now, before] = [frame, &reference.detail]
                .map(|detail| quantile(region.iter().map(|&at| value(detail, at)), 0.5));
            now > MAX_SURFACE_RATIO * before || before > MAX_SURFACE_RATIO * now
        };
        // A belt shows another stretch of itself.
        area >= min_area
            && region.len() as f32 >= 0.7 * min_area
            && (differs(|detail, at| detail.level[at] + DARK_LEVEL)
                || differs(|detail, at| detail.contrast[at]))
            && quantile(region.iter().map(|&at| frame.contrast[at]), 0.5)
                > MIN_PATTERN_CONTRAST * reference.object_contrast
            && !reference.are_strays(&region)
    };
    may_be_hidden.dilated(1).eroded(1).regions_where(is_foreign).dilated(1)
}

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
