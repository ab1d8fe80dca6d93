//! ResNet-50, with torchvision's tensor names and its batch norms folded into the convolutions.

use candle_core::{Result, Tensor};

use crate::{
    kernels::{Conv3x3, Linear},
    layers::Weights,
};

const BLOCKS: [usize; 4] = [3, 4, 6, 3];
const STEM_WIDTH: usize = 64;
const EXPANSION: usize = 4;
const NORM_EPS: f64 = 1e-5;
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];

/// The channels of the outputs of layers 2, 3 and 4.
pub(super) const WIDTHS: [usize; 3] = [512, 1024, 2048];

pub(super) struct Resnet {
    stem: Conv,
    layers: Vec<Vec<Bottleneck>>,
}

impl Resnet {
    pub(super) fn new(weights: &Weights) -> Result<Self> {
        let (mut layers, mut inputs) = (Vec::new(), STEM_WIDTH);
        for (layer, blocks) in BLOCKS.into_iter().enumerate() {
            let width = STEM_WIDTH << layer;
            let block = |index| {
                let weights = weights.at(format!("layer{}.{index}", layer + 1));
                let stride = if layer > 0 && index == 0 { 2 } else { 1 };
                Bottleneck::new(
                    &weights,
                    std::mem::replace(&mut inputs, EXPANSION * width),
                    width,
                    stride,
                )
            };
            layers.push((0..blocks).map(block).collect::<Result<_>>()?);
        }
        Ok(Self { stem: Conv::new(weights, ["conv1", "bn1"], [3, STEM_WIDTH], 7, 2)?, layers })
    }

    /// From (height, width, 3) in [0, 1] to the maps of layers 2, 3 and 4.
    pub(super) fn forward(&self, pixels: &Tensor) -> Result<Vec<Tensor>> {
        let (mean, deviation) =
            (Tensor::new(&MEAN, pixels.device())?, Tensor::new(&DEVIATION, pixels.device())?);
        let mut x =
            self.stem.forward(&pixels.broadcast_sub(&mean)?.broadcast_div(&deviation)?)?.relu()?;
        // Max pooling. Nothing is below the padding's zeros.
        for axis in [0, 1] {
            let shifted = shifts(&x, axis, 3, 2)?;
            x = shifted[0].maximum(&shifted[1])?.maximum(&shifted[2])?;
        }
        let mut maps = Vec::new();
        for layer in &self.layers {
            x = layer.iter().try_fold(x, |x, block| block.forward(&x))?;
            maps.push(x.clone());
        }
        Ok(maps.split_off(1))
    }
}

struct Bottleneck {
    convs: [Conv; 3],
    shortcut: Option<Conv>,
}

impl Bottleneck {
    fn new(weights: &Weights, inputs: usize, width: usize, stride: usize) -> Result<Self> {
        let outputs = EXPANSION * width;
        let shortcut =
            || Conv::new(&weights.at("downsample"), ["0", "1"], [inputs, outputs], 1, stride);
        Ok(Self {
            convs: [
                Conv::new(weights, ["conv1", "bn1"], [inputs, width], 1, 1)?,
                Conv::new(weights, ["conv2", "bn2"], [width, width], 3, stride)?,
                Conv::new(weights, ["conv3", "bn3"], [width, outputs], 1, 1)?,
            ],
            shortcut: (inputs != outputs).then(shortcut).transpose()?,
        })
    }

    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let [narrow, mix, widen] = &self.convs;
        let change = widen.forward(&mix.forward(&narrow.forward(x)?.relu()?)?.relu()?)?;
        (self.shortcut.as_ref().map_or(Ok(x.clone()), |own| own.forward(x))? + change)?.relu()
    }
}

enum Conv {
    Dense(Conv3x3),
    /// One product with each output cell's window.
    Unfolded {
        side: usize,
        stride: usize,
        layer: Linear,
    },
}

impl Conv {
    fn new(
        weights: &Weights,
        [conv, norm]: [&str; 2],
        [inputs, outputs]: [usize; 2],
        side: usize,
        stride: usize,
    ) -> Result<Self> {
        let of_norm = |name| weights.at(norm).get(name, outputs);
        let gain = (of_norm("weight")? / (of_norm("running_var")? + NORM_EPS)?.sqrt()?)?;
        let bias = (of_norm("bias")? - (of_norm("running_mean")? * &gain)?)?;
        let weight = weights.at(conv).get("weight", (outputs, inputs, side, side))?;
        let weight = weight.broadcast_mul(&gain.reshape((outputs, 1, 1, 1))?)?;
        if (side, stride) == (3, 1) {
            return Conv3x3::new(weights.backend, weight, bias).map(Self::Dense);
        }
        let weight = weight.permute((0, 2, 3, 1))?.reshape((outputs, ()))?;
        Ok(Self::Unfolded { side, stride, layer: Linear::new(weights.backend, weight, bias)? })
    }

    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        match self {
            Self::Dense(layer) => layer.forward(x),
            Self::Unfolded { side: 1, stride: 1, layer } => layer.forward(x),
            Self::Unfolded { side, stride, layer } => {
                let across = Tensor::cat(&shifts(x, 1, *side, *stride)?, 2)?;
                layer.forward(&Tensor::cat(&shifts(&across, 0, *side, *stride)?, 2)?)
            }
        }
    }
}

/// For each place in a window of `side` cells along `axis`, what it covers at every `stride`-th cell.
fn shifts(x: &Tensor, axis: usize, side: usize, stride: usize) -> Result<Vec<Tensor>> {
    let (length, padded) =
        (x.dim(axis)?, x.pad_with_zeros(axis, side / 2, side / 2)?.contiguous()?);
    let shifted = |shift: usize| {
        let cells =
            Tensor::arange_step(shift as u32, (shift + length) as u32, stride as u32, x.device())?;
        padded.index_select(&cells, axis)
    };
    (0..side).map(shifted).collect()
}
