//! A 3×3 convolution with one cell of zero padding, on a (rows, columns, channels) map.

use candle_core::{Device, Result, Tensor, bail};
use rayon::prelude::*;

use super::{Backend, linear::Affine, rows_per_task, with_values};

/// Values that the plain form unfolds at a time. The VAE's largest map would need 10 GB at once.
const PLAIN_WINDOW_VALUES: usize = 1 << 26;

pub(crate) struct Conv3x3(Form);

enum Form {
    Plain { weight: Tensor, bias: Tensor },
    Cpu(Affine),
}

impl Conv3x3 {
    /// `weight` is (outputs, inputs, 3, 3).
    pub(crate) fn new(backend: Backend, weight: Tensor, bias: Tensor) -> Result<Self> {
        Ok(Self(match backend {
            Backend::Plain => Form::Plain { weight, bias },
            Backend::Cpu(isa) => {
                let weight = weight.permute((0, 2, 3, 1))?.flatten_from(1)?;
                Form::Cpu(Affine::new(isa, &weight, &bias)?)
            }
        }))
    }

    pub(crate) fn forward(&self, x: &Tensor) -> Result<Tensor> {
        match &self.0 {
            Form::Plain { weight, bias } => {
                plain(weight, x, PLAIN_WINDOW_VALUES)?.broadcast_add(bias)
            }
            Form::Cpu(layer) => convolve(layer, x),
        }
    }
}

/// In bands of rows that unfold to about `most` values each.
pub(super) fn plain(weight: &Tensor, x: &Tensor, most: usize) -> Result<Tensor> {
    let (rows, columns, inputs) = x.dims3()?;
    let step = (most / (9 * columns * inputs).max(1)).max(1);
    let bands = (0..rows).step_by(step).map(|first| {
        // With the neighbouring row on each side, whose own results are dropped.
        let (top, bottom) = (first.saturating_sub(1), rows.min(first + step + 1));
        let planes =
            x.narrow(0, top, bottom - top)?.permute((2, 0, 1))?.unsqueeze(0)?.contiguous()?;
        let band = planes.conv2d(weight, 1, 1, 1, 1)?.squeeze(0)?.permute((1, 2, 0))?;
        band.narrow(0, first - top, step.min(rows - first))?.contiguous()
    });
    Tensor::cat(&bands.collect::<Result<Vec<_>>>()?, 0)
}

fn convolve(layer: &Affine, x: &Tensor) -> Result<Tensor> {
    let (rows, columns, inputs) = x.dims3()?;
    let (depth, outputs) = (layer.weights.depth(), layer.weights.columns());
    if 9 * inputs != depth {
        bail!("a convolution of {} channels was given {inputs}", depth / 9);
    }
    let task = rows_per_task(rows * columns);
    let mut out = vec![0.0; rows * columns * outputs];
    with_values(x, |x| {
        let tasks = out.par_chunks_mut(task * outputs).enumerate();
        tasks.for_each_init(Vec::new, |windows, (index, out)| {
            windows.clear();
            windows.resize(out.len() / outputs * depth, 0.0);
            for (cell, window) in (index * task..).zip(windows.chunks_exact_mut(depth)) {
                let (row, column) = (cell / columns, cell % columns);
                // A window's line is one run of the map, so it takes one copy.
                let (left, right) = (column.saturating_sub(1), columns.min(column + 2));
                for line in row.saturating_sub(1)..rows.min(row + 2) {
                    let run = &x[(line * columns + left) * inputs..][..(right - left) * inputs];
                    let first = 3 * (line + 1 - row) + (left + 1 - column);
                    window[first * inputs..][..run.len()].copy_from_slice(run);
                }
            }
            layer.add_to(windows, out);
        });
        Ok(())
    })?;
    Tensor::from_vec(out, (rows, columns, outputs), &Device::Cpu)
}
