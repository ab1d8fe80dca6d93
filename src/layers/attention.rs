//! Attention with its four projections.

use candle_core::{Result, Tensor};

use crate::kernels::{Backend, Linear, Windows, attention};

pub(crate) struct Attention {
    backend: Backend,
    head_width: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    pub out: Linear,
}

impl Attention {
    pub(crate) fn new(
        backend: Backend,
        head_width: usize,
        [query, key, value, out]: [Linear; 4],
    ) -> Self {
        Self { backend, head_width, query, key, value, out }
    }

    /// The keys and the values of `source`. All tensors here are (tokens, channels).
    pub(crate) fn offer(&self, source: &Tensor) -> Result<[Tensor; 2]> {
        self.offer_keyed(source, source)
    }

    /// Likewise, with the keys made from other tokens.
    pub(crate) fn offer_keyed(&self, keyed: &Tensor, source: &Tensor) -> Result<[Tensor; 2]> {
        Ok([self.key.forward(keyed)?, self.value.forward(source)?])
    }

    /// What `queries` find in an offer, before the last projection.
    pub(crate) fn mix(
        &self,
        queries: &Tensor,
        [keys, values]: &[Tensor; 2],
        windows: Option<&Windows>,
    ) -> Result<Tensor> {
        let queries = self.query.forward(queries)?;
        attention(self.backend, [&queries, keys, values], self.head_width, windows)
    }

    /// `stream` plus what `queries` find in an offer.
    pub(crate) fn add_to(
        &self,
        stream: &Tensor,
        queries: &Tensor,
        offer: &[Tensor; 2],
    ) -> Result<Tensor> {
        self.out.forward_onto(&self.mix(queries, offer, None)?, stream)
    }

    pub(crate) fn add_self_to(&self, stream: &Tensor, tokens: &Tensor) -> Result<Tensor> {
        self.add_to(stream, tokens, &self.offer(tokens)?)
    }
}
