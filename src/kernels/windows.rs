//! Which tokens attend to which.

use std::ops::Range;

use candle_core::{Device, Result, Tensor};

/// Splits a range of keys into blocks of a size that the CPU packs together.
pub(crate) fn key_blocks(keys: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    const LENGTH: usize = 384;
    keys.clone().step_by(LENGTH).map(move |first| first..keys.end.min(first + LENGTH))
}

/// Queries that see the same keys.
#[derive(Clone, Debug)]
pub(crate) struct Window {
    pub queries: Range<usize>,
    /// Indices into [`Windows::blocks`].
    pub blocks: Vec<usize>,
}

pub(crate) struct Windows {
    /// Runs of keys, none of them empty.
    pub(super) blocks: Vec<Range<usize>>,
    /// In order, they hold each query once.
    pub(super) windows: Vec<Window>,
    /// The same for the CUDA kernel. `None` if every query sees every key.
    #[cfg(feature = "cuda")]
    pub(super) table: Option<Tensor>,
}

impl Windows {
    /// Every query sees every key.
    pub(crate) fn whole(queries: usize, keys: usize) -> Self {
        let blocks: Vec<_> = key_blocks(0..keys).collect();
        let windows = vec![Window { queries: 0..queries, blocks: (0..blocks.len()).collect() }];
        Self::on_host(blocks, windows)
    }

    /// A single window must see every block.
    #[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
    pub(crate) fn new(
        blocks: Vec<Range<usize>>,
        windows: Vec<Window>,
        device: &Device,
    ) -> Result<Self> {
        let windows = Self::on_host(blocks, windows);
        #[cfg(feature = "cuda")]
        if device.is_cuda() && windows.windows.len() > 1 {
            return Ok(Self {
                table: Some(super::cuda::window_table(&windows, device)?),
                ..windows
            });
        }
        Ok(windows)
    }

    fn on_host(blocks: Vec<Range<usize>>, windows: Vec<Window>) -> Self {
        Self {
            blocks,
            windows,
            #[cfg(feature = "cuda")]
            table: None,
        }
    }

    /// Whether they are for so many queries and keys.
    pub(super) fn fit(&self, queries: usize, keys: usize) -> bool {
        self.windows.iter().map(|window| window.queries.end).max() == Some(queries)
            && self.blocks.iter().all(|block| block.end <= keys)
    }
}

pub(super) fn indices(values: impl IntoIterator<Item = usize>, device: &Device) -> Result<Tensor> {
    Tensor::from_iter(values.into_iter().map(|index| index as u32), device)
}
