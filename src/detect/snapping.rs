//! Finds the objects that exemplars of the wrong size were drawn on, by the model's own boxes.

use crate::{Point, Rect};

/// Boxes are of the wrong size if their objects' sides differ from theirs by this factor, in the median.
const MIN_MISFIT: f64 = 1.4;
/// A box and its object have their centres within this share of the larger one's sides.
const MAX_OFFSET: f64 = 0.2;

/// The object of each box that has one, if most have. All are in fractions of the picture's sides.
pub(super) struct Snapped {
    pub objects: Vec<Rect>,
    /// The median of the objects' sides over the boxes'.
    pub ratio: f64,
}

impl Snapped {
    pub(super) fn of(boxes: &[Rect], detections: &[Point]) -> Option<Self> {
        let object = |&rect: &Rect| {
            let offset = |object: &Rect| object.offset_in(rect).min(rect.offset_in(*object));
            let near =
                detections.iter().filter_map(Rect::around).filter(|at| offset(at) <= MAX_OFFSET);
            let object = near.max_by(|a, b| a.iou(rect).total_cmp(&b.iou(rect)))?;
            Some((object, object.side() / rect.side()))
        };
        let (objects, mut ratios): (Vec<_>, Vec<_>) = boxes.iter().filter_map(object).unzip();
        ratios.sort_by(f64::total_cmp);
        let ratio = (ratios.get(ratios.len() / 2)? * ratios[(ratios.len() - 1) / 2]).sqrt();
        (2 * objects.len() > boxes.len()).then_some(Self { objects, ratio })
    }

    pub(super) fn is_misfit(&self) -> bool {
        self.ratio.ln().abs() >= MIN_MISFIT.ln()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boxes_misfit_only_if_most_have_an_object_of_another_size() {
        let square =
            |x, side| Point { width: Some(side), height: Some(side), ..Point::new(x, 0.5, 0.9) };
        let detections = [0.2, 0.5, 0.8].map(|x| square(x, 0.1));
        let misfit = |squares: &[(f32, f32)]| {
            let boxes: Vec<_> =
                squares.iter().filter_map(|&(x, side)| Rect::around(&square(x, side))).collect();
            Snapped::of(&boxes, &detections)
                .map(|snapped| (snapped.objects.len(), snapped.is_misfit()))
        };
        assert_eq!(misfit(&[(0.2, 0.2), (0.51, 0.2), (0.35, 0.2)]), Some((2, true)));
        assert_eq!(misfit(&[(0.21, 0.05)]), Some((1, true)));
        assert_eq!(misfit(&[(0.2, 0.2), (0.5, 0.11), (0.8, 0.09)]), Some((3, false)));
        assert_eq!(misfit(&[(0.2, 0.2), (0.35, 0.2)]), None);
    }
}
