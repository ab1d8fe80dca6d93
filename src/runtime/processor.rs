//! A device that has been opened, and the turns that counts take on it.

use std::{
    mem::ManuallyDrop,
    ops::Deref,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use super::cores::Cores;
use crate::{
    Device, Error, Result,
    kernels::Backend,
    models::{ModelInfo, Precision},
};

/// A GPU has one for the whole process, with one stream, one cuBLAS handle and one turn at a time.
pub(crate) struct Processor {
    /// Never [`Device::Auto`].
    pub device: Device,
    pub handle: candle_core::Device,
    cores: Cores,
    /// Held while a graph is captured, when nothing else may touch the stream.
    capture: Mutex<()>,
}

impl Processor {
    pub(super) fn new(device: Device, handle: candle_core::Device) -> Self {
        let cores = if handle.is_cpu() { Cores::of_machine() } else { Cores::new(1) };
        Self { device, handle, cores, capture: Mutex::default() }
    }

    /// With the reason, if `auto` passes a GPU over.
    pub(crate) fn open(device: Device) -> Result<(Arc<Self>, Option<String>)> {
        let cpu = || Arc::new(Self::new(Device::Cpu, candle_core::Device::Cpu));
        match device {
            #[cfg(feature = "cuda")]
            Device::Auto => Ok(match super::gpu::open(0) {
                Ok(gpu) => (gpu, None),
                Err(error) => (cpu(), Some(error.to_string())),
            }),
            #[cfg(feature = "cuda")]
            Device::Cuda(ordinal) => Ok((super::gpu::open(ordinal)?, None)),
            #[cfg(not(feature = "cuda"))]
            Device::Cuda(_) => Err(Error::Device {
                device,
                cause: "this build has no CUDA; build with `--features cuda`, or use cpu".into(),
            }),
            _ => Ok((cpu(), None)),
        }
    }

    pub(super) fn backend(&self, precision: Precision, model: &ModelInfo) -> Result<Backend> {
        Ok(match (&self.handle, precision) {
            #[cfg(feature = "cuda")]
            (gpu @ candle_core::Device::Cuda(_), _) => super::gpu::backend(gpu, precision)?,
            (_, Precision::Auto) if model.tolerates_i8 => Backend::bytes(),
            (_, Precision::Auto) => Backend::cpu(model.spec.tolerates_i16),
            (_, precision) => Backend::cpu(precision == Precision::Half),
        })
    }

    /// Waits for a turn, and runs `work` on at most `threads` cores. Tensors that outlive it must
    /// be [`Resident`].
    pub(super) fn run<T: Send>(
        &self,
        threads: usize,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> Result<T> {
        let outcome = self.cores.run(threads, || self.bind().and_then(|()| work()));
        outcome.map_err(|error: Error| error.on(self.device))
    }

    pub(super) fn lock_capture(&self) -> MutexGuard<'_, ()> {
        self.capture.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes a GPU's context this thread's. cuBLAS and frees rely on that.
    fn bind(&self) -> Result<()> {
        #[cfg(feature = "cuda")]
        if let candle_core::Device::Cuda(gpu) = &self.handle {
            candle_core::cuda::WrapErr::w(gpu.cuda_stream().context().bind_to_thread())?;
        }
        Ok(())
    }
}

/// Gives a GPU's unused memory back when it is dropped, after a model's weights.
pub(super) struct PoolTrim(
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))] pub candle_core::Device,
);

#[cfg(feature = "cuda")]
impl Drop for PoolTrim {
    fn drop(&mut self) {
        // If this fails, the next model reuses the memory.
        drop(self.0.as_cuda_device().and_then(super::gpu::trim_pool));
    }
}

/// Holds tensors between turns. Any thread may drop it: it binds the context, and waits for a
/// capture to end, which would otherwise record the frees.
pub(super) struct Resident<T> {
    value: ManuallyDrop<T>,
    processor: Arc<Processor>,
}

impl<T> Resident<T> {
    pub(super) fn new(value: T, processor: &Arc<Processor>) -> Self {
        Self { value: ManuallyDrop::new(value), processor: processor.clone() }
    }
}

impl<T> Deref for Resident<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Drop for Resident<T> {
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        let _no_capture = self.processor.lock_capture();
        // If the context is lost, so is the memory.
        drop(self.processor.bind());
        // SAFETY: the value is not used again.
        unsafe { ManuallyDrop::drop(&mut self.value) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_absent_gpu_is_an_error_and_auto_takes_the_builds_device() {
        for ordinal in [99, 1 << 32] {
            let message = Processor::open(Device::Cuda(ordinal)).err().unwrap().to_string();
            assert!(message.contains(&format!("cuda:{ordinal}")), "{message}");
        }
        let (processor, reason) = Processor::open(Device::Auto).unwrap();
        let expected = if cfg!(feature = "cuda") { Device::Cuda(0) } else { Device::Cpu };
        assert_eq!((processor.device, reason), (expected, None));
    }
}
