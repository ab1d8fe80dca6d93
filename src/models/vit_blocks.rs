//! A vision transformer's blocks, on candle's tensors or with 8-bit products.

use candle_core::{Device, Result, Tensor, bail};
use rayon::prelude::*;

use super::vit::{Config, NORM_EPS};
use crate::{
    kernels::{
        Backend, Linear, Norm, Over, Windows, by_rows,
        bytes::{Affine, ByteBlock, ByteWeights, Reach, Tokens},
        with_values,
    },
    layers::{Attention, Weights, trace},
};

/// See [`Reach::tolerance`]. Sampling lowers the scores of faint objects, so this is about the least
/// that keeps a count three times as fast as in f32.
const SAMPLING_TOLERANCE: f32 = 1.5e-4;

/// A weight and its bias.
type Pair = (Tensor, Tensor);

pub(super) struct BlockWeights {
    /// Before the attention, and before the MLP.
    norms: [Pair; 2],
    /// Query, key, value and output.
    projections: [Pair; 4],
    mlp: [Pair; 2],
}

impl BlockWeights {
    pub(super) fn dinov2(weights: &Weights, width: usize) -> Result<Self> {
        // LayerScale is folded into the layer before it.
        let scaled = |layer: &str, inputs: usize, scale: &str| -> Result<Pair> {
            let (weight, bias) = weights.at(layer).matrix_and_bias(inputs, width)?;
            let scale = weights.at(scale).get("lambda1", width)?;
            Ok((weight.broadcast_mul(&scale.unsqueeze(1)?)?, (bias * scale)?))
        };
        let [query, key, value] = ["query", "key", "value"]
            .map(|name| weights.at("attention.attention").at(name).matrix_and_bias(width, width));
        let projections =
            [query?, key?, value?, scaled("attention.output.dense", width, "layer_scale1")?];
        Self::new(weights, width, projections, |hidden| scaled("mlp.fc2", hidden, "layer_scale2"))
    }

    pub(super) fn radio(weights: &Weights, width: usize) -> Result<Self> {
        let (weight, bias) = weights.at("attn.qkv").matrix_and_bias(width, 3 * width)?;
        let part = |index: usize| -> Result<Pair> {
            Ok((weight.narrow(0, index * width, width)?, bias.narrow(0, index * width, width)?))
        };
        let out = weights.at("attn.proj").matrix_and_bias(width, width)?;
        let contract = |hidden| weights.at("mlp.fc2").matrix_and_bias(hidden, width);
        Self::new(weights, width, [part(0)?, part(1)?, part(2)?, out], contract)
    }

    fn new(
        weights: &Weights,
        width: usize,
        projections: [Pair; 4],
        contract: impl FnOnce(usize) -> Result<Pair>,
    ) -> Result<Self> {
        let [hidden] = weights.shape_of("mlp.fc1.bias")?;
        let norm = |name: &str| -> Result<Pair> {
            Ok((weights.at(name).get("weight", width)?, weights.at(name).get("bias", width)?))
        };
        Ok(Self {
            norms: [norm("norm1")?, norm("norm2")?],
            projections,
            mlp: [weights.at("mlp.fc1").matrix_and_bias(width, hidden)?, contract(hidden)?],
        })
    }

    fn into_block(self, backend: Backend, head_width: usize) -> Result<Block> {
        let linear = |(weight, bias)| Linear::new(backend, weight, bias);
        let [attention_norm, mlp_norm] = self.norms.map(|(weight, bias)| Norm {
            backend,
            over: Over::Cell,
            weight,
            bias,
            eps: NORM_EPS,
        });
        let ([query, key, value, out], [expand, contract]) =
            (self.projections.map(linear), self.mlp.map(linear));
        let attention = Attention::new(backend, head_width, [query?, key?, value?, out?]);
        Ok(Block {
            backend,
            attention_norm,
            attention,
            mlp_norm,
            expand: expand?,
            contract: contract?,
        })
    }

    fn into_values(self, heads: usize) -> Result<ByteWeights> {
        let affine = |(weight, bias): Pair| -> Result<_> {
            Ok(Affine { weight: weight.flatten_all()?.to_vec1()?, bias: bias.to_vec1()? })
        };
        let Self {
            norms: [attention_norm, mlp_norm],
            projections: [query, key, value, out],
            mlp: [expand, contract],
        } = self;
        Ok(ByteWeights {
            heads,
            eps: NORM_EPS,
            attention_norm: affine(attention_norm)?,
            query: affine(query)?,
            key: affine(key)?,
            value: affine(value)?,
            out: affine(out)?,
            mlp_norm: affine(mlp_norm)?,
            expand: affine(expand)?,
            contract: affine(contract)?,
        })
    }
}

pub(super) struct Block {
    backend: Backend,
    attention_norm: Norm,
    attention: Attention,
    mlp_norm: Norm,
    expand: Linear,
    contract: Linear,
}

impl Block {
    fn forward(&self, tokens: &Tensor, windows: &Windows) -> Result<Tensor> {
        let mixed = {
            let normed = self.attention_norm.forward(tokens)?;
            self.attention.attend(&normed, &self.attention.keys_values(&normed)?, Some(windows))?
        };
        by_rows(self.backend, [tokens, &mixed], self.contract.outputs, |[tokens, mixed]| {
            let tokens = self.attention.out.forward_onto(mixed, tokens)?;
            let hidden = self.expand.forward_gelu(&self.mlp_norm.forward(&tokens)?)?;
            self.contract.forward_onto(&hidden, &tokens)
        })
    }
}

