//! Improves an alignment by Gauss-Newton steps, in which only what already matches has a say.

use kurbo::Affine;

use super::{Fit, edges::Edges};
use crate::health::{Homography, grid::Grid};

/// The side of the squares that are each weighed as a whole.
const CELL: usize = 4;
const MAX_STEPS: usize = 5;
/// How dearly a shear or a keystone is bought, against the evidence for a shift. Few landmarks
/// then give a rigid motion, and not a wild one.
const STIFFNESS: [f64; 8] = [1e-3, 1e-3, 1e-3, 1e-3, 0.02, 0.02, 0.004, 0.004];
/// A share of the landmarks that has left the frame counts as missing beyond this.
pub(super) const MIN_OVERLAP: f32 = 0.5;

/// One level of the reference's edges, in which its objects weigh less or nothing.
pub(super) struct Landmarks {
    pub edges: Edges,
    pub energy: Grid<f32>,
    /// 1 on the background, and less on objects.
    background: Grid<f32>,
    /// The edges' derivatives along x and y.
    slopes: [Edges; 2],
    /// For each cell, the products of the slopes: xx, xy and yy.
    curvature: [Grid<f32>; 3],
}

impl Landmarks {
    pub(super) fn new(edges: &Edges, background: Grid<f32>) -> Self {
        let [[first_x, first_y], [second_x, second_y]] = edges.0.each_ref().map(Grid::gradients);
        let slopes = [Edges([first_x, second_x]), Edges([first_y, second_y])];
        let slopes = slopes.map(|slope| slope.weighted(&background));
        let curvature =
            [(0, 0), (0, 1), (1, 1)].map(|(a, b)| slopes[a].dot(&slopes[b]).shrunk(CELL));
        let edges = edges.weighted(&background);
        Self { energy: edges.dot(&edges), edges, background, slopes, curvature }
    }

    pub(super) fn fit(&self, frame: &Edges, alignment: Homography) -> Fit {
        let (frame, covered) = frame.warped(self.edges.size(), &alignment);
        let sum = |grid: &Grid<f32>| grid.values.iter().sum::<f32>();
        let seen = self.energy.zip(&covered, |energy, is_covered| energy * f32::from(is_covered));
        let (found, visible) = (sum(&self.edges.dot(&frame)), sum(&seen));
        let shown = sum(&frame.dot(&frame).zip(&self.background, |energy, weight| energy * weight));
        let correlation = found / (visible * shown).sqrt().max(1e-3);
        // As many equal landmarks as would weigh as much as these unequal ones.
        let samples = visible * visible / sum(&seen.map(|energy| energy * energy)).max(1e-9);
        Fit {
            alignment,
            recall: found / visible.max(MIN_OVERLAP * sum(&self.energy)).max(1e-3),
            correlation,
            significance: correlation * samples.sqrt(),
        }
    }

    /// For each cell, how much of the landmarks is found, and how much the frame reaches.
    pub(super) fn agreement(&self, frame: &Edges, alignment: &Homography) -> Grid<[f32; 2]> {
        let (frame, covered) = frame.warped(self.edges.size(), alignment);
        let seen = self.energy.zip(&covered, |energy, is_covered| energy * f32::from(is_covered));
        self.edges.dot(&frame).shrunk(2).zip(&seen.shrunk(2), |found, seen| [found, seen])
    }

    pub(super) fn refine(
        &self,
        frame: &Edges,
        mut alignment: Homography,
        is_possible: impl Fn(&Homography) -> bool,
    ) -> Fit {
        for _ in 0..MAX_STEPS {
            let step =
                self.step(frame, &alignment).filter(|step| is_possible(&alignment.after(step)));
            let Some(step) = step else { break };
            alignment = alignment.after(&step);
            if step.distance(&Homography::IDENTITY) * (self.energy.width as f64) < 0.15 {
                break;
            }
        }
        self.fit(frame, alignment)
    }

    fn step(&self, frame: &Edges, alignment: &Homography) -> Option<Homography> {
        let [width, height] = self.edges.size().map(|side| side as f64);
        let frame = frame.warped(self.edges.size(), alignment).0;
        let cells = |a: &Edges, b: &Edges| a.dot(b).shrunk(CELL);
        let (found, expected, shown) =
            (cells(&self.edges, &frame), self.energy.shrunk(CELL), cells(&frame, &frame));
        let pull = self.slopes.each_ref().map(|slope| cells(slope, &frame));
        let bias = self.slopes.each_ref().map(|slope| cells(slope, &self.edges));

        // Coordinates run from the centre, in halves of the width.
        let unit = width / 2.0;
        let mut system = [[0.0; 9]; 8];
        for at in found.positions().filter(|&at| found[at] > 0.0) {
            let gain = f64::from(found[at] / (expected[at] + 1e-4));
            let weight = f64::from(found[at] * found[at] / (expected[at] * shown[at] + 1e-6));
            let x = ((at[0] as f64 + 0.5) * CELL as f64 - width / 2.0) / unit;
            let y = ((at[1] as f64 + 0.5) * CELL as f64 - height / 2.0) / unit;
            // Two shifts, zoom, roll, two shears and two keystones.
            let along_x = [1.0, 0.0, x, -y, x, y, x * x, x * y];
            let along_y = [0.0, 1.0, y, x, -y, x, x * y, y * y];
            let [xx, xy, yy] = self.curvature.each_ref().map(|grid| gain * f64::from(grid[at]));
            let [push_x, push_y] =
                [0, 1].map(|axis| gain * f64::from(bias[axis][at]) - f64::from(pull[axis][at]));
            for (row, (a, b)) in system.iter_mut().zip(along_x.iter().zip(along_y)) {
                for (entry, (c, d)) in row.iter_mut().zip(along_x.iter().zip(along_y)) {
                    *entry += weight * (a * (xx * c + xy * d) + b * (xy * c + yy * d));
                }
                row[8] += weight * (a * push_x + b * push_y);
            }
        }
        let evidence = system[0][0] + system[1][1];
        for (index, stiffness) in STIFFNESS.iter().enumerate() {
            system[index][index] += stiffness * evidence;
        }
        let [dx, dy, zoom, roll, stretch, shear, pan, tilt] =
            solve(system)?.map(|cells| cells / unit);
        let step = Homography([
            [1.0 + zoom + stretch, shear - roll, dx],
            [shear + roll, 1.0 + zoom - stretch, dy],
            [-pan, -tilt, 1.0],
        ]);
        let centred =
            Affine::scale_non_uniform(2.0, height / unit) * Affine::translate((-0.5, -0.5));
        Some(Homography::from(centred.inverse()).after(&step).after(&centred.into()))
    }
}

/// Gauss-Jordan elimination of a positive definite system, whose last column is the right side.
fn solve(mut system: [[f64; 9]; 8]) -> Option<[f64; 8]> {
    for index in 0..8 {
        let pivot = Some(system[index][index]).filter(|&pivot| pivot > 1e-12)?;
        let unit_row = system[index].map(|entry| entry / pivot);
        for row in &mut system {
            let factor = row[index];
            row.iter_mut().zip(unit_row).for_each(|(entry, unit)| *entry -= factor * unit);
        }
        system[index] = unit_row;
    }
    Some(system.map(|row| row[8]))
}
