//! Launches the kernels of `norm.cuh`.

use candle_core::{D, DType, Result, Tensor, bail};

use super::launch::{Grid, input, launch, output};
use crate::kernels::{Activation, Norm};

/// Bands of rows that a group norm sums in parallel.
const MAX_BANDS: usize = 1024;
const MIN_BAND_ROWS: usize = 16;

/// Dense `x`, weight and bias, and the rows and the width of `x`.
fn operands(norm: &Norm, x: &Tensor) -> Result<([Tensor; 3], [usize; 2])> {
    let width = norm.check(x)?;
    let [x, weight, bias] = [x, &norm.weight, &norm.bias].map(|tensor| input(tensor, DType::F32));
    let tensors = [x?, weight?, bias?];
    let rows = tensors[0].elem_count() / width;
    Ok((tensors, [rows, width]))
}

pub(in crate::kernels) fn layer_norm(
    norm: &Norm,
    x: &Tensor,
    activation: Activation,
) -> Result<Tensor> {
    let ([x, weight, bias], [rows, width]) = operands(norm, x)?;
    let (out, grid) = (output(&x, x.shape(), DType::F32)?, Grid::warps(rows));
    // SAFETY: `x` and `out` are (rows, width), and the weight and the bias are as wide.
    unsafe {
        launch(
            "layer_norm",
            &out,
            grid,
            &[&x, &weight, &bias, &out, &rows, &width, &norm.eps, &activation],
        )
    }?;
    Ok(out)
}

/// `groups` is that of `norm`.
pub(in crate::kernels) fn group_norm(
    norm: &Norm,
    groups: usize,
    x: &Tensor,
    activation: Activation,
) -> Result<Tensor> {
    let ([x, weight, bias], [rows, width]) = operands(norm, x)?;
    let (count, group_width) = (x.elem_count(), width / groups);
    let bands = rows.div_ceil(MIN_BAND_ROWS).min(MAX_BANDS);
    let sums = output(&x, (width, bands, 2), DType::F64)?;
    let statistics = output(&x, (groups, 2), DType::F32)?;
    let out = output(&x, x.shape(), DType::F32)?;
    let (sums_per_group, group_size) = (group_width * bands, group_width * rows);
    // SAFETY: the tensors have the shapes above, and the groups divide the width.
    unsafe {
        launch(
            "channel_sums",
            &out,
            Grid::threads(bands * width),
            &[&x, &sums, &rows, &width, &bands],
        )?;
        launch(
            "group_statistics",
            &out,
            Grid::warps(groups),
            &[&sums, &statistics, &groups, &sums_per_group, &group_size, &norm.eps],
        )?;
        launch(
            "group_norm",
            &out,
            Grid::threads(count),
            &[&x, &statistics, &weight, &bias, &out, &count, &width, &group_width, &activation],
        )?;
    }
    Ok(out)
}

/// Divides each row of `out`, which nothing else refers to, by the length of that row of `x`.
pub(in crate::kernels) fn divide_by_length(out: Tensor, x: &Tensor, min: f32) -> Result<Tensor> {
    let (x, out, (rows, width)) = (input(x, DType::F32)?, input(&out, DType::F32)?, x.dims2()?);
    let out_width = out.dim(D::Minus1)?;
    if out.dims() != [rows, out_width] {
        bail!("{:?} and {:?} have different rows", out.dims(), x.dims());
    }
    // SAFETY: both are dense floats with `rows` rows.
    unsafe {
        launch(
            "divide_by_length",
            &out,
            Grid::warps(rows),
            &[&x, &out, &rows, &width, &out_width, &min],
        )
    }?;
    Ok(out)
}
