//! Where an object is in a frame, and how that relates to the scene's picture.

use kurbo::{Point, Rect, Size, Vec2};

use crate::health::Homography;

/// Two boxes are on one object if this share of the smaller lies within the other.
const MIN_DUPLICATE_OVERLAP: f64 = 0.7;

/// An object's box, in fractions of the frame's sides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pose {
    pub centre: Point,
    pub size: Size,
}

impl Pose {
    pub(super) fn moved(self, by: Vec2) -> Self {
        Self { centre: self.centre + by, ..self }
    }

    /// `offset`, in its own width and height.
    pub(crate) fn in_sizes(self, offset: Vec2) -> Vec2 {
        Vec2::new(offset.x / self.size.width, offset.y / self.size.height)
    }

    /// From its centre to that of `other`, in its own sizes.
    pub(crate) fn distance(self, other: Self) -> f64 {
        self.in_sizes(other.centre - self.centre).length()
    }

    pub(crate) fn is_in_view(self) -> bool {
        Rect::new(0.0, 0.0, 1.0, 1.0).contains(self.centre)
    }

    /// The share of the smaller box that lies within the other.
    pub(crate) fn overlap(self, other: Self) -> f64 {
        let [a, b] = [self, other].map(|pose| Rect::from_center_size(pose.centre, pose.size));
        a.intersect(b).area() / a.area().min(b.area())
    }

    pub(crate) fn is_on_object_of(self, other: Self) -> bool {
        self.overlap(other) > MIN_DUPLICATE_OVERLAP
    }
}

/// Between pixels of the scene's picture and fractions of a frame's sides.
#[derive(Clone, Copy)]
pub(crate) struct Projection {
    picture: Size,
    alignment: Homography,
    inverse: Homography,
}

impl Projection {
    pub(crate) fn new(picture: [u32; 2], alignment: Homography) -> Self {
        let [width, height] = picture.map(|side| f64::from(side.max(1)));
        Self { picture: Size::new(width, height), alignment, inverse: alignment.inverse() }
    }

    pub(crate) fn point_in_frame(&self, at: Point) -> Point {
        self.alignment.apply(Point::new(at.x / self.picture.width, at.y / self.picture.height))
    }

    pub(crate) fn point_in_scene(&self, at: Point) -> Point {
        let at = self.inverse.apply(at);
        Point::new(at.x * self.picture.width, at.y * self.picture.height)
    }

    pub(crate) fn size_in_frame(&self, size: Size) -> Size {
        Size::new(size.width / self.picture.width, size.height / self.picture.height)
    }

    pub(crate) fn size_in_scene(&self, size: Size) -> Size {
        Size::new(size.width * self.picture.width, size.height * self.picture.height)
    }
}
