//! RoIAlign to a single bin, written as weights over a map's cells so that it is one product.

use candle_core::{Device, Result, Tensor};

use crate::Rect;

/// (boxes, rows × columns), for boxes measured in cells.
pub(crate) fn box_weights(
    boxes: &[Rect],
    rows: usize,
    columns: usize,
    device: &Device,
) -> Result<Tensor> {
    let mut weights = Vec::with_capacity(boxes.len() * rows * columns);
    for rect in boxes {
        let across = axis_weights(rect.x, rect.width, columns);
        for down in axis_weights(rect.y, rect.height, rows) {
            weights.extend(across.iter().map(|across| (down * across) as f32));
        }
    }
    Tensor::from_vec(weights, (boxes.len(), rows * columns), device)
}

/// The mean of about one linearly interpolated sample a cell. Samples off the map count as zero.
fn axis_weights(start: f64, length: f64, cells: usize) -> Vec<f64> {
    let mut weights = vec![0.0; cells];
    let (samples, last) = (length.ceil(), cells as f64 - 1.0);
    for sample in 0..samples as usize {
        let position = start - 0.5 + (sample as f64 + 0.5) * length / samples;
        if (-1.0..=cells as f64).contains(&position) {
            let position = position.max(0.0).min(last);
            for (cell, weight) in weights.iter_mut().enumerate().skip(position as usize).take(2) {
                *weight += (1.0 - (position - cell as f64).abs()) / samples;
            }
        }
    }
    weights
}
