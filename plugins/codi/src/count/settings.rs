//! The writable properties of `codicount`.

use std::{path::PathBuf, time::Duration};

use codi::{CountOptions, Error, ModelOptions, Scene};

use super::enums::Mode;
use crate::properties::{self, Properties};

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(super) detector: DetectorSettings,
    /// Its device is not used: `device` holds the text until a start parses it.
    model: ModelOptions,
    /// Text, so that a bad value is an error when the element starts.
    device: String,
    pub(super) interval: u32,
    pub(super) period: Duration,
    pub(super) mode: Mode,
    /// Zero is automatic.
    pub(super) max_age: Duration,
    pub(super) region_meta: bool,
    pub(super) source_id: Option<String>,
    pub(super) post_messages: bool,
    pub(super) enable_last_sample: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self::with_options(&ModelOptions::default(), &CountOptions::default())
    }
}

impl Settings {
    pub(crate) fn with_options(model: &ModelOptions, options: &CountOptions) -> Self {
        Self {
            detector: DetectorSettings { subject: Subject::default(), options: options.clone() },
            model: model.clone(),
            device: model.device.to_string(),
            interval: 1,
            period: Duration::ZERO,
            mode: Mode::default(),
            max_age: Duration::ZERO,
            region_meta: false,
            source_id: None,
            post_messages: true,
            enable_last_sample: false,
        }
    }

    pub(super) fn model_options(&self) -> codi::Result<ModelOptions> {
        let mut options = self.model.clone();
        options.device = self.device.parse()?;
        Ok(options)
    }
}

/// What the worker's detector is made from.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct DetectorSettings {
    pub subject: Subject,
    pub options: CountOptions,
}

impl DetectorSettings {
    /// Replaces the parts that still have their `refused` values with the `kept` ones.
    pub(super) fn revert(&mut self, refused: &Self, kept: &Self) {
        if self.subject == refused.subject {
            self.subject = kept.subject.clone();
        }
        if self.options == refused.options {
            self.options = kept.options.clone();
        }
    }
}

/// What to count.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Subject {
    pub kind: String,
    pub exemplars: String,
    pub negatives: String,
    pub exemplar_image: Option<PathBuf>,
    pub scene_file: Option<PathBuf>,
}

impl Subject {
    pub(super) fn read_scene(&self) -> codi::Result<Scene> {
        let Self { kind, exemplars, negatives, exemplar_image, scene_file } = self;
        let Some(path) = scene_file else {
            return Scene::from_boxes(exemplars, negatives, exemplar_image.as_deref())?
                .with_kind(kind);
        };
        if *self != (Self { scene_file: scene_file.clone(), ..Self::default() }) {
            let cause = "it has its own classes, so leave kind, exemplars, negative-exemplars and \
                         exemplar-image unset";
            return Err(Error::Scene { path: path.clone(), line: None, cause: cause.into() });
        }
        Scene::open(path)
    }
}

type Property = properties::Property<Settings>;

