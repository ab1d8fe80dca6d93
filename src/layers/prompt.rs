//! Caches the activations of a UNet that are the same for every picture.

use candle_core::{Context, Result, Tensor};

/// The exemplars, as the exemplar blocks take them. A reference-less model has none.
pub(crate) struct ExemplarTokens {
    /// (exemplars, context width).
    pub shapes: Tensor,
    /// (exemplars, cells): each box's weights over the map.
    pub pooling: Tensor,
}

pub(crate) enum Prompt<'a> {
    /// On the exemplars' picture, where the cache is filled.
    Record(Option<ExemplarTokens>, &'a mut Vec<Tensor>),
    /// On another picture, with the cached activations that are still to be read.
    Replay(&'a [Tensor]),
}

impl Prompt<'_> {
    /// What `work` gives on the exemplars' picture. Calls must come in the same order each time.
    pub(crate) fn cached<const N: usize>(
        &mut self,
        work: impl FnOnce(Option<&ExemplarTokens>) -> Result<[Tensor; N]>,
    ) -> Result<[Tensor; N]> {
        match self {
            Self::Record(exemplars, cache) => {
                work(exemplars.as_ref()).inspect(|tensors| cache.extend_from_slice(tensors))
            }
            Self::Replay(cache) => {
                let (next, rest) = cache
                    .split_first_chunk()
                    .context("the exemplars were pinned with fewer steps")?;
                *cache = rest;
                Ok(next.clone())
            }
        }
    }
}
