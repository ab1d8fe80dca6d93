//! Optimisations do not change a count's result: windows, reuse, threads and sharing.

use std::{sync::LazyLock, thread, time::Duration};

use codi::{
    Boxes, CountOptions, Counter, Exemplars, Model, ModelOptions, Picture, Point, Precision, Rect,
    SceneCounter,
};
use image::{Rgb, RgbImage};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

static MODEL: LazyLock<Model> = LazyLock::new(|| Model::load(&ModelOptions::default()).unwrap());
const SECOND: Duration = Duration::from_secs(1);
/// How far a point may be from that of full precision, in pixels, and its score. With 8 bits a tie
/// between two cells may go the other way.
const SIXTEEN_BITS: (f32, f32) = (0.1, 0.005);
const EIGHT_BITS: (f32, f32) = (5.5, 0.05);

/// Orange balls on a grey floor.
#[derive(Clone)]
struct Floor {
    size: (u32, u32),
    /// Centre and radius. The first three are the exemplars.
    balls: Vec<(f32, f32, f32)>,
    light: f32,
}

impl Floor {
    /// The balls stand a little off a grid, so that they fall on every kind of border.
    fn new(size: (u32, u32), radius: f32, spacing: u32) -> Self {
        let mut generator = ChaCha8Rng::seed_from_u64(1);
        let mut place = |cell: u32| {
            (cell as f32 + 0.5) * spacing as f32 + generator.random_range(-0.5..0.5) * radius
        };
        let (columns, rows) = (size.0 / spacing, size.1 / spacing);
        let balls =
            (0..columns * rows).map(|at| (place(at % columns), place(at / columns), radius));
        Self { size, balls: balls.collect(), light: 1.0 }
    }

    /// Each `shot` has its own noise.
    fn picture(&self, shot: u64) -> Picture {
        let (mut generator, (width, height)) = (ChaCha8Rng::seed_from_u64(shot), self.size);
        let mut image = RgbImage::from_pixel(width, height, Rgb([110; 3]));
        for &(cx, cy, radius) in &self.balls {
            for (x, y) in (0..(4.0 * radius) as u32)
                .flat_map(|y| (0..(4.0 * radius) as u32).map(move |x| (x, y)))
            {
                let (x, y) = ((cx - radius) as u32 + x, (cy - radius) as u32 + y);
                let distance = (x as f32 + 0.5 - cx).hypot(y as f32 + 0.5 - cy) / radius;
                if distance < 1.0 {
                    let shade = 1.0 - 0.3 * distance * distance;
                    image[(x, y)] = Rgb([245.0, 130.0, 30.0].map(|part| (part * shade) as u8));
                }
            }
        }
        for value in image.iter_mut() {
            *value = (f32::from(*value) * self.light + generator.random_range(-6.0..6.0)) as u8;
        }
        Picture::from_rgb(width, height, 3 * width as usize, &image).unwrap()
    }

    fn exemplars(&self) -> Exemplars {
        let boxes = self.balls[..3].iter().map(|&(x, y, radius)| {
            let [x, y, side] = [x - radius, y - radius, 2.0 * radius].map(f64::from);
            Rect { x, y, width: side, height: side }
        });
        Exemplars::on(Boxes::new(boxes).unwrap(), self.picture(0)).unwrap()
    }

    #[track_caller]
    fn assert_found(&self, points: &[Point]) {
        assert_eq!(points.len(), self.balls.len());
        for (x, y, radius) in &self.balls {
            let is_near = |point: &Point| (point.x - x).hypot(point.y - y) < radius * 0.6;
            assert!(points.iter().any(is_near), "nothing at {x},{y}");
        }
    }
}

/// Gives the points of each picture, a second apart.
fn camera(floor: &Floor, set: fn(&mut CountOptions)) -> impl FnMut(&Picture) -> Vec<Point> + use<> {
    let mut options = CountOptions::default();
    set(&mut options);
    let mut counter = SceneCounter::new(&MODEL, floor.exemplars().into(), &options).unwrap();
    move |picture| counter.count(picture, SECOND).unwrap().points
}

/// How many points were not counted again: they are the same to the last bit.
fn kept(before: &[Point], after: &[Point]) -> usize {
    let is_same = |a: &Point, b: &Point| (a.x, a.y, a.score) == (b.x, b.y, b.score);
    after.iter().filter(|point| before.iter().any(|old| is_same(old, point))).count()
}

#[test]
fn windows_neither_double_nor_drop_hundreds_of_small_objects() {
    let floor = Floor::new((1400, 700), 12.0, 49);
    let mut counter = Counter::new(&MODEL, floor.exemplars(), &CountOptions::default()).unwrap();
    assert!(floor.balls.len() > 350);
    floor.assert_found(&counter.count(&floor.picture(0)).unwrap().points);
}

