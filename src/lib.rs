//! Counts objects of any kind in pictures, from a few example boxes.
//!
//! ```no_run
//! use codi::{CountOptions, Counter, Exemplars, Model, ModelOptions, Picture};
//!
//! let model = Model::load(&ModelOptions::default())?;
//! let exemplars = Exemplars::on("315,114,88,46;402,251,103,57".parse()?, Picture::open("lot.jpg")?)?;
//! let mut counter = Counter::new(&model, exemplars, &CountOptions::default())?;
//! let cars = counter.count(&Picture::open("lot-at-noon.jpg")?)?;
//! println!("{} cars, the surest at {:?}", cars.count(), cars.points.first());
//! # Ok::<(), codi::Error>(())
//! ```

#![deny(unsafe_code)]
#![warn(missing_docs)]

mod boxes;
mod counter;
mod device;
mod error;
mod files;
mod interrupt;
mod kernels;
mod layers;
mod models;
mod picture;
mod report;
mod scene;
#[cfg(test)]
mod testing;

pub use boxes::{Boxes, Rect};
pub use counter::{CountOptions, Counter, ExemplarMode, Exemplars};
pub use device::Device;
pub use error::{Error, Result};
#[doc(hidden)]
pub use files::read_text;
pub use interrupt::Interrupt;
pub use models::{DEFAULT_MODEL, Model, ModelInfo, ModelOptions, Part, Precision, Sampler};
pub use picture::{Picture, Plane, Yuv};
pub use report::{ClassCount, Point, Report, Tally, Unknown, ZoneCount};
pub use scene::{Scene, SceneCounter};
