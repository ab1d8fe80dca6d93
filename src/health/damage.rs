//! Finds the marks of a corrupt stream, which decoders seldom flag. All masks are of macroblocks.

use image::Rgb;

use super::{
    Homography,
    blocks::{Block, Blocks},
    grid::Grid,
};
use crate::{Picture, Rect, Result};

/// What a decoder leaves where it has had no data, and how far a channel may differ from it.
pub(super) type FillColour = ([u8; 3], u8);

/// Mid-grey, and YUV that is all zero by two colour matrices.
pub(super) const FILL_COLOURS: [FillColour; 3] = [([128; 3], 3), ([0, 135, 0], 8), ([0, 80, 0], 8)];
/// A step at a block's edge that stands out by so many levels is no detail of the scene.
const MIN_SEAM_STEP: f32 = 3.0;
const MIN_GARBAGE_STEP: f32 = 18.0;

/// What the reference has at each block of a frame, and beside it.
pub(super) struct Expected<'a> {
    pub blocks: &'a Blocks,
    pub to_reference: Homography,
}

impl Expected<'_> {
    /// The frame's blocks where the reference has such a block too, or does not reach.
    fn excuses(&self, frame: &Blocks, test: impl Fn(Block) -> bool) -> Grid<bool> {
        let near = self.blocks.map(test).dilated(1);
        Grid::from_fn(frame.size(), |at| {
            near.at(self.to_reference.apply(frame.centre(at))) != Some(false)
        })
    }
}

fn is_near(colour: &Rgb<u8>, (fill, tolerance): &FillColour) -> bool {
    (0..3).all(|channel| fill[channel].abs_diff(colour[channel]) <= *tolerance)
}

/// Those that are not the colour of a backdrop or a border in `picture`.
pub(super) fn fill_colours_absent_from(picture: &Picture) -> Result<Vec<FillColour>> {
    let copy = picture.resized(Rect::WHOLE, [32, 32])?;
    let fills_a_row = |fill: &FillColour| {
        copy.rows().any(|row| row.filter(|colour| is_near(colour, fill)).count() >= 28)
    };
    Ok(FILL_COLOURS.into_iter().filter(|fill| !fills_a_row(fill)).collect())
}

/// Whole rows in one of a decoder's own colours, with the row before and after.
pub(super) fn unfilled(
    frame: &Blocks,
    picture: &Picture,
    fills: &[FillColour],
) -> Result<Grid<bool>> {
    let mut unfilled = Grid::filled(frame.size(), false);
    if !(0..frame.height).any(|y| frame.row(y).iter().all(Block::is_flat)) {
        return Ok(unfilled);
    }
    let colours = picture.resized(Rect::WHOLE, frame.size().map(|side| side as u32))?;
    for fill in fills {
        let is_fill = Grid::from_fn(frame.size(), |[x, y]| {
            frame[[x, y]].is_flat() && is_near(&colours[(x as u32, y as u32)], fill)
        });
        let is_full: Vec<_> = (0..frame.height).map(|y| !is_fill.row(y).contains(&false)).collect();
        // A grey backdrop shows between the objects too.
        let others = || is_fill.positions().filter(|&[_, y]| !is_full[y]);
        if others().filter(|&at| is_fill[at]).count() <= 2 * frame.width + others().count() / 8 {
            frame.positions().for_each(|at| unfilled[at] |= is_full[at[1]]);
        }
    }
    Ok(unfilled.dilated(1))
}

/// Blocks that have been decoded from the wrong bits: squares with hard edges on the codec's grid.
pub(super) fn garbled(frame: &Blocks, expected: &Expected) -> Grid<bool> {
    let is_hard = |block: Block| block.top_step.max(block.left_step) > MIN_GARBAGE_STEP;
    let excused = expected.excuses(frame, is_hard);
    let edges = |step: fn(Block) -> f32| {
        frame
            .zip(&excused, |block, is_excused| step(block) > MIN_GARBAGE_STEP && !is_excused)
            .density(2)
    };
    let [top, left, middle] = [
        edges(|block| block.top_step),
        edges(|block| block.left_step),
        edges(|block| block.middle_step),
    ];
    // In 25 blocks. Real edges fall on a block's middle as often as on its top.
    let is_cluster = Grid::from_fn(frame.size(), |at| {
        let [top, left, middle] = [&top, &left, &middle].map(|share| 25.0 * share[at]);
        top >= 1.5 && left >= 1.5 && top + left - 2.0 * middle >= 4.5
    });
    let near_edge = frame.map(is_hard).dilated(1);
    is_cluster.dilated(2).zip(&near_edge, |is_near, has_edge| is_near && has_edge)
}

/// Where, in fractions of the frame's height, a step runs across most of it along the codec's grid.
/// Past lost bytes, a JPEG goes on with its blocks out of place.
pub(super) fn seams(frame: &Blocks) -> Vec<f64> {
    let has_step = |x: usize, line: usize| {
        let block = frame[[x, (line / 2).min(frame.height - 1)]];
        [block.top_step, block.middle_step][line % 2] > MIN_SEAM_STEP
    };
    // The loss falls in the middle of a row, so the seam may drop by a block there.
    let is_seam = |&line: &usize| {
        let steps =
            (0..frame.width).filter(|&x| has_step(x, line) || has_step(x, line + 2)).count();
        let others =
            (0..frame.width).filter(|&x| has_step(x, line - 1) || has_step(x, line + 1)).count();
        steps as f32 - others as f32 >= 0.4 * frame.width as f32
    };
    (2..2 * frame.height)
        .filter(is_seam)
        .map(|line| line as f64 / (2 * frame.height) as f64)
        .collect()
}

/// Whether a seam runs through the reference's view, where that has none.
pub(super) fn has_new_seam(frame: &Blocks, reference: &Blocks, alignment: &Homography) -> bool {
    let borders = [0.0, 1.0].into_iter().chain(seams(reference));
    let known: Vec<_> = borders.map(|y| alignment.apply((0.5, y).into()).y).collect();
    let is_new = |seam: &f64| {
        (known[0]..known[1]).contains(seam) && known.iter().all(|y| (y - seam).abs() > 0.06)
    };
    seams(frame).iter().any(is_new)
}
