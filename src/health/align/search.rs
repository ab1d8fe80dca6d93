//! Looks for the reference's landmarks all over a frame, from coarse to fine.

use kurbo::{Affine, Vec2};

use super::{
    Aligner, Fit, MIN_SIGNIFICANCE, Shape,
    edges::{Edges, LEVELS},
    refine::Landmarks,
};
use crate::health::{Homography, grid::Grid};

/// The search reaches well past what is followed. Parking spaces repeat, so a camera that has
/// turned far would otherwise match a row or two off.
const SEARCH_SHIFT: f64 = 0.35;
/// How many candidates are refined on each level, the finest first.
const CANDIDATES: [usize; 2] = [5, 12];
/// A candidate with less than this share of the best score is dropped.
const MIN_SCORE_SHARE: f32 = 0.7;
/// Objects tell equal matches apart only above this recall, when most are the very same.
const MIN_TELLING_RECALL: f32 = 0.7;
/// How unequally a turned camera can stretch the middle of the view, and how far it can enlarge
/// one side against the other.
const MAX_SHEAR: f64 = 0.04;
const MAX_KEYSTONE: f64 = 0.3;

impl Aligner {
    /// Whether a camera that turns and zooms could give `alignment`.
    pub(super) fn is_rigid(&self, alignment: &Homography, frame: &Shape) -> bool {
        let side = |from: (f64, f64), to: (f64, f64)| {
            let side = alignment.apply(to.into()) - alignment.apply(from.into());
            Vec2::new(side.x * frame.aspect, side.y)
        };
        let (across, down) =
            (side((0.4, 0.5), (0.6, 0.5)) / self.aspect, side((0.5, 0.4), (0.5, 0.6)));
        let [a, b, c, d] = alignment.corners();
        let is_even = |first: f64, second: f64| (first / second).ln().abs() < MAX_KEYSTONE;
        (across.turn_90() - down).length() < MAX_SHEAR * down.length()
            && is_even(a.distance(b), d.distance(c))
            && is_even(a.distance(d), b.distance(c))
    }

    /// Whether a fit is good, and no shift of it comes near it. The view then does not repeat.
    pub(super) fn stands_alone(&self, fit: &Fit, frame: &Shape) -> bool {
        let coarsest = &self.levels[LEVELS - 1];
        let peaks = best_shifts(coarsest, &frame.pyramid[LEVELS - 1], fit.alignment);
        let is_here = |alignment: &Homography| {
            alignment.distance(&fit.alignment) < 1.5 / coarsest.energy.width as f64
        };
        let best = |here: bool| {
            peaks
                .iter()
                .filter(|peak| is_here(&peak.1) == here)
                .map(|peak| peak.0)
                .fold(0.0, f32::max)
        };
        fit.significance >= 2.0 * MIN_SIGNIFICANCE && best(false) < 0.6 * best(true)
    }

