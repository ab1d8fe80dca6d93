//! CoDi's noise schedule, which ends with no signal at all, and the way back along it.

use std::{
    fmt,
    str::FromStr,
    sync::{Arc, LazyLock},
};

use candle_core::{Context, DType, Result, Shape, Tensor};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use crate::{Error, kernels::ConstantCache, layers::trace};

const TIMESTEPS: usize = 1000;
pub(crate) const MAX_STEPS: u32 = TIMESTEPS as u32;

/// The signal's share of the latent's variance at each timestep: ᾱ.
static SIGNAL_SHARES: LazyLock<Vec<f64>> = LazyLock::new(|| {
    let (low, high) = (0.0001f64.sqrt(), 0.02f64.sqrt());
    let betas =
        (0..TIMESTEPS).map(|t| (low + (high - low) * t as f64 / (TIMESTEPS - 1) as f64).powi(2));
    let roots = betas.scan(1.0, |share: &mut f64, beta| {
        *share *= 1.0 - beta;
        Some(share.sqrt())
    });
    let roots: Vec<f64> = roots.collect();
    let (first, last) = (roots[0], roots[TIMESTEPS - 1]);
    roots.iter().map(|root| ((root - last) * first / (first - last)).powi(2)).collect()
});

/// How each denoising step leads to the next. It parses from and prints as `ddpm` or `ddim`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sampler {
    /// With fresh noise at every step, as in the paper.
    #[default]
    Ddpm,
    /// With no noise but the first.
    Ddim,
}

impl FromStr for Sampler {
    type Err = Error;

    fn from_str(text: &str) -> crate::Result<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "ddpm" => Ok(Self::Ddpm),
            "ddim" => Ok(Self::Ddim),
            _ => Err(Error::invalid("sampler", text, "expected ddpm or ddim")),
        }
    }
}

impl fmt::Display for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Ddpm => "ddpm",
            Self::Ddim => "ddim",
        })
    }
}

/// What a network makes of a noisy latent.
pub(super) struct Estimate {
    pub clean: Tensor,
    pub spread: Spread,
}

/// How widely the next latent is drawn.
pub(super) enum Spread {
    /// The variance of the clean latent. Leaving it out would lose objects.
    Variance(Tensor),
    /// From -1 for the least variance that the schedule allows, to 1 for the most.
    Learnt(Tensor),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sampling {
    pub steps: u32,
    pub sampler: Sampler,
    pub seed: u64,
}

/// The noise of every step. It is drawn on the host, so that a seed means the same on every device,
/// and kept for as long as the latent keeps its shape.
pub(super) struct Noise {
    sampling: Sampling,
    draws: ConstantCache<Shape, Tensor, 1>,
}

impl Noise {
    pub(super) fn new(sampling: Sampling) -> Self {
        Self { sampling, draws: ConstantCache::default() }
    }

    /// With `draws`, (draws, rows, columns, channels), in place of the seed's.
    #[cfg(test)]
    pub(super) fn given(sampling: Sampling, draws: &Tensor) -> Result<Self> {
        let noise = Self::new(sampling);
        noise.draws.get(draws.dims()[1..].into(), || Ok(draws.clone()))?;
        Ok(noise)
    }

    fn draws(&self, latent: Shape, device: &candle_core::Device) -> Result<Arc<Tensor>> {
        let Sampling { steps, sampler, seed } = self.sampling;
        let draws = if sampler == Sampler::Ddpm { steps as usize } else { 1 };
        let shape = Shape::from([&[draws], latent.dims()].concat());
        if steps == 1 {
            // A network that takes one step gives the noise no weight.
            return Tensor::zeros(shape, DType::F32, device).map(Arc::new);
        }
        self.draws.get(latent, || {
            let values = ChaCha8Rng::seed_from_u64(seed).sample_iter::<f32, _>(StandardNormal);
            Tensor::from_vec(values.take(shape.elem_count()).collect(), shape, device)
        })
    }

