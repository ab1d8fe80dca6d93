//! CoDi's denoising UNet, with the paper's tensor names.

use candle_core::{Context, Result, Tensor};

use crate::{
    kernels::{Conv, Linear, Norm, Over, concat},
    layers::{ExemplarBlock, ExemplarConfig, Prompt, Resample, Residual, Weights, trace},
};

const NORM_EPS: f32 = 1e-5;
const MAX_LEVELS: usize = 4;
const MAX_CHANNELS: usize = 4096;

#[derive(Clone, Debug, serde::Deserialize, serde::Serialize)]
pub(super) struct Config {
    pub in_channels: usize,
    pub out_channels: usize,
    /// One for each level, from the finest, which alone has exemplar blocks.
    pub widths: Vec<usize>,
    pub res_blocks: usize,
    pub norm: Over,
    #[serde(flatten)]
    pub exemplars: ExemplarConfig,
}

impl Config {
    pub(super) fn is_in_range(&self) -> bool {
        let ExemplarConfig { head_width, context_width, feed_forward_ratio, .. } = self.exemplars;
        let groups = if let Over::Groups(groups) = self.norm { groups } else { 1 };
        let sizes = [head_width, context_width, feed_forward_ratio, self.res_blocks];
        sizes.iter().chain(&self.widths).all(|size| (1..=MAX_CHANNELS).contains(size))
            && (1..=MAX_LEVELS).contains(&self.widths.len())
            && self.widths.iter().all(|width| width.is_multiple_of(groups))
            && self.widths[0].is_multiple_of(head_width)
    }
}

struct Stage {
    residual: Residual,
    exemplars: Option<ExemplarBlock>,
    enlarge: Option<Residual>,
}

impl Stage {
    fn forward(&self, x: &Tensor, time: &Tensor, prompt: &mut Prompt) -> Result<Tensor> {
        let mut x = self.residual.forward_at(x, time, prompt)?;
        if let Some(block) = &self.exemplars {
            x = block.forward(&x, prompt)?;
        }
        match &self.enlarge {
            Some(block) => block.forward_at(&x, time, prompt),
            None => Ok(x),
        }
    }
}

pub(super) struct Unet {
    base_width: usize,
    time: [Linear; 2],
    input: Conv,
    down: Vec<Stage>,
    middle: [Residual; 2],
    up: Vec<Stage>,
    out_norm: Norm,
    out: Conv,
}

impl Unet {
    pub(super) fn new(weights: &Weights, config: &Config) -> Result<Self> {
        let base = *config.widths.first().context("the UNet has no level")?;
        let residual = |weights: Weights, widths, resample| {
            Residual::new(&weights, widths, 4 * base, config.norm, resample)
        };
        let ExemplarConfig { queries, context_width, .. } = config.exemplars;
        let queries = (queries > 0)
            .then(|| weights.get("embeddings", (queries, context_width)))
            .transpose()?;
        let stage = |weights: &Weights, inputs, level: usize| -> Result<Stage> {
            let exemplars = || {
                ExemplarBlock::new(
                    &weights.at(1),
                    base,
                    config.norm,
                    config.exemplars,
                    queries.as_ref(),
                )
            };
            Ok(Stage {
                residual: residual(weights.at(0), (inputs, config.widths[level]), Resample::Keep)?,
                exemplars: (level == 0).then(exemplars).transpose()?,
                enlarge: None,
            })
        };

        let (inputs, outputs) = (weights.at("input_blocks"), weights.at("output_blocks"));
        let (mut down, mut skips, mut width) = (Vec::new(), vec![base], base);
        for (level, &level_width) in config.widths.iter().enumerate() {
            if level > 0 {
                let residual =
                    residual(inputs.at(skips.len()).at(0), (width, width), Resample::Halve)?;
                down.push(Stage { residual, exemplars: None, enlarge: None });
                skips.push(width);
            }
            for _ in 0..config.res_blocks {
                down.push(stage(&inputs.at(skips.len()), width, level)?);
                width = level_width;
                skips.push(width);
            }
        }
        let middle =
            |index| residual(weights.at("middle_block").at(index), (width, width), Resample::Keep);
        let middle = [middle(0)?, middle(2)?];

        let mut up = Vec::new();
        for (level, &level_width) in config.widths.iter().enumerate().rev() {
            for (index, skip) in skips.drain(level * (config.res_blocks + 1)..).rev().enumerate() {
                let weights = outputs.at(up.len());
                let mut stage = stage(&weights, width + skip, level)?;
                width = level_width;
                if level > 0 && index == config.res_blocks {
                    stage.enlarge =
                        Some(residual(weights.at(1), (width, width), Resample::Double)?);
                }
                up.push(stage);
            }
        }
        Ok(Self {
            base_width: base,
            time: [
                weights.at("time_embed.0").linear(base, 4 * base)?,
                weights.at("time_embed.2").linear(4 * base, 4 * base)?,
            ],
            input: inputs.at("0.0").conv(config.in_channels, base)?,
            down,
            middle,
            up,
            out_norm: weights.at("out.0").norm(base, config.norm, NORM_EPS)?,
            out: weights.at("out.2").conv(base, config.out_channels)?,
        })
    }

    /// The sides of `x` must halve evenly at every level.
    pub(super) fn forward(
        &self,
        x: &Tensor,
        timestep: usize,
        prompt: &mut Prompt,
    ) -> Result<Tensor> {
        let [time] = prompt.cached(|_| {
            let waves = Tensor::new(self.waves(timestep), x.device())?;
            let time = self.time[1].forward(&self.time[0].forward(&waves)?.silu()?)?;
            trace("time_embed", &time);
            Ok([time.silu()?])
        })?;

        let mut x = self.input.forward(x)?;
        trace("input_blocks.0", &x);
        let mut skips = vec![x.clone()];
        for stage in &self.down {
            x = stage.forward(&x, &time, prompt)?;
            trace(format_args!("input_blocks.{}", skips.len()), &x);
            skips.push(x.clone());
        }
        for block in &self.middle {
            x = block.forward_at(&x, &time, prompt)?;
        }
        trace("middle_block", &x);
        for (index, (stage, skip)) in self.up.iter().zip(skips.into_iter().rev()).enumerate() {
            x = stage.forward(&concat(&[x, skip], 2)?, &time, prompt)?;
            trace(format_args!("output_blocks.{index}"), &x);
        }
        self.out.forward(&self.out_norm.forward_silu(&x)?)
    }

    /// Cosines, then sines, of the timestep at falling frequencies.
    fn waves(&self, timestep: usize) -> Vec<f32> {
        let count = self.base_width / 2;
        let angles = (0..count).map(|k| timestep as f64 * 1e4f64.powf(-(k as f64) / count as f64));
        let waves = angles.clone().map(f64::cos).chain(angles.map(f64::sin));
        waves.map(|wave| wave as f32).collect()
    }
}
