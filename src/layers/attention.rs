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
    pub(crate) fn keys_values(&self, source: &Tensor) -> Result<[Tensor; 2]> {
        self.keys_values_apart(source, source)
    }

    /// Likewise, with the keys made from other tokens.
    pub(crate) fn keys_values_apart(&self, keyed: &Tensor, source: &Tensor) -> Result<[Tensor; 2]> {
        Ok([self.key.forward(keyed)?, self.value.forward(source)?])
    }

    /// Attention of `queries` over keys and values, before the output projection.
    pub(crate) fn attend(
        &self,
        queries: &Tensor,
        [keys, values]: &[Tensor; 2],
        windows: Option<&Windows>,
    ) -> Result<Tensor> {
        let queries = self.query.forward(queries)?;
        attention(self.backend, [&queries, keys, values], self.head_width, windows)
    }

    /// `stream` plus the attention of `queries` over the keys and values in `memory`.
    pub(crate) fn add_to(
        &self,
        stream: &Tensor,
        queries: &Tensor,
        memory: &[Tensor; 2],
    ) -> Result<Tensor> {
        self.out.forward_onto(&self.attend(queries, memory, None)?, stream)
    }

    pub(crate) fn add_self_to(&self, stream: &Tensor, tokens: &Tensor) -> Result<Tensor> {
        self.add_to(stream, tokens, &self.keys_values(tokens)?)
    }
}
