//! Points stay on their objects, and objects keep their ids.

use super::{world::ball, *};

/// Three rows of balls that nearly touch, which move two of their sizes from count to count.
fn belt(frame: f64) -> Vec<Ball> {
    let at = |index: u32| {
        let (column, row) = (f64::from(index / 3), f64::from(index % 3));
        ball(3.7 * frame + 100.0 - 28.0 * column - 9.0 * row, 70.0 + 27.0 * row)
    };
    (0..36).map(at).collect()
}

#[test]
fn a_belt_of_equal_objects_is_followed_however_late_the_counts_are() {
    for (interval, delay) in [(13, 0), (1, 0), (13, 12), (25, 24)] {
        let mut camera = camera(LINE);
        (camera.interval, camera.delay) = (interval, delay);
        let reports = run(&mut camera, 190, belt);
        let case = format!("every {interval} frames, {delay} late");
        assert_eq!((totals(&reports), ids(&reports).len()), ([36, 0, 36], 36), "{case}");
        for (frame, report) in (0..).zip(&reports) {
            assert!(report.steady <= report.count, "{case}: frame {frame}");
            for point in report.points.iter().filter(|point| point.x < 300.0) {
                let off =
                    |ball: &Ball| (ball.x - f64::from(point.x)).hypot(ball.y - f64::from(point.y));
                let nearest = belt(frame.into()).iter().map(off).fold(f64::MAX, f64::min);
                assert!(nearest < 3.0, "{case}: {point:?} is {nearest} off in frame {frame}");
            }
        }
    }
}

#[test]
fn a_parked_point_does_not_creep_in_noise_or_go_with_what_passes_in_front() {
    let (mut camera, parked) = (camera(LINE), [ball(155.0, 100.0)]);
    camera.interval = 1000;
    let (still, mut noise) = (Frame::floor(SIZE).with(&parked), 1u32);
    let first = camera.show(&still, Ok(&parked));
    for frame in 0..150 {
        let mut noisy = still.clone().behind(2 * frame..2 * frame + 16);
        for pixel in &mut noisy.pixels[80 * SIZE[0]..120 * SIZE[0]] {
            noise = noise.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            *pixel += (noise >> 28) as u8;
        }
        assert_eq!(camera.show(&noisy, Ok(&[])), first, "frame {frame}");
    }
}

#[test]
fn an_object_that_sets_off_too_slowly_to_change_a_frame_is_followed() {
    let mut camera = camera(LINE);
    camera.interval = 1000;
    let at = |frame: f64| vec![ball(100.0 + 0.04 * frame, 100.0), ball(20.0 + frame, 30.0)];
    let reports = run(&mut camera, 200, at);
    let moved = reports[199].points[0].x - reports[0].points[0].x;
    assert!((7.0..9.0).contains(&moved), "{moved}");
}

#[test]
fn an_object_keeps_its_id_behind_a_pillar_that_hides_the_line() {
    for (interval, pillar) in [(13, 152..168), (13, 130..190), (1, 130..190), (5, 110..210)] {
        let (mut camera, floor) = (camera(LINE), Frame::floor(SIZE));
        camera.interval = interval;
        let show = |frame: u32| {
            let balls = [ball(10.0 + 2.5 * f64::from(frame), 100.0)];
            let is_seen = !(pillar.start - 6..pillar.end + 6).contains(&(balls[0].x as usize));
            let frame = floor.clone().with(&balls).behind(pillar.clone());
            camera.show(&frame, Ok(&balls[..is_seen.into()]))
        };
        let reports: Vec<_> = (0..120).map(show).collect();
        assert_eq!(
            (totals(&reports), ids(&reports)),
            ([1, 0, 1], vec![1]),
            "{interval}, {pillar:?}"
        );
    }
}

#[test]
fn an_object_that_grows_as_it_nears_counts_once_despite_misses_and_second_points() {
    for gives_boxes in [true, false] {
        let (mut camera, floor) = (camera(LINE), Frame::floor(SIZE));
        camera.gives_boxes = gives_boxes;
        let show = |frame: u32| {
            let side = 24.0 / (1.0 - f64::from(frame) / 100.0);
            let near = Ball { x: 2.6 * side - 30.0, y: 100.0, side };
            let found = match frame {
                39 => vec![],
                52.. => vec![near, ball(near.x - 0.3 * side, near.y + 0.15 * side)],
                _ => vec![near],
            };
            camera.show(&floor.clone().with(&[near]), Ok(&found))
        };
        let reports: Vec<_> = (0..80).map(show).collect();
        assert_eq!(totals(&reports), [1, 0, 1], "boxes: {gives_boxes}");
        assert_eq!(reports[79].points[0].id, Some(1));
    }
}

