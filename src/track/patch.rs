//! An object's look, and how it is found again in another frame: Lucas-Kanade for its position and
//! scale, after a coarse search by normalised cross-correlation where that is needed.

use std::array;

use kurbo::{Size, Vec2};

use super::{Pose, pyramid::Pyramid};

/// A patch has this many cells a side, whatever the object's size and shape.
const SIDE: usize = 16;
const CELLS: usize = SIDE * SIDE;
/// It is this much larger than the box, so that a plain object has its outline in it.
pub(super) const MARGIN: f64 = 1.1;
/// A cell's side, in object sizes.
pub(super) const CELL: f64 = MARGIN / SIDE as f64;
/// Added to each variance, in squared levels, so that noise on a plain patch is no difference.
const NOISE: f32 = 4.0;
/// The share of a patch's weight that must be in the frame.
const MIN_VISIBLE: f32 = 0.3;
const MAX_ITERATIONS: usize = 6;
/// In cells: a smaller update ends the iterations, and a larger one is cut down.
const MIN_UPDATE: f64 = 0.03;
const MAX_UPDATE: f64 = 2.0;
/// Of one update to the scale.
const MAX_ZOOM: f64 = 0.04;
/// The search compares cells of twice the size, up to this many to each side.
const REACH: usize = 6;
const COARSE_SIDE: usize = SIDE / 2;
const AREA_SIDE: usize = COARSE_SIDE + 2 * REACH;
/// What a place loses in similarity for each object size from where the object was expected.
pub(super) const DISTANCE_PENALTY: f32 = 0.3;

type Cells = [f32; CELLS];

/// Each cell's place from the centre, in cells.
const COLUMNS: Cells = places(1);
const ROWS: Cells = places(SIDE);
/// The middle of a box is the likeliest to be on the object.
const WINDOW: Cells = {
    let (mut window, mut cell, edge) = ([0.0; CELLS], 0, (CELLS / 4) as f32);
    while cell < CELLS {
        let (x, y) = (COLUMNS[cell], ROWS[cell]);
        window[cell] = (1.0 - x * x / edge) * (1.0 - y * y / edge);
        cell += 1;
    }
    window
};

const fn places(pitch: usize) -> Cells {
    let (mut places, mut cell) = ([0.0; CELLS], 0);
    while cell < CELLS {
        places[cell] = (cell / pitch % SIDE) as f32 - (SIDE - 1) as f32 / 2.0;
        cell += 1;
    }
    places
}

/// Where a patch was found.
#[derive(Clone, Copy)]
pub(super) struct Fit {
    pub pose: Pose,
    /// The normalised cross-correlation, up to 1.
    pub similarity: f32,
}

pub(super) struct Patch {
    levels: Cells,
    /// The window, and 0 outside the frame.
    weights: Cells,
}

impl Patch {
    pub(super) fn new(frame: &Pyramid, pose: Pose) -> Self {
        let (levels, [columns, rows]) = sample::<SIDE>(frame, pose, CELL);
        let mut patch = Self { levels: [0.0; CELLS], weights: WINDOW };
        patch.levels.copy_from_slice(levels.as_flattened());
        for (weights, row) in patch.weights.as_chunks_mut::<SIDE>().0.iter_mut().zip(rows) {
            weights.iter_mut().zip(columns).for_each(|(weight, column)| *weight *= row * column);
        }
        patch
    }

    /// How like this the frame is at `pose`. A loss or a gain of contrast counts against it.
    pub(super) fn likeness(&self, frame: &Pyramid, pose: Pose) -> f32 {
        Comparison::new(self, &Self::new(frame, pose)).map_or(0.0, |comparison| {
            let [a, b] = comparison.deviations;
            comparison.similarity * (2.0 * a * b / (a * a + b * b)).sqrt()
        })
    }

    /// The best fit within a few cells of `pose`.
    pub(super) fn align(&self, frame: &Pyramid, mut pose: Pose) -> Fit {
        let (mut similarity, mut gradients) = (0.0, None);
        for _ in 0..MAX_ITERATIONS {
            let seen = Self::new(frame, pose);
            let Some(comparison) = Comparison::new(self, &seen) else {
                return Fit { pose, similarity: 0.0 };
            };
            similarity = comparison.similarity;
            let gradients = gradients.get_or_insert_with(|| self.gradients());
            let [x, y, zoom] = comparison.update(self, &seen, gradients);
            let shift = Vec2::new(x, y);
            let cut = shift * (MAX_UPDATE / shift.length().max(MAX_UPDATE));
            pose = pose.moved(-in_frame(cut, pose.size));
            pose.size *= 1.0 - zoom.clamp(-MAX_ZOOM, MAX_ZOOM);
            if shift.length() < MIN_UPDATE {
                break;
            }
        }
        Fit { pose, similarity }
    }

