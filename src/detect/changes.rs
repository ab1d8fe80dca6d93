//! Tells which parts of a view have changed since they were last counted.

use std::ops::Range;

use image::{RgbImage, imageops};

use crate::{
    Picture, Result,
    layers::Span,
    models::{MIN_TILES, ScoreMap, Tiles, View, widened},
};

/// Cells of the thumbnail on a side of a tile. A cell is far smaller than an object, and large
/// enough for a camera's noise to cancel.
const CELLS_PER_TILE: usize = 4;
/// A cell has changed when a channel has moved by these levels plus this share of its level.
const LEVELS: f32 = 4.0;
const SHARE: f32 = 0.05;
/// In fog or glare less is enough: this share of the view's contrast, down to so many levels.
const SHARE_OF_CONTRAST: f32 = 0.5;
const MIN_LEVELS: f32 = 3.0;
/// Tiles that the model is shown beyond those whose scores are taken.
const CONTEXT: usize = 2;
/// Counting the whole is worth it once the crops would cover this much of it.
const MAX_CROP_SHARE: f64 = 0.6;

#[derive(Debug, PartialEq)]
pub(super) struct ChangedRegion {
    /// Where the scores may have changed.
    pub core: Tiles,
    /// What has to be counted for them.
    pub crop: Tiles,
}

/// A thumbnail of each place as it was when last counted, so that slow changes add up.
pub(super) struct ChangeDetector(pub RgbImage);

pub(super) fn thumbnail(picture: &Picture, view: &View) -> Result<RgbImage> {
    let cells = |span: &Span| (span.part.len().div_ceil(view.tile) * CELLS_PER_TILE) as u32;
    picture.resized(view.area(), [cells(&view.spans[1]), cells(&view.spans[0])])
}

impl ChangeDetector {
    /// `None` if it is best to count everything. `reach` is the objects' size in tiles.
    pub(super) fn regions(&self, now: &RgbImage, reach: usize) -> Option<Vec<ChangedRegion>> {
        let sides = [now.height(), now.width()].map(|cells| cells as usize / CELLS_PER_TILE);
        let region = |core: Tiles| ChangedRegion {
            crop: [0, 1].map(|axis| {
                widened(grown(&core[axis], CONTEXT, sides[axis]), MIN_TILES, sides[axis])
            }),
            core,
        };
        let max_levels = MIN_LEVELS.max(SHARE_OF_CONTRAST * contrast(&self.0));
        let mut regions: Vec<ChangedRegion> = Vec::new();
        for ((x, y, new), old) in now.enumerate_pixels().zip(self.0.pixels()) {
            let has_moved = |(new, old): (u8, u8)| {
                f32::from(new.abs_diff(old))
                    > max_levels.min(LEVELS + SHARE * f32::from(new.min(old)))
            };
            if !new.0.into_iter().zip(old.0).any(has_moved) {
                continue;
            }
            let tile = [y, x].map(|cell| cell as usize / CELLS_PER_TILE);
            let mut merged =
                region([0, 1].map(|at| grown(&(tile[at]..tile[at] + 1), reach, sides[at])));
            while let Some(index) =
                regions.iter().position(|other| overlap(&other.crop, &merged.crop))
            {
                let other = regions.swap_remove(index).core;
                merged = region([0, 1].map(|axis| {
                    let (a, b) = (&merged.core[axis], &other[axis]);
                    a.start.min(b.start)..a.end.max(b.end)
                }));
            }
            regions.push(merged);
            let area: usize =
                regions.iter().map(|region| region.crop[0].len() * region.crop[1].len()).sum();
            if area as f64 > MAX_CROP_SHARE * (sides[0] * sides[1]) as f64 {
                return None;
            }
        }
        Some(regions)
    }

    pub(super) fn update(&mut self, now: &RgbImage, [rows, columns]: &Tiles) {
        let [x, y, width, height] = [columns.start, rows.start, columns.len(), rows.len()]
            .map(|tiles| (tiles * CELLS_PER_TILE) as u32);
        let cells = imageops::crop_imm(now, x, y, width, height);
        imageops::replace(&mut self.0, &*cells, x.into(), y.into());
    }
}