#[test]
fn an_object_that_splits_in_two_past_a_line_has_crossed_once() {
    let (mut camera, floor) = (camera(LINE), Frame::floor(SIZE));
    let show = |frame: u32| {
        let whole = Ball { x: 40.0 + 4.0 * f64::from(frame), y: 100.0, side: 70.0 };
        let half = |by: f64| Ball { x: whole.x + by, side: 54.0, ..whole };
        let found = if frame < 37 { vec![whole] } else { vec![half(14.0), half(-16.0)] };
        camera.show(&floor.clone().with(&[whole]), Ok(&found))
    };
    let reports: Vec<_> = (0..58).map(show).collect();
    assert_eq!(totals(&reports)[..2], [1, 0]);
}

#[test]
fn a_camera_that_pans_there_and_back_counts_each_object_once() {
    let at = |index: u32| ball(20.0 + 17.0 * f64::from(index), f64::from(30 + index * 53 % 140));
    let balls: Vec<_> = (0..40).map(at).collect();
    let (mut camera, wide) = (camera(""), Frame::floor([720, 200]).with(&balls));
    let show = |frame: u32| {
        let left =
            between(&[(0., 0.), (100., 400.), (115., 400.), (195., 0.)], frame.into()) as usize;
        let rows = wide.pixels.chunks(720).map(|row| &row[left..left + SIZE[0]]);
        let found: Vec<_> = balls.iter().map(|at| ball(at.x - left as f64, at.y)).collect();
        camera.show(&Frame { size: SIZE, pixels: rows.collect::<Vec<_>>().concat() }, Ok(&found))
    };
    let reports: Vec<_> = (0..220).map(show).collect();
    assert_eq!([reports[125].total, reports[219].total], [Some(40); 2]);
    assert_eq!(ids(&reports).len(), 40);
}

#[test]
fn a_missed_object_stays_while_it_looks_the_same_and_is_not_new_when_it_is_found_again() {
    let (mut camera, balls) = (camera(""), [ball(100.0, 100.0), ball(200.0, 100.0)]);
    let (both, one) = (Frame::floor(SIZE).with(&balls), Frame::floor(SIZE).with(&balls[..1]));
    let mut after = |counts: usize, frame: &Frame, found: &[Ball]| {
        let last = (0..13 * counts).map(|_| camera.show(frame, Ok(found))).last().unwrap();
        (last.steady.unwrap(), last.total.unwrap())
    };
    assert_eq!(after(1, &both, &balls), (2, 2));
    assert_eq!(after(8, &both, &balls[..1]), (2, 2));
    assert_eq!(after(40, &both, &balls[..1]), (1, 2));
    // The picture has not changed, so that waits for a review. A real change does not.
    assert_eq!(after(3, &both, &balls), (1, 2));
    assert_eq!(after(20, &both, &balls), (2, 2));
    assert_eq!(after(3, &one, &balls[..1]), (1, 2));
    assert_eq!(after(3, &both, &balls), (2, 2));
}

#[test]
fn frames_and_boxes_of_any_size_are_taken() {
    let mut camera = camera(LINE);
    camera.interval = 2;
    let odd = [0.0, 1e-9, 1e12, f64::NAN].map(|side| Ball { x: 0.5, y: 0.5, side });
    for size in [[1, 1], [8, 8], [2100, 9], [9, 700], [321, 243]].repeat(2) {
        for shade in [0, 255, 90] {
            let frame = Frame { size, pixels: vec![shade; size[0] * size[1]] };
            assert_eq!(camera.show(&frame, Ok(&odd)).lines[0].r#in, 0);
        }
    }
}

#[test]
fn small_changes_in_a_crowd_are_taken_together_and_within_five_seconds() {
    let at =
        |index: u32| ball(f64::from(15 + 26 * (index % 12)), f64::from(15 + 26 * (index / 12)));
    let (mut camera, balls): (_, Vec<_>) = (camera(""), (0..84).map(at).collect());
    let mut steady_with = |number: usize| {
        let frame = Frame::floor(SIZE).with(&balls[..number]);
        let reports = (0..13).map(|_| camera.show(&frame, Ok(&balls[..number])));
        reports.last().unwrap().steady.unwrap()
    };
    let steady = [84, 83, 82, 82, 82, 82, 82, 82, 82, 82, 82, 70, 70, 70].map(&mut steady_with);
    assert_eq!(steady, [84, 84, 84, 83, 83, 83, 83, 83, 83, 83, 82, 82, 82, 70]);
}
