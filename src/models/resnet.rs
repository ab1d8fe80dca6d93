//! ResNet-50, with torchvision's tensor names and its batch norms folded into the convolutions.

use candle_core::{Result, Tensor};

use crate::{
    kernels::{Activation, Conv, contiguous, max_pool},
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
    /// The mean and the deviation of the pixels that it was trained on.
    statistics: [Tensor; 2],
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
        let [mean, deviation] =
            [MEAN, DEVIATION].map(|values| Tensor::new(&values, weights.device()));
        Ok(Self {
            statistics: [mean?, deviation?],
            stem: conv_bn(weights, ["conv1", "bn1"], [3, STEM_WIDTH], 7, 2)?,
            layers,
        })
    }

    /// From (height, width, 3) in [0, 1] to the maps of layers 2, 3 and 4.
    pub(super) fn forward(&self, pixels: &Tensor) -> Result<Vec<Tensor>> {
        let [mean, deviation] = self
            .statistics
            .each_ref()
            .map(|values| contiguous(&values.broadcast_as(pixels.shape())?));
        let mut x = max_pool(&relu(self.stem.forward(&((pixels - mean?)? / deviation?)?))?)?;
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
            || conv_bn(&weights.at("downsample"), ["0", "1"], [inputs, outputs], 1, stride);
        Ok(Self {
            convs: [
                conv_bn(weights, ["conv1", "bn1"], [inputs, width], 1, 1)?,
                conv_bn(weights, ["conv2", "bn2"], [width, width], 3, stride)?,
                conv_bn(weights, ["conv3", "bn3"], [width, outputs], 1, 1)?,
            ],
            shortcut: (inputs != outputs).then(shortcut).transpose()?,
        })
    }

    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let [narrow, mix, widen] = &self.convs;
        let change = widen.forward(&relu(mix.forward(&relu(narrow.forward(x))?))?)?;
        relu(self.shortcut.as_ref().map_or(Ok(x.clone()), |conv| conv.forward(x))? + change)
    }
}

fn relu(x: Result<Tensor>) -> Result<Tensor> {
    Activation::RELU.apply(&x?)
}

/// A convolution with its batch norm folded in.
fn conv_bn(
    weights: &Weights,
    [conv, norm]: [&str; 2],
    [inputs, outputs]: [usize; 2],
    side: usize,
    stride: usize,
) -> Result<Conv> {
    let of_norm = |name| weights.at(norm).get(name, outputs);
    let gain = (of_norm("weight")? / (of_norm("running_var")? + NORM_EPS)?.sqrt()?)?;
    let bias = (of_norm("bias")? - (of_norm("running_mean")? * &gain)?)?;
    let weight = weights.at(conv).get("weight", (outputs, inputs, side, side))?;
    Conv::new(
        weights.backend,
        weight.broadcast_mul(&gain.reshape((outputs, 1, 1, 1))?)?,
        bias,
        stride,
    )
}
