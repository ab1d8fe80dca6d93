//! Finds a spider's web, whose strands the camera's own infrared lamp turns into bright bars.

use std::f32::consts::PI;

use super::{
    grid::Grid,
    reference::{CELL, Reference},
};

/// How many levels a strand is brighter than what lies on both sides of it.
const MIN_BRIGHTNESS: f32 = 45.0;
/// And how many times that is more than for any line of the reference there.
const MIN_BRIGHTENING: f32 = 2.2;
/// Its least length, in objects' sides and as a share of the view's. Rain's streaks are shorter.
const MIN_LENGTH: [f32; 2] = [3.0, 0.35];
/// The share of that length along which it must show.
const MIN_COVERAGE: f32 = 0.8;
const ANGLES: usize = 120;
/// So many of the likeliest lines are looked along.
const MAX_LINES: usize = 24;

/// The cells that a strand crosses. `frame` is rectified, and only its `sound` cells are looked at.
pub(super) fn crossed(
    reference: &Reference,
    frame: &Grid<f32>,
    sound: &Grid<bool>,
    is_infrared: impl Fn() -> bool,
) -> Grid<bool> {
    let mut crossed = Grid::filled(reference.landmarks.size(), false);
    let side = (frame.values.len() as f32).sqrt();
    let length = (MIN_LENGTH[0] * reference.object_side * CELL as f32)
        .clamp(MIN_LENGTH[1] * side, 0.8 * side) as usize;
    let strength = ridges(frame);
    let is_new = strength
        .zip(&reference.ridges, |now, before| now > MIN_BRIGHTNESS.max(MIN_BRIGHTENING * before));
    let points: Vec<_> = is_new
        .positions()
        .filter(|&[x, y]| is_new[[x, y]] && sound[[x / CELL, y / CELL]])
        .collect();
    if points.len() < length {
        return crossed;
    }

    // A Hough transform, on an even sample of the points.
    let reach = frame.width + frame.height;
    let normals: Vec<_> =
        (0..ANGLES).map(|angle| (PI * angle as f32 / ANGLES as f32).sin_cos()).collect();
    let mut votes = Grid::filled([reach, ANGLES], 0u32);
    for &[x, y] in points.iter().step_by(points.len().div_ceil(2000)) {
        for (angle, (sin, cos)) in normals.iter().enumerate() {
            votes[[((x as f32 * cos + y as f32 * sin + reach as f32) / 2.0) as usize, angle]] += 1;
        }
    }
    let best_at =
        |angle: usize| (0..reach).map(|offset| (votes[[offset, angle]], offset, angle)).max();
    let mut lines: Vec<_> = (0..ANGLES).filter_map(best_at).collect();
    lines.sort_unstable_by(|a, b| b.cmp(a));

    // Strands cross each other and the painted lines, so those gaps are bridged.
    let is_ridge = strength.map(|levels| levels > 0.5 * MIN_BRIGHTNESS);
    let mut directions = Vec::new();
    for &(_, offset, angle) in lines.iter().take(MAX_LINES) {
        let ((sin, cos), distance) = (normals[angle], 2.0 * offset as f32 + 1.0 - reach as f32);
        let pixel = |along: usize, aside: f32| {
            let (along, distance) = (along as f32 - reach as f32, distance + aside);
            let [x, y] =
                [distance * cos - along * sin, distance * sin + along * cos].map(f32::round);
            let is_inside =
                x >= 0.0 && y >= 0.0 && x < frame.width as f32 && y < frame.height as f32;
            is_inside.then_some([x as usize, y as usize])
        };
        let steps: Vec<_> =
            (0..2 * reach).filter_map(|along| Some((along, pixel(along, 0.0)?))).collect();
        let [shown, new] = [&is_ridge, &is_new].map(|mask| {
            let is_hit = |along| {
                [-1.0, 0.0, 1.0]
                    .into_iter()
                    .filter_map(|aside| pixel(along, aside))
                    .any(|at| mask[at])
            };
            let running = steps.iter().scan(0, |sum, &(along, _)| {
                *sum += usize::from(is_hit(along));
                Some(*sum)
            });
            running.collect::<Vec<_>>()
        });
        for start in 0..steps.len().saturating_sub(length) {
            let share = |running: &[usize]| {
                (running[start + length] - running[start]) as f32 / length as f32
            };
            if share(&shown) >= MIN_COVERAGE && share(&new) >= 0.6 * MIN_COVERAGE {
                steps.iter().for_each(|(_, [x, y])| crossed[[x / CELL, y / CELL]] = true);
                directions.push(angle / 4);
                break;
            }
        }
    }
    // By day, a line or two may be fresh paint or the roof of a bus.
    directions.sort_unstable();
    directions.dedup();
    if directions.is_empty() || (directions.len() < 4 && !is_infrared()) {
        return Grid::filled(crossed.size(), false);
    }
    // Where there is one strand there are more, and they need not be straight.
    let web = is_new
        .map(f32::from)
        .shrunk(CELL)
        .zip(&crossed, |share, is_crossed| is_crossed || share > 0.1);
    web.regions_where(|cells| cells.iter().any(|&at| crossed[at])).dilated(1)
}

/// The strongest of the [`ridges`] near each pixel.
pub(super) fn ridges_nearby(luma: &Grid<f32>) -> Grid<f32> {
    let strength = ridges(luma);
    let near = |at: usize, side: usize| at.saturating_sub(2)..(at + 3).min(side);
    let highest = |values: &mut dyn Iterator<Item = f32>| values.fold(0.0, f32::max);
    let along_rows = Grid::from_fn(luma.size(), |[x, y]| {
        highest(&mut near(x, luma.width).map(|x| strength[[x, y]]))
    });
    Grid::from_fn(luma.size(), |[x, y]| {
        highest(&mut near(y, luma.height).map(|y| along_rows[[x, y]]))
    })
}

/// How much brighter each pixel is than both of its neighbours, along its row or its column.
fn ridges(luma: &Grid<f32>) -> Grid<f32> {
    const GAP: usize = 4;
    let mut strength = Grid::filled(luma.size(), 0.0);
    for y in (GAP..luma.height.saturating_sub(GAP)).filter(|_| luma.width > 2 * GAP) {
        let (row, above, below) = (luma.row(y), luma.row(y - GAP), luma.row(y + GAP));
        for (before, after) in
            [(row, &row[2 * GAP..]), (&above[GAP..luma.width - GAP], &below[GAP..])]
        {
            let outputs = &mut strength.values[y * luma.width + GAP..];
            for (((strength, level), before), after) in
                outputs.iter_mut().zip(&row[GAP..]).zip(before).zip(after)
            {
                *strength = (level - before.max(*after)).max(*strength);
            }
        }
    }
    strength
}
