//! Finds a picture that has fallen apart into flat squares, as at a starved bit rate.

use image::GrayImage;

use super::{grid::quantile, reference::Reference};

/// The sides of squares that spoil an object, as shares of its side. Larger ones are the scene's.
const SIDES: std::ops::Range<f32> = 0.09..0.7;
/// The share of a side that evenly spaced steps must run along.
const MIN_REGULAR_SHARE: f32 = 0.6;

pub(super) fn is_mosaic(luma: &GrayImage, reference: &Reference) -> bool {
    let (width, samples) = (luma.width() as usize, luma.as_raw());
    let cells = reference.landmarks.values.len() as f32;
    let object_side = reference.object_side * (samples.len() as f32 / cells).sqrt();
    let spoils =
        |steps: Vec<u32>| spacing(&steps).is_some_and(|side| SIDES.contains(&(side / object_side)));

    let mut between_columns = vec![0; width - 1];
    for row in samples.chunks(width).step_by(8) {
        for (sum, pair) in between_columns.iter_mut().zip(row.windows(2)) {
            *sum += u32::from(pair[0].abs_diff(pair[1]));
        }
    }
    let rows = || samples.chunks(width).zip(samples.chunks(width).skip(1));
    let step =
        |(a, b): (&[u8], &[u8])| a.iter().zip(b).map(|(a, b)| u32::from(a.abs_diff(*b))).sum();
    spoils(between_columns) && spoils(rows().map(step).collect())
}

/// The distance between the lines at which nearly all steps fall, if it is even.
fn spacing(steps: &[u32]) -> Option<f32> {
    let usual = quantile(steps.iter().map(|&step| step as f32), 0.5);
    let lines: Vec<_> =
        (0..steps.len()).filter(|&at| steps[at] as f32 > 4.0 * usual + 8.0).collect();
    let gaps: Vec<_> = lines.windows(2).map(|pair| (pair[1] - pair[0]) as f32).collect();
    let side = quantile(gaps.iter().copied(), 0.5);
    let regular: f32 = gaps.iter().filter(|gap| (*gap - side).abs() <= 1.0).sum();
    (side >= 4.0 && regular >= MIN_REGULAR_SHARE * steps.len() as f32).then_some(side)
}
