//! What a picture holds of one kind, in fractions of its sides.

use crate::{Point, Rect};

/// A predicted box may be so many times its object's size, and take in the markings around it.
const MAX_BOX_EXCESS: f32 = 1.4;

#[derive(Clone, Debug)]
pub(crate) struct Detections {
    /// The most confident first.
    pub points: Vec<Point>,
    /// Those that fall a little short of the threshold.
    pub low_confidence: Vec<Point>,
    /// How many points make one object, if the count is not the number of points.
    pub points_per_object: Option<f64>,
    /// The exemplars' mean width and height, or for a built-in kind those of its objects.
    pub size: [f64; 2],
}

impl Detections {
    /// Of the confident ones, if the model predicts boxes.
    pub(super) fn boxes(&self) -> Vec<Rect> {
        self.points.iter().filter_map(Rect::around).collect()
    }

    /// Whether any, at any confidence, has a box of at least this side.
    pub(super) fn has_side(&self, side: f64) -> bool {
        self.all().filter_map(Rect::around).any(|rect| rect.side() >= side)
    }

    /// Of all, in the usual size unless an object is clearly larger.
    pub(super) fn footprints(&self) -> impl Iterator<Item = Rect> {
        self.all().filter_map(|point| {
            let [width, height] =
                [(point.width, self.size[0]), (point.height, self.size[1])].map(|(side, usual)| {
                    Some((side.unwrap_or(0.0) / MAX_BOX_EXCESS).max(usual as f32))
                });
            Rect::around(&Point { width, height, ..Point::new(point.x, point.y, 0.0) })
        })
    }

    fn all(&self) -> impl Iterator<Item = &Point> {
        self.points.iter().chain(&self.low_confidence)
    }
}

pub(super) fn mean_size(boxes: &[Rect]) -> Option<[f64; 2]> {
    let real = || boxes.iter().filter(|rect| rect.width > 0.0);
    let mean = |side: fn(&Rect) -> f64| real().map(side).sum::<f64>() / real().count() as f64;
    real().next().map(|_| [mean(|rect| rect.width), mean(|rect| rect.height)])
}
