//! Shares rows among the threads.

use candle_core::{Device, Result, Tensor, bail};
use rayon::prelude::*;

use super::{Backend, gemm::TILE_ROWS, with_values};

/// A task of so many rows stays in the cache, and is worth the reading of a layer's weights.
const MOST_ROWS: usize = 144;

/// Rows for one task, so that every thread has an even share. A task's own rows stay together.
pub(super) fn rows_per_task(rows: usize) -> usize {
    if rows <= MOST_ROWS {
        return MOST_ROWS;
    }
    let threads = rayon::current_num_threads();
    rows.div_ceil(rows.div_ceil(MOST_ROWS * threads) * threads).next_multiple_of(TILE_ROWS)
}

/// Runs `work`, which treats each row of its (rows, channels) inputs by itself and gives `width`
/// channels. The CPU takes a few rows at a time through all of it, so that it runs in parallel
/// and what it makes on the way is small and stays in the cache.
pub(crate) fn by_rows<const N: usize>(
    backend: Backend,
    inputs: [&Tensor; N],
    width: usize,
    work: impl Fn([&Tensor; N]) -> Result<Tensor> + Sync,
) -> Result<Tensor> {
    let rows = inputs.first().map_or(Ok(0), |input| input.dim(0))?;
    let task = rows_per_task(rows);
    if matches!(backend, Backend::Plain(_)) || rows <= task || width == 0 {
        return work(inputs);
    }
    let mut out = vec![0.0; rows * width];
    out.par_chunks_mut(task * width).enumerate().with_max_len(1).try_for_each(|(index, out)| {
        let mut parts = inputs.map(Tensor::clone);
        for part in &mut parts {
            *part = part.narrow(0, index * task, out.len() / width)?;
        }
        with_values(&work(parts.each_ref())?, |values| {
            if values.len() != out.len() {
                bail!("rows of {width} channels were expected");
            }
            out.copy_from_slice(values);
            Ok(())
        })
    })?;
    Tensor::from_vec(out, (rows, width), &Device::Cpu)
}
