//! Where the counted frame lies in the frame that is drawn on.

use gst_video::VideoOrientationMethod;
use kurbo::{Affine, Point, Rect};

const WHOLE: Rect = Rect::new(0.0, 0.0, 1.0, 1.0);
/// So that rounding loses no point on an edge.
const EDGE_TOLERANCE: f64 = 1e-6;

/// All positions are fractions of a frame's sides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Mapping {
    pub affine: Affine,
    /// The part of this frame that shows the counted one. The rest is borders.
    pub visible: Rect,
}

impl Mapping {
    pub(super) const IDENTITY: Self = Self { affine: Affine::IDENTITY, visible: WHOLE };

    /// After one more element has moved the picture.
    pub(super) fn then(self, step: Affine) -> Self {
        let visible = step.transform_rect_bbox(self.visible).intersect(WHOLE);
        Self { affine: step * self.affine, visible }
    }

    /// `None` for a point that has been cropped away.
    pub(super) fn place(&self, counted: Point) -> Option<Point> {
        let at = self.affine * counted;
        self.visible.inflate(EDGE_TOLERANCE, EDGE_TOLERANCE).contains(at).then_some(at)
    }
}

/// `None` for a method that names no fixed turn or flip.
pub(super) fn orientation(method: VideoOrientationMethod) -> Option<Affine> {
    use VideoOrientationMethod as Method;
    Some(Affine::new(match method {
        Method::Identity => [1., 0., 0., 1., 0., 0.],
        Method::_90r => [0., 1., -1., 0., 1., 0.],
        Method::_180 => [-1., 0., 0., -1., 1., 1.],
        Method::_90l => [0., -1., 1., 0., 0., 1.],
        Method::Horiz => [-1., 0., 0., 1., 1., 0.],
        Method::Vert => [1., 0., 0., -1., 0., 1.],
        Method::UlLr => [0., 1., 1., 0., 0., 0.],
        Method::UrLl => [0., -1., -1., 0., 1., 1.],
        _ => return None,
    }))
}

/// Into a frame of `output` pixels, with the picture's top left corner at `corner`, and its sides
/// of `size` pixels.
pub(super) fn inset(corner: [f64; 2], size: [f64; 2], output: [f64; 2]) -> Affine {
    Affine::scale_non_uniform(output[0].recip(), output[1].recip())
        * Affine::new([size[0], 0.0, 0.0, size[1], corner[0], corner[1]])
}