impl ChangedRegion {
    /// The crop's scores, from those of a view with so many rows of tiles.
    pub(super) fn cut_from(&self, view: &ScoreMap, tile_rows: usize) -> ScoreMap {
        let per_tile = view.len() / tile_rows;
        let [rows, columns] =
            self.crop.each_ref().map(|tiles| tiles.start * per_tile..tiles.end * per_tile);
        view[rows].iter().map(|line| line[columns.clone()].to_vec()).collect()
    }

    /// Writes the scores of the cropped tiles into the view's. They fade out over the tile beyond
    /// the core: a hard edge through a peak could make two of it.
    pub(super) fn blend(&self, fresh: &[Vec<f32>], view: &mut [Vec<f32>]) {
        let per_tile = fresh.len() / self.crop[0].len();
        let weight = |axis: usize, at: usize| {
            let (start, end) = (self.core[axis].start * per_tile, self.core[axis].end * per_tile);
            let outside = start.saturating_sub(at).max((at + 1).saturating_sub(end));
            (1.0 - outside as f32 / (per_tile + 1) as f32).max(0.0)
        };
        let [top, left] = self.crop.each_ref().map(|tiles| tiles.start * per_tile);
        for ((row, line), scores) in view.iter_mut().enumerate().skip(top).zip(fresh) {
            for ((column, old), new) in line.iter_mut().enumerate().skip(left).zip(scores) {
                *old += weight(0, row).min(weight(1, column)) * (new - *old);
            }
        }
    }
}

/// The standard deviation of the channel that varies most.
fn contrast(view: &RgbImage) -> f32 {
    let variance = |channel: usize| {
        let levels = || view.pixels().map(|cell| u64::from(cell[channel]));
        let count = levels().len() as f64;
        let mean = levels().sum::<u64>() as f64 / count;
        levels().map(|level| level * level).sum::<u64>() as f64 / count - mean * mean
    };
    (0..3).map(variance).fold(0.0, f64::max).sqrt() as f32
}

fn grown(run: &Range<usize>, by: usize, length: usize) -> Range<usize> {
    run.start.saturating_sub(by)..length.min(run.end + by)
}

fn overlap(a: &Tiles, b: &Tiles) -> bool {
    a.iter().zip(b).all(|(a, b)| a.start < b.end && b.start < a.end)
}

#[cfg(test)]
mod tests {
    use image::Rgb;

    use super::*;

    fn view(level: u8, specks: &[(u32, u32)]) -> RgbImage {
        let mut view = RgbImage::from_pixel(160, 80, Rgb([level; 3]));
        specks.iter().for_each(|&at| view[at].0[2] += 20);
        view
    }

    #[test]
    fn near_changes_share_a_region_and_far_ones_do_not() {
        let now = view(100, &[(0, 0), (100, 40), (110, 44)]);
        let mut detector = ChangeDetector(view(100, &[]));
        let regions = detector.regions(&now, 2).unwrap();
        let corner = ChangedRegion { core: [0..3, 0..3], crop: [0..8, 0..8] };
        assert_eq!(
            regions,
            [corner, ChangedRegion { core: [8..14, 23..30], crop: [6..16, 21..32] }]
        );
        detector.update(&now, &regions[1].core);
        assert_eq!(detector.regions(&now, 2).unwrap(), regions[..1]);
    }

    #[test]
    fn a_drift_adds_up_and_counts_for_more_in_the_dark_and_in_fog() {
        let first_noticed = |(level, stripes): (u8, u8)| {
            let view = |level| {
                RgbImage::from_fn(160, 80, |x, _| Rgb([[level, stripes][x as usize % 2]; 3]))
            };
            (0..level)
                .find(|fall| ChangeDetector(view(level)).regions(&view(level - fall), 2).is_none())
        };
        assert_eq!([(200, 0), (20, 200), (200, 190)].map(first_noticed), [14, 5, 4].map(Some));
    }

    #[test]
    fn new_scores_fade_into_the_old() {
        let mut view = vec![vec![0.0; 12]; 2];
        ChangedRegion { core: [0..1, 3..4], crop: [0..1, 1..6] }
            .blend(&vec![vec![3.0; 10]; 2], &mut view);
        let line: Vec<_> = view[1].iter().map(|score| score.round()).collect();
        assert_eq!(line, [0.0, 0.0, 0.0, 0.0, 1.0, 2.0, 3.0, 3.0, 2.0, 1.0, 0.0, 0.0]);
    }
}
