//! Moving objects through `codicount`: the meta on every frame, and the results that are posted.

mod common;

use std::fs;

use common::{
    Rig, frame, info,
    scene::{DISCS, EXEMPLARS, HEIGHT, WIDTH, assert_finds, scene},
};
use gst::{ClockTime, prelude::*};
use gst_video::VideoFormat;
use gstcodi::meta::Count;

const FRAME_MILLISECONDS: u64 = 100;

/// Two balls rest, and the third rolls down over the line between frames 4 and 5.
fn balls(number: u64) -> [(f32, f32); 3] {
    [DISCS[0], DISCS[2], (150.0, 60.0 + 9.0 * number as f32)]
}

struct Lane {
    rig: Rig,
    format: VideoFormat,
    folder: tempfile::TempDir,
}

impl Lane {
    /// It counts one frame in eight.
    fn new(format: VideoFormat) -> Self {
        let folder = tempfile::tempdir().unwrap();
        scene(&DISCS).save(folder.path().join("balls.png")).unwrap();
        let file = folder.path().join("scene.toml");
        fs::write(&file, Self::scene_text(&[("upper", 100)])).unwrap();
        let description = format!("codicount scene-file={file:?} inference-interval=8");
        Self { rig: Rig::new(&description, &info(format)), format, folder }
    }

    fn scene_text(lines: &[(&str, u32)]) -> String {
        let line = |(name, y): &(&str, u32)| {
            format!("[[line]]\nname = '{name}'\npoints = [[110, {y}], [200, {y}]]\n")
        };
        let class = format!("[[class]]\nname = 'ball'\nexemplars = '{EXEMPLARS}'\n");
        let lines: String = lines.iter().map(line).collect();
        format!("version = 1\nexemplar-image = 'balls.png'\n{class}{lines}")
    }

    fn pass(&mut self, number: u64) -> Count {
        let mut buffer = frame(&scene(&balls(number)), &info(self.format));
        buffer.make_mut().set_pts(ClockTime::from_mseconds(FRAME_MILLISECONDS * number));
        Count::of_buffer(&self.rig.pass(buffer)).unwrap()
    }

    /// Each posted result's frame, its lines' `in`, and its number of crossings.
    fn posted(&self) -> Vec<(u64, Vec<u64>, usize)> {
        let summary = |Count { report, .. }| {
            (
                report.frame,
                report.lines.iter().map(|line| line.r#in).collect(),
                report.crossings.len(),
            )
        };
        self.rig.bus.iter().filter_map(|message| Count::of_message(&message)).map(summary).collect()
    }
}

#[test]
fn points_move_on_every_frame_in_any_format_but_only_counts_and_events_are_posted() {
    for format in [VideoFormat::P01010le, VideoFormat::Yuy2, VideoFormat::Xbgr] {
        let mut lane = Lane::new(format);
        for number in 0..8 {
            let count = lane.pass(number);
            assert_finds(&count.report.points, (WIDTH, HEIGHT), &balls(number));
            assert_eq!(count.held, number > 0);
        }
        // The ball was not known to move, so its crossing has waited for a count.
        let crossing = lane.pass(8).report.crossings[0].clone();
        assert_eq!((crossing.frame, crossing.pts), (5, Some(500_000_000)));
        assert_eq!(lane.posted(), [(0, vec![0], 0), (8, vec![1], 1)]);
    }
}

#[test]
fn a_crossing_that_awaits_a_count_gets_one_at_the_end_of_a_file() {
    let mut lane = Lane::new(VideoFormat::I420);
    (0..7).for_each(|number| drop(lane.pass(number)));
    assert!(lane.rig.harness.push_event(gst::event::Eos::new()));
    assert_eq!(lane.posted(), [(0, vec![0], 0), (6, vec![1], 1)]);
    let events: Vec<_> = std::iter::from_fn(|| lane.rig.harness.try_pull_event()).collect();
    let [.., last, end] = &events[..] else { panic!("{events:?}") };
    assert!(last.is_serialized() && end.type_() == gst::EventType::Eos);
    assert_eq!(Count::of_event(last).unwrap().report.lines[0].r#in, 1);
}

#[test]
fn a_file_that_ends_in_a_fault_ends_with_a_gap() {
    // The last frame is skipped, or else counted and held.
    for last in [7, 8] {
        let mut lane = Lane::new(VideoFormat::I420);
        (0..last).for_each(|number| drop(lane.pass(number)));
        let mut black = frame(&image::RgbImage::new(WIDTH, HEIGHT), &info(lane.format));
        black.make_mut().set_pts(ClockTime::from_mseconds(FRAME_MILLISECONDS * last));
        lane.rig.pass(black);
        assert!(lane.rig.harness.push_event(gst::event::Eos::new()));
        let results = lane.rig.bus.iter().filter_map(|message| Count::of_message(&message));
        let report = results.last().unwrap().report;
        assert_eq!((report.unknown, report.gaps), (Some(codi::Unknown::Blind), Some(1)));
    }
}

#[test]
fn renaming_a_class_does_not_add_its_objects_again() {
    let mut lane = Lane::new(VideoFormat::I420);
    assert_eq!(lane.pass(0).report.total, Some(3));
    let renamed = Lane::scene_text(&[("upper", 100)]).replace("'ball'", "'orange'");
    fs::write(lane.folder.path().join("scene.toml"), renamed).unwrap();
    let last = (1..9).map(|number| lane.pass(number)).last().unwrap().report;
    assert_eq!((&*last.classes[0].name, last.total), ("orange", Some(3)));
}

#[test]
fn totals_outlast_an_edit_of_the_scene_and_signals_reset_and_restore_them() {
    let mut lane = Lane::new(VideoFormat::I420);
    lane.pass(0);
    let edited = Lane::scene_text(&[("lower", 160), ("upper", 100)]);
    fs::write(lane.folder.path().join("scene.toml"), edited).unwrap();
    let last = (1..14).map(|number| lane.pass(number)).last().unwrap();
    assert_eq!(lane.posted(), [(0, vec![0], 0), (8, vec![0, 1], 1), (12, vec![1, 1], 1)]);
    assert_eq!((last.report.total, last.report.gaps), (Some(3), None));

    lane.rig.element.emit_by_name::<()>("reset-totals", &[]);
    let reset = lane.pass(14);
    assert_eq!((reset.report.total, reset.report.resets), (Some(0), Some(1)));
    assert!(reset.serial > last.serial && reset.report.crossings.is_empty());
    assert_eq!((reset.report.lines[0].r#in, reset.report.count), (0, Some(3)));

    lane.rig.element.emit_by_name::<()>("restore-totals", &[&last.to_structure()]);
    let restored = lane.pass(15).report;
    assert_eq!((&restored.lines, restored.total), (&last.report.lines, Some(3)));
    assert_eq!(restored.gaps, Some(1));
}
