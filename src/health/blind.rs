//! Finds where a frame no longer shows what the reference does: fog, darkness and defocus.

use std::f32::consts::PI;

use super::{
    detail::{DARK_LEVEL, Detail},
    grid::{Grid, quantile},
    reference::{CELL, Reference},
};

/// With less than this share of its contrast, the model begins to miss objects.
pub(super) const MIN_CONTRAST: f32 = 0.22;
/// It does so too once the blur's σ is above this share of an object's side.
const MAX_BLUR: f32 = 0.06;
/// The share of the evidence around a cell that must be against it.
const MIN_LOST_SHARE: f32 = 0.7;
/// Less than this share of the view may fade because a lorry has left, or a shadow has moved.
const MIN_FADED_SHARE: f32 = 0.08;
/// How much, as a logarithm, a camera's exposure changes the ground when the objects leave it.
const MAX_GROUND_CHANGE: f32 = 0.2;
/// Objects that move are blurred too, so defocus must cover this share of the view.
const MIN_BLURRED_SHARE: f32 = 0.12;
/// Blur in one direction counts from this share of the variance, since only a part of the edges
/// lie straight across it. It must show in the second share of the view.
const MAX_SHAKE: f32 = 0.8;
const MIN_SHAKEN_SHARE: f32 = 0.45;
/// In half turns.
const DIRECTIONS: [f32; 4] = [0.0, 0.25, 0.5, 0.75];
/// Fog or blur over this share of the view is the air's or the lens's, and spoils the rest too.
const MAX_VEILED_SHARE: f32 = 0.66;

/// Where fog, darkness or defocus has taken the detail. `visible` are the cells that the frame
/// reaches, and `sound` those of them that are not corrupt.
pub(super) fn veiled(
    reference: &Reference,
    frame: &Detail,
    visible: &Grid<bool>,
    sound: &Grid<bool>,
) -> Grid<bool> {
    let veiled =
        faded(reference, frame, visible).zip(&defocused(reference, frame, sound), |a, b| a || b);
    // At night most of a view may be dark, and the car park lit.
    let is_lit = veiled.zip(&frame.level, |is_veiled, level| is_veiled && level > DARK_LEVEL);
    if is_lit.count() as f32 > MAX_VEILED_SHARE * visible.count() as f32 {
        visible.clone()
    } else {
        veiled
    }
}

/// Where the landmarks have faded and nothing has come in their place.
fn faded(reference: &Reference, frame: &Detail, visible: &Grid<bool>) -> Grid<bool> {
    // Strong landmarks have more say, and so does anything as plain to see as an object.
    let votes = Grid::from_fn(visible.size(), |at| {
        let [now, before] = [frame, &reference.detail]
            .map(|detail| detail.contrast[at] / reference.object_contrast.max(1e-4));
        match (visible[at], reference.landmarks[at]) {
            (true, true) if now < MIN_CONTRAST * before.min(1.0) => [before.min(1.0), 0.0],
            (true, _) if now >= 2.0 * MIN_CONTRAST => [0.0, 1.0],
            (true, true) => [0.0, before.min(1.0)],
            _ => [0.0; 2],
        }
    });
    // Near evidence decides. Where there is none, as in a bare aisle, that from further off does.
    let radius = (0.8 * reference.object_side).round().max(2.0) as usize;
    let [lost, clear] = [0, 1].map(|side| {
        let votes = votes.map(|votes| votes[side]);
        votes.blurred(radius).zip(&votes.blurred(3 * radius), |near, far| near + 0.1 * far)
    });
    let is_faded = lost.zip(&clear, |lost, clear| lost > MIN_LOST_SHARE * (lost + clear));
    let min_area = MIN_FADED_SHARE * visible.values.len() as f32;
    let is_large = |cells: &[[usize; 2]]| {
        let lost = cells.iter().filter(|&&at| votes[at][0] > 0.0).count();
        // On a tray that has emptied, the ground is as it was.
        let is_emptied = || {
            let ground =
                cells.iter().filter(|&&at| !reference.objects[at] && !reference.landmarks[at]);
            let change = |&at: &[usize; 2]| {
                ((frame.level[at] + DARK_LEVEL) / (reference.detail.level[at] + DARK_LEVEL))
                    .ln()
                    .abs()
            };
            quantile(ground.map(change), 0.5) < MAX_GROUND_CHANGE && reference.are_strays(cells)
        };
        cells.len() as f32 >= min_area && lost as f32 >= 0.25 * min_area && !is_emptied()
    };
    is_faded.regions_where(is_large).dilated(1)
}

