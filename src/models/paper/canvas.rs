//! The paper's canvas: a square whatever the picture's shape, and twice as wide for small exemplars.

use candle_core::IndexOp;

use crate::{
    Rect, Result,
    frame::Frame,
    kernels::contiguous,
    layers::Interpolation,
    models::{Canvas, CanvasSize, Cropping, Scale, View},
};

/// The canvas doubles when the exemplars' mean area is at most this share of it.
const SMALL_EXEMPLARS: f64 = 1250.0 / (512.0 * 512.0);
/// A multiple of what any of the paper's UNets needs.
const TILE: u32 = 64;

pub(super) fn scale(side: u32, boxes: &[Rect]) -> Scale {
    let mean = boxes.iter().map(|rect| rect.width * rect.height).sum::<f64>() / boxes.len() as f64;
    square(side << u32::from(!boxes.is_empty() && mean <= SMALL_EXEMPLARS))
}

pub(super) fn square(side: u32) -> Scale {
    Scale { size: CanvasSize::Square(side), tile: TILE, cropping: Cropping::Window }
}

/// As the authors do, it resizes in floating point, and enlarges the canvas and not the picture.
pub(super) fn draw(side: u32, frame: &Frame, view: &View) -> Result<Canvas> {
    let (pixels, [rows, columns]) = (frame.square(side)?, &view.spans);
    Ok(Canvas::whole(match rows.whole == side as usize {
        true => contiguous(&pixels.i((rows.part.clone(), columns.part.clone()))?)?,
        false => Interpolation::Bilinear.resize(&pixels, &view.spans)?,
    })?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_square_doubles_up_to_a_mean_area_of_1250() {
        let doubles = |heights: &[f64]| {
            let rect = |height: &f64| Rect::WHOLE.scaled(50.0 / 512.0, height / 512.0);
            scale(512, &heights.iter().map(rect).collect::<Vec<_>>()) == square(1024)
        };
        assert!(doubles(&[25.0]) && doubles(&[50.0, 0.0]));
        assert!(!doubles(&[25.1]) && !doubles(&[]));
    }
}
