//! A scene with a known answer, shared by the tests of the library, the plugin and the command.

#![allow(dead_code, reason = "each test file uses a part")]

use image::{Rgb, RgbImage};

/// Odd on purpose.
pub const WIDTH: u32 = 321;
pub const HEIGHT: u32 = 243;
pub const RADIUS: f32 = 14.0;
pub const DISCS: [(f32, f32); 9] = [
    (60.0, 90.0),
    (150.0, 60.0),
    (250.0, 50.0),
    (110.0, 135.0),
    (200.0, 120.0),
    (285.0, 130.0),
    (45.0, 200.0),
    (160.0, 195.0),
    (245.0, 205.0),
];
/// Between the discs.
pub const TILES: [(f32, f32); 8] = [
    (30.0, 35.0),
    (100.0, 30.0),
    (200.0, 28.0),
    (35.0, 145.0),
    (100.0, 205.0),
    (295.0, 190.0),
    (298.0, 75.0),
    (205.0, 170.0),
];
/// Around the first three discs.
pub const EXEMPLARS: &str = "46,76,28,28;136,46,28,28;236,36,28,28";

/// Shaded orange balls on a grainy grey floor.
pub fn scene(discs: &[(f32, f32)]) -> RgbImage {
    RgbImage::from_fn(WIDTH, HEIGHT, |x, y| {
        let distance = |&(cx, cy): &(f32, f32)| (x as f32 + 0.5 - cx).hypot(y as f32 + 0.5 - cy);
        let nearest = discs.iter().map(distance).fold(f32::MAX, f32::min);
        let floor = 105.0 + ((x * 7919 + y * y * 104_729 + x * x * y) % 11) as f32;
        let cover = (RADIUS + 0.5 - nearest).clamp(0.0, 1.0);
        let light = 1.0 - 0.3 * (nearest / RADIUS).min(1.0).powi(2);
        Rgb([245.0, 130.0, 30.0].map(|ball| (floor + cover * (ball * light - floor)) as u8))
    })
}

/// Adds a second kind: blue squares with a white middle.
pub fn with_tiles(mut image: RgbImage, tiles: &[(f32, f32)]) -> RgbImage {
    for (x, y, pixel) in image.enumerate_pixels_mut() {
        let distance = |&(cx, cy): &(f32, f32)| (x as f32 - cx).abs().max((y as f32 - cy).abs());
        match tiles.iter().map(distance).fold(f32::MAX, f32::min) {
            ..5.0 => *pixel = Rgb([240; 3]),
            ..13.0 => *pixel = Rgb([20, 40, 160]),
            _ => {}
        }
    }
    image
}

/// Asserts one point near the centre of each disc and no other, in a frame of the given size.
#[track_caller]
pub fn assert_finds(points: &[codi::Point], (width, height): (u32, u32), discs: &[(f32, f32)]) {
    assert_eq!(points.len(), discs.len(), "{points:?}");
    let (across, down) = (WIDTH as f32 / width as f32, HEIGHT as f32 / height as f32);
    for (x, y) in discs {
        let near =
            |point: &codi::Point| (point.x * across - x).hypot(point.y * down - y) < RADIUS / 3.0;
        assert!(points.iter().any(near), "nothing at {x},{y} in {points:?}");
    }
}
