//! The canvas: a picture at the scale that the model was trained on, with square pixels.

use image::RgbImage;

use crate::{
    Picture, Rect, Result,
    models::{CanvasRule, Small},
};

/// The canvas's area in patches, for boxes in fractions of the picture's sides.
pub(crate) fn patches(rule: CanvasRule, patch: u32, boxes: &[Rect]) -> f64 {
    let sides: f64 = boxes.iter().map(|rect| (rect.width * rect.height).sqrt()).sum();
    let mean_side = sides / boxes.len() as f64;
    let patches = (rule.exemplar_side / mean_side / f64::from(patch)).powi(2);
    patches.min(rule.max_patches.into()).max(rule.min_patches.into())
}

pub(crate) fn draw(picture: &Picture, patches: f64, network: &Small) -> Result<RgbImage> {
    let multiple = network.patch_multiple();
    let [columns, rows] = grid(picture.aspect(), patches / f64::from(multiple.pow(2)));
    picture.resized(columns * multiple * network.patch(), rows * multiple * network.patch())
}

/// Columns and rows that make about `cells` cells, even for a sliver of a picture.
fn grid(aspect: f64, cells: f64) -> [u32; 2] {
    [cells * aspect, cells / aspect].map(|square| square.sqrt().min(cells).round().max(1.0) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn area_follows_the_exemplars_within_limits() {
        let rule = CanvasRule { exemplar_side: 42.0, min_patches: 576, max_patches: 3200 };
        let area = |side| patches(rule, 14, &[Rect { x: 0.0, y: 0.0, width: side, height: side }]);
        assert_eq!([area(0.5), area(0.1).round(), area(0.001)], [576.0, 900.0, 3200.0]);
    }

    #[test]
    fn grid_keeps_the_aspect_and_bounds_the_cost() {
        assert_eq!(grid(16.0 / 9.0, 576.0), [32, 18]);
        assert_eq!(grid(16_384.0, 800.0), [800, 1]);
        assert_eq!(grid(1e-6, 800.0), [1, 800]);
    }
}
