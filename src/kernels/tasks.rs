//! Shares rows among the threads.

use std::{mem::MaybeUninit, ops::Range};

use candle_core::{Context, Device, Result, Tensor, bail};
use rayon::prelude::*;

use super::{Backend, gemm::TILE_ROWS, with_values};

/// A task of so many rows stays in the cache, and is worth the reading of a layer's weights.
const MAX_ROWS: usize = 96;

/// Rows for one task, so that every thread has an even share. A task's own rows stay together.
pub(super) fn rows_per_task(rows: usize) -> usize {
    if rows <= MAX_ROWS {
        return MAX_ROWS;
    }
    let threads = rayon::current_num_threads();
    rows.div_ceil(rows.div_ceil(MAX_ROWS * threads) * threads).next_multiple_of(TILE_ROWS)
}

/// Each task comes with a length, and fills a slice of the result of that length. It zeroes the
/// slice first, which is then done in parallel and brings it into the task's cache.
#[allow(unsafe_code)]
pub(super) fn in_tasks<T: Send>(
    tasks: impl Iterator<Item = (T, usize)>,
    work: impl Fn(T, &mut [f32]) -> Result<()> + Sync,
) -> Result<Vec<f32>> {
    let tasks: Vec<_> = tasks.collect();
    let total = tasks.iter().map(|(_, length)| length).sum();
    let mut out = Vec::with_capacity(total);
    let mut rest = out.spare_capacity_mut();
    let runs = tasks.into_iter().map(|(task, length)| (task, rest.split_off_mut(..length)));
    runs.collect::<Vec<_>>().into_par_iter().with_max_len(1).try_for_each(|(task, run)| {
        let run = run.context("a result is too large")?;
        run.fill(MaybeUninit::new(0.0));
        // SAFETY: every value of the run has just been written.
        work(task, unsafe { &mut *(std::ptr::from_mut(run) as *mut [f32]) })
    })?;
    // SAFETY: no task failed, so all have run, and their runs are the first `total` values.
    unsafe { out.set_len(total) };
    Ok(out)
}

/// [`in_tasks`] for a (rows, width) result, with each task's range of rows.
pub(super) fn in_bands(
    [rows, width]: [usize; 2],
    band: usize,
    work: impl Fn(Range<usize>, &mut [f32]) -> Result<()> + Sync,
) -> Result<Vec<f32>> {
    let bands = (0..rows).step_by(band).map(|first| first..rows.min(first + band));
    in_tasks(bands.map(|band| (band.clone(), band.len() * width)), work)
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
    if !matches!(backend, Backend::Cpu(_) | Backend::Bytes(..)) || rows <= task {
        return work(inputs);
    }
    let out = in_bands([rows, width], task, |band, out| {
        let mut parts = inputs.map(Tensor::clone);
        for part in &mut parts {
            *part = part.narrow(0, band.start, band.len())?;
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
