//! Tells which parts of a view have changed since they were last counted.

use std::ops::Range;

use image::{RgbImage, imageops};

use super::canvas::{CELLS_PER_TILE, Tiles, widened};

/// A cell has changed when a channel has moved by these levels plus this share of its own level.
const LEVELS: f32 = 4.0;
const SHARE: f32 = 0.05;
/// In fog or glare less is enough: this share of the view's contrast, down to so many levels.
const SHARE_OF_CONTRAST: f32 = 0.5;
const FEWEST_LEVELS: f32 = 3.0;
/// Tiles that the model is shown beyond those whose scores are taken.
const CONTEXT: usize = 2;
/// Counting the whole is worth it once the parts would cover this much of it.
const MOST_OF_THE_VIEW: f64 = 0.6;

#[derive(Debug, PartialEq)]
pub(super) struct Part {
    /// Where the scores may have changed.
    pub core: Tiles,
    /// What has to be counted for them.
    pub shown: Tiles,
}

/// A thumbnail of each place as it was when last counted, so that slow changes add up.
pub(super) struct Watch(pub RgbImage);

impl Watch {
    /// `None` if it is best to count everything. `reach` is the objects' size in tiles, and a part
    /// shows at least `fewest` a side.
    pub(super) fn parts(&self, now: &RgbImage, reach: usize, fewest: usize) -> Option<Vec<Part>> {
        let sides = [now.height(), now.width()].map(|cells| cells as usize / CELLS_PER_TILE);
        let part = |core: Tiles| Part {
            shown: [0, 1]
                .map(|axis| widened(grown(&core[axis], CONTEXT, sides[axis]), fewest, sides[axis])),
            core,
        };
        let most_levels = FEWEST_LEVELS.max(SHARE_OF_CONTRAST * contrast(&self.0));
        let mut parts: Vec<Part> = Vec::new();
        for ((x, y, new), old) in now.enumerate_pixels().zip(self.0.pixels()) {
            let has_moved = |(new, old): (u8, u8)| {
                f32::from(new.abs_diff(old))
                    > most_levels.min(LEVELS + SHARE * f32::from(new.min(old)))
            };
            if !new.0.into_iter().zip(old.0).any(has_moved) {
                continue;
            }
            let tile = [y, x].map(|cell| cell as usize / CELLS_PER_TILE);
            let mut own = part([0, 1].map(|at| grown(&(tile[at]..tile[at] + 1), reach, sides[at])));
            while let Some(index) = parts.iter().position(|other| overlap(&other.shown, &own.shown))
            {
                let other = parts.swap_remove(index).core;
                own = part([0, 1].map(|axis| {
                    let (a, b) = (&own.core[axis], &other[axis]);
                    a.start.min(b.start)..a.end.max(b.end)
                }));
            }
            parts.push(own);
            let area: usize =
                parts.iter().map(|part| part.shown[0].len() * part.shown[1].len()).sum();
            if area as f64 > MOST_OF_THE_VIEW * (sides[0] * sides[1]) as f64 {
                return None;
            }
        }
        Some(parts)
    }

    pub(super) fn note(&mut self, now: &RgbImage, [rows, columns]: &Tiles) {
        let [x, y, width, height] = [columns.start, rows.start, columns.len(), rows.len()]
            .map(|tiles| (tiles * CELLS_PER_TILE) as u32);
        let part = imageops::crop_imm(now, x, y, width, height);
        imageops::replace(&mut self.0, &*part, x.into(), y.into());
    }
}

impl Part {
    /// Writes the scores of the shown tiles into the view's. They fade out over the tile beyond
    /// the core: a hard edge through a peak could make two of it.
    pub(super) fn blend(&self, own: &[Vec<f32>], view: &mut [Vec<f32>]) {
        let per_tile = own.len() / self.shown[0].len();
        let weight = |axis: usize, at: usize| {
            let (start, end) = (self.core[axis].start * per_tile, self.core[axis].end * per_tile);
            let outside = start.saturating_sub(at).max((at + 1).saturating_sub(end));
            (1.0 - outside as f32 / (per_tile + 1) as f32).max(0.0)
        };
        let [top, left] = self.shown.each_ref().map(|tiles| tiles.start * per_tile);
        for ((row, line), scores) in view.iter_mut().enumerate().skip(top).zip(own) {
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
    fn near_changes_share_a_part_and_far_ones_do_not() {
        let now = view(100, &[(0, 0), (100, 40), (110, 44)]);
        let mut watch = Watch(view(100, &[]));
        let parts = watch.parts(&now, 2, 8).unwrap();
        let corner = Part { core: [0..3, 0..3], shown: [0..8, 0..8] };
        assert_eq!(parts, [corner, Part { core: [8..14, 23..30], shown: [6..16, 21..32] }]);
        watch.note(&now, &parts[1].core);
        assert_eq!(watch.parts(&now, 2, 8).unwrap(), parts[..1]);
    }

    #[test]
    fn a_drift_adds_up_and_counts_for_more_in_the_dark_and_in_fog() {
        let first_noticed = |(level, stripes): (u8, u8)| {
            let view = |level| {
                RgbImage::from_fn(160, 80, |x, _| Rgb([[level, stripes][x as usize % 2]; 3]))
            };
            (0..level).find(|fall| Watch(view(level)).parts(&view(level - fall), 2, 8).is_none())
        };
        assert_eq!([(200, 0), (20, 200), (200, 190)].map(first_noticed), [14, 5, 4].map(Some));
    }

    #[test]
    fn new_scores_fade_into_the_old() {
        let mut view = vec![vec![0.0; 12]; 2];
        Part { core: [0..1, 3..4], shown: [0..1, 1..6] }.blend(&vec![vec![3.0; 10]; 2], &mut view);
        let line: Vec<_> = view[1].iter().map(|score| score.round()).collect();
        assert_eq!(line, [0.0, 0.0, 0.0, 0.0, 1.0, 2.0, 3.0, 3.0, 2.0, 1.0, 0.0, 0.0]);
    }
}
