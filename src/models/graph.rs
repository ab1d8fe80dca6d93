//! Records the denoising steps as a CUDA graph, so that a count launches them all at once.
//!
//! A graph reads and writes fixed addresses: inputs are copied in, and the output out. Without a
//! GPU, launching it is doing the work again on those same tensors.

use std::sync::{Mutex, PoisonError};

use candle_core::{Device, Result, Tensor};

#[derive(Default)]
pub(crate) struct Graph {
    pub(super) is_wanted: bool,
    /// For the largest input so far, which is the whole view. Its parts go without.
    recording: Mutex<Option<Recording>>,
}

struct Recording {
    /// Dropped before the tensors that it refers to.
    #[cfg(feature = "cuda")]
    launches: Option<cuda::Launches>,
    inputs: [Tensor; 2],
    output: Tensor,
}

impl Graph {
    /// `work` must be the same each time, and neither read from the host nor write to it.
    pub(super) fn run(
        &self,
        inputs: [&Tensor; 2],
        work: impl Fn([&Tensor; 2]) -> Result<Tensor>,
    ) -> Result<Tensor> {
        if !self.is_wanted {
            return work(inputs);
        }
        let mut slot = self.recording.lock().unwrap_or_else(PoisonError::into_inner);
        slot.take_if(|recording| recording.inputs[0].elem_count() < inputs[0].elem_count());
        let recording = match &mut *slot {
            Some(recording) => recording,
            none => none.insert(Recording::new(inputs, &work)?),
        };
        if recording.inputs.each_ref().map(Tensor::dims) != inputs.map(Tensor::dims) {
            return work(inputs);
        }
        for (fixed, input) in recording.inputs.iter().zip(inputs) {
            fixed.slice_set(&input.contiguous()?, 0, 0)?;
        }
        recording.launch(&work)?;
        recording.output.copy()
    }
}

impl Recording {
    fn new(inputs: [&Tensor; 2], work: impl Fn([&Tensor; 2]) -> Result<Tensor>) -> Result<Self> {
        let output = work(inputs)?.zeros_like()?;
        let inputs = [inputs[0].zeros_like()?, inputs[1].zeros_like()?];
        Ok(Self {
            #[cfg(feature = "cuda")]
            launches: cuda::Launches::record(output.device(), || fill(&output, &inputs, &work))?,
            inputs,
            output,
        })
    }

    fn launch(&self, work: impl Fn([&Tensor; 2]) -> Result<Tensor>) -> Result<()> {
        #[cfg(feature = "cuda")]
        if let Some(launches) = &self.launches {
            return launches.launch();
        }
        fill(&self.output, &self.inputs, work)
    }
}

fn fill(
    output: &Tensor,
    inputs: &[Tensor; 2],
    work: impl Fn([&Tensor; 2]) -> Result<Tensor>,
) -> Result<()> {
    output.slice_set(&work(inputs.each_ref())?.contiguous()?, 0, 0)
}

/// Before the device's first tensor is made.
#[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
pub(super) fn prepare(device: &Device) {
    #[cfg(feature = "cuda")]
    cuda::stop_tracking(device);
}

#[cfg(feature = "cuda")]
#[allow(unsafe_code)]
mod cuda {
    use candle_core::{
        Device, Result,
        cuda::{
            WrapErr,
            cudarc::driver::{
                CudaGraph,
                sys::{CUgraphInstantiate_flags as Flags, CUstreamCaptureMode as Mode},
            },
        },
    };

    pub(super) struct Launches(CudaGraph);

    // SAFETY: a graph may be used from any thread so long as it is from one at a time, and the
    // mutex of `Graph` sees to that.
    unsafe impl Send for Launches {}

    /// A recording cannot wait on the events that order tensors' use across streams.
    pub(super) fn stop_tracking(device: &Device) {
        if let Device::Cuda(device) = device {
            // SAFETY: every tensor of this device is used on its one stream, which orders them.
            unsafe { device.disable_event_tracking() }
        }
    }

    impl Launches {
        pub(super) fn record(
            device: &Device,
            work: impl Fn() -> Result<()>,
        ) -> Result<Option<Self>> {
            let Device::Cuda(device) = device else { return Ok(None) };
            // A first run leaves the kernels' parameters on the device. They last as long as this
            // thread, which the model keeps.
            let (_cache, stream) = (device.enable_cuda_graph_htod_cache(), device.cuda_stream());
            work()?;
            stream.begin_capture(Mode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).w()?;
            let outcome = work();
            let graph = stream.end_capture(Flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
            outcome?;
            Ok(graph.w()?.map(Self))
        }

        pub(super) fn launch(&self) -> Result<()> {
            self.0.launch().w()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_run_has_its_own_inputs_and_output_whatever_their_shape() -> Result<()> {
        for (device, _) in crate::testing::targets() {
            let graph = Graph { is_wanted: true, ..Graph::default() };
            let square = |values: &[f32]| {
                let x = Tensor::new(values, &device)?;
                graph.run([&x, &(&x + 1.0)?], |[a, b]| a * b)
            };
            let results =
                [&[0.0][..], &[1.0, 2.0], &[3.0], &[4.0, 5.0]].map(|x| square(x).unwrap());
            let results = Tensor::cat(&results, 0)?.to_vec1::<f32>()?;
            assert_eq!(results, [0.0, 2.0, 6.0, 12.0, 20.0, 30.0]);
            assert_eq!(graph.recording.lock().unwrap().as_ref().unwrap().output.dims(), [2]);
        }
        Ok(())
    }
}
