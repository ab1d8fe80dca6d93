//! The part of a UNet's work that is the same for every picture: done once, and noted.

use candle_core::{Context, Result, Tensor};

/// What the exemplar blocks are told of the exemplars. A reference-less model needs none of it.
pub(crate) struct Boxed {
    /// (exemplars, context width).
    pub shapes: Tensor,
    /// (exemplars, cells): each box's weights over the map.
    pub pooling: Tensor,
}

pub(crate) enum Prompt<'a> {
    /// On the exemplars' own picture.
    Learning(Option<Boxed>, &'a mut Vec<Tensor>),
    /// On another, with the notes that are still to be read.
    Pinned(&'a [Tensor]),
}

impl Prompt<'_> {
    /// What `work` gives on the exemplars' picture. Calls must come in the same order each time.
    pub(crate) fn once<const N: usize>(
        &mut self,
        work: impl FnOnce(Option<&Boxed>) -> Result<[Tensor; N]>,
    ) -> Result<[Tensor; N]> {
        match self {
            Self::Learning(boxed, notes) => {
                work(boxed.as_ref()).inspect(|tensors| notes.extend_from_slice(tensors))
            }
            Self::Pinned(notes) => {
                let (own, rest) = notes
                    .split_first_chunk()
                    .context("the exemplars were pinned with fewer steps")?;
                *notes = rest;
                Ok(own.clone())
            }
        }
    }
}
