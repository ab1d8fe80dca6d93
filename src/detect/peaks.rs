//! Finds the local maxima of a map of scores.

use candle_core::{Result, Tensor};

use super::density;
use crate::{Point, Rect, models::PeakRule};

/// The paper's targets are drawn a pixel up and left of the object, and then comes a cell's middle.
const PAPER_OFFSET: f32 = 1.5;
/// The share of the threshold that a faint peak reaches.
const FAINT: f32 = 0.5;

#[derive(Clone)]
pub(crate) struct Peaks {
    scores: Vec<Vec<f32>>,
    rule: PeakRule,
    threshold: f32,
    /// Column and row, the highest first.
    pub cells: Vec<[usize; 2]>,
    /// Likewise, below the threshold. They keep an object that was found before from being lost.
    pub low_confidence: Vec<[usize; 2]>,
}

impl Peaks {
    /// The map's device finds the cells that no neighbour tops. The host settles ties, and sorts.
    pub(crate) fn find(scores: &Tensor, rule: PeakRule, threshold: f32) -> Result<Self> {
        let mut highest = scores.clone();
        for (axis, &length) in scores.dims().iter().enumerate() {
            let padded = highest.pad_with_same(axis, 1, 1)?;
            let [before, after] = [0, 2].map(|shift| padded.narrow(axis, shift, length));
            highest = highest.maximum(&before?)?.maximum(&after?)?;
        }
        let tops = scores.ge(&highest)?.to_vec2::<u8>()?;
        let scores = scores.to_vec2()?;
        // A map of NaN would pass for an empty picture.
        if !(0.0..f64::from(u32::MAX)).contains(&density::sum(&scores).abs()) {
            candle_core::bail!(
                "its scores are not numbers: the weights are broken, or overflow at this precision"
            );
        }
        Ok(Self::among(scores, |row, column| tops[row][column] != 0, rule, threshold))
    }

    pub(super) fn scores(&self) -> &[Vec<f32>] {
        &self.scores
    }

    /// Changes the scores, and finds the peaks again.
    pub(super) fn revise(&mut self, change: impl FnOnce(&mut [Vec<f32>])) {
        change(&mut self.scores);
        *self =
            Self::among(std::mem::take(&mut self.scores), |_, _| true, self.rule, self.threshold);
    }

    fn among(
        scores: Vec<Vec<f32>>,
        may_peak: impl Fn(usize, usize) -> bool,
        rule: PeakRule,
        threshold: f32,
    ) -> Self {
        let [lowest, sure] = [FAINT * threshold, threshold].map(|threshold| match rule {
            PeakRule::Smooth => threshold,
            PeakRule::Density => f32::NEG_INFINITY,
            PeakRule::Paper => {
                let mean = (density::sum(&scores) / scores.iter().flatten().count() as f64) as f32;
                // Never the mean itself, or every cell of a blank map would count.
                (mean + threshold).max(mean.next_up())
            }
        });
        let mut cells = match rule {
            PeakRule::Density => density::place(&scores),
            _ => {
                let lines = scores.iter().enumerate();
                let all =
                    lines.flat_map(|(row, line)| (0..line.len()).map(move |column| [column, row]));
                let counts = |&[column, row]: &[usize; 2]| {
                    may_peak(row, column)
                        && scores[row][column] >= lowest
                        && is_peak(&scores, rule, row, column)
                };
                all.filter(counts).collect()
            }
        };
        cells.sort_by(|&[ax, ay], &[bx, by]| scores[by][bx].total_cmp(&scores[ay][ax]));
        let low_confidence = cells.split_off(cells.partition_point(|&[x, y]| scores[y][x] >= sure));
        Self { scores, rule, threshold, cells, low_confidence }
    }

    /// Of a density: how many points there are for each object of its sum.
    pub(super) fn for_each_of_the_sum(&self) -> Option<f64> {
        (self.rule == PeakRule::Density).then(|| match self.cells.len() {
            0 => 1.0,
            points => points as f64 / density::sum(&self.scores),
        })
    }

    /// For a map that covers `area`, in its units.
    pub(crate) fn points(&self, cells: &[[usize; 2]], area: Rect) -> Vec<Point> {
        let full_score = match (self.rule, self.cells.first()) {
            (PeakRule::Density, Some(&[column, row])) => self.scores[row][column],
            _ => 1.0,
        };
        let point = |&[column, row]: &[usize; 2]| {
            let (line, rows) = (&self.scores[row], self.scores.len());
            let [x, y] = match self.rule {
                PeakRule::Smooth => [
                    vertex(column, line.len(), |column| line[column]),
                    vertex(row, rows, |row| self.scores[row][column]),
                ],
                PeakRule::Density => [(column, line.len()), (row, rows)]
                    .map(|(index, length)| (index as f32 + 0.5) / length as f32),
                PeakRule::Paper => [(column, line.len()), (row, rows)].map(|(index, length)| {
                    ((index as f32 + PAPER_OFFSET) / length as f32).min(1.0)
                }),
            };
            let [x, y] = [area.x + f64::from(x) * area.width, area.y + f64::from(y) * area.height];
            Point::new(x as f32, y as f32, line[column].max(0.0) / full_score)
        };
        cells.iter().map(point).collect()
    }
}