    /// The best fit within about 0.8 object sizes of `pose`.
    pub(super) fn search(&self, frame: &Pyramid, pose: Pose) -> Fit {
        const COARSE: usize = COARSE_SIDE * COARSE_SIDE;
        let coarse = |cells: &Cells| -> [f32; COARSE] {
            array::from_fn(|cell| {
                let first = cell / COARSE_SIDE * 2 * SIDE + cell % COARSE_SIDE * 2;
                [0, 1, SIDE, SIDE + 1].iter().map(|next| cells[first + next]).sum::<f32>() / 4.0
            })
        };
        let (levels, weights) = (coarse(&self.levels), coarse(&self.weights));
        let total = sum::<COARSE>(|cell| weights[cell]).max(f32::EPSILON);
        let mean = sum::<COARSE>(|cell| weights[cell] * levels[cell]) / total;
        let centred: [f32; COARSE] = array::from_fn(|cell| weights[cell] * (levels[cell] - mean));
        let variance = sum::<COARSE>(|cell| centred[cell] * levels[cell]) / total + NOISE;

        let (area, _) = sample::<AREA_SIDE>(frame, pose, 2.0 * CELL);
        let (mut best, mut seen) = ((f32::MIN, Vec2::ZERO), [0.0; COARSE]);
        for (top, left) in (0..=2 * REACH).flat_map(|y| (0..=2 * REACH).map(move |x| (y, x))) {
            for (row, source) in seen.as_chunks_mut::<COARSE_SIDE>().0.iter_mut().zip(&area[top..])
            {
                row.copy_from_slice(&source[left..left + COARSE_SIDE]);
            }
            let seen_mean = sum::<COARSE>(|cell| weights[cell] * seen[cell]) / total;
            let square = sum::<COARSE>(|cell| weights[cell] * seen[cell] * seen[cell]) / total;
            let covariance = sum::<COARSE>(|cell| centred[cell] * seen[cell]) / total;
            let similarity =
                covariance / (variance * (square - seen_mean * seen_mean + NOISE)).sqrt();
            let shift = 2.0 * (Vec2::new(left as f64, top as f64) - Vec2::splat(REACH as f64));
            let score = similarity - DISTANCE_PENALTY * (shift.length() * CELL) as f32;
            if score > best.0 {
                best = (score, shift);
            }
        }
        self.align(frame, pose.moved(in_frame(best.1, pose.size)))
    }

    /// How the levels change with a shift across, a shift down, and the scale.
    fn gradients(&self) -> [Cells; 3] {
        let [mut across, mut down] = [[0.0; CELLS]; 2];
        for row in 1..SIDE - 1 {
            for cell in row * SIDE + 1..(row + 1) * SIDE - 1 {
                across[cell] = (self.levels[cell + 1] - self.levels[cell - 1]) / 2.0;
                down[cell] = (self.levels[cell + SIDE] - self.levels[cell - SIDE]) / 2.0;
            }
        }
        let zoom = array::from_fn(|cell| across[cell] * COLUMNS[cell] + down[cell] * ROWS[cell]);
        [across, down, zoom]
    }
}

/// Of two patches, over the cells that both have.
struct Comparison {
    weights: Cells,
    total: f32,
    means: [f32; 2],
    deviations: [f32; 2],
    similarity: f32,
}

impl Comparison {
    fn new(a: &Patch, b: &Patch) -> Option<Self> {
        let weights: Cells = array::from_fn(|cell| a.weights[cell].min(b.weights[cell]));
        let total = sum::<CELLS>(|cell| weights[cell]);
        if total < MIN_VISIBLE * sum::<CELLS>(|cell| WINDOW[cell]) {
            return None;
        }
        let means =
            [a, b].map(|patch| sum::<CELLS>(|cell| weights[cell] * patch.levels[cell]) / total);
        let moment = |a: &Patch, mean_a: f32, b: &Patch, mean_b: f32| {
            let product = |cell: usize| (a.levels[cell] - mean_a) * (b.levels[cell] - mean_b);
            sum::<CELLS>(|cell| weights[cell] * product(cell)) / total + NOISE
        };
        let deviations = [(a, means[0]), (b, means[1])]
            .map(|(patch, mean)| moment(patch, mean, patch, mean).sqrt());
        let similarity = moment(a, means[0], b, means[1]) / (deviations[0] * deviations[1]);
        Some(Self { weights, total, means, deviations, similarity })
    }

