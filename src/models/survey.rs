//! What a model sees in a view before it is told what to count.

use super::ScoreMap;
use crate::Rect;

/// The middle of a box, which the ground probe was fitted on.
const GROUND_ZOOM: f64 = 0.7;
/// A proposal may be this much larger than a tight box: cars were labelled by their spaces.
const TIGHT_ZOOM: f64 = 0.75;
/// The probe's value from which a patch is bare ground.
const MIN_BARE: f32 = 0.6;
const MIN_BARE_SHARE: f32 = 0.65;

/// Boxes are in fractions of the view's sides.
pub(crate) struct Survey {
    /// Objects of any kind, the most confident first.
    pub proposals: Vec<Proposal>,
    /// How likely each cell is to be an object's centre.
    pub objectness: ScoreMap,
    /// About 1 on paving and other background, and 0 on objects. Empty if the model cannot tell.
    pub ground: ScoreMap,
}

pub(crate) struct Proposal {
    /// Column and row in a map of scores.
    pub cell: [usize; 2],
    pub rect: Rect,
    pub score: f32,
}

impl Survey {
    /// The largest intersection over union of `rect` with a proposal.
    pub(crate) fn fit(&self, rect: Rect) -> f64 {
        let boxes = self.proposals.iter().flat_map(|at| [at.rect, at.rect.zoomed(TIGHT_ZOOM)]);
        boxes.map(|other| other.iou(rect)).fold(0.0, f64::max)
    }

    /// The mean over the middle of `rect`.
    pub(crate) fn ground_in(&self, rect: Rect) -> f32 {
        self.ground_under(rect.zoomed(GROUND_ZOOM))
    }

    /// The mean over all of `rect`.
    pub(crate) fn ground_under(&self, rect: Rect) -> f32 {
        let cells = cells_under(&self.ground, rect);
        let (sum, area) =
            cells.fold((0.0, 0.0), |(sum, area), (value, part)| (sum + value * part, area + part));
        sum / f32::max(area, f32::MIN_POSITIVE)
    }

    /// Whether the view is mostly bare ground, as an empty lot is.
    pub(crate) fn is_bare(&self) -> bool {
        let cells = self.ground.iter().flatten();
        cells.clone().filter(|&&value| value >= MIN_BARE).count() as f32
            > MIN_BARE_SHARE * cells.count() as f32
    }
}

/// The value of each cell that `rect` touches, and the share of the cell that it covers. `rect` is
/// in fractions of the map's sides.
pub(crate) fn cells_under(map: &ScoreMap, rect: Rect) -> impl Iterator<Item = (f32, f32)> {
    fn run<T>(cells: &[T], start: f64, length: f64) -> impl Iterator<Item = (&T, f32)> {
        let [start, end] = [start, start + length].map(|at| at * cells.len() as f64);
        let touched = cells.iter().enumerate().take(end.ceil() as usize).skip(start as usize);
        touched
            .map(move |(at, cell)| (cell, (end.min(at as f64 + 1.0) - start.max(at as f64)) as f32))
    }
    run(map, rect.y, rect.height).flat_map(move |(line, down)| {
        run(line, rect.x, rect.width).map(move |(&value, across)| (value, down * across))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_weigh_as_much_as_is_covered_of_them() {
        let map = vec![vec![1.0, 2.0, 3.0, 4.0], vec![5.0, 6.0, 7.0, 8.0]];
        let cells = |x, y| cells_under(&map, Rect { x, y, width: 0.375, height: 0.25 }).collect();
        let cells: [Vec<_>; 3] = [cells(0.25, 0.5), cells(-0.25, 0.0), cells(1.0, 0.0)];
        assert_eq!(cells, [vec![(6.0, 0.5), (7.0, 0.25)], vec![(1.0, 0.25)], vec![]]);
    }
}
