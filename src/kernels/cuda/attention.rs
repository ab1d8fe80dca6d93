//! Launches the kernels of `attention.cuh`.

use std::ops::Range;

use candle_core::{DType, Device, Result, Tensor};

use super::{
    Arithmetic,
    launch::{Grid, input, launch, output},
};
use crate::kernels::{Windows, windows::indices};

// As in the kernel.
const QUERIES: usize = 48;
const TILE: usize = 64;
const THREADS: usize = 2 * QUERIES;

/// Each block's queries, and the index of their window.
fn query_tiles(windows: &Windows) -> impl Iterator<Item = (Range<usize>, usize)> {
    windows.windows.iter().enumerate().flat_map(|(index, window)| {
        let end = window.queries.end;
        let firsts = window.queries.clone().step_by(QUERIES);
        firsts.map(move |first| (first..end.min(first + QUERIES), index))
    })
}

/// The kernel's table of which queries see which keys.
pub(in crate::kernels) fn window_table(windows: &Windows, device: &Device) -> Result<Tensor> {
    let header = 4 * query_tiles(windows).count();
    let (mut pairs, mut bounds) = (Vec::new(), vec![header]);
    for window in &windows.windows {
        // Blocks that touch are one run of keys, which fills the kernel's tiles better.
        let runs =
            window.blocks.chunk_by(|&a, &b| windows.blocks[a].end == windows.blocks[b].start);
        for run in runs {
            pairs.extend([windows.blocks[run[0]].start, windows.blocks[run[run.len() - 1]].end]);
        }
        bounds.push(header + pairs.len());
    }
    let entries = query_tiles(windows).flat_map(|(queries, window)| {
        [queries.start, queries.end, bounds[window], bounds[window + 1]]
    });
    indices(entries.chain(pairs), device)
}

/// # Safety
///
/// All three are (tokens, width), with as many values as keys and whole heads in the width, and
/// `windows` names only tokens that they have.
pub(in crate::kernels) unsafe fn attention(
    arithmetic: Arithmetic,
    inputs: [&Tensor; 3],
    head_width: usize,
    windows: &Windows,
) -> Result<Tensor> {
    let [queries, keys, values] = inputs.map(|x| input(x, DType::F32));
    let (queries, keys, values) = (queries?, keys?, values?);
    let ((query_count, width), key_count) = (queries.dims2()?, keys.dim(0)?);
    let (out, table) = (output(&queries, queries.shape(), DType::F32)?, windows.table.as_ref());
    let blocks = [query_tiles(windows).count(), width / head_width, head_width.div_ceil(TILE)];
    let on_tensor_cores = arithmetic == Arithmetic::F16 && head_width <= TILE;
    // SAFETY: the caller vouches for the shapes and the windows.
    unsafe {
        launch(
            if on_tensor_cores { "attention_f16" } else { "attention_f32" },
            &out,
            Grid { blocks, threads: THREADS },
            &[
                &queries,
                &keys,
                &values,
                &table,
                &out,
                &query_count,
                &key_count,
                &width,
                &head_width,
            ],
        )
    }?;
    Ok(out)
}