    /// From pure noise to the last step's estimate of the clean latent, which has the cells of
    /// `condition` and so many `channels`.
    pub(super) fn denoise(
        &self,
        condition: &Tensor,
        channels: usize,
        mut denoise: impl FnMut(&Tensor, Step) -> Result<Estimate>,
    ) -> Result<Tensor> {
        let (rows, columns, _) = condition.dims3()?;
        let noise = self.draws((rows, columns, channels).into(), condition.device())?;
        let mut latent = noise.get(0)?;
        let mut schedule = schedule(self.sampling.steps).into_iter().enumerate();
        let (_, mut step) = schedule.next().context("sampling takes at least one step")?;
        loop {
            let estimate = denoise(&latent, step)?;
            trace(format_args!("clean.{}", step.timestep), &estimate.clean);
            let Some((draw, earlier)) = schedule.next() else { return Ok(estimate.clean) };
            latent = match self.sampling.sampler {
                Sampler::Ddpm => Posterior::between(step, earlier).sample(
                    &latent,
                    &estimate,
                    &noise.get(draw)?,
                )?,
                Sampler::Ddim => {
                    // The noise that the estimate implies is kept, at the earlier step's level.
                    let kept = ((1.0 - earlier.signal_share) / (1.0 - step.signal_share)).sqrt();
                    let clean_factor =
                        earlier.signal_share.sqrt() - kept * step.signal_share.sqrt();
                    ((estimate.clean * clean_factor)? + (latent * kept)?)?
                }
            };
            trace(format_args!("latent.{}", step.timestep), &latent);
            step = earlier;
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub timestep: usize,
    pub signal_share: f64,
}

/// Evenly spaced steps from pure noise down. A single step is the first alone.
pub(super) fn schedule(steps: u32) -> Vec<Step> {
    let last = (TIMESTEPS - 1) as f64;
    let (start, gap) = if steps > 1 { (0.0, last / f64::from(steps - 1)) } else { (last, 0.0) };
    // Repeated addition, as in the paper's code: multiplying rounds some steps the other way.
    let positions = std::iter::successors(Some(start), |position| Some(position + gap));
    let timesteps =
        positions.take(steps as usize).map(|position| position.round_ties_even() as usize);
    let mut schedule: Vec<Step> = timesteps
        .map(|timestep| Step { timestep, signal_share: SIGNAL_SHARES[timestep] })
        .collect();
    schedule.reverse();
    schedule
}

/// The latent at an earlier step, given the present and the clean one, is normal with this
/// variance and a mean of `clean_factor × clean + latent_factor × latent`.
pub(super) struct Posterior {
    pub clean_factor: f64,
    pub latent_factor: f64,
    pub variance: f64,
    /// The variance that the step adds on the way forward.
    pub beta: f64,
}

impl Posterior {
    pub(super) fn between(now: Step, earlier: Step) -> Self {
        let beta = 1.0 - now.signal_share / earlier.signal_share;
        let noise_ratio = (1.0 - earlier.signal_share) / (1.0 - now.signal_share);
        Self {
            clean_factor: beta * earlier.signal_share.sqrt() / (1.0 - now.signal_share),
            latent_factor: noise_ratio * (1.0 - beta).sqrt(),
            variance: beta * noise_ratio,
            beta,
        }
    }

    fn sample(&self, latent: &Tensor, estimate: &Estimate, noise: &Tensor) -> Result<Tensor> {
        let variance = match &estimate.spread {
            Spread::Variance(clean) => clean.affine(self.clean_factor.powi(2), self.variance)?,
            Spread::Learnt(control) => {
                let (min, max) = (self.variance.ln(), self.beta.ln());
                control.affine((max - min) / 2.0, (max + min) / 2.0)?.exp()?
            }
        };
        ((&estimate.clean * self.clean_factor)? + (latent * self.latent_factor)?)?
            + (variance.sqrt()? * noise)?
    }
}
