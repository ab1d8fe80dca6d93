//! Sizes codi-small's canvas, so that the exemplars have the side that it was trained on.

use crate::{
    Rect,
    models::{CanvasSize, Cropping, Scale},
};

/// The largest canvas, which bounds a count's memory: a little over 4K at its own size.
const MAX_PIXELS: f64 = 4096.0 * 2304.0;
/// Objects shrink to this share of the side that the model wants, before a canvas grows large.
const MIN_SIDE: f64 = 0.65;

#[derive(Clone, Copy, Debug, serde::Deserialize)]
pub(super) struct CanvasLimits {
    /// The mean side, in canvas pixels, that the exemplars should have.
    pub exemplar_side: f64,
    pub min_patches: u32,
    /// Only a large picture of small objects gets a larger canvas.
    pub max_patches: u32,
}

impl CanvasLimits {
    /// The canvas's sides are multiples of `multiple` patches. See `Network::scale`.
    pub(super) fn scale(self, [patch, multiple]: [u32; 2], boxes: &[Rect], pixels: f64) -> Scale {
        let areas = boxes.iter().map(|rect| rect.width * rect.height);
        let sides: Vec<f64> = areas.filter(|&area| area > 0.0).map(f64::sqrt).collect();
        // The harmonic mean leans to the small ones, which are the first to be missed.
        let side = sides.len() as f64 / sides.iter().map(|side| side.recip()).sum::<f64>();
        let tiles = self.patches(patch, side, pixels) / f64::from(multiple.pow(2));
        Scale { size: CanvasSize::Tiles(tiles), tile: patch * multiple, cropping: Cropping::Local }
    }

    /// The canvas's area in patches, for exemplars whose mean side is this share of the picture's.
    /// Past the model's limit it grows only as far as objects need to be told apart, and never
    /// beyond the picture's `pixels`.
    fn patches(self, patch: u32, mean_side: f64, pixels: f64) -> f64 {
        let patches = (self.exemplar_side / mean_side / f64::from(patch)).powi(2);
        let native = pixels.min(MAX_PIXELS) / f64::from(patch).powi(2);
        let max = (patches * MIN_SIDE.powi(2)).min(native).max(self.max_patches.into());
        patches.min(max).max(self.min_patches.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: CanvasLimits =
        CanvasLimits { exemplar_side: 42.0, min_patches: 576, max_patches: 3200 };

    #[test]
    fn area_follows_the_exemplars_within_limits() {
        let area = |side| LIMITS.patches(14, side, 640.0 * 480.0);
        assert_eq!([area(0.5), area(0.1).round(), area(0.001)], [576.0, 900.0, 3200.0]);
    }

    #[test]
    fn a_large_picture_of_small_objects_keeps_its_pixels_up_to_a_limit() {
        assert_eq!(LIMITS.patches(14, 0.03, 1e9).round(), 4225.0);
        let area = |pixels| LIMITS.patches(14, 0.001, pixels) * 14.0 * 14.0;
        assert_eq!(
            [area(1960.0 * 980.0), area(8192.0 * 8192.0).round()],
            [1960.0 * 980.0, MAX_PIXELS]
        );
    }

    #[test]
    fn small_exemplars_weigh_more_than_large_ones() {
        let area = |sides: &[f64]| {
            let boxes: Vec<_> = sides.iter().map(|&side| Rect::WHOLE.scaled(side, side)).collect();
            LIMITS.scale([14, 2], &boxes, 1.0).area().round()
        };
        assert_eq!(area(&[0.05, 0.15]), area(&[0.075]));
    }
}
