//! Statistics of a frame's macroblocks, at its own resolution.

use image::GrayImage;

use super::grid::Grid;

pub(super) const SIDE: usize = 16;
/// Samples are compared with those so far to either side, which shows soft streaks too.
const BASELINE: usize = 4;

/// All in levels.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Block {
    /// The mean second difference along rows and along columns. An even slope gives none.
    pub across: f32,
    pub down: f32,
    /// How far the step over its top edge, over its middle row and over its left edge stands out
    /// from the steps beside each. A codec's errors end at the edges of its blocks.
    pub top_step: f32,
    pub middle_step: f32,
    pub left_step: f32,
}

pub(super) type Blocks = Grid<Block>;

impl Block {
    /// How rough it is in its smoother direction.
    pub(super) fn grain(&self) -> f32 {
        self.across.min(self.down)
    }

    pub(super) fn is_flat(&self) -> bool {
        self.across.max(self.down) < 0.3
    }

    /// Whether its rows repeat each other.
    pub(super) fn is_streaked(&self) -> bool {
        self.across >= 0.6 && self.down <= 0.2 * self.across + 0.2
    }
}

impl Blocks {
    /// A frame that is smaller than a block has one, which is flat.
    pub(super) fn new(luma: &GrayImage) -> Self {
        let [width, height] = [luma.width(), luma.height()].map(|side| side as usize);
        if width.min(height) < SIDE {
            return Self::filled([1, 1], Block::default());
        }
        let samples = luma.as_raw();
        let distance = |a: &[u8], b: &[u8]| {
            a.iter().zip(b).map(|(a, b)| u32::from(a.abs_diff(*b))).sum::<u32>() as f32
                / a.len() as f32
        };
        let curvature = |[before, at, after]: [&[u8]; 3]| {
            let bend = |((a, b), c): ((&u8, &u8), &u8)| {
                (u16::from(*a) + u16::from(*c)).abs_diff(2 * u16::from(*b))
            };
            f32::from(before.iter().zip(at).zip(after).map(bend).sum::<u16>()) / after.len() as f32
        };
        let step = |lines: [&[u8]; 4]| {
            let [before, over, after] =
                [0, 1, 2].map(|index| distance(lines[index], lines[index + 1]));
            over - 2.0 * before.max(after)
        };
        Self::from_fn([width / SIDE, height / SIDE], |[column, row]| {
            let (left, top) = (column * SIDE, row * SIDE);
            let line = |y: usize| &samples[y * width + left..][..SIDE];
            let across =
                [1, 5, 9, 13].map(|y| curvature([0, 1, 2].map(|n| &line(top + y)[n * BASELINE..])));
            let down =
                [0, 2, 5, 7].map(|y| curvature([0, 1, 2].map(|n| line(top + y + n * BASELINE))));
            let over_row = |y: usize| step([y - 2, y - 1, y, y + 1].map(line));
            let over_column = || {
                let rows: [_; SIDE / 2] =
                    std::array::from_fn(|y| &samples[(top + 2 * y) * width + left - 2..][..4]);
                step(
                    [0, 1, 2, 3]
                        .map(|x| rows.map(|row| row[x]))
                        .each_ref()
                        .map(|column| &column[..]),
                )
            };
            Block {
                across: across.iter().sum::<f32>() / 4.0,
                down: down.iter().sum::<f32>() / 4.0,
                top_step: if row > 0 { over_row(top) } else { 0.0 },
                middle_step: over_row(top + SIDE / 2),
                left_step: if column > 0 { over_column() } else { 0.0 },
            }
        })
    }
}