pub(super) enum Blocks {
    Tensors(Vec<Block>),
    Bytes(Vec<ByteBlock>),
}

impl Blocks {
    pub(super) fn new(
        backend: Backend,
        Config { heads, taps, .. }: Config,
        width: usize,
        read: impl Fn(usize) -> Result<BlockWeights> + Sync,
    ) -> Result<Self> {
        fn all<T: Send>(
            depth: usize,
            block: impl Fn(usize) -> Result<T> + Send + Sync,
        ) -> Result<Vec<T>> {
            // Gathered first, so that an error is always that of the first bad block.
            (0..depth).into_par_iter().map(block).collect::<Vec<_>>().into_iter().collect()
        }
        if !width.is_multiple_of(heads) {
            bail!("the backbone's {width} channels do not make {heads} heads");
        }
        let depth = taps.last().map_or(0, |last| last + 1);
        match backend {
            Backend::Bytes(_, dot) => {
                let block =
                    |index| Ok(ByteBlock::new(dot, index, read(index)?.into_values(heads)?));
                all(depth, block).map(Self::Bytes)
            }
            _ => all(depth, |index| read(index)?.into_block(backend, width / heads))
                .map(Self::Tensors),
        }
    }

    /// Whether the tokens may be those of several canvases.
    pub(super) fn take_batches(&self) -> bool {
        matches!(self, Self::Tensors(_))
    }

    /// The first `prefix` tokens are not patches.
    pub(super) fn start<'a>(
        &'a self,
        tokens: Tensor,
        prefix: usize,
        windows: &'a Windows,
    ) -> Result<Stream<'a>> {
        let form = match self {
            Self::Tensors(blocks) => Form::Tensors(blocks, tokens),
            Self::Bytes(blocks) => {
                let (_, width) = tokens.dims2()?;
                Form::Bytes(blocks, with_values(&tokens, |rows| Ok(Tokens::new(rows, width)))?)
            }
        };
        Ok(Stream {
            form,
            reach: Reach { prefix, windows, tolerance: SAMPLING_TOLERANCE },
            next: 0,
        })
    }
}

/// Tokens on their way through the blocks.
pub(super) struct Stream<'a> {
    form: Form<'a>,
    reach: Reach<'a>,
    next: usize,
}

enum Form<'a> {
    Tensors(&'a [Block], Tensor),
    Bytes(&'a [ByteBlock], Tokens),
}

impl Stream<'_> {
    /// Goes on through the block of a tap, and gives its (tokens, width) output.
    pub(super) fn after(&mut self, tap: usize) -> Result<Tensor> {
        for index in self.next..=tap {
            crate::interrupt::check()?;
            match &mut self.form {
                Form::Tensors(blocks, tokens) => {
                    *tokens = blocks[index].forward(tokens, self.reach.windows)?;
                    trace(format_args!("block{index}"), tokens);
                }
                Form::Bytes(blocks, tokens) => blocks[index].forward(tokens, self.reach),
            }
        }
        self.next = tap + 1;
        match &self.form {
            Form::Tensors(_, tokens) => Ok(tokens.clone()),
            Form::Bytes(_, tokens) => {
                Tensor::from_vec(tokens.to_rows(), tokens.shape(), &Device::Cpu)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::{models::token_layout::Neighbourhood, testing::assert_close};

    const BYTE_ROUNDING: f32 = 0.03;

    /// `scripts/arm-instructions` counts from one call to the next.
    #[inline(never)]
    fn instruction_mark() {
        std::hint::black_box(());
    }

    #[test]
    fn a_block_of_bytes_is_near_one_of_floats() -> Result<()> {
        const WIDTH: usize = 384;
        const TOKENS: usize = 192;
        let random = |shape: &[usize], spread: f32, seed: usize| {
            let mut generator = ChaCha8Rng::seed_from_u64(seed as u64);
            let values =
                (0..shape.iter().product()).map(|_| generator.random_range(-spread..spread));
            Tensor::from_vec(values.collect(), shape, &Device::Cpu).unwrap()
        };
        let pair = |shape: &[usize], spread, seed| {
            (random(shape, spread, seed), random(&shape[..1], 0.1, !seed))
        };
        let norms = [0, 1].map(|seed| pair(&[WIDTH], 2.0, seed));
        let projections = [2, 3, 4, 5].map(|seed| pair(&[WIDTH, WIDTH], 0.08, seed));
        let mlp = [pair(&[4 * WIDTH, WIDTH], 0.08, 6), pair(&[WIDTH, 4 * WIDTH], 0.04, 7)];
        let read = |_| {
            Ok(BlockWeights {
                norms: norms.clone(),
                projections: projections.clone(),
                mlp: mlp.clone(),
            })
        };
        let config = Config { heads: 6, taps: &[0], neighbourhood: Neighbourhood::WHOLE };
        let [floats, bytes] = [Backend::cpu(false), Backend::bytes()]
            .map(|backend| Blocks::new(backend, config, WIDTH, read));
        let (tokens, windows) = (random(&[TOKENS, WIDTH], 1.0, 8), Windows::whole(TOKENS, TOKENS));

        let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        let [expected, actual] = one_thread.install(|| {
            let outputs = [floats, bytes].each_ref().map(|blocks| {
                instruction_mark();
                blocks.as_ref().unwrap().start(tokens.clone(), 1, &windows)?.after(0)
            });
            instruction_mark();
            outputs
        });
        assert_close("a block", &actual?, &expected?, BYTE_ROUNDING)
    }
}
