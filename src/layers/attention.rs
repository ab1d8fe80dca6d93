//! Attention with its four projections.

use candle_core::{Result, Tensor};

use crate::kernels::{Backend, Linear, attention};

pub(crate) struct Attention {
    pub backend: Backend,
    pub head_width: usize,
    pub query: Linear,
    pub key: Linear,
    pub value: Linear,
    pub out: Linear,
}

impl Attention {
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