/// Test-time normalisation: the number of peaks strictly inside each box if that is the same for
/// all, and else 1.
pub(crate) fn in_each(cells: &[[usize; 2]], boxes: &[Rect]) -> usize {
    let within =
        |at: usize, start: f64, length: f64| start < at as f64 && (at as f64) < start + length;
    let mut counts = boxes.iter().map(|rect| {
        cells
            .iter()
            .filter(|&&[x, y]| within(x, rect.x, rect.width) && within(y, rect.y, rect.height))
            .count()
    });
    counts.next().filter(|&first| first > 0 && counts.all(|count| count == first)).unwrap_or(1)
}

fn is_peak(scores: &[Vec<f32>], rule: PeakRule, row: usize, column: usize) -> bool {
    let around = |index: usize, length: usize| index.saturating_sub(1)..length.min(index + 2);
    let own = scores[row][column];
    let wins_tie = |other| rule == PeakRule::Paper || other >= (row, column);
    around(row, scores.len()).all(|y| {
        around(column, scores[y].len())
            .all(|x| scores[y][x] < own || (scores[y][x] == own && wins_tie((y, x))))
    })
}

/// The top of the Gaussian through a peak and its two neighbours, as a fraction of the line.
fn vertex(index: usize, length: usize, score: impl Fn(usize) -> f32) -> f32 {
    let mut offset = 0.0;
    if index > 0 && index + 1 < length {
        let [before, own, after] = [index - 1, index, index + 1].map(|at| score(at).max(1e-6).ln());
        offset = (after - before) / (2.0 * (2.0 * own - before - after)).max(1e-6);
    }
    (index as f32 + 0.5 + offset) / length as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn peaks(scores: &[Vec<f32>], rule: PeakRule, threshold: f32) -> Peaks {
        let scores = Tensor::new(scores.to_vec(), &candle_core::Device::Cpu).unwrap();
        Peaks::find(&scores, rule, threshold).unwrap()
    }

    fn find(scores: &[Vec<f32>], threshold: f32, width: u32, height: u32) -> Vec<Point> {
        points(peaks(scores, PeakRule::Smooth, threshold), width, height)
    }

    fn points(peaks: Peaks, width: u32, height: u32) -> Vec<Point> {
        peaks.points(&peaks.cells, Rect::WHOLE.scaled(width.into(), height.into()))
    }

    #[test]
    fn the_papers_points_lose_their_shift_and_stay_in_the_picture() {
        let scores = blobs(&[(3.5, 4.5, 0.9), (19.5, 9.5, 0.8)]);
        let points = points(peaks(&scores, PeakRule::Paper, 0.1), 200, 100);
        let places: Vec<_> = points.iter().map(|p| (p.x.round(), p.y.round())).collect();
        assert_eq!(places, [(45.0, 55.0), (200.0, 100.0)]);
        assert!(peaks(&vec![vec![0.3; 5]; 5], PeakRule::Paper, 0.0).cells.is_empty());
    }

    fn blobs(centres: &[(f32, f32, f32)]) -> Vec<Vec<f32>> {
        let score = |x: f32, y: f32| {
            let blob = |&(cx, cy, top): &(f32, f32, f32)| {
                top * (-(x - cx).powi(2) - (y - cy).powi(2)).exp()
            };
            centres.iter().map(blob).fold(0.0, f32::max)
        };
        (0..10).map(|y| (0..20).map(|x| score(x as f32 + 0.5, y as f32 + 0.5)).collect()).collect()
    }

    #[test]
    fn peaks_are_sub_cell_sorted_and_thresholded() {
        let scores =
            blobs(&[(3.3, 4.8, 0.7), (15.6, 2.25, 0.9), (10.5, 7.5, 0.2), (0.5, 9.5, 0.5)]);
        let found: Vec<_> =
            find(&scores, 0.3, 2000, 1000).iter().map(|p| (p.x.round(), p.y.round())).collect();
        assert_eq!(found, [(1560.0, 225.0), (330.0, 480.0), (50.0, 950.0)]);
    }

    #[test]
    fn a_flat_top_is_one_point_at_its_middle() {
        let points = find(&blobs(&[(5.0, 5.0, 1.0)]), 0.3, 20, 10);
        assert!(matches!(&points[..], [p] if (p.x - 5.0).hypot(p.y - 5.0) < 1e-3), "{points:?}");
    }

    #[test]
    fn an_undefined_map_is_an_error_and_not_an_empty_one() {
        let scores = Tensor::new(&[[0.0, f32::NAN]], &candle_core::Device::Cpu).unwrap();
        assert!(Peaks::find(&scores, PeakRule::Smooth, 0.0).is_err());
    }
}
