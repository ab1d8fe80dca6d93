//! The pixels under an object at rest. While they stay the same, it need not be looked for.

use super::{
    Pose,
    patch::{CELL, MARGIN},
    pyramid::{Pyramid, is_noise},
};

#[derive(Clone)]
pub(super) struct Spot {
    pose: Pose,
    pixels: Vec<u8>,
}

impl Spot {
    /// It has the pixels that a patch at `pose` is sampled from.
    pub(super) fn new(frame: &Pyramid, pose: Pose) -> Self {
        let (level, [width, height]) = frame.level(pose.size.area() * CELL * CELL);
        let span = |centre: f64, size: f64, scale: f64, pixels: usize| {
            let [start, end] = [-0.5, 0.5].map(|side| (centre + side * MARGIN * size) * scale);
            (start as usize).min(pixels)..(end.ceil() as usize).min(pixels)
        };
        let columns = span(pose.centre.x, pose.size.width, width, level.width);
        let rows = span(pose.centre.y, pose.size.height, height, level.height);
        let mut pixels = Vec::with_capacity(columns.len() * rows.len());
        for row in rows {
            pixels.extend_from_slice(&level.pixels[row * level.width..][columns.clone()]);
        }
        Self { pose, pixels }
    }

    /// Whether `other` is of the same place, and differs by noise at most.
    pub(super) fn matches(&self, other: &Self) -> bool {
        self.pose == other.pose && is_noise(&self.pixels, &other.pixels)
    }
}
