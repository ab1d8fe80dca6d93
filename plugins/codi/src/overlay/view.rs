//! Where a report's things lie on the canvas, and how large they are drawn.

use codi::{ClassCount, Report};
use kurbo::{Affine, Point, Rect, Size};

use super::{mapping::Mapping, render::Canvas};

/// The [`View::side`] of a frame of 1280×720, which a font's size is for.
const FONT_SIDE: f64 = 960.0;
/// Cairo's coordinates overflow some way past this.
const MAX_COORDINATE: f64 = 1e6;

/// Sizes follow the frame's, down to what is still legible.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct View {
    pub frame: Rect,
    /// The part of the frame that shows the counted one.
    pub visible: Rect,
    /// From pixels of the counted frame.
    affine: Affine,
    /// Of a square with the frame's area.
    pub side: f64,
    /// Of the totals. Other text is a share of it.
    pub text_size: f64,
}

/// An object that is in view.
pub(super) struct Object {
    pub at: Point,
    /// Its own box, or else a guess at what it covers.
    pub bounds: Rect,
    pub has_box: bool,
    pub colour: u32,
    pub id: Option<u64>,
    /// Whether the last count missed it.
    pub is_missed: bool,
}

impl View {
    pub(super) fn new(canvas: &Canvas, report: &Report, mapping: Mapping) -> Self {
        let size = canvas.size();
        let (side, to_units) =
            (size.area().sqrt(), Affine::scale_non_uniform(size.width, size.height));
        let [across, down] =
            [report.width, report.height].map(|side| f64::from(side.max(1)).recip());
        Self {
            frame: size.to_rect(),
            visible: to_units.transform_rect_bbox(mapping.visible),
            affine: to_units * mapping.affine * Affine::scale_non_uniform(across, down),
            side,
            text_size: match canvas.font_size() {
                Some(given) => given.clamp(1.0, 200.0) * side / FONT_SIDE,
                None => (side / 28.0).max(13.0),
            },
        }
    }

    /// The width of outlines and boxes.
    pub(super) fn stroke(&self) -> f64 {
        (self.side / 480.0).round().max(1.0)
    }

    /// Of those on a line.
    pub(super) fn arrow_length(&self) -> f64 {
        (self.side / 32.0).max(10.0)
    }

    /// In a crowd, dots shrink so that they hide neither each other nor the objects.
    pub(super) fn dot_radius(&self, objects: usize) -> f64 {
        (self.side / 140.0).min(self.spacing(objects) / 8.0).max(2.5)
    }

    fn spacing(&self, objects: usize) -> f64 {
        self.side / (objects.max(1) as f64).sqrt()
    }

    pub(super) fn is_mirrored(&self) -> bool {
        self.affine.determinant() < 0.0
    }

    /// `None` if it is out of view.
    pub(super) fn outline(&self, corners: &[[f32; 2]]) -> Option<Vec<Point>> {
        // Rounded, so that a view that is aligned anew by a hair is not drawn anew.
        let place = |&corner| (4.0 * self.place(corner).to_vec2()).round() / 4.0;
        let corners: Vec<_> = corners.iter().map(|corner| place(corner).to_point()).collect();
        let is_sane = |corner: &Point| corner.to_vec2().hypot2() < MAX_COORDINATE.powi(2);
        (corners.len() > 1
            && corners.iter().all(is_sane)
            && bounds_of(&corners).overlaps(self.visible))
        .then_some(corners)
    }

    fn place(&self, [x, y]: [f32; 2]) -> Point {
        self.affine * Point::new(x.into(), y.into())
    }

    /// With `steady`, also the confirmed tracks that the last count missed.
    pub(super) fn objects(&self, report: &Report, steady: bool) -> Vec<Object> {
        let guess = (self.side / 14.0).min(self.spacing(report.points.len()) / 2.0);
        let object = |point: &codi::Point| {
            let at = self.place([point.x, point.y]);
            let size = point
                .width
                .zip(point.height)
                .filter(|&(width, height)| width > 0.0 && height > 0.0);
            let size = size.map(|(width, height)| Size::new(width.into(), height.into()));
            let size = size
                .map(|size| self.affine.transform_rect_bbox(size.to_rect()).size())
                .filter(|size| size.is_finite());
            let class =
                report.classes.iter().find(|class| point.class.as_ref() == Some(&class.name));
            // The margin keeps a point on the frame's edge, whatever the rounding.
            self.visible.inflate(0.01, 0.01).contains(at).then(|| Object {
                at,
                bounds: Rect::from_center_size(at, size.unwrap_or(Size::new(guess, guess)))
                    .intersect(self.visible),
                has_box: size.is_some(),
                colour: class.map_or(ClassCount::COLOURS[0], |class| class.colour),
                id: point.id,
                is_missed: point.score == 0.0,
            })
        };
        report
            .points
            .iter()
            .chain(report.lingering.iter().filter(|_| steady))
            .filter_map(object)
            .collect()
    }
}

pub(super) fn bounds_of(points: &[Point]) -> Rect {
    let spots = points.iter().map(|&point| Rect::from_points(point, point));
    spots.reduce(|bounds, spot| bounds.union(spot)).unwrap_or(Rect::ZERO)
}

/// `rect`, moved into `frame`. If it is too large, its top left is kept in view.
pub(super) fn moved_into(frame: Rect, rect: Rect) -> Rect {
    let left = rect.x0.min(frame.x1 - rect.width()).max(frame.x0);
    rect.with_origin((left, rect.y0.min(frame.y1 - rect.height()).max(frame.y0)))
}
