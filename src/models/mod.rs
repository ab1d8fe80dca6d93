//! Each model whole: its files, its network, and its pre- and post-processing.

mod canvas;
mod info;
mod network;
mod options;
mod paper;
mod resnet;
mod sampler;
mod scores;
mod signature;
mod small;
mod source;
mod spaces;
mod survey;
mod token_layout;
mod unet;
mod urm;
mod vae;
mod vit;
mod vit_blocks;

pub(crate) use canvas::{Canvas, CanvasSize, Cropping, MIN_TILES, Scale, Tiles, View, widened};
pub use info::{ModelInfo, Part};
pub(crate) use network::{Cue, ExemplarUse, Features, ModelSpec, Network, Scorer, Setting};
pub use options::{ModelOptions, Precision};
pub use sampler::Sampler;
pub(crate) use sampler::{MAX_STEPS, Sampling};
pub(crate) use scores::{Maps, Peaks, ScoreMap, check_scores};
pub(crate) use source::Source;
pub(crate) use spaces::{Contents, Look, Parallelogram, Tile};
pub(crate) use survey::{Proposal, Survey, cells_under};

/// The name of the bundled model.
pub const DEFAULT_MODEL: &str = "codi-small";