impl Properties for Settings {
    const TABLE: &[Property] = &[
        Property::playing(
            "kind",
            "Kind",
            "A built-in kind to count, such as car or person, instead of exemplars",
            |s| &mut s.detector.subject.kind,
        ),
        Property::playing(
            "exemplars",
            "Exemplars",
            "Up to 16 boxes around examples of what to count, in pixels: x,y,w,h;x,y,w,h (empty = the most numerous kind)",
            |s| &mut s.detector.subject.exemplars,
        ),
        Property::playing(
            "negative-exemplars",
            "Negative exemplars",
            "Up to 16 boxes around things not to count, in pixels of the same picture",
            |s| &mut s.detector.subject.negatives,
        ),
        Property::playing(
            "exemplar-image",
            "Exemplar image",
            "Path of the picture that the boxes were drawn on (default: the first frame)",
            |s| &mut s.detector.subject.exemplar_image,
        ),
        Property::playing(
            "exemplar-mode",
            "Exemplar mode",
            "Whether the exemplars are learnt once or from every frame",
            |s| &mut s.detector.options.exemplar_mode,
        ),
        Property::playing(
            "scene-file",
            "Scene file",
            "TOML file of classes and zones, instead of exemplars; reloaded when it changes",
            |s| &mut s.detector.subject.scene_file,
        ),
        Property::ready(
            "model",
            "Model",
            "codi-small, or the path of a weights file or of a CoDi or URM checkpoint",
            |s| &mut s.model.model,
        )
        .path(),
        Property::ready(
            "backbone",
            "Backbone",
            "File or folder of a local copy of the backbone (default: download it once)",
            |s| &mut s.model.backbone,
        ),
        Property::ready(
            "vae",
            "VAE",
            "Folder of the VAE, for the paper's model (default: download it once)",
            |s| &mut s.model.vae,
        ),
        Property::ready(
            "ema",
            "EMA",
            "Use a checkpoint's exponential moving average of the weights",
            |s| &mut s.model.ema,
        ),
        Property::ready(
            "align-corners",
            "Align corners",
            "Resample RADIO's position embeddings as its code did before July 2025",
            |s| &mut s.model.align_corners,
        ),
        Property::ready(
            "device",
            "Device",
            "Device that runs the model: cpu, cuda, cuda:N, or auto for a GPU if one is usable",
            |s| &mut s.device,
        ),
        Property::ready("precision", "Precision", "Precision of the matrix multiplications", |s| {
            &mut s.model.precision
        }),
        Property::ready(
            "threads",
            "Threads",
            "Maximum number of cores that a count uses (0 = all)",
            |s| &mut s.model.threads,
        ),
        Property::ready(
            "batch-size",
            "Batch size",
            "On a GPU, the maximum number of streams in one batch of the backbone",
            |s| &mut s.model.batch_size,
        )
        .range(1, ModelOptions::MAX_BATCH_SIZE as u32),
        Property::ready(
            "cuda-graphs",
            "CUDA graphs",
            "On a GPU, record a whole count, from pixels to scores, as one CUDA graph",
            |s| &mut s.model.cuda_graphs,
        ),
        Property::playing(
            "steps",
            "Steps",
            "Number of denoising steps (0 = the model's default)",
            |s| &mut s.detector.options.steps,
        )
        .range(0, CountOptions::MAX_STEPS),
        Property::playing("sampler", "Sampler", "Sampler of the denoising steps", |s| {
            &mut s.detector.options.sampler
        }),
        Property::playing(
            "seed",
            "Seed",
            "Seed of the noise, when there is more than one step",
            |s| &mut s.detector.options.seed,
        ),
        Property::playing(
            "threshold",
            "Threshold",
            "Minimum score of a detection, from 0 to 1 (-1 = the model's default)",
            |s| &mut s.detector.options.threshold,
        ),
        Property::playing(
            "inference-interval",
            "Inference interval",
            "Count one frame in this many",
            |s| &mut s.interval,
        )
        .range(1, u32::MAX),
        Property::playing(
            "inference-period",
            "Inference period",
            "Minimum time between counted frames, in nanoseconds of video (0 = no limit)",
            |s| &mut s.period,
        ),
        Property::playing(
            "reuse",
            "Reuse",
            "Run the model only on the parts of a frame that have changed",
            |s| &mut s.detector.options.reuse,
        ),
        Property::playing(
            "refresh-period",
            "Refresh period",
            "With reuse, count the whole frame again after this many nanoseconds of video",
            |s| &mut s.detector.options.refresh_period,
        ),
        Property::ready("mode", "Mode", "Whether the video waits for each count", |s| &mut s.mode),
        Property::playing(
            "max-age",
            "Maximum age",
            "Nanoseconds after which a live result becomes unknown (0 = 10 s after the next is due)",
            |s| &mut s.max_age,
        ),
        Property::playing(
            "region-meta",
            "Region meta",
            "Also attach a region-of-interest meta for each object",
            |s| &mut s.region_meta,
        ),
        Property::playing(
            "source-id",
            "Source ID",
            "Name of the camera in results (default: the source's file name or URI)",
            |s| &mut s.source_id,
        ),
        Property::playing(
            "post-messages",
            "Post messages",
            "Post an element message for each result",
            |s| &mut s.post_messages,
        ),
        Property::playing(
            "enable-last-sample",
            "Enable last sample",
            "Keep the frame that was last counted, for last-sample",
            |s| &mut s.enable_last_sample,
        ),
    ];
}
