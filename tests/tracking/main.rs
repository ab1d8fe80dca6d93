//! Following, lines and totals on drawn frames at 25 a second, with a scripted detector.

mod following;
mod lines;
mod world;

use codi::Report;
use world::{Ball, Camera, Frame};

const SIZE: [usize; 2] = [320, 200];
/// Drawn upwards, so that `in` is to the right.
const LINE: &str = "[[line]]\nname = 'gate'\npoints = [[160, 200], [160, 0]]\n";

fn camera(entries: &str) -> Camera {
    Camera::new(world::scene(SIZE, entries).unwrap())
}

/// The report of each frame, where the detector finds every ball.
fn run(camera: &mut Camera, frames: u32, balls_at: impl Fn(f64) -> Vec<Ball>) -> Vec<Report> {
    let floor = Frame::floor(SIZE);
    let show = |frame: u32| {
        let balls = balls_at(frame.into());
        camera.show(&floor.clone().with(&balls), Ok(&balls))
    };
    (0..frames).map(show).collect()
}

/// The first line's `in` and `out`, and `total`, at the end.
fn totals(reports: &[Report]) -> [u64; 3] {
    let last = reports.last().unwrap();
    [last.lines[0].r#in, last.lines[0].out, last.total.unwrap()]
}

/// In order of their first appearance.
fn ids(reports: &[Report]) -> Vec<u64> {
    let mut ids = Vec::new();
    for id in reports.iter().flat_map(|report| &report.points).filter_map(|point| point.id) {
        if !ids.contains(&id) {
            ids.push(id);
        }
    }
    ids
}

/// The value at `frame` of a function that is linear between these frames and values.
fn between(knots: &[(f64, f64)], frame: f64) -> f64 {
    match knots.windows(2).find(|pair| frame <= pair[1].0) {
        Some(&[(start, from), (end, to)]) => from + (to - from) * (frame - start) / (end - start),
        _ => knots[knots.len() - 1].1,
    }
}
