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
        let energy = |luma: &Grid<f32>| {
            let [along_x, along_y] = luma.gradients();
            along_x.zip(&along_y, |x, y| x * x + y * y).shrunk(cell)
        };
        let smooth = luma.blurred(1);
        let (level, fine, coarse) = (luma.shrunk(cell), energy(luma), energy(&smooth.blurred(1)));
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
        Self { level, fine, coarse, curvature, noise, contrast }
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
        let has_edge = self
            .coarse
            .zip(included, |energy, is_included| is_included && energy > 3.0 * self.noise[1]);
        let signal = |grid: &Grid<f32>, noise: f32| {
            grid.zip(&has_edge, |energy, has_edge| f32::from(has_edge) * (energy - noise).max(0.0))
                .blurred(radius)
        };
        signal(&self.fine, self.noise[0])
            .zip(&signal(&self.coarse, self.noise[1]), |fine, coarse| {
                SCALE_GAP / (((fine + 1e-3) / (coarse + 1e-4)).powi(2) - 1.0).max(0.05)
            })
    }
}
