//! Hands the command's flags to a `codicount`.

use codi::ExemplarMode;
use gst::prelude::*;

use crate::args::{Inference, Subject};

/// The values must have passed [`codi::Scene::check`]: one out of a property's range panics.
pub fn set(counter: &gst::Element, subject: &Subject, inference: &Inference) {
    counter.set_property("exemplars", &subject.exemplars);
    counter.set_property("negative-exemplars", &subject.negative_exemplars);
    counter.set_property("exemplar-image", &subject.exemplar_image);
    counter.set_property("scene-file", &subject.scene_file);
    if subject.exemplar_mode == ExemplarMode::EveryFrame {
        counter.set_property_from_str("exemplar-mode", "every-frame");
    }
    counter.set_property("reuse", !subject.no_reuse);
    counter.set_property("refresh-period", subject.refresh_period);
    set_inference(counter, inference);
}

/// As [`set`], for the model's flags alone.
pub fn set_inference(counter: &gst::Element, inference: &Inference) {
    counter.set_property("model", &inference.model);
    counter.set_property("backbone", &inference.parts.backbone);
    counter.set_property("vae", &inference.parts.vae);
    counter.set_property("ema", inference.parts.ema);
    counter.set_property("align-corners", inference.parts.align_corners);
    counter.set_property("device", inference.device.to_string());
    counter.set_property_from_str("precision", &inference.precision.to_string());
    counter.set_property("threads", inference.threads);
    counter.set_property("cuda-graphs", inference.cuda_graphs);
    counter.set_property("steps", inference.steps.unwrap_or(0));
    counter.set_property_from_str("sampler", &inference.sampler.to_string());
    counter.set_property("seed", inference.seed);
    counter.set_property("threshold", inference.threshold.map_or(-1.0, f64::from));
}
