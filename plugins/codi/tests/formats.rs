//! The formats of industrial cameras and hardware decoders.

mod common;

use common::{
    Rig, frame, info,
    scene::{DISCS, EXEMPLARS, HEIGHT, WIDTH, assert_finds, scene},
};
use gst_video::VideoFormat::{self, *};
use gstcodi::meta::Count;

fn rig(format: VideoFormat) -> Rig {
    Rig::new(&format!("codicount exemplars=\"{EXEMPLARS}\" threads=1"), &info(format))
}

fn assert_counts(rig: &mut Rig, buffer: gst::Buffer) {
    let count = Count::of_buffer(&rig.pass(buffer)).unwrap();
    assert_finds(&count.report.points, (WIDTH, HEIGHT), &DISCS);
}

#[test]
fn colour_and_grey_with_padded_rows_and_an_odd_size() {
    let colour = [Uyvy, Yvyu, Yv12, Nv21, Nv16, Y42b, Y444, I42010le, I42010be, P01010le];
    for formats in [&colour[..], &[Gray8, Gray16Le, Gray16Be]] {
        let mut rig = rig(formats[0]);
        for info in formats.iter().copied().map(info) {
            rig.set_caps(&info);
            assert_counts(&mut rig, frame(&scene(&DISCS), &info));
        }
    }
}

#[test]
fn a_camera_of_10_bits_in_16_is_not_black() {
    let mut buffer = frame(&scene(&DISCS), &info(Gray16Le));
    for sample in buffer.make_mut().map_writable().unwrap().as_chunks_mut().0 {
        *sample = (u16::from_le_bytes(*sample) >> 6).to_le_bytes();
    }
    assert_counts(&mut rig(Gray16Le), buffer);
}
