//! The model's files, and the device that it runs on.

use std::path::Path;

use codi::{Device, Model, ModelOptions};

use super::finding::{
    Finding,
    Verdict::{Missing, Optional, Pass},
};

/// Downloads nothing.
pub fn findings(options: &ModelOptions) -> Vec<Finding> {
    let parts = match Model::info(options) {
        Ok(info) => info.parts,
        Err(error) => return vec![Missing.finding(error)],
    };
    let absent: Vec<_> =
        parts.iter().filter(|part| part.needs_download()).map(|part| &*part.name).collect();
    if !absent.is_empty() {
        let fact = format!("Not on this machine yet: {}", absent.join(", "));
        let remedy = "The first count downloads that, as does `codi model fetch`. With no network, \
                      run `codi model fetch --output FOLDER` elsewhere";
        return vec![Missing.finding(fact).with_remedy(remedy)];
    }
    match Model::load(options) {
        Ok(model) => {
            let (name, device) = (&options.model, model.device());
            let loads = Pass
                .finding(format!("{name} loads, and runs on {device} in {}", model.arithmetic()));
            let wants_gpu = options.device == Device::Auto && device == Device::Cpu;
            [loads].into_iter().chain(idle_gpu(&model).filter(|_| wants_gpu)).collect()
        }
        Err(error) => vec![Missing.finding(error)],
    }
}

fn idle_gpu(model: &Model) -> Option<Finding> {
    if let Some(reason) = model.fallback_reason() {
        return Some(Optional.finding(format!("This build has CUDA, but {reason}")));
    }
    let fact = "There is an NVIDIA GPU, but this build has no CUDA";
    let remedy = "Build with meson's -Dcuda=true, or cargo's --features cuda";
    Path::new("/dev/nvidiactl").exists().then(|| Optional.finding(fact).with_remedy(remedy))
}
