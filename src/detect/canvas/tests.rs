use super::*;
use crate::{Plane, Yuv, testing::assert_within};

const LIMITS: FittedLimits =
    FittedLimits { exemplar_side: 42.0, min_patches: 576, max_patches: 3200 };

fn blank(width: u32, height: u32) -> Picture {
    let row = 3 * width as usize;
    Picture::from_rgb(width, height, row, &vec![0; row * height as usize]).unwrap()
}

#[test]
fn area_follows_the_exemplars_within_limits() {
    let area = |side| patches(LIMITS, 14, side, 640.0 * 480.0);
    assert_eq!([area(0.5), area(0.1).round(), area(0.001)], [576.0, 900.0, 3200.0]);
}

#[test]
fn a_large_picture_of_small_objects_keeps_its_pixels_up_to_a_limit() {
    assert_eq!(patches(LIMITS, 14, 0.03, 1e9).round(), 4225.0);
    let area = |pixels| patches(LIMITS, 14, 0.001, pixels) * 14.0 * 14.0;
    assert_eq!(
        [area(1960.0 * 980.0), area(8192.0 * 8192.0).round()],
        [1960.0 * 980.0, MOST_PIXELS]
    );
}

#[test]
fn small_exemplars_weigh_more_than_large_ones() {
    let rule = CanvasRule::Fitted { limits: LIMITS, patch: 14, multiple: 2 };
    let area = |sides: &[f64]| {
        let boxes: Vec<_> = sides.iter().map(|&side| Rect::WHOLE.scaled(side, side)).collect();
        Scale::new(rule, &boxes, 1.0).area().round()
    };
    assert_eq!(area(&[0.05, 0.15]), area(&[0.075]));
}

#[test]
fn kinds_of_about_one_size_share_a_canvas() {
    let kinds = [0.12, 0.05, 0.1, 0.5].map(|side| vec![Rect::WHOLE.scaled(side, side)]);
    let rule = CanvasRule::Fitted { limits: LIMITS, patch: 14, multiple: 2 };
    let groups = Scale::shared(rule, &kinds, 1.0).into_iter().map(|(_, kinds)| kinds);
    assert_eq!(groups.collect::<Vec<_>>(), [vec![3, 0, 2], vec![1]]);
}

#[test]
fn a_view_is_whole_tiles_round_its_window() {
    let window = Rect { x: 0.26, y: 0.99, width: 0.48, height: 0.01 };
    let view = Scale::Fitted { tiles: 512.0, tile: 10 }.view(&blank(2, 1), window);
    assert_eq!(view.area(), Rect { x: 0.25, y: 0.5, width: 0.5, height: 0.5 });
    assert_eq!(view.part(&[1..2, 2..4]).spans.map(|span| span.part), [90..100, 100..120]);
}

#[test]
fn grid_keeps_the_aspect_and_bounds_the_cost() {
    assert_eq!(grid(16.0 / 9.0, 576.0), [32, 18]);
    assert_eq!(grid(16_384.0, 800.0), [800, 1]);
    assert_eq!(grid(1e-6, 800.0), [1, 800]);
}

#[test]
fn the_square_doubles_up_to_a_mean_area_of_1250() {
    let doubles = |heights: &[f64]| {
        let rect = |height: &f64| Rect::WHOLE.scaled(50.0 / 512.0, height / 512.0);
        let boxes: Vec<_> = heights.iter().map(rect).collect();
        Scale::new(CanvasRule::Square { side: 512 }, &boxes, 1.0)
            == Scale::Square { side: 512, doubled: true }
    };
    assert!(doubles(&[25.0]) && doubles(&[50.0, 0.0]));
    assert!(!doubles(&[25.1]) && !doubles(&[]));
}

/// Waves of colour that stay within the range of RGB.
fn waves(width: u32, height: u32) -> Picture {
    let plane = |side: u32, pace: f32| -> Vec<u8> {
        let wave = |at: u32| (pace * (at % side) as f32).sin() * (pace * (at / side) as f32).cos();
        (0..side * height).map(|at| (128.0 + 25.0 * wave(at)) as u8).collect()
    };
    let bytes = [0.9, 0.11, 0.07].map(|pace| plane(width, pace));
    let planes = bytes.each_ref().map(|bytes| Plane { bytes, stride: width as usize, step: 1 });
    let frame = Yuv { planes, luma_shares: [0.2126, 0.0722], full_range: false };
    Picture::from_yuv(width, height, &frame).unwrap()
}

#[test]
fn every_way_to_draw_a_part_gives_that_part_of_the_whole() -> Result<()> {
    // The host rounds each plane after each of two passes, and blue is 1.2 Y + 2.1 Cb.
    const ROUNDING: f32 = 5.0 / 255.0;
    for (width, height) in [(601, 403), (120, 90)] {
        let yuv = waves(width, height);
        let rgb = yuv.cropped(0, 0, width, height)?;
        let whole = Scale::Fitted { tiles: 96.0, tile: 28 }.view(&yuv, Rect::WHOLE);
        let part = whole.part(&[3..8, 2..7]);
        for (picture, allowed) in [(&rgb, ROUNDING), (&yuv, 2.0 * ROUNDING)] {
            let expected = Canvas::unit(&whole.on_host(&rgb)?)?.i((84..224, 56..196))?;
            let on_host = Canvas::unit(&part.on_host(picture)?)?;
            assert_within("host", &on_host, &expected, allowed)?;
            for (device, _) in crate::testing::targets() {
                assert_within("device", &part.on_device(picture, &device)?, &on_host, ROUNDING)?;
            }
        }
    }
    Ok(())
}

#[test]
fn planes_that_do_not_hold_the_frame_are_refused() {
    for (length, stride, step) in [(15, 4, 1), (16, 3, 1), (16, 4, 0), (16, 4, usize::MAX)] {
        let planes = [Plane { bytes: &[0; 16][..length], stride, step }; 3];
        let frame = Yuv { planes, luma_shares: [0.299, 0.114], full_range: true };
        let message = Picture::from_yuv(4, 4, &frame).unwrap_err().to_string();
        assert!(message.contains("do not hold it"), "{message}");
    }
}
