//! Drawn frames and a scripted detector, for the tracker's tests and its benchmark.

#![allow(dead_code, reason = "the benchmark uses a part")]

use std::{collections::VecDeque, time::Duration};

use codi::{
    Picture, Plane, Report, Scene, Unknown,
    unstable::{
        ClassScale, Detection, FrameTime, Generation, LumaFrame, NextFrame, SceneDetections,
        SceneTracker,
    },
};

pub const FRAME_TIME: Duration = Duration::from_millis(40);
/// Of the exemplars.
pub const SIDE: f64 = 24.0;

/// A shaded ball with two marks. They all look the same, so only their motion tells them apart.
#[derive(Clone, Copy, Debug)]
pub struct Ball {
    pub x: f64,
    pub y: f64,
    pub side: f64,
}

pub fn ball(x: f64, y: f64) -> Ball {
    Ball { x, y, side: SIDE }
}

#[derive(Clone)]
pub struct Frame {
    pub size: [usize; 2],
    pub pixels: Vec<u8>,
}

impl Frame {
    /// A floor with tiles and grain.
    pub fn floor(size @ [width, height]: [usize; 2]) -> Self {
        let level =
            |x: usize, y: usize| 70 + 20 * ((x / 13 + y / 9) % 2) + (x * 7919 + y * y * x) % 7;
        let rows = (0..height).flat_map(|y| (0..width).map(move |x| level(x, y) as u8));
        Self { size, pixels: rows.collect() }
    }

    pub fn with(mut self, balls: &[Ball]) -> Self {
        for &Ball { x, y, side } in balls {
            let span = |centre: f64, length: usize| {
                (centre - side / 2.0 - 1.0) as usize
                    ..((centre + side / 2.0 + 2.0) as usize).min(length)
            };
            for row in span(y, self.size[1]) {
                for column in span(x, self.size[0]) {
                    let (u, v) = ((column as f64 + 0.5 - x) / side, (row as f64 + 0.5 - y) / side);
                    let disc = |u: f64, v: f64, radius: f64| {
                        ((radius - (u * u + v * v).sqrt()) * side + 0.5).clamp(0.0, 1.0)
                    };
                    let marks = disc(u - 0.15, v + 0.1, 0.12) + disc(u + 0.2, v - 0.15, 0.09);
                    let level = 220.0 - 200.0 * (u * u + v * v) - 110.0 * marks;
                    let pixel = &mut self.pixels[row * self.size[0] + column];
                    *pixel =
                        (f64::from(*pixel) + disc(u, v, 0.5) * (level - f64::from(*pixel))) as u8;
                }
            }
        }
        self
    }

    /// With a dark bar over these columns.
    pub fn behind(mut self, columns: std::ops::Range<usize>) -> Self {
        self.pixels.chunks_mut(self.size[0]).for_each(|row| row[columns.clone()].fill(20));
        self
    }

    pub fn luma(&self) -> Option<LumaFrame<'_>> {
        let plane = Plane { bytes: &self.pixels, stride: self.size[0], step: 1 };
        LumaFrame::from_luma(self.size.map(|side| side as u32), plane)
    }
}

/// With a class `ball`, and then `entries`.
pub fn scene([width, height]: [usize; 2], entries: &str) -> codi::Result<Scene> {
    let black = vec![0; 3 * width * height];
    let picture = Picture::from_rgb(width as u32, height as u32, 3 * width, &black)?;
    let class = "version = 1\n[[class]]\nname = 'ball'\nexemplars = '100,100,24,24'\n";
    Scene::from_toml(&format!("{class}{entries}"), "scene.toml", picture)
}

pub struct Camera {
    pub tracker: SceneTracker,
    pub scene: Scene,
    /// Frames from one count to the next, and until its detections come.
    pub interval: usize,
    pub delay: usize,
    /// Whether detections have the objects' own boxes.
    pub gives_boxes: bool,
    /// How much later than usual the next frame comes.
    pub stall: Duration,
    frames: usize,
    awaited: VecDeque<(usize, FrameTime, SceneDetections)>,
    counted: Report,
}

impl Camera {
    /// It counts about twice a second.
    pub fn new(scene: Scene) -> Self {
        let (tracker, counted) =
            (SceneTracker::new(&scene), scene.unknown(Unknown::Starting, 0, 0));
        let awaited = VecDeque::new();
        Self {
            tracker,
            scene,
            interval: 13,
            delay: 0,
            gives_boxes: true,
            stall: Duration::ZERO,
            frames: 0,
            awaited,
            counted,
        }
    }

    /// The report that `frame` would carry. If it is counted, the detector finds those of `found`
    /// that are in it, each a pixel or so off.
    pub fn show(&mut self, frame: &Frame, found: Result<&[Ball], Unknown>) -> Report {
        let awaited = self.awaited.front().map(|&(_, time, _)| time);
        let pts = Some((FRAME_TIME * self.frames as u32).as_nanos() as u64);
        let elapsed = FRAME_TIME + std::mem::take(&mut self.stall);
        let next = NextFrame { luma: frame.luma(), awaited, pts, ..elapsed.into() };
        let time = self.tracker.predict(next);
        if self.frames.is_multiple_of(self.interval) {
            let detections = self.detections(frame.size, found);
            self.awaited.push_back((self.frames + self.delay, time, detections));
        }
        if self.awaited.front().is_some_and(|&(due, ..)| due == self.frames)
            && let Some((_, time, detections)) = self.awaited.pop_front()
            && let Some(report) = self.tracker.correct(time, &detections)
        {
            self.counted = report;
        }
        self.frames += 1;
        let moved = self.tracker.carry_forward(&self.counted);
        let mut report = moved.unwrap_or_else(|| self.counted.clone());
        self.tracker.fill_in_totals(&mut report);
        report
    }

    fn detections(&self, size: [usize; 2], found: Result<&[Ball], Unknown>) -> SceneDetections {
        let [width, height] = size.map(|side| side as f64);
        let is_in_view = |at: &&Ball| (0.0..width).contains(&at.x) && (0.0..height).contains(&at.y);
        let detection = |(index, &Ball { x, y, side }): (usize, &Ball)| {
            let (across, down) = ((7 * index + self.frames) as f64).sin_cos();
            let size = self.gives_boxes.then(|| (side, side).into());
            let position = (x + across, y + down).into();
            Detection { class: 0, position, size, score: 0.9, confident: true }
        };
        let (scene, size) = (self.scene.clone(), size.map(|side| side as u32));
        SceneDetections {
            classes: vec![ClassScale {
                size: [SIDE / width, SIDE / height],
                points_per_object: None,
            }],
            objects: found
                .map(|all| all.iter().filter(is_in_view).enumerate().map(detection).collect()),
            ..SceneDetections::unknown(scene, Generation::default(), size, Unknown::Starting)
        }
    }
}
