//! Launches the kernels of `elementwise.cuh`.

use std::ops::Range;

use candle_core::{Context, DType, Result, Tensor, bail};

use super::launch::{Grid, address, input, launch, output};
use crate::kernels::{Activation, Reduction};

const MAX_RANK: usize = 5;

pub(in crate::kernels) fn activate(x: &Tensor, activation: Activation) -> Result<Tensor> {
    let (x, count) = (input(x, DType::F32)?, x.elem_count());
    let (out, null) = (output(&x, x.shape(), DType::F32)?, None::<&Tensor>);
    // SAFETY: both tensors have `count` floats.
    unsafe {
        let grid = Grid::threads(count);
        launch(
            "bias_activation",
            &out,
            grid,
            &[&x, &null, &null, &out, &count, &1usize, &activation],
        )
    }?;
    Ok(out)
}

/// Joins tensors of any strides along `axis`, into a new dense one.
pub(in crate::kernels) fn concat(parts: &[&Tensor], axis: usize) -> Result<Tensor> {
    let first = parts.first().context("there is nothing to join")?;
    let (dtype, mut shape) = (first.dtype(), first.dims().to_vec());
    let name = match dtype {
        DType::F32 if shape.len() <= MAX_RANK => "copy_strided_f32",
        DType::U8 if shape.len() <= MAX_RANK => "copy_strided_u8",
        _ => return Tensor::cat(parts, axis)?.contiguous(),
    };
    let other_axes = |x: &Tensor| Ok([&x.dims()[..axis], &x.dims()[axis + 1..]].concat());
    let mut length = 0;
    for part in parts {
        length += part.dim(axis)?;
        let [axes, expected]: [Result<_>; 2] = [other_axes(part), other_axes(first)];
        if part.dtype() != dtype || axes? != expected? {
            bail!("{:?} and {:?} cannot be joined", first.dims(), part.dims());
        }
    }
    shape[axis] = length;
    let inner: usize = shape[axis + 1..].iter().product();
    let (out, pitch) = (output(first, shape, dtype)?, length * inner);
    let mut target = address(&out)?;
    for &part in parts.iter().filter(|part| part.elem_count() > 0) {
        let (count, run) = (part.elem_count(), part.dim(axis)? * inner);
        let layout = layout(part);
        // SAFETY: the layout is the part's, and its runs lie within the rows of `out`.
        unsafe {
            launch(
                name,
                &out,
                Grid::threads(count),
                &[part, &target, &count, &layout, &run, &pitch],
            )
        }?;
        target += (run * dtype.size_in_bytes()) as u64;
    }
    Ok(out)
}

/// The kernel's `Layout`.
fn layout(x: &Tensor) -> [usize; 1 + 2 * MAX_RANK] {
    let mut layout = [x.rank(); _];
    for (axis, (&size, &stride)) in x.dims().iter().zip(x.stride()).rev().enumerate() {
        (layout[1 + axis], layout[1 + MAX_RANK + axis]) = (size, stride);
    }
    layout
}

/// # Safety
///
/// Each of `rows` is a row of `x`.
pub(in crate::kernels) unsafe fn gather_rows(x: &Tensor, rows: &Tensor) -> Result<Tensor> {
    let (x, rows, (_, width)) = (input(x, DType::F32)?, input(rows, DType::U32)?, x.dims2()?);
    let out = output(&x, (rows.dims1()?, width), DType::F32)?;
    let count = out.elem_count();
    // SAFETY: the caller vouches for the indices, and `out` has a row for each.
    unsafe {
        launch("gather_rows", &out, Grid::threads(count), &[&x, &rows, &out, &count, &width])
    }?;
    Ok(out)
}

pub(in crate::kernels) fn reduce_axis(x: &Tensor, axis: usize, how: Reduction) -> Result<Tensor> {
    let (x, length, mut shape) = (input(x, DType::F32)?, x.dim(axis)?, x.dims().to_vec());
    if shape.remove(axis) == 0 {
        bail!("an empty axis cannot be reduced");
    }
    let inner: usize = shape[axis..].iter().product();
    let out = output(&x, shape, DType::F32)?;
    let (count, is_max) = (out.elem_count(), usize::from(how == Reduction::Max));
    // SAFETY: `x` has `length` floats for each of `out`.
    unsafe {
        launch(
            "reduce_axis",
            &out,
            Grid::threads(count),
            &[&x, &out, &count, &length, &inner, &is_max],
        )
    }?;
    Ok(out)
}

/// The windows of `out_rows` of the result, as (rows, columns, side² × channels) in `dtype`.
pub(in crate::kernels) fn im2col(
    x: &Tensor,
    [side, stride]: [usize; 2],
    out_rows: Range<usize>,
    dtype: DType,
) -> Result<Tensor> {
    let (x, (rows, columns, channels)) = (input(x, DType::F32)?, x.dims3()?);
    let out_columns = columns.div_ceil(stride);
    let (name, dtype) = match dtype {
        DType::F16 => ("im2col_f16", dtype),
        _ => ("im2col_f32", DType::F32),
    };
    let out = output(&x, (out_rows.len(), out_columns, side * side * channels), dtype)?;
    let sizes = [rows, columns, channels, side, stride, out_columns, out_rows.start];
    let count = out.elem_count();
    // SAFETY: the kernel checks each tap against the sizes of `x`.
    unsafe { launch(name, &out, Grid::threads(count), &[&x, &out, &count, &sizes]) }?;
    Ok(out)
}
