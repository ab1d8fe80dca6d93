//! The library's promised signatures. If this no longer compiles, neither do users' programs.

#![allow(clippy::type_complexity, reason = "the types are the subject")]

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use codi::{
    Boxes, CountOptions, Counter, Device, ExemplarMode, Exemplars, Interrupt, Model, ModelInfo,
    ModelOptions, Picture, Point, Precision, Rect, Report, Result, Sampler, Scene, SceneCounter,
    Tally, Unknown, Yuv,
};

const _: fn(Vec<Rect>) -> Result<Boxes> = Boxes::new;
const _: fn(PathBuf) -> Result<Picture> = Picture::open;
const _: fn(u32, u32, usize, &[u8]) -> Result<Picture> = Picture::from_rgb;
const _: fn(u32, u32, &Yuv) -> Result<Picture> = Picture::from_yuv;
const _: fn(Picture, f64) -> Result<Picture> = Picture::with_pixel_aspect;
const _: fn(&Picture, u32, u32, u32, u32) -> Result<Picture> = Picture::cropped;
const _: [fn(&Picture) -> u32; 2] = [Picture::width, Picture::height];
const _: fn(&Picture) -> &[u8] = Picture::rgb;

const _: fn(&ModelOptions) -> Result<Model> = Model::load;
const _: fn(&ModelOptions) -> Result<ModelInfo> = Model::info;
const _: fn(&ModelOptions) -> Result<Vec<(&'static str, PathBuf)>> = Model::fetch;
const _: fn(&ModelOptions, Vec<u8>) -> Result<()> = Model::convert;
const _: fn(&ModelInfo, &str) -> Option<f32> = ModelInfo::threshold_of;
const _: fn(&codi::Part) -> bool = codi::Part::needs_download;
const _: fn(fn(&codi::DownloadEvent)) -> bool = codi::observe_downloads;
const _: fn(&Model) -> Device = Model::device;
const _: fn(&Model) -> &'static str = Model::arithmetic;

const _: fn(Boxes, Picture) -> Result<Exemplars> = Exemplars::on;
const _: fn(Boxes) -> Exemplars = Exemplars::on_first_picture;
const _: fn() -> Exemplars = Exemplars::none;
const _: fn(&str) -> Exemplars = Exemplars::of_kind;
const _: fn(Exemplars, Boxes) -> Result<Exemplars> = Exemplars::but_not;
const _: fn(&Exemplars) -> bool = Exemplars::is_empty;
const _: fn(&CountOptions) -> Result<()> = CountOptions::check;
const _: fn(&Model, Exemplars, &CountOptions) -> Result<Counter> = Counter::new;
const _: fn(&mut Counter) -> Vec<String> = Counter::take_warnings;
const _: fn(&mut Counter, &Picture) -> Result<Tally> = Counter::count;
const _: fn(&mut Counter) = Counter::choose_again;
const _: fn(&Tally) -> u32 = Tally::count;

const _: fn(PathBuf) -> Result<Scene> = Scene::open;
const _: fn(&str, PathBuf, Picture) -> Result<Scene> = Scene::from_toml;
const _: fn(&str, &str, Option<&Path>) -> Result<Scene> = Scene::from_boxes;
const _: fn(Scene, &str) -> Result<Scene> = Scene::with_kind;
const _: fn(Exemplars) -> Scene = Scene::from;
const _: fn(&Scene, &ModelOptions, &CountOptions) -> Result<()> = Scene::check;
const _: fn(&Scene) -> Option<&Path> = Scene::exemplar_image;
const _: fn(&Scene) -> bool = Scene::pins_first_picture;
const _: fn(&Scene) -> Option<[u32; 2]> = Scene::size;
const _: fn(&Scene, Unknown, u32, u32) -> Report = Scene::unknown;
const _: fn(&Model, Scene, &CountOptions) -> Result<SceneCounter> = SceneCounter::new;
const _: fn(&SceneCounter, &CountOptions) -> Result<SceneCounter> = SceneCounter::with_options;
const _: fn(&SceneCounter, Scene, &CountOptions) -> Result<SceneCounter> = SceneCounter::with_scene;
const _: fn(&SceneCounter) -> &Scene = SceneCounter::scene;
const _: fn(&mut SceneCounter, &Picture, Duration) -> Result<Report> = SceneCounter::count;
const _: fn(&mut SceneCounter, &Picture, Duration) -> Report = SceneCounter::follow;
const _: fn(&mut SceneCounter) = SceneCounter::reset_totals;
const _: fn(&SceneCounter, &Point) -> Option<[f64; 2]> = SceneCounter::size_of;
const _: [fn(&mut SceneCounter); 4] =
    [SceneCounter::choose_again, SceneCounter::resume, SceneCounter::forget, SceneCounter::restart];
const _: fn(&Report, Vec<u8>) -> std::io::Result<()> = Report::write_json_line;
const _: fn(String, u32, u32, Tally) -> Report = Report::new;
const _: fn(f32, f32, f32) -> Point = Point::new;
const _: fn(&Interrupt) = Interrupt::raise;
const _: fn(&Interrupt) -> bool = Interrupt::is_raised;
const _: fn(&Interrupt, fn() -> Result<()>) -> Result<()> = Interrupt::watch;

const fn crosses_threads<T: Send + Sync>() {}
const _: [(); 5] = [
    crosses_threads::<Model>(),
    crosses_threads::<Picture>(),
    crosses_threads::<Scene>(),
    crosses_threads::<Report>(),
    crosses_threads::<codi::Error>(),
];

#[test]
fn the_default_options_stay() {
    let ModelOptions { model, backbone, vae, ema, align_corners, .. } = ModelOptions::default();
    assert_eq!(
        (&*model, backbone, vae, ema, align_corners),
        ("codi-small", None, None, false, false)
    );
    let ModelOptions { device, precision, threads, batch_size, cuda_graphs, .. } =
        Default::default();
    assert_eq!((device, precision), (Device::Auto, Precision::Auto));
    assert_eq!((threads, batch_size, cuda_graphs), (0, 1, false));

    let CountOptions { exemplar_mode, steps, sampler, seed, .. } = CountOptions::default();
    assert_eq!(
        (exemplar_mode, steps, sampler, seed),
        (ExemplarMode::Pinned, None, Sampler::Ddpm, 0)
    );
    let CountOptions { threshold, reuse, refresh_period, .. } = CountOptions::default();
    assert_eq!((threshold, reuse, refresh_period), (None, true, Duration::from_secs(30)));
}
