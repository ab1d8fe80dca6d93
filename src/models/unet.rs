//! CoDi's denoising UNet, with the paper's tensor names.

use candle_core::{Context, Result, Tensor};

use crate::{
    kernels::{Conv3x3, Linear, Norm, Over},
    layers::{ExemplarBlock, ExemplarConfig, Prompt, Resample, Residual, Weights},
};

const NORM_EPS: f32 = 1e-5;

#[derive(Clone, Debug, serde::Deserialize)]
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

struct Stage {
    residual: Residual,
    exemplars: Option<ExemplarBlock>,
    enlarge: Option<Residual>,
}

impl Stage {
    fn forward(&self, x: &Tensor, time: &Tensor, prompt: &mut Prompt) -> Result<Tensor> {
        let mut x = self.residual.forward(x, time)?;
        if let Some(block) = &self.exemplars {
            x = block.forward(&x, prompt)?;
        }
        match &self.enlarge {
            Some(block) => block.forward(&x, time),
            None => Ok(x),
        }
    }
}

pub(super) struct Unet {
    base_width: usize,
    time: [Linear; 2],
    input: Conv3x3,
    down: Vec<Stage>,
    middle: [Residual; 2],
    up: Vec<Stage>,
    out_norm: Norm,
    out: Conv3x3,
}

impl Unet {
    pub(super) fn new(weights: &Weights, config: &Config) -> Result<Self> {
        let base = *config.widths.first().context("the UNet has no level")?;
        let residual = |weights: Weights, widths, resample| {
            Residual::new(&weights, widths, 4 * base, config.norm, resample)
        };
        let stage = |weights: &Weights, inputs, level: usize| -> Result<Stage> {
            let exemplars =
                || ExemplarBlock::new(&weights.at(1), base, config.norm, config.exemplars);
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
        let waves = Tensor::new(self.waves(timestep), x.device())?;
        let time = self.time[1].forward(&self.time[0].forward(&waves)?.silu()?)?.silu()?;

        let mut x = self.input.forward(x)?;
        let mut skips = vec![x.clone()];
        for stage in &self.down {
            x = stage.forward(&x, &time, prompt)?;
            skips.push(x.clone());
        }
        for block in &self.middle {
            x = block.forward(&x, &time)?;
        }
        for (stage, skip) in self.up.iter().zip(skips.into_iter().rev()) {
            x = stage.forward(&Tensor::cat(&[x, skip], 2)?, &time, prompt)?;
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