#[test]
fn only_what_has_changed_is_counted_again() {
    let mut floor = Floor::new((700, 400), 16.0, 100);
    let mut count = camera(&floor, |_| {});
    let mut before = count(&floor.picture(0));
    assert_eq!(kept(&before, &count(&floor.picture(1))), floor.balls.len());

    // A small ball rolls in between the others, and is taken away with one of them.
    floor.balls.push((0.0, 0.0, 10.0));
    for (shot, x) in (2..).zip([200.0, 231.0, 262.0, 293.0]) {
        *floor.balls.last_mut().unwrap() = (x, 200.0, 10.0);
        let after = count(&floor.picture(shot));
        floor.assert_found(&after);
        assert!(kept(&before, &after) >= floor.balls.len() / 2);
        before = after;
    }
    floor.balls.pop();
    floor.balls.remove(9);
    floor.assert_found(&count(&floor.picture(9)));
}

#[test]
fn a_slow_dusk_is_noticed() {
    let mut floor = Floor::new((320, 240), 16.0, 80);
    let mut count = camera(&floor, |options| options.refresh_period = Duration::MAX);
    let first = count(&floor.picture(0));
    let mut dim = |percent: u8| {
        floor.light = 1.0 - f32::from(percent) / 100.0;
        count(&floor.picture(0))
    };
    let noticed = (1..=12).find(|&percent| kept(&first, &dim(percent)) == 0);
    assert!(matches!(noticed, Some(3..)), "{noticed:?}");
}

#[test]
fn a_refresh_or_disabling_reuse_counts_the_whole_frame() {
    let floor = Floor::new((320, 240), 16.0, 80);
    let mut refreshed = camera(&floor, |options| options.refresh_period = 2 * SECOND);
    let mut whole = camera(&floor, |options| options.reuse = false);
    let same = [0, 1, 2]
        .map(|shot| floor.picture(shot))
        .map(|picture| kept(&whole(&picture), &refreshed(&picture)));
    assert_eq!(same, [floor.balls.len(), 0, floor.balls.len()]);
}

#[test]
fn streams_get_the_same_points_on_any_threads_and_nearly_so_in_full_precision() {
    let floor = Floor::new((320, 240), 16.0, 80);
    let count = |(threads, precision)| {
        let mut options = ModelOptions::default();
        (options.threads, options.precision) = (threads, precision);
        let (model, options) = (Model::load(&options).unwrap(), CountOptions::default());
        Counter::new(&model, floor.exemplars(), &options)
            .unwrap()
            .count(&floor.picture(0))
            .unwrap()
            .points
    };
    let [one, all, half, full] = thread::scope(|scope| {
        [(1, Precision::Auto), (0, Precision::Auto), (0, Precision::Half), (0, Precision::Full)]
            .map(|options| scope.spawn(move || count(options)))
            .map(|thread| thread.join().unwrap())
    });
    floor.assert_found(&one);
    assert_eq!(one, all);
    assert_near(&half, &full, SIXTEEN_BITS);
    assert_near(&one, &full, EIGHT_BITS);
}

#[test]
fn a_lot_by_day_and_in_the_dark_counts_as_in_full_precision() {
    let mut options = ModelOptions::default();
    options.precision = Precision::Full;
    let exact = Model::load(&options).unwrap();
    let lot =
        image::open(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/lot.jpg")).unwrap().into_rgb8();
    for light in [1.0, 0.2] {
        let bytes: Vec<_> = lot.iter().map(|&value| (f32::from(value) * light) as u8).collect();
        let picture =
            Picture::from_rgb(lot.width(), lot.height(), 3 * lot.width() as usize, &bytes).unwrap();
        let [fast, full] = [&*MODEL, &exact].map(|model| {
            let exemplars =
                Exemplars::on_first_picture("97,34,40,84;329,34,40,84".parse().unwrap());
            let mut counter = Counter::new(model, exemplars, &CountOptions::default()).unwrap();
            counter.count(&picture).unwrap().points
        });
        assert_eq!(fast.len(), 14);
        assert_near(&fast, &full, EIGHT_BITS);
    }
}

#[track_caller]
fn assert_near(points: &[Point], exact: &[Point], (pixels, score): (f32, f32)) {
    assert_eq!(points.len(), exact.len());
    for point in points {
        let is_near = |other: &Point| {
            (other.x - point.x).hypot(other.y - point.y) < pixels
                && (other.score - point.score).abs() < score
        };
        assert!(exact.iter().any(is_near), "{point:?} is not in {exact:?}");
    }
}

#[test]
fn batch_sizes_out_of_range_are_named() {
    for (batch_size, cuda_graphs, cause) in
        [(0, false, "from 1 to 64"), (2, true, "cuda-graphs needs 1")]
    {
        let mut options = ModelOptions::default();
        (options.batch_size, options.cuda_graphs) = (batch_size, cuda_graphs);
        let message = Model::load(&options).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
