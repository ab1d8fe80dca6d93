//! Finds where something with no detail hides a part of the view: a leaf, a mask, glare or noise.

use super::{
    blocks::Blocks,
    detail::{DARK_LEVEL, Detail},
    grid::{Grid, quantile},
    reference::Reference,
};

/// A cover has less than this share of an object's contrast.
const MAX_CONTRAST: f32 = 0.05;
/// It hides at least so many objects' areas, or else this share of the view.
const MIN_AREA: [f32; 2] = [1.5, 0.02];
/// It is so many times brighter or darker than what it hides, and than what lies around it.
const MIN_RATIO: f32 = 1.3;
/// One that is not has no more grain than this share of an object's contrast, and has wiped out
/// landmarks on this share of its ground.
const MAX_ROUGHNESS: f32 = 0.03;
const MIN_LOST_SHARE: f32 = 0.55;
/// Above this level a sensor is saturated.
const MAX_LEVEL: f32 = 245.0;
/// Noise that hides a part of the view has at least this [grain](super::blocks::Block::grain).
const MIN_NOISE_GRAIN: f32 = 30.0;

/// Over the reference's view. `blocks` has the frame's block at each cell.
pub(super) fn covered(
    reference: &Reference,
    frame: &Detail,
    visible: &Grid<bool>,
    blocks: &Blocks,
) -> Grid<bool> {
    let is_noise = noise(reference, frame, blocks);
    let is_bare = Grid::from_fn(visible.size(), |at| {
        visible[at]
            && (is_noise[at] || frame.contrast[at] < MAX_CONTRAST * reference.object_contrast)
    });
    let [brightness, before] = [frame, &reference.detail]
        .map(|detail| detail.level.map(|level| (level + DARK_LEVEL).ln()));
    let change = brightness.zip(&before, |now, before| now - before);
    let usual_change =
        |share| quantile(visible.positions().filter(|&at| visible[at]).map(|at| change[at]), share);
    // A cover may hide half of the view, and the other half then shows the light.
    let (least_change, exposure) =
        (usual_change(0.15), 0f32.max(usual_change(0.35)).min(usual_change(0.65)));
    let differs = |difference: f32| difference.abs() > MIN_RATIO.ln();
    let min_area = (MIN_AREA[0] * reference.object_side.powi(2))
        .min(MIN_AREA[1] * visible.values.len() as f32);

    let is_cover = |cells: &[[usize; 2]]| {
        let area = cells.len() as f32;
        let hidden = share(cells, |at| reference.objects[at] || reference.landmarks[at]);
        if area < min_area || hidden * area < 0.5 * min_area {
            return false;
        }
        let ground: Vec<_> = cells.iter().copied().filter(|&at| !reference.objects[at]).collect();
        // Glare has no outline.
        let is_glare = area >= 2.0 * min_area
            && share(cells, |at| frame.level[at] > MAX_LEVEL) > 0.5
            && share(&ground, |at| differs(change[at] - least_change)) > 0.5;
        if is_glare || share(cells, |at| is_noise[at]) > 0.5 {
            return true;
        }
        // Ground that objects have left is like the ground beside it, and as it was between them.
        let (around, level) =
            (surround(cells, visible), quantile(cells.iter().map(|&at| brightness[at]), 0.5));
        let is_foreign = match ground.len() as f32 > 0.15 * area {
            true => share(&ground, |at| differs(change[at] - exposure)) > 0.35,
            // A full tray empties up to its rim, while a cover cuts through the objects.
            false => share(&around, |at| reference.objects[at]) > 0.2,
        };
        is_foreign && share(&around, |at| differs(brightness[at] - level)) > 0.5
    };
    let by_level = is_bare.eroded(1).dilated(1).regions_where(is_cover);
    by_level.zip(&wiped(reference, frame, visible, min_area), |a, b| a || b).dilated(1)
}

/// Where landmarks are gone without even the grain of bare ground in their place, whatever the
/// level. Saturation is left to the rule for glare, since sunlit concrete has it too.
fn wiped(reference: &Reference, frame: &Detail, visible: &Grid<bool>, min_area: f32) -> Grid<bool> {
    let is_void = Grid::from_fn(visible.size(), |at| {
        let ([fine, coarse], [before, _]) = (frame.roughness(at), reference.detail.roughness(at));
        // A drop of water leaves shading.
        let is_smudged = fine < 1.2 * coarse && fine < 0.3 * before;
        // A sensor's noise is mostly fine.
        let is_flat = fine.min(2.0 * coarse) < MAX_ROUGHNESS * reference.object_contrast;
        visible[at] && frame.level[at] < MAX_LEVEL - 15.0 && (is_smudged || is_flat)
    });
    // Where a bus has left, the plain road round it joins the region, and has no landmarks.
    is_void.regions_where(|cells| {
        let ground: Vec<_> = cells.iter().copied().filter(|&at| !reference.objects[at]).collect();
        let lost = share(&ground, |at| reference.landmarks[at]);
        let size = cells.len() as f32 / min_area;
        // Among dense objects there is little ground, and only shading tells a drop from a bare tray.
        let is_shaded =
            share(cells, |at| frame.roughness(at)[1] > MAX_CONTRAST * reference.object_contrast)
                > 0.5;
        let has_evidence =
            lost * ground.len() as f32 >= 0.5 * min_area || (is_shaded && size >= 3.0);
        lost > MIN_LOST_SHARE && size >= 2.0 && has_evidence && !reference.are_strays(cells)
    })
}

/// Where pixels differ far more than they did, and than elsewhere, and yet form no shape.
fn noise(reference: &Reference, frame: &Detail, blocks: &Blocks) -> Grid<bool> {
    let usual = quantile(blocks.values.iter().map(|block| block.grain()), 0.15);
    let is_noise = Grid::from_fn(blocks.size(), |at| {
        let expected = reference.blocks.at(blocks.centre(at)).map_or(0.0, |block| block.grain());
        let shading = frame.contrast[at] * (frame.level[at] + DARK_LEVEL);
        blocks[at].grain() > MIN_NOISE_GRAIN.max(2.5 * usual).max(1.5 * expected).max(8.0 * shading)
    });
    is_noise.density(1).map(|share| share > 0.5)
}

/// The visible cells just beyond a region's outline.
fn surround(cells: &[[usize; 2]], visible: &Grid<bool>) -> Vec<[usize; 2]> {
    let mut region = Grid::filled(visible.size(), false);
    cells.iter().for_each(|&at| region[at] = true);
    let (inner, outer) = (region.dilated(1), region.dilated(3));
    visible.positions().filter(|&at| visible[at] && outer[at] && !inner[at]).collect()
}

/// 0 where there are no cells.
fn share(cells: &[[usize; 2]], test: impl Fn([usize; 2]) -> bool) -> f32 {
    cells.iter().filter(|&&at| test(at)).count() as f32 / cells.len().max(1) as f32
}
