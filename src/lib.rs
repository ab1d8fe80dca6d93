//! Counts objects of any kind in pictures, from a few example boxes.
//!
//! A [`Model`] is loaded once and shared. A [`Counter`] counts one kind in single pictures:
//!
//! ```
//! use codi::{CountOptions, Counter, Exemplars, Model, ModelOptions, Picture};
//!
//! let model = Model::load(&ModelOptions::default())?;
//! let lot = Picture::open("examples/lot.jpg")?;
//! let exemplars = Exemplars::on("97,34,40,84;329,34,40,84".parse()?, lot.clone())?;
//! let mut counter = Counter::new(&model, exemplars, &CountOptions::default())?;
//! let cars = counter.count(&lot)?;
//! assert_eq!(cars.count(), 14);
//! println!("The best match is at {}, {}", cars.points[0].x, cars.points[0].y);
//! # Ok::<(), codi::Error>(())
//! ```
//!
//! A [`SceneCounter`] counts the classes and zones of a [`Scene`] in a camera's frames, and tracks
//! the objects from one to the next. Its [`Report`] is what the GStreamer elements publish:
//!
//! ```
//! use std::time::Duration;
//!
//! use codi::{CountOptions, Model, ModelOptions, Picture, Scene, SceneCounter};
//!
//! let model = Model::load(&ModelOptions::default())?;
//! let scene = Scene::open("examples/lot.toml")?;
//! let mut counter = SceneCounter::new(&model, scene, &CountOptions::default())?;
//! let frame = Picture::open("examples/lot.jpg")?;
//! let report = counter.count(&frame, Duration::from_secs(1))?;
//! assert_eq!((report.zones[0].count, report.free), (Some(7), Some(6)));
//! report.write_json_line(std::io::stdout())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Options begin as their defaults, since later releases add to them:
//!
//! ```
//! let mut options = codi::ModelOptions::default();
//! (options.device, options.threads) = ("cpu".parse()?, 1);
//! assert!(!codi::Model::info(&options)?.needs_exemplars);
//! # Ok::<(), codi::Error>(())
//! ```
//!
//! Build with `--release`: unoptimised, a count takes minutes.

#![deny(unsafe_code)]
#![warn(missing_docs)]

mod analytics;
mod boxes;
mod detect;
mod device;
mod error;
mod files;
mod frame;
mod health;
mod interrupt;
mod kernels;
mod layers;
mod models;
mod report;
mod runtime;
mod scene;
#[cfg(test)]
mod testing;
#[doc(hidden)]
pub mod text;
mod track;

pub use boxes::{Boxes, Rect};
pub use detect::{CountOptions, Counter, ExemplarMode, Exemplars};
pub use device::Device;
pub use error::{Error, Result};
pub use files::{DownloadEvent, DownloadStage, observe_downloads};
pub use frame::{Picture, Plane, Yuv};
pub use interrupt::Interrupt;
pub use models::{DEFAULT_MODEL, ModelInfo, ModelOptions, Part, Precision, Sampler};
pub use report::{
    ClassCount, Crossing, Direction, LineClassCount, LineCount, Point, Report, Tally, Unknown,
    ZoneCount,
};
pub use runtime::Model;
pub use scene::{Scene, SceneCounter};

/// What the GStreamer plugin needs beyond the stable API: the halves of a [`SceneCounter`], which
/// it runs on different threads, and a report's fields one by one.
#[doc(hidden)]
pub mod unstable {
    pub use crate::{
        report::fields::{FieldReader, FieldWriter, Record, Scalar, Scale},
        scene::{ClassScale, Generation, SceneDetections, SceneDetector, SceneTracker},
        track::{Detection, FrameTime, LumaFrame, NextFrame},
    };
}
