//! The directions of a picture's edges. They outlast night, fog and infrared, where levels do not.

use crate::{
    Result,
    frame::Luma,
    health::{
        Homography,
        grid::{Grid, quantile},
    },
};

/// The pixels of the copy whose edges are taken.
const AREA: f64 = 320.0 * 180.0;
/// Each level has half the sides of the one before, and the first half the copy's.
pub(super) const LEVELS: usize = 3;

/// The cosine and the sine of twice the gradient's angle, so that a light line on dark ground equals
/// a dark one on light. A clear edge has unit length whatever its contrast.
#[derive(Clone)]
pub(super) struct Edges(pub [Grid<f32>; 2]);

/// The finest first, each less its neighbourhood's mean so that unrelated pictures do not correlate.
pub(super) type Pyramid = [Edges; LEVELS];

/// For a picture that is shown `aspect` times as wide as high, before any smoothing.
pub(super) fn directions(luma: &Luma, aspect: f64) -> Result<Edges> {
    let step = (1 << LEVELS) as f64;
    let size = [AREA * aspect, AREA / aspect]
        .map(|square| ((square.sqrt() / step).round().clamp(4.0, 160.0) * step) as u32);
    let copy =
        Grid { width: size[0] as usize, height: size[1] as usize, values: luma.resized(size)? };
    let [along_x, along_y] = copy.gradients();
    let energy = along_x.zip(&along_y, |x, y| x * x + y * y);
    let level = |share| quantile(energy.values.iter().copied().step_by(7), share);
    // Weaker gradients than this are noise, or shading.
    let floor = (2.0 * level(0.5)).max(0.02 * level(0.98)).max(0.5);
    Ok(Edges([
        along_x.zip(&along_y, |x, y| (x * x - y * y) / (x * x + y * y + floor)),
        along_x.zip(&along_y, |x, y| 2.0 * x * y / (x * x + y * y + floor)),
    ]))
}

impl Edges {
    /// From [`directions`].
    pub(super) fn pyramid(&self) -> Pyramid {
        let mut channels = self.0.each_ref().map(|channel| channel.shrunk(2));
        std::array::from_fn(|level| {
            if level > 0 {
                channels = channels.each_ref().map(|channel| channel.shrunk(2));
            }
            Edges(channels.each_ref().map(|channel| {
                softened(channel).zip(&channel.blurred(5 - level), |near, around| near - around)
            }))
        })
    }

    /// From [`directions`]: the pyramid's finest level, but with each neighbourhood's mean left in.
    pub(super) fn outlines(&self) -> Self {
        Self(self.0.each_ref().map(|channel| softened(&channel.shrunk(2))))
    }

    pub(super) fn size(&self) -> [usize; 2] {
        self.0[0].size()
    }

    /// These edges on a grid of `size`, and where they reach. `to_here` maps that grid onto this.
    pub(super) fn warped(&self, size: [usize; 2], to_here: &Homography) -> (Self, Grid<bool>) {
        let mut channels = [(); 2].map(|()| Grid::filled(size, 0.0));
        let mut covered = Grid::filled(size, false);
        let [width, height] = self.size().map(|side| side as f64);
        for at in covered.positions() {
            let point = to_here.apply(covered.centre(at));
            if (0.0..1.0).contains(&point.x) && (0.0..1.0).contains(&point.y) {
                covered[at] = true;
                for (warped, source) in channels.iter_mut().zip(&self.0) {
                    warped[at] = source.sample((point.x * width) as f32, (point.y * height) as f32);
                }
            }
        }
        (Self(channels), covered)
    }

    pub(super) fn weighted(&self, weights: &Grid<f32>) -> Self {
        Self(self.0.each_ref().map(|channel| channel.zip(weights, |value, weight| value * weight)))
    }

    pub(super) fn dot(&self, other: &Self) -> Grid<f32> {
        let [first, second] = [0, 1].map(|index| self.0[index].zip(&other.0[index], |a, b| a * b));
        first.zip(&second, |a, b| a + b)
    }
}

fn softened(channel: &Grid<f32>) -> Grid<f32> {
    channel.zip(&channel.blurred(1), |sharp, soft| 0.4 * sharp + 0.6 * soft)
}
