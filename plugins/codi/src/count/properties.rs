//! The properties of `codicount`, as `gst-inspect-1.0` shows them.

use codi::{CountOptions, ModelOptions};
use gst::{glib, prelude::*};

use super::{
    choices::{ExemplarMode, Mode, Precision, Sampler},
    settings::Settings,
};

pub(super) fn all() -> Vec<glib::ParamSpec> {
    let default = Settings::default();
    vec![
            glib::ParamSpecString::builder("exemplars")
                .nick("Exemplars")
                .blurb("Up to 16 boxes round examples of what to count, in pixels: x,y,w,h;x,y,w,h (none = the most numerous kind)")
                .default_value(Some(""))
                .mutable_playing()
                .build(),
            glib::ParamSpecString::builder("negative-exemplars")
                .nick("Negative exemplars")
                .blurb("Up to 16 boxes, in pixels of the same picture, round things that are not to be counted")
                .default_value(Some(""))
                .mutable_playing()
                .build(),
            glib::ParamSpecString::builder("exemplar-image")
                .nick("Exemplar image")
                .blurb("The file of the picture that the boxes were drawn on (default: the first frame)")
                .mutable_playing()
                .build(),
            glib::ParamSpecEnum::builder::<ExemplarMode>("exemplar-mode")
                .nick("Exemplar mode")
                .blurb("Where the exemplars' appearance comes from")
                .mutable_playing()
                .build(),
            glib::ParamSpecString::builder("scene-file")
                .nick("Scene file")
                .blurb("A TOML file of classes and zones, in place of exemplars; read again when it is saved")
                .mutable_playing()
                .build(),
            glib::ParamSpecString::builder("model")
                .nick("Model")
                .blurb("codi-small, or the path of a weights file or of a CoDi or URM checkpoint")
                .default_value(default.model.as_str())
                .mutable_ready()
                .build(),
            glib::ParamSpecString::builder("backbone")
                .nick("Backbone")
                .blurb("A local copy of the backbone: its file or folder (default: download it once)")
                .mutable_ready()
                .build(),
            glib::ParamSpecString::builder("vae")
                .nick("VAE")
                .blurb("The folder of the VAE, for the paper's model (default: download it once)")
                .mutable_ready()
                .build(),
            glib::ParamSpecBoolean::builder("ema")
                .nick("EMA")
                .blurb("Take a checkpoint's moving average of the weights, not the raw ones")
                .mutable_ready()
                .build(),
            glib::ParamSpecBoolean::builder("align-corners")
                .nick("Align corners")
                .blurb("Resample RADIO's positions as its code did before July 2025")
                .mutable_ready()
                .build(),
            glib::ParamSpecString::builder("device")
                .nick("Device")
                .blurb("Where the model runs: cpu, cuda, cuda:N, or auto for a GPU if the build and the machine have one")
                .default_value(default.device.as_str())
                .mutable_ready()
                .build(),
            glib::ParamSpecEnum::builder::<Precision>("precision")
                .nick("Precision")
                .blurb("The numbers that the model's products take")
                .mutable_ready()
                .build(),
            glib::ParamSpecUInt::builder("threads")
                .nick("Threads")
                .blurb("The most cores that a count uses (0 = all)")
                .mutable_ready()
                .build(),
            glib::ParamSpecUInt::builder("batch-size")
                .nick("Batch size")
                .blurb("On a GPU, the most streams whose frames go through the backbone together")
                .minimum(1)
                .maximum(ModelOptions::MAX_BATCH_SIZE as u32)
                .default_value(default.batch_size)
                .mutable_ready()
                .build(),
            glib::ParamSpecBoolean::builder("cuda-graphs")
                .nick("CUDA graphs")
                .blurb("On a GPU, launch the denoising steps as one recorded graph")
                .mutable_ready()
                .build(),
            glib::ParamSpecUInt::builder("steps")
                .nick("Steps")
                .blurb("The number of denoising steps (0 = the model's own)")
                .maximum(CountOptions::MAX_STEPS)
                .mutable_playing()
                .build(),
            glib::ParamSpecEnum::builder::<Sampler>("sampler")
                .nick("Sampler")
                .blurb("How each denoising step leads to the next")
                .mutable_playing()
                .build(),
            glib::ParamSpecUInt64::builder("seed")
                .nick("Seed")
                .blurb("Seeds the noise, when there is more than one step")
                .mutable_playing()
                .build(),
            glib::ParamSpecDouble::builder("threshold")
                .nick("Threshold")
                .blurb("The lowest score that counts, from 0 to 1 (-1 = the model's own)")
                .minimum(-1.0)
                .maximum(1.0)
                .default_value(-1.0)
                .mutable_playing()
                .build(),
            glib::ParamSpecUInt::builder("inference-interval")
                .nick("Inference interval")
                .blurb("Count once in this many frames")
                .minimum(1)
                .default_value(default.interval)
                .mutable_playing()
                .build(),
            glib::ParamSpecUInt64::builder("inference-period")
                .nick("Inference period")
                .blurb("Count at most once in this many nanoseconds of video (0 = no limit)")
                .mutable_playing()
                .build(),
            glib::ParamSpecBoolean::builder("reuse")
                .nick("Reuse")
                .blurb("Count only the parts of a frame that have changed")
                .default_value(default.task.options.reuse)
                .mutable_playing()
                .build(),
            glib::ParamSpecUInt64::builder("refresh-period")
                .nick("Refresh period")
                .blurb("With reuse, count the whole frame again after this many nanoseconds of video")
                .default_value(default.task.options.refresh_period.as_nanos() as u64)
                .mutable_playing()
                .build(),
            glib::ParamSpecEnum::builder::<Mode>("mode")
                .nick("Mode")
                .blurb("Whether video waits for the count")
                .mutable_ready()
                .build(),
            glib::ParamSpecUInt64::builder("max-age")
                .nick("Maximum age")
                .blurb("Nanoseconds after which a live result is unknown (0 = 10 s after the next is due)")
                .mutable_playing()
                .build(),
            glib::ParamSpecBoolean::builder("region-meta")
                .nick("Region meta")
                .blurb("Also attach a region-of-interest meta for each object")
                .mutable_playing()
                .build(),
            glib::ParamSpecString::builder("source-id")
                .nick("Source ID")
                .blurb("The camera's name in results (default: the source's file name or URI)")
                .mutable_playing()
                .build(),
            glib::ParamSpecBoolean::builder("post-messages")
                .nick("Post messages")
                .blurb("Post an element message for each result")
                .default_value(default.post_messages)
                .mutable_playing()
                .build(),
            glib::ParamSpecInt::builder("count")
                .nick("Count")
                .blurb("The number of objects in the latest count (-1 = unknown)")
                .minimum(-1)
                .default_value(-1)
                .read_only()
                .build(),
            glib::ParamSpecBoxed::builder::<gst::Structure>("stats")
                .nick("Statistics")
                .blurb("The device in use, the frames seen and counted, and the nanoseconds that the last count took")
                .read_only()
                .build(),
        ]
}
