//! Which tokens attend to which.

use std::ops::Range;

use candle_core::{Device, Result, Tensor};

/// Cuts keys that have no blocks of their own into runs that the CPU packs together.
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
    /// For the plain form, which takes windows of one size together.
    pub(super) batches: Vec<Batch>,
    /// Each query's place among the results of `batches`. `None` if there is but one window.
    pub(super) places: Option<Tensor>,
}

/// Two (windows, tokens) tensors of indices.
pub(super) struct Batch {
    pub queries: Tensor,
    pub keys: Tensor,
}

impl Windows {
    /// Every query sees every key.
    pub(crate) fn whole(queries: usize, keys: usize) -> Self {
        let blocks: Vec<_> = key_blocks(0..keys).collect();
        let windows = vec![Window { queries: 0..queries, blocks: (0..blocks.len()).collect() }];
        Self { blocks, windows, batches: Vec::new(), places: None }
    }

    /// A single window must see every block.
    pub(crate) fn new(
        blocks: Vec<Range<usize>>,
        windows: Vec<Window>,
        backend: super::Backend,
        device: &Device,
    ) -> Result<Self> {
        let mut own = Self { blocks, windows, batches: Vec::new(), places: None };
        if matches!(backend, super::Backend::Plain(_)) && own.windows.len() > 1 {
            own.index(device)?;
        }
        Ok(own)
    }

    pub(super) fn keys_of(&self, window: &Window) -> impl Iterator<Item = usize> {
        window.blocks.iter().flat_map(|&block| self.blocks[block].clone())
    }

    fn index(&mut self, device: &Device) -> Result<()> {
        /// Keys that one batch gathers, which bounds its memory.
        const MOST_KEYS: usize = 1 << 16;
        let size = |window: &Window| (window.queries.len(), self.keys_of(window).count());
        let mut sized: Vec<_> = self.windows.iter().map(|window| (size(window), window)).collect();
        sized.sort_by_key(|&(size, _)| size);
        let (mut batches, mut order) = (Vec::new(), Vec::new());
        for alike in sized.chunk_by(|a, b| a.0 == b.0) {
            for batch in alike.chunks((MOST_KEYS / alike[0].0.1.max(1)).max(1)) {
                let queries = batch.iter().flat_map(|(_, window)| window.queries.clone());
                let keys = batch.iter().flat_map(|(_, window)| self.keys_of(window));
                order.extend(queries.clone());
                batches.push(Batch {
                    queries: indices(queries, device)?.reshape((batch.len(), ()))?,
                    keys: indices(keys, device)?.reshape((batch.len(), ()))?,
                });
            }
        }
        (self.batches, self.places) = (batches, Some(indices(inverse(&order), device)?));
        Ok(())
    }
}

pub(crate) fn indices(values: impl IntoIterator<Item = usize>, device: &Device) -> Result<Tensor> {
    Tensor::from_iter(values.into_iter().map(|index| index as u32), device)
}

/// Where each index stands in a permutation.
pub(crate) fn inverse(order: &[usize]) -> Vec<usize> {
    let mut places = vec![0; order.len()];
    order.iter().enumerate().for_each(|(place, &index)| places[index] = place);
    places
}
