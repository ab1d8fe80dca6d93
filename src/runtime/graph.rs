//! Records a whole count, from pixels to scores, as one CUDA graph.

use std::sync::Arc;

use candle_core::{
    Context,
    cuda::{
        WrapErr,
        cudarc::driver::{
            CudaGraph, CudaStream, result,
            sys::{
                CUgraphInstantiate_flags as Flags, CUstreamCaptureMode as Mode,
                CUstreamCaptureStatus as Status,
            },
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
    pub view: View,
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

        let _lock = gpu.lock_capture();
        let capture = Capture::begin(gpu.handle.as_cuda_device()?.cuda_stream())?;
        let (outcome, constants) = constants_used_by(|| outputs.overwrite(&forward(&frame)?));
        outcome?;
        let launches = capture.end()?;
        Ok(Self { launches, _constants: constants, frame, view: view.clone(), outputs })
    }

    /// Runs on `picture`. False if it was recorded for another size or format.
    pub(super) fn replay(&self, picture: &Picture) -> Result<bool> {
        let Frame::Gpu(frame) = &self.frame else { return Ok(false) };
        let fits = frame.overwrite(picture)?;
        if fits {
            self.launches.launch().w()?;
        }
        Ok(fits)
    }
}

/// Ends the capture whatever happens, or the GPU's one stream would be lost to every model.
struct Capture(Arc<CudaStream>);

impl Capture {
    fn begin(stream: Arc<CudaStream>) -> Result<Self> {
        stream.begin_capture(Mode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).w()?;
        Ok(Self(stream))
    }

    fn end(self) -> Result<CudaGraph> {
        let graph = self.0.end_capture(Flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
        Ok(graph.w()?.context("the driver captured no graph")?)
    }
}

impl Drop for Capture {
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        // cudarc keeps the error of a failed free, and would return it in place of the next call.
        let _ = self.0.context().check_err();
        if self.0.capture_status() != Ok(Status::CU_STREAM_CAPTURE_STATUS_NONE) {
            // SAFETY: this thread began the capture, and nothing else refers to its graph.
            let _ = unsafe {
                result::stream::end_capture(self.0.cu_stream())
                    .and_then(|graph| result::graph::destroy(graph))
            };
        }
    }
}
