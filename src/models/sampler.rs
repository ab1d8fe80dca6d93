//! CoDi's noise schedule, which ends with no signal at all, and the way back along it.

use std::sync::LazyLock;

use candle_core::{Device, Result, Shape, Tensor};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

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

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sampling {
    pub steps: u32,
    pub seed: u64,
}

impl Sampling {
    /// Standard normal noise, drawn on the host so that a seed means the same on every device.
    pub(super) fn noise(self, device: &Device) -> impl FnMut(Shape) -> Result<Tensor> {
        let mut generator = ChaCha8Rng::seed_from_u64(self.seed);
        move |shape| {
            let values = (&mut generator).sample_iter::<f32, _>(rand_distr::StandardNormal);
            Tensor::from_vec(values.take(shape.elem_count()).collect(), shape, device)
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
}

impl Posterior {
    pub(super) fn between(now: Step, earlier: Step) -> Self {
        let beta = 1.0 - now.signal_share / earlier.signal_share;
        let noise_ratio = (1.0 - earlier.signal_share) / (1.0 - now.signal_share);
        Self {
            clean_factor: beta * earlier.signal_share.sqrt() / (1.0 - now.signal_share),
            latent_factor: noise_ratio * (1.0 - beta).sqrt(),
            variance: beta * noise_ratio,
        }
    }

    /// `doubt` is the variance of the estimate `clean`. Leaving it out would lose objects.
    pub(super) fn sample(
        &self,
        latent: &Tensor,
        clean: &Tensor,
        doubt: &Tensor,
        noise: &Tensor,
    ) -> Result<Tensor> {
        let deviation = doubt.affine(self.clean_factor.powi(2), self.variance)?.sqrt()?;
        ((clean * self.clean_factor)? + (latent * self.latent_factor)?)? + (deviation * noise)?
    }
}
