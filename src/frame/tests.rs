use candle_core::{Device, IndexOp};

use super::*;
use crate::{
    layers::Span,
    testing::{assert_within, targets},
};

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
fn a_resized_part_is_that_part_of_the_whole_on_every_device() -> Result<()> {
    // Each plane is rounded after each of two passes, and blue is 1.2 Y + 2.1 Cb.
    const ROUNDING: f32 = 5.0 / 255.0;
    let whole = [224, 336].map(Span::from);
    let part = [Span { whole: 224, part: 84..224 }, Span { whole: 336, part: 56..196 }];
    let resized = |picture: &Picture, device: &Device, spans| -> Result<_> {
        Ok(unit_floats(&Frame::new(picture, device)?.resized(spans)?)?)
    };
    for (width, height) in [(601, 403), (120, 90)] {
        let yuv = waves(width, height);
        let rgb = yuv.cropped(0, 0, width, height)?;
        let expected = resized(&rgb, &Device::Cpu, &whole)?.i((84..224, 56..196))?;
        for (picture, allowed) in [(&rgb, ROUNDING), (&yuv, 2.0 * ROUNDING)] {
            let on_host = resized(picture, &Device::Cpu, &part)?;
            assert_within("host", &on_host, &expected, allowed)?;
            for (device, _) in targets() {
                assert_within("device", &resized(picture, &device, &part)?, &on_host, ROUNDING)?;
            }
        }
    }
    Ok(())
}

#[test]
fn full_size_and_square_pictures_are_the_same_on_every_device() -> Result<()> {
    // A fused multiply-add may round a level the other way.
    const LEVEL: f32 = 1.01 / 255.0;
    let picture = waves(121, 75);
    let host = Frame::new(&picture, &Device::Cpu)?;
    for (device, _) in targets() {
        let frame = Frame::new(&picture, &device)?;
        assert_within("RGB", &unit_floats(&frame.rgb()?)?, &unit_floats(&host.rgb()?)?, LEVEL)?;
        assert_within("square", &frame.square(96)?, &host.square(96)?, LEVEL)?;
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