/// Where the edges are much softer than the reference's.
fn defocused(reference: &Reference, frame: &Detail, visible: &Grid<bool>) -> Grid<bool> {
    let radius = (1.5 * reference.object_side).round().max(4.0) as usize;
    let limit = max_blur(reference);
    let faintest = 0.25 * MIN_CONTRAST * reference.object_contrast;
    let details = [frame, &reference.detail];
    let has_edge = details.map(|detail| {
        detail.contrast.zip(visible, |contrast, is_visible| is_visible && contrast > faintest)
    });
    // Only landmarks are sure to be there still: a bare tray has soft shading, and nothing else.
    let has_landmarks = reference.landmarks.density(radius);
    let softer = |[now, before]: [Grid<f32>; 2], limit: f32| {
        Grid::from_fn(visible.size(), |at| {
            visible[at]
                && has_landmarks[at] > 0.0
                && now[at] - before[at] > limit
                && now[at] > 1.8 * before[at]
        })
    };
    let is_soft = softer([0, 1].map(|index| details[index].blur(radius, &has_edge[index])), limit);
    // A camera that shakes blurs the whole view, but in one direction.
    let min_shaken = MIN_SHAKEN_SHARE * visible.values.len() as f32 + 0.5 * is_soft.count() as f32;
    let is_shaken = DIRECTIONS.into_iter().any(|turn| {
        let blurs =
            [0, 1].map(|index| details[index].blur_along(turn * PI, radius, &has_edge[index]));
        softer(blurs, MAX_SHAKE * limit).count() as f32 > min_shaken
    });
    // A window that holds one sharp edge is sharp, so the blur reaches further than it is found.
    let min_area = MIN_BLURRED_SHARE * visible.count() as f32;
    let is_soft = is_soft.regions_where(|cells| cells.len() as f32 >= min_area).dilated(radius - 1);
    if is_shaken { visible.clone() } else { is_soft }
}

/// Whether a picture of any scene has no sharp edge, for objects of the reference's size.
pub(super) fn is_all_blur(reference: &Reference, frame: &Detail) -> bool {
    let sharpest = |detail: &Detail| {
        let has_edge = detail
            .contrast
            .map(|contrast| contrast > 0.25 * MIN_CONTRAST * reference.object_contrast);
        let blur = detail.blur(2, &has_edge);
        quantile(blur.positions().filter(|&at| has_edge[at]).map(|at| blur[at]), 0.2)
    };
    sharpest(frame) > sharpest(&reference.detail) + 1.5 * max_blur(reference)
}

/// The variance that may be added to the reference's blur. [`Detail::blur`] is for steps, and reads
/// lines and texture as sharper than they are.
fn max_blur(reference: &Reference) -> f32 {
    0.55 * (MAX_BLUR * reference.object_side * CELL as f32).max(1.1).powi(2)
}

/// Whether there are many more faint shapes than on the reference's ground, and no clear one. On a
/// plain ground nothing else shows fog.
pub(super) fn has_only_ghosts(reference: &Reference, frame: &Detail) -> bool {
    let above = |detail: &Detail, share: f32| {
        detail.contrast.map(|contrast| contrast > share * reference.object_contrast)
    };
    let ground = reference.objects.dilated(1).map(|is_near_object| !is_near_object);
    let usual = above(&reference.detail, 0.015).zip(&ground, |a, b| a && b).count() as f32
        / ground.count().max(1) as f32;
    let few = 2.0 * reference.object_side.powi(2) / ground.values.len() as f32;
    above(frame, MIN_CONTRAST).count() == 0 && above(frame, 0.03).share() > 1.5 * usual + few
}
