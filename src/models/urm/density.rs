//! Places points on a map of density, so that each stands for an equal part of its sum.

use std::ops::Range;

use crate::{
    Point,
    models::scores::{Peaks, ScoreMap, highest_first, sum},
};

/// Past this, a point stands for more than one object.
const MAX_POINTS: f64 = 10_000.0;
/// How much a cut through an object costs, against a cut that leaves a part of one over.
const CUT_COST: f64 = 8.0;

/// Rows and columns.
type Region = [Range<usize>; 2];

/// The count is the map's sum, and scores are relative to the densest point's.
pub(super) fn peaks(density: &ScoreMap) -> Peaks {
    let cells = highest_first(density, place(density));
    let Some(&[column, row]) = cells.first() else {
        return Peaks { points_per_object: Some(1.0), ..Peaks::default() };
    };
    let highest = density[row][column];
    let point = |&[column, row]: &[usize; 2]| {
        let [x, y] = [(column, density[row].len()), (row, density.len())]
            .map(|(index, length)| (index as f32 + 0.5) / length as f32);
        Point::new(x, y, density[row][column].max(0.0) / highest)
    };
    let points_per_object = Some(cells.len() as f64 / sum(density));
    Peaks { points: cells.iter().map(point).collect(), points_per_object, ..Peaks::default() }
}

/// Column and row of as many points as the sum, rounded. The map is cut in two again and again,
/// where it is thin and each side has a whole number of objects, and each part gets a point at its
/// densest cell.
fn place(density: &[Vec<f32>]) -> Vec<[usize; 2]> {
    let whole = [0..density.len(), 0..density.first().map_or(0, Vec::len)];
    let count = sum(density).round().clamp(0.0, MAX_POINTS) as usize;
    let (mut cells, mut regions) = (Vec::new(), vec![(whole, count)]);
    while let Some((region, count)) = regions.pop() {
        match (count > 1).then(|| halves(density, &region, count)).flatten() {
            Some(halves) => regions.extend(halves),
            None => cells.extend(densest(density, region).into_iter().cycle().take(count)),
        }
    }
    cells
}

fn cells([rows, columns]: Region) -> impl Iterator<Item = [usize; 2]> {
    rows.flat_map(move |row| columns.clone().map(move |column| [row, column]))
}

fn densest(density: &[Vec<f32>], region: Region) -> Option<[usize; 2]> {
    let densest = cells(region).max_by(|a, b| density[a[0]][a[1]].total_cmp(&density[b[0]][b[1]]));
    densest.map(|[row, column]| [column, row])
}

/// `None` for a single cell.
fn halves(density: &[Vec<f32>], region: &Region, count: usize) -> Option<[(Region, usize); 2]> {
    let mut lines = region.each_ref().map(|span| vec![0.0; span.len()]);
    for cell in cells(region.clone()) {
        for axis in [0, 1] {
            lines[axis][cell[axis] - region[axis].start] +=
                f64::from(density[cell[0]][cell[1]].max(0.0));
        }
    }
    // Neither half is much the smaller, so that the cuts do not go deep.
    let (unit, min_share) = (lines[0].iter().sum::<f64>() / count as f64, (count / 4).max(1));
    let mut cuts = Vec::new();
    for (axis, lines) in lines.iter().enumerate() {
        let mut before = 0.0;
        for (index, pair) in lines.windows(2).enumerate() {
            before += pair[0] / unit;
            let first = (before.round() as usize).clamp(min_share, count - min_share);
            let cost = (before - first as f64).abs() + CUT_COST * pair[0].min(pair[1]) / unit;
            let is_balanced = first == before.round() as usize;
            cuts.push((!is_balanced, cost, axis, region[axis].start + index + 1, first));
        }
    }
    let (_, _, axis, at, first) =
        cuts.into_iter().min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))?;
    let mut halves = [(region.clone(), first), (region.clone(), count - first)];
    (halves[0].0[axis].end, halves[1].0[axis].start) = (at, at);
    Some(halves)
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn blobs_of_about_one_object_each_get_a_point() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let places = cells([0..7, 0..7]).map(|at| at.map(|index| 12 + 17 * index));
        let mut centres: Vec<_> = places.filter(|_| random.random_bool(0.6)).collect();
        let mut density = vec![vec![-1e-6; 128]; 128];
        for (index, centre) in centres.iter_mut().enumerate() {
            *centre = centre.map(|at| at + random.random_range(0..5));
            let top = [0.9, 1.1][index % 2] / (8.0 * std::f32::consts::PI);
            for [y, x] in cells([0..128, 0..128]) {
                let distance = x.abs_diff(centre[0]).pow(2) + y.abs_diff(centre[1]).pow(2);
                density[y][x] += top * (distance as f32 / -8.0).exp();
            }
        }
        let mut found = place(&density);
        found.sort();
        centres.sort();
        assert_eq!(found, centres);
    }

    #[test]
    fn an_even_density_is_shared_out_by_its_mass() {
        let row = [vec![0.03; 32], vec![0.01; 32]].concat();
        let found = place(&vec![row; 50]);
        assert_eq!(found.len(), 64);
        assert!(found.iter().filter(|[x, _]| *x < 32).count().abs_diff(48) <= 3);
    }

    #[test]
    fn odd_maps_give_few_points_or_none() {
        assert_eq!(place(&[vec![0.0, 3.0]]).len(), 3);
        assert!([f32::NAN, -5.0, 0.1].iter().all(|&value| place(&[vec![value; 2]]).is_empty()));
        assert_eq!(place(&[vec![f32::INFINITY; 2]]).len(), MAX_POINTS as usize);
    }
}