    /// One Gauss-Newton step: how far `seen` is shifted from `template`, in cells, and scaled.
    /// Cells that differ far more than most, such as background or an occluder, count for little.
    fn update(&self, template: &Patch, seen: &Patch, gradients: &[Cells; 3]) -> [f64; 3] {
        let gain = self.deviations[0] / self.deviations[1];
        let residuals: Cells = array::from_fn(|cell| {
            (seen.levels[cell] - self.means[1]) * gain - (template.levels[cell] - self.means[0])
        });
        let spread = 4.0 * (1.0 - self.similarity) * self.deviations[0].powi(2) + NOISE;
        let weights: Cells = array::from_fn(|cell| {
            self.weights[cell] * spread / (spread + residuals[cell] * residuals[cell])
        });
        let dot = |a: &Cells, b: &Cells| f64::from(sum::<CELLS>(|c| weights[c] * a[c] * b[c]));
        let [x, y, zoom] = gradients;
        // Damping keeps a plain patch, or one with a single edge, from sliding.
        let [xx, yy, zz] = [x, y, zoom].map(|gradient| dot(gradient, gradient));
        let damping = 0.01 * (xx + yy) + f64::from(0.1 * NOISE * self.total);
        let (xx, yy, zz) = (xx + damping, yy + damping, 1.2 * zz + CELLS as f64 * damping);
        let (xy, xz, yz) = (dot(x, y), dot(x, zoom), dot(y, zoom));
        let adjugate = [
            [yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy],
            [xz * yz - xy * zz, xx * zz - xz * xz, xy * xz - xx * yz],
            [xy * yz - xz * yy, xy * xz - xx * yz, xx * yy - xy * xy],
        ];
        let determinant = xx * adjugate[0][0] + xy * adjugate[0][1] + xz * adjugate[0][2];
        let [a, b, c] = [x, y, zoom].map(|gradient| dot(gradient, &residuals));
        adjugate.map(|row| (row[0] * a + row[1] * b + row[2] * c) / determinant)
    }
}

/// From cells to fractions of the frame's sides.
fn in_frame(cells: Vec2, size: Size) -> Vec2 {
    Vec2::new(cells.x * size.width, cells.y * size.height) * CELL
}

/// In eight lanes, so that it vectorises.
#[inline(always)]
fn sum<const N: usize>(term: impl Fn(usize) -> f32) -> f32 {
    let mut lanes = [0.0; 8];
    for chunk in 0..N / 8 {
        for (lane, total) in lanes.iter_mut().enumerate() {
            *total += term(8 * chunk + lane);
        }
    }
    lanes.iter().sum()
}

/// A square of bilinear samples about `pose`, `pitch` object sizes apart, with mid-grey at 0. Also
/// returns, for its columns and its rows, 1 if they are in the frame and else 0.
fn sample<const N: usize>(
    frame: &Pyramid,
    pose: Pose,
    pitch: f64,
) -> ([[f32; N]; N], [[f32; N]; 2]) {
    let (level, [width, height]) = frame.level(pose.size.area() * pitch * pitch);
    let axis = |centre: f64, size: f64, scale: f64, pixels: usize| {
        let step = size * pitch * scale;
        let first = (centre * scale - 0.5 - step * (N - 1) as f64 / 2.0) as f32;
        let last = (pixels - 1) as f32;
        let (mut taps, mut inside) = ([(0, 0.0); N], [0.0; N]);
        for index in 0..N {
            let at = first + step as f32 * index as f32;
            inside[index] = f32::from(at >= -0.5 && at <= last + 0.5);
            let at = if at > 0.0 { at.min(last) } else { 0.0 };
            let before = (at as u32 as usize).min(pixels - 2);
            taps[index] = (before, at - before as f32);
        }
        (taps, inside)
    };
    let (columns, columns_inside) = axis(pose.centre.x, pose.size.width, width, level.width);
    let (rows, rows_inside) = axis(pose.centre.y, pose.size.height, height, level.height);
    let across = columns.map(|(_, share)| share);
    let mut samples = [[0.0; N]; N];
    for (samples, (y, down)) in samples.iter_mut().zip(rows) {
        // The gathering is apart from the arithmetic, so that the latter vectorises.
        let [above, below] = [y, y + 1].map(|y| {
            let row = &level.pixels[y * level.width..][..level.width];
            let mut pairs = [0u16; N];
            for (pair, (x, _)) in pairs.iter_mut().zip(&columns) {
                *pair = u16::from_le_bytes([row[*x], row[x + 1]]);
            }
            pairs
        });
        for index in 0..N {
            let blend = |pair: u16| {
                let (left, right) = (f32::from(pair & 0xff), f32::from(pair >> 8));
                left + (right - left) * across[index]
            };
            let (above, below) = (blend(above[index]), blend(below[index]));
            samples[index] = above + (below - above) * down - 128.0;
        }
    }
    (samples, [columns_inside, rows_inside])
}
