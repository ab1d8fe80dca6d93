//! How much a picture shows in each cell of the reference's view.

use super::grid::{Grid, quantile};

/// Added to a level before contrast is taken against it: near black, a sensor has only noise.
pub(super) const DARK_LEVEL: f32 = 35.0;
/// The variance, in square pixels, of the blur between the fine and the coarse scale.
const SCALE_GAP: f32 = 4.0 / 3.0;
/// White noise has about 17 times the energy at the fine scale, and a sharp edge about 2.5 times.
const MIN_NOISE_RATIO: f32 = 9.0;

/// One value for each cell.
pub(super) struct Detail {
    pub level: Grid<f32>,
    /// The mean squared gradient, before and after a blur.
    fine: Grid<f32>,
    coarse: Grid<f32>,
    /// The same two, as the products xx, xy and yy of the gradient's components.
    tensors: [[Grid<f32>; 3]; 2],
    /// The mean squared second derivative along rows and along columns.
    pub curvature: Grid<[f32; 2]>,
    /// What noise adds to each of them.
    noise: [f32; 2],
    /// The coarse gradient as a share of the level, less noise. Dimmer light leaves it as it is,
    /// while fog and glare lower it.
    pub contrast: Grid<f32>,
}

impl Detail {
    pub(super) fn new(luma: &Grid<f32>, cell: usize) -> Self {
        let tensor = |luma: &Grid<f32>| {
            let gradients = luma.gradients();
            [(0, 0), (0, 1), (1, 1)]
                .map(|(a, b)| gradients[a].zip(&gradients[b], |a, b| a * b).shrunk(cell))
        };
        let (level, smooth) = (luma.shrunk(cell), luma.blurred(1));
        let tensors = [tensor(luma), tensor(&smooth.blurred(1))];
        let [fine, coarse] = tensors.each_ref().map(|[xx, _, yy]| xx.zip(yy, |xx, yy| xx + yy));
        let [across, down] =
            smooth.curvatures().map(|grid| grid.map(|value| value * value).shrunk(cell));
        let curvature = across.zip(&down, |across, down| [across, down]);
        // The plainest cells hold only noise, unless their spectrum says that it is texture.
        let plainest = |grid: &Grid<f32>| 1.3 * quantile(grid.values.iter().copied(), 0.15);
        let fine_noise = plainest(&fine);
        let noise = [fine_noise, plainest(&coarse).min(fine_noise / MIN_NOISE_RATIO)];
        let contrast = coarse.zip(&level, |energy, level| {
            (energy - noise[1]).max(0.0).sqrt() / (level + DARK_LEVEL)
        });
        Self { level, fine, coarse, tensors, curvature, noise, contrast }
    }

    /// As [`Self::contrast`] at the fine and at the coarse scale, with noise left in.
    pub(super) fn roughness(&self, at: [usize; 2]) -> [f32; 2] {
        [&self.fine, &self.coarse].map(|energy| energy[at].sqrt() / (self.level[at] + DARK_LEVEL))
    }

    /// The fine energy of some cells over their coarse energy: higher for lines than for outlines.
    pub(super) fn fineness(&self, cells: impl Iterator<Item = [usize; 2]>) -> f32 {
        let signal = |at| {
            (self.fine[at] - self.noise[0]).max(0.0) / (self.coarse[at] - self.noise[1]).max(1e-3)
        };
        quantile(cells.map(signal), 0.5)
    }

    /// The variance of the edges' blur within `radius` cells, in square pixels. A step that is
    /// blurred by σ has an energy in proportion to 1/σ, which two scales solve for.
    pub(super) fn blur(&self, radius: usize, included: &Grid<bool>) -> Grid<f32> {
        self.blur_of([&self.fine, &self.coarse], 1.0, radius, included)
    }

    /// The same, for the edges that lie across a direction.
    pub(super) fn blur_along(
        &self,
        radians: f32,
        radius: usize,
        included: &Grid<bool>,
    ) -> Grid<f32> {
        let (sin, cos) = radians.sin_cos();
        let energies = self.tensors.each_ref().map(|[xx, xy, yy]| {
            Grid::from_fn(xx.size(), |at| {
                cos * cos * xx[at] + 2.0 * sin * cos * xy[at] + sin * sin * yy[at]
            })
        });
        self.blur_of(energies.each_ref(), 0.5, radius, included)
    }

    /// The fine and the coarse energy hold `noise_share` of the noise.
    fn blur_of(
        &self,
        energies: [&Grid<f32>; 2],
        noise_share: f32,
        radius: usize,
        included: &Grid<bool>,
    ) -> Grid<f32> {
        let noise = self.noise.map(|noise| noise_share * noise);
        let has_edge =
            energies[1].zip(included, |energy, is_included| is_included && energy > 3.0 * noise[1]);
        let [fine, coarse] = [0, 1].map(|scale| {
            let signal =
                |energy: f32, has_edge| f32::from(has_edge) * (energy - noise[scale]).max(0.0);
            energies[scale].zip(&has_edge, signal).blurred(radius)
        });
        fine.zip(&coarse, |fine, coarse| {
            SCALE_GAP / (((fine + 1e-3) / (coarse + 1e-4)).powi(2) - 1.0).max(0.05)
        })
    }
}