    /// Tries every shift for each zoom and angle on the coarsest level, and refines the best.
    pub(super) fn search(
        &self,
        frame: &Shape,
        poses: impl Iterator<Item = (f64, f64)>,
    ) -> Option<Fit> {
        let coarsest = LEVELS - 1;
        let mut candidates: Vec<_> = poses
            .flat_map(|(zoom, degrees)| {
                let metric = |aspect: f64| {
                    Affine::scale_non_uniform(aspect.sqrt(), aspect.sqrt().recip())
                        * Affine::translate((-0.5, -0.5))
                };
                let pose = Affine::scale(zoom) * Affine::rotate(degrees.to_radians());
                let pose = metric(frame.aspect).inverse() * pose * metric(self.aspect);
                best_shifts(&self.levels[coarsest], &frame.pyramid[coarsest], pose.into())
            })
            .collect();
        let mut fits = Vec::new();
        for level in (0..coarsest).rev() {
            candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
            let lowest = MIN_SCORE_SHARE * candidates.first()?.0;
            let cell = 2.0 / self.levels[level + 1].energy.width as f64;
            let mut distinct: Vec<(f32, Homography)> = Vec::new();
            for &(score, alignment) in candidates.iter().take_while(|(score, _)| *score >= lowest) {
                if distinct.len() < CANDIDATES[level]
                    && distinct.iter().all(|other| other.1.distance(&alignment) > cell)
                {
                    distinct.push((score, alignment));
                }
            }
            let refine = |(score, alignment)| {
                (
                    score,
                    self.levels[level].refine(&frame.pyramid[level], alignment, |alignment| {
                        self.is_rigid(alignment, frame)
                    }),
                )
            };
            fits = distinct.into_iter().map(refine).collect();
            candidates = fits.iter().map(|(_, fit)| (fit.merit(), fit.alignment)).collect();
        }
        let objects = |coarser: f32| (coarser - MIN_TELLING_RECALL).max(0.0);
        let is_better =
            |a: &(f32, Fit), b: &(f32, Fit)| a.1.advantage_over(&b.1) + objects(a.0) > objects(b.0);
        let matches = fits.into_iter().filter(|(_, fit)| fit.is_match());
        let matches = matches.map(|(coarser, fit)| (coarser, self.by_presence(fit, frame)));
        matches.reduce(|a, b| if is_better(&b, &a) { b } else { a }).map(|(_, fit)| fit)
    }
}

/// The local maxima of the match over shifts by whole cells, each with its score.
fn best_shifts(landmarks: &Landmarks, frame: &Edges, pose: Homography) -> Vec<(f32, Homography)> {
    let size @ [width, height] = landmarks.edges.size();
    let reach = size.map(|side| (SEARCH_SHIFT * side as f64) as usize);
    let padded = [0, 1].map(|axis| size[axis] + 2 * reach[axis]);
    let shift = |[x, y]: [usize; 2]| {
        Affine::translate((
            (x as f64 - reach[0] as f64) / width as f64,
            (y as f64 - reach[1] as f64) / height as f64,
        ))
    };
    let padding = Affine::scale_non_uniform(
        padded[0] as f64 / width as f64,
        padded[1] as f64 / height as f64,
    );
    let (frame, covered) = frame.warped(padded, &pose.after(&(shift([0, 0]) * padding).into()));
    let covered = covered.map(f32::from);

    let shifts = reach.map(|reach| 2 * reach + 1);
    let (mut found, mut visible) = (Grid::filled(shifts, 0.0), Grid::filled(shifts, 0.0));
    let rows = found.values.chunks_mut(shifts[0]).zip(visible.values.chunks_mut(shifts[0]));
    for (down, (found, visible)) in rows.enumerate() {
        for y in (0..height).filter(|y| covered.row(y + down).contains(&1.0)) {
            let [first, second, covered] =
                [&frame.0[0], &frame.0[1], &covered].map(|grid| grid.row(y + down));
            for x in 0..width {
                let [a, b] = landmarks.edges.0.each_ref().map(|channel| channel[[x, y]]);
                for ((sum, first), second) in found.iter_mut().zip(&first[x..]).zip(&second[x..]) {
                    *sum += a * first + b * second;
                }
                for (sum, covered) in visible.iter_mut().zip(&covered[x..]) {
                    *sum += (a * a + b * b) * covered;
                }
            }
        }
    }
    // Chance gives a sum that grows with the root of what is compared.
    let scores = found.zip(&visible, |found, visible| found / (visible + 1e-3).sqrt());
    let is_peak = |&[x, y]: &[usize; 2]| {
        let near = |at: usize, side: usize| at.saturating_sub(1)..(at + 2).min(side);
        scores[[x, y]] > 0.0
            && near(y, shifts[1])
                .all(|j| near(x, shifts[0]).all(|i| scores[[i, j]] <= scores[[x, y]]))
    };
    scores
        .positions()
        .filter(is_peak)
        .map(|at| (scores[at], pose.after(&shift(at).into())))
        .collect()
}
