//! Ways to spoil, relight and move a picture.

#![allow(dead_code, reason = "each test file uses a part")]

use image::{Rgb, RgbImage, imageops};

/// From -1 to 1, and always the same for one pixel.
pub fn noise(x: u32, y: u32) -> f32 {
    let mut bits = x.wrapping_mul(0x9e37_79b9) ^ y.wrapping_mul(0x85eb_ca6b);
    bits = (bits ^ (bits >> 16)).wrapping_mul(0x7feb_352d);
    bits = (bits ^ (bits >> 15)).wrapping_mul(0x846c_a68b);
    (bits >> 16) as f32 / 32768.0 - 1.0
}

/// A new colour for each pixel, from its place and its old one.
pub fn map(image: &RgbImage, colour: impl Fn(u32, u32, [f32; 3]) -> [f32; 3]) -> RgbImage {
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        Rgb(colour(x, y, image[(x, y)].0.map(f32::from)).map(|level| level.round() as u8))
    })
}

/// Each level times `gain`, plus `offset` and up to `grain` of noise.
pub fn relit(image: &RgbImage, gain: f32, offset: f32, grain: f32) -> RgbImage {
    map(image, |x, y, colour| colour.map(|level| gain * level + offset + grain * noise(x, y)))
}

pub fn flat(image: &RgbImage, colour: [u8; 3]) -> RgbImage {
    RgbImage::from_pixel(image.width(), image.height(), Rgb(colour))
}

pub fn snow(image: &RgbImage, grain_size: u32) -> RgbImage {
    map(image, |x, y, _| [128.0 + 120.0 * noise(x / grain_size, y / grain_size); 3])
}

pub fn blurred(image: &RgbImage, sigma: f32) -> RgbImage {
    imageops::fast_blur(image, sigma)
}

/// Blurred along rows only, over `length` pixels.
pub fn shaken(image: &RgbImage, length: u32) -> RgbImage {
    map(image, |x, y, _| {
        let along =
            |step: u32| image[((x + step).saturating_sub(length / 2).min(image.width() - 1), y)];
        [0, 1, 2].map(|channel| {
            (0..length).map(|step| f32::from(along(step)[channel])).sum::<f32>() / length as f32
        })
    })
}

pub fn pixelated(image: &RgbImage, side: u32) -> RgbImage {
    let small = imageops::thumbnail(image, image.width() / side, image.height() / side);
    imageops::resize(&small, image.width(), image.height(), imageops::Nearest)
}

/// Grey and grainy, and bright only in the middle.
pub fn infrared(image: &RgbImage) -> RgbImage {
    map(image, |x, y, colour| {
        let distance =
            (x as f32 / image.width() as f32 - 0.5).hypot(y as f32 / image.height() as f32 - 0.5);
        [colour.iter().sum::<f32>() / 3.0 * (1.0 - distance) + 9.0 * noise(x, y); 3]
    })
}

/// Short, steep streaks over a duller picture.
pub fn rain(image: &RgbImage) -> RgbImage {
    map(image, |x, y, colour| {
        let column = x + 200 - y / 5;
        let has_drop = noise(column, (y + 7 * column) / 22) > 0.94;
        colour.map(|level| if has_drop { 0.5 * level + 100.0 } else { 0.75 * level + 20.0 })
    })
}

/// Bright straight strands, each from a height at the left edge to one at the right.
pub fn webbed(image: &RgbImage, strands: &[(f32, f32)]) -> RgbImage {
    map(&infrared(image), |x, y, colour| {
        let along = x as f32 / image.width() as f32;
        let is_on =
            |(left, right): &(f32, f32)| (left + along * (right - left) - y as f32).abs() < 4.0;
        if strands.iter().any(is_on) { [240.0; 3] } else { colour }
    })
}

/// White marks like a line of text, on one colour.
pub fn card(image: &RgbImage, colour: [u8; 3]) -> RgbImage {
    map(&flat(image, colour), |x, y, colour| {
        let (x, y) = (x.wrapping_sub(image.width() / 4), y.wrapping_sub(image.height() / 2 - 15));
        let is_stroke = x % 30 < 4 || (18..22).contains(&(x % 30)) || (y % 13 < 4 && x % 30 < 22);
        if x < image.width() / 2 && y < 30 && is_stroke { [255.0; 3] } else { colour }
    })
}

pub fn colour_bars(image: &RgbImage) -> RgbImage {
    map(image, |x, _, _| {
        [2, 4, 1].map(|bit| if (7 - 7 * x / image.width()) & bit > 0 { 191.0 } else { 0.0 })
    })
}

/// `upper` above row `top`, and `lower` from there on.
pub fn joined(upper: &RgbImage, top: u32, lower: &RgbImage) -> RgbImage {
    RgbImage::from_fn(upper.width(), upper.height(), |x, y| {
        if y < top { upper[(x, y)] } else { lower[(x, y)] }
    })
}

/// Row `top` is repeated to the bottom.
pub fn smeared(image: &RgbImage, top: u32) -> RgbImage {
    RgbImage::from_fn(image.width(), image.height(), |x, y| image[(x, y.min(top))])
}

/// Every other macroblock in these rows has a colour of its own.
pub fn garbled(image: &RgbImage, rows: std::ops::Range<u32>) -> RgbImage {
    map(image, |x, y, colour| match rows.contains(&y) && noise(x / 16, y / 16) > 0.0 {
        true => [1, 2, 3].map(|channel| 128.0 + 127.0 * noise(x / 16, y / 16 + 100 * channel)),
        false => colour,
    })
}

/// A camera's movement: a shift in pixels, after a turn and a zoom about the picture's centre.
#[derive(Clone, Copy, Debug)]
pub struct Nudge {
    pub shift: [f32; 2],
    pub degrees: f32,
    pub zoom: f32,
}

impl Nudge {
    pub const fn new(shift: [f32; 2], degrees: f32, zoom: f32) -> Self {
        Self { shift, degrees, zoom }
    }

    /// Where a point of `image` goes.
    pub fn of_point(&self, image: &RgbImage, point: [f32; 2]) -> [f32; 2] {
        let turned = turned(image, point, self.degrees, self.zoom);
        [0, 1].map(|axis| turned[axis] + self.shift[axis])
    }

    /// The edges are repeated into what comes into view.
    pub fn of_image(&self, image: &RgbImage) -> RgbImage {
        RgbImage::from_fn(image.width(), image.height(), |x, y| {
            let unshifted = [x as f32 + 0.5 - self.shift[0], y as f32 + 0.5 - self.shift[1]];
            let [x, y] = turned(image, unshifted, -self.degrees, self.zoom.recip());
            let [x, y] = [(x, image.width()), (y, image.height())]
                .map(|(at, side)| (at - 0.5).clamp(0.0, side as f32 - 1.0));
            imageops::interpolate_bilinear(image, x, y).unwrap()
        })
    }
}

fn turned(image: &RgbImage, [x, y]: [f32; 2], degrees: f32, zoom: f32) -> [f32; 2] {
    let [centre_x, centre_y] = [image.width(), image.height()].map(|side| side as f32 / 2.0);
    let ((sin, cos), x, y) = (degrees.to_radians().sin_cos(), x - centre_x, y - centre_y);
    [centre_x + zoom * (x * cos - y * sin), centre_y + zoom * (x * sin + y * cos)]
}
