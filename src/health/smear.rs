//! Finds where a decoder has hidden lost rows, by drawing the last good one downwards or by
//! blending those above and below.

use super::{
    blocks::{Block, Blocks},
    detail::Detail,
    grid::Grid,
    reference::Reference,
};

/// A smear is at least this share of the view wide, and the side of a van is not.
const MIN_WIDTH: f32 = 0.25;
/// The least curvature along rows that shows a streak, and the most along columns as a share of it.
const MIN_STREAK: f32 = 0.01;
const MAX_ANISOTROPY: f32 = 0.15;

/// Over the reference's view. `blocks` has the frame's block at each cell.
pub(super) fn smeared(
    reference: &Reference,
    frame: &Detail,
    visible: &Grid<bool>,
    blocks: &Blocks,
) -> Grid<bool> {
    let size @ [width, height] = visible.size();
    let before = &reference.detail.curvature;
    // Rain is streaks too, but it adds to what is there.
    let is_erased = Grid::from_fn(size, |at| {
        let [across, down] = frame.curvature[at];
        // Sensor noise may lie on top, and is the same both ways.
        let Block { across: fine_across, down: fine_down, .. } = blocks[at];
        let is_smooth = fine_down < 2.5 + 0.2 * fine_across || fine_across < 1.3 * fine_down;
        visible[at] && is_smooth && down <= (0.3 * before[at][1]).max(0.004 * across)
    });
    let is_upright =
        |[across, down]: [f32; 2]| across >= MIN_STREAK && down <= MAX_ANISOTROPY * across;
    // An object may hide a painted line.
    let may_be_upright =
        before.map(|[across, down]| across >= MIN_STREAK && down <= 3.0 * MAX_ANISOTROPY * across);
    let may_be_upright =
        may_be_upright.zip(&reference.objects, |is_upright, is_object| is_upright || is_object);
    let is_streak = Grid::from_fn(size, |at| is_erased[at] && is_upright(frame.curvature[at]));
    let is_foreign =
        is_streak.zip(&may_be_upright, |is_streak, is_excused| is_streak && !is_excused);

    let length = ((MIN_WIDTH * width as f32) as usize).max(6).min(width);
    let mut smeared = Grid::filled(size, false);
    for [left, top] in visible.positions().filter(|&[x, y]| x + length <= width && y + 2 <= height)
    {
        let window = || (top..top + 2).flat_map(|y| (left..left + length).map(move |x| [x, y]));
        let share = |mask: &Grid<bool>| {
            window().filter(|&at| mask[at]).count() as f32 / (2 * length) as f32
        };
        if is_streak[[left, top]]
            && share(&is_foreign) >= 0.3
            && share(&is_streak) >= 0.45
            && share(&is_erased) >= 0.7
        {
            window().for_each(|at| smeared[at] = true);
        }
    }
    if smeared.count() == 0 {
        return smeared;
    }
    // A frame that has one smear has more, so the loss of detail is then evidence enough.
    let has_lost_detail = Grid::from_fn(size, |at| {
        let [across, down] = frame.curvature[at];
        visible[at]
            && !reference.objects[at]
            && before[at][1] > 4.0 * MIN_STREAK
            && down < 0.3 * before[at][1]
            && down < across
    });
    let mut smeared =
        smeared.zip(&has_lost_detail.density(2), |is_smeared, share| is_smeared || share > 0.3);
    // It runs the length of its rows and on downwards, also where it copies something flat.
    let may_be_smear =
        Grid::from_fn(size, |at| is_erased[at] || frame.curvature[at][1] < MIN_STREAK);
    let has_smear: Vec<_> = (0..height).map(|y| smeared.row(y).contains(&true)).collect();
    for at @ [x, y] in visible.positions() {
        smeared[at] |=
            may_be_smear[at] && (has_smear[y] || (y > 0 && smeared[[x, y - 1]] && is_streak[at]));
    }
    smeared.dilated(1)
}

/// With nothing to compare with, the frame's last rows must all repeat.
pub(super) fn ends_in_smear(frame: &Blocks) -> bool {
    let share = |y, test: fn(&Block) -> bool| {
        frame.row(y).iter().filter(|block| test(block)).count() as f32 / frame.width as f32
    };
    let repeats = |&y: &usize| {
        share(y, |block| block.is_streaked() || block.down < 0.5) >= 0.9
            && share(y, Block::is_streaked) >= 0.25
    };
    (0..frame.height).rev().take_while(repeats).count() >= (frame.height / 8).max(3)
}
