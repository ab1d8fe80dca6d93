//! What following costs for each frame at 1080p, and what a count's matching costs.

#[path = "../tests/tracking/world.rs"]
mod world;

use std::time::{Duration, Instant};

use world::{Ball, Camera, Frame, ball};

const SIZE: [usize; 2] = [1920, 1080];
const LINE: &str = "[[line]]\nname = 'line'\npoints = [[0, 540], [1920, 540]]";
const FRAMES: u32 = 66;

fn main() -> codi::Result<()> {
    let floor = Frame::floor(SIZE);
    println!("objects, motion: median time for a frame, and for a frame with a count");
    for (objects, motion, speed, flickers) in [
        (100, "still", 0.0, false),
        (100, "still, beside something that moves", 0.0, true),
        (100, "moving", 3.0, false),
        (1000, "still", 0.0, false),
        (1000, "moving", 3.0, false),
    ] {
        let mut camera = Camera::new(world::scene(SIZE, LINE)?);
        let mut times: [Vec<Duration>; 2] = Default::default();
        for number in 0..FRAMES {
            let balls = crowd(objects, speed * f64::from(number));
            let bar = usize::from(flickers && number % 2 == 0);
            let frame = floor.clone().with(&balls).behind(0..16 * bar);
            let (waited, start) = (time_waited(), Instant::now());
            std::hint::black_box(camera.show(&frame, Ok(&balls)));
            let time = start.elapsed().saturating_sub(time_waited() - waited);
            times[usize::from((number as usize).is_multiple_of(camera.interval))].push(time);
        }
        let [frame, count] = times.map(|mut times| {
            times.sort();
            times[times.len() / 2]
        });
        println!("{objects}, {motion}: {frame:.2?}, {count:.2?}");
    }
    Ok(())
}

/// How long this thread has waited for a core, so that a busy machine gives the same figures.
fn time_waited() -> Duration {
    let statistics = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
    Duration::from_nanos(
        statistics.split(' ').nth(1).and_then(|wait| wait.parse().ok()).unwrap_or(0),
    )
}

/// In rows, which have moved `distance` down and half as far across.
fn crowd(objects: u32, distance: f64) -> Vec<Ball> {
    let at = |index: u32| {
        let (column, row) = (f64::from(index % 50), f64::from(index / 50));
        ball(40.0 + 33.0 * column + distance / 2.0, 40.0 + 31.0 * row + distance)
    };
    (0..objects).map(at).collect()
}
