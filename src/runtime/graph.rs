//! Records a whole count, from pixels to scores, as one CUDA graph.

use candle_core::{
    Context,
    cuda::{
        WrapErr,
        cudarc::driver::{
            CudaGraph,
            sys::{CUgraphInstantiate_flags as Flags, CUstreamCaptureMode as Mode},
        },
    },
};

use super::{outputs::Outputs, processor::Processor};
use crate::{
    Picture, Result,
    frame::Frame,
    kernels::{Constant, constants_used_by},
    models::View,
};

/// It reads and writes fixed addresses, so it holds every tensor that is not a weight.
pub(super) struct Graph {
    /// Dropped before the tensors that it refers to.
    launches: CudaGraph,
    _constants: Vec<Constant>,
    frame: Frame,
    view: View,
    /// Those of the latest picture.
    pub outputs: Outputs,
}

#[allow(unsafe_code)]
// SAFETY: a graph may be used from any thread, if from one at a time. This is not `Sync`.
unsafe impl Send for Graph {}

impl Graph {
    /// Runs `forward` on `picture` and records it. The caller has the GPU's turn.
    pub(super) fn record(
        gpu: &Processor,
        picture: &Picture,
        view: &View,
        forward: impl Fn(&Frame) -> Result<Outputs>,
    ) -> Result<Self> {
        // The first run loads the kernels and uploads the constants, which a capture may not do.
        let frame = Frame::new(picture, &gpu.handle)?;
        let outputs = forward(&frame)?;

        let stream = gpu.handle.as_cuda_device()?.cuda_stream();
        let _capture = gpu.lock_capture();
        stream.begin_capture(Mode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).w()?;
        let (outcome, constants) = constants_used_by(|| outputs.overwrite(&forward(&frame)?));
        let launches = stream.end_capture(Flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
        outcome?;
        let launches = launches.w()?.context("the driver captured no graph")?;
        Ok(Self { launches, _constants: constants, frame, view: view.clone(), outputs })
    }

    /// Runs on `picture`. False if it was recorded for another view, size or format.
    pub(super) fn replay(&self, picture: &Picture, view: &View) -> Result<bool> {
        let Frame::Gpu(frame) = &self.frame else { return Ok(false) };
        let fits = self.view == *view && frame.overwrite(picture)?;
        if fits {
            self.launches.launch().w()?;
        }
        Ok(fits)
    }
}
