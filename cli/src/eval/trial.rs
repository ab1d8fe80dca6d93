//! Counts samples with one number of exemplars and one seed.

use std::path::PathBuf;

use anyhow::Result;
use codi::{Boxes, CountOptions, Counter, Exemplars, Model, Picture, Rect};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{metrics::Outcome, sets::Sample};

pub struct Trial<'a> {
    model: &'a Model,
    options: CountOptions,
    shots: usize,
    noise: f64,
    generator: ChaCha8Rng,
    /// The frames of one camera share their exemplars, which are pinned once.
    last: Option<((PathBuf, Boxes), Counter)>,
}

impl<'a> Trial<'a> {
    pub fn new(model: &'a Model, options: CountOptions, shots: usize, noise: f64) -> Self {
        Self {
            model,
            generator: ChaCha8Rng::seed_from_u64(options.seed),
            options,
            shots,
            noise,
            last: None,
        }
    }

    pub fn count(&mut self, sample: &Sample) -> Result<Outcome> {
        let picture = sample.picture()?;
        let chosen = sample.exemplars.iter().take(self.shots);
        let boxes =
            Boxes::new(chosen.map(|&rect| jittered(rect, self.noise, &mut self.generator)))?;
        let exemplar_image = sample.exemplar_image.as_ref().filter(|_| self.shots > 0);
        let key = (exemplar_image.unwrap_or(&sample.image).clone(), boxes.clone());
        let counter = match self.last.take() {
            Some((last, counter)) if last == key => counter,
            _ if self.shots == 0 => Counter::new(self.model, Exemplars::none(), &self.options)?,
            _ => {
                let reference =
                    exemplar_image.map_or_else(|| Ok(picture.clone()), Picture::open)?;
                let slots = if sample.pads_exemplars { self.shots } else { 0 };
                Counter::new(
                    self.model,
                    Exemplars::on(boxes, reference)?.padded_to(slots),
                    &self.options,
                )?
            }
        };
        let tally = match self.last.insert((key, counter)).1.count(&picture) {
            // Exemplars that hold no object find nothing, and the other samples are still scored.
            Err(codi::Error::Invalid { name: "exemplars", .. }) => codi::Tally::default(),
            tally => tally?,
        };
        Ok(Outcome::new(sample, &tally))
    }
}

/// Each side moves by up to `share` of the box, and a box that had area keeps some.
fn jittered(rect: Rect, share: f64, generator: &mut impl Rng) -> Rect {
    let mut span = |start: f64, length: f64| {
        let [before, after] = [(); 2].map(|()| length * generator.random_range(-share..=share));
        (start + before, (length + after - before).max(length.min(1.0)))
    };
    let ((x, width), (y, height)) = (span(rect.x, rect.width), span(rect.y, rect.height));
    Rect { x, y, width, height }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_stays_within_its_share() {
        let (rect, mut generator) =
            (Rect { x: 5.0, y: 9.0, width: 100.0, height: 10.0 }, ChaCha8Rng::seed_from_u64(0));
        assert_eq!(jittered(rect, 0.0, &mut generator), rect);
        for _ in 0..100 {
            let Rect { x, y, width, height } = jittered(rect, 0.1, &mut generator);
            assert!((x - 5.0).abs().max((x + width - 105.0).abs()) <= 10.0 && x != 5.0);
            assert!((y - 9.0).abs().max((y + height - 19.0).abs()) <= 1.0);
        }
    }
}
