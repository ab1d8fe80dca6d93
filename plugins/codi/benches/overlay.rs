//! The processor time that `codioverlay` takes for a frame with 100 moving objects.

use std::{error::Error, time::Duration};

use codi::{LineCount, Point, Report, ZoneCount};
use gst_check::Harness;
use gst_video::{VideoFormat, VideoInfo};
use gstcodi::meta::Count;
use rustix::time::{ClockId, clock_gettime};

const FRAMES: u32 = 100;
const OBJECTS: u32 = 100;
const FRAME_TIME: gst::ClockTime = gst::ClockTime::from_mseconds(40);
/// The size that results are in. The overlay scales them.
const COUNTED: [f32; 2] = [1920.0, 1080.0];

fn main() -> Result<(), Box<dyn Error>> {
    gst::init()?;
    gstcodi::plugin_register_static()?;
    let everything = "show-boxes=true show-trails=true show-ids=true";
    let cases = [
        ("I420", VideoFormat::I420, "", false),
        ("NV12", VideoFormat::Nv12, "", false),
        ("BGRx", VideoFormat::Bgrx, "", false),
        ("I420, boxes, trails and ids", VideoFormat::I420, everything, false),
        ("attached", VideoFormat::I420, "", true),
    ];
    for (width, height) in [(1920, 1080), (3840, 2160)] {
        for (name, format, properties, attaches) in cases {
            let info = VideoInfo::builder(format, width, height).build()?;
            let mut harness = Harness::new_parse(&format!("codioverlay {properties}"));
            if attaches {
                harness.set_sink_caps_str("video/x-raw(meta:GstVideoOverlayComposition)");
            }
            harness.set_src_caps(info.to_caps()?);
            let mut times = Vec::new();
            for frame in 0..=FRAMES {
                let mut buffer = gst::Buffer::from_mut_slice(vec![128; info.size()]);
                buffer.make_mut().set_pts(FRAME_TIME * u64::from(frame));
                Count::new(report(frame), (1, 1).into()).attach(buffer.make_mut())?;
                let start = thread_time()?;
                let _drawn = harness.push_and_pull(buffer)?;
                times.push(thread_time()? - start);
            }
            let first = times.remove(0);
            times.sort();
            println!(
                "{width}×{height} {name}: mean {:.2?}, 99th percentile {:.2?}, first frame {first:.0?}",
                times.iter().sum::<Duration>() / FRAMES,
                times[times.len() * 99 / 100],
            );
        }
    }
    Ok(())
}

fn thread_time() -> Result<Duration, Box<dyn Error>> {
    Ok(clock_gettime(ClockId::ThreadCPUTime).try_into()?)
}

/// Two rows of 20 slanted spaces over half the frame, and a line. Every object moves and every
/// number changes in each frame, and a space changes its state in every fifth.
fn report(frame: u32) -> Report {
    let point = |index: u32| {
        let (seed, time) = (index as f32, frame as f32);
        let x = (seed * 193.0 + time * (3.0 + seed % 7.0)).rem_euclid(COUNTED[0]);
        let y = (seed * 107.0 + time * (seed % 9.0 - 4.0)).rem_euclid(COUNTED[1]);
        let mut point = Point::new(x, y, 0.9);
        (point.width, point.height) = (Some(50.0 + y / 20.0), Some(70.0 + y / 15.0));
        point.id = Some(index.into());
        point
    };
    let points: Vec<_> = (0..OBJECTS).map(point).collect();
    let mut report = Report::new("bench", COUNTED[0] as u32, COUNTED[1] as u32, points);
    let zone = |name: String, capacity, count, left: f32, right: f32, top: f32| {
        let corners = vec![
            [left + 60.0, top],
            [right + 60.0, top],
            [right, top + 300.0],
            [left, top + 300.0],
        ];
        let mut zone = ZoneCount::new(name, Some(capacity), corners);
        (zone.count, zone.steady) = (Some(count), Some(count));
        zone
    };
    for (row, top) in [(0, 130.0), (1, 680.0)] {
        report.zones.push(zone(format!("row {row}"), 20, frame % 20, 50.0, 1810.0, top));
        for place in 0..20 {
            let (number, left) = (20 * row + place, 50.0 + 88.0 * place as f32);
            let is_taken = (frame / 5 + number) / 40 % 2;
            report.zones.push(zone(
                format!("space {}", number + 1),
                1,
                is_taken,
                left,
                left + 88.0,
                top,
            ));
        }
    }
    let mut line = LineCount::new("gate".into(), vec![[100.0, 560.0], [1800.0, 540.0]]);
    (line.r#in, line.out) = (frame.into(), (frame / 2).into());
    (report.capacity, report.free, report.total) = (Some(40), Some(frame % 40), Some(frame.into()));
    report.lines.push(line);
    report
}
