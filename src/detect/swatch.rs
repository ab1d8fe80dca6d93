//! A box's content in a few cells: what its pixels alone can tell.

use image::RgbImage;

use crate::{Picture, Rect, Result};

/// Cells on a side of a box's swatch. A camera's noise cancels in each.
const SWATCH_SIDE: u32 = 8;
/// A swatch takes in the box's rim, so that a tight box on a plain object is not flat.
const SWATCH_ZOOM: f64 = 1.25;
/// The widest range of levels in a flat swatch.
const MAX_FLAT_RANGE: u8 = 6;
/// A swatch has changed when so many cells have moved by so many levels.
const MIN_CHANGED_CELLS: usize = 6;
const MIN_CHANGE: u8 = 10;
/// In a plain box, this share of finer cells is within so many levels of their median.
const FINE_SIDE: u32 = 24;
const MIN_PLAIN_SHARE: f32 = 0.7;
const MAX_PLAIN_DEVIATION: u8 = 8;

pub(super) struct Swatch {
    cells: RgbImage,
    /// Whether it is one colour but for thin marks, such as painted lines.
    pub is_plain: bool,
}

impl Swatch {
    /// `rect` is in fractions of the picture's sides.
    pub(super) fn new(picture: &Picture, rect: Rect) -> Result<Self> {
        let part = rect.zoomed(SWATCH_ZOOM).clipped(1, 1);
        let is_plain = is_plain(&picture.resized(part, [FINE_SIDE; 2])?);
        Ok(Self { cells: picture.resized(part, [SWATCH_SIDE; 2])?, is_plain })
    }

    pub(super) fn is_flat(&self) -> bool {
        (0..3).all(|channel| {
            let levels = || self.cells.pixels().map(|cell| cell[channel]);
            levels().max().zip(levels().min()).is_none_or(|(max, min)| max - min <= MAX_FLAT_RANGE)
        })
    }

    pub(super) fn differs_from(&self, other: &Self) -> bool {
        let cells = self.cells.pixels().zip(other.cells.pixels());
        let changed =
            cells.filter(|(a, b)| a.0.iter().zip(b.0).any(|(a, b)| a.abs_diff(b) >= MIN_CHANGE));
        changed.count() >= MIN_CHANGED_CELLS
    }
}

fn is_plain(cells: &RgbImage) -> bool {
    let median = [0, 1, 2].map(|channel| {
        let mut levels: Vec<_> = cells.pixels().map(|cell| cell[channel]).collect();
        let middle = levels.len() / 2;
        *levels.select_nth_unstable(middle).1
    });
    let near = cells.pixels().filter(|cell| {
        cell.0.iter().zip(median).all(|(a, b)| a.abs_diff(b) <= MAX_PLAIN_DEVIATION)
    });
    near.count() as f32 >= MIN_PLAIN_SHARE * cells.pixels().len() as f32
}
