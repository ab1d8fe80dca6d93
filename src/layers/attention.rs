//! Attention with its four projections.

use candle_core::{Result, Tensor};

use crate::kernels::{Backend, Linear, attention};

pub(crate) struct Attention {
    backend: Backend,
    head_width: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    out: Linear,
}

impl Attention {
    pub(crate) fn new(
        backend: Backend,
        head_width: usize,
        [query, key, value, out]: [Linear; 4],
    ) -> Self {
        Self { backend, head_width, query, key, value, out }
    }

    /// `stream` plus what `queries` find in `source`. All are (tokens, channels).
    pub(crate) fn add_to(
        &self,
        stream: &Tensor,
        queries: &Tensor,
        source: &Tensor,
    ) -> Result<Tensor> {
        let queries = self.query.forward(queries)?;
        let (keys, values) = (self.key.forward(source)?, self.value.forward(source)?);
        let mixed = attention(self.backend, [&queries, &keys, &values], self.head_width)?;
        self.out.forward_onto(&mixed, stream)
    }

    pub(crate) fn add_self_to(&self, stream: &Tensor, tokens: &Tensor) -> Result<Tensor> {
        self.add_to(stream, tokens, tokens)
    }
}
