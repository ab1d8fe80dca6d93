//! Opens a GPU once for the process, and has it pass a self-test.

#![allow(unsafe_code)]

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use candle_core::{
    CudaDevice, Tensor, bail,
    cuda::{
        WrapErr,
        cudarc::driver::{result, sys::CUmemPool_attribute},
    },
};

use super::processor::Processor;
use crate::{
    Device, Error, Result,
    error::without_backtrace,
    kernels::{Backend, Linear, Norm, Over, attention, cuda::Arithmetic},
    models::Precision,
};

const WRONG_ANSWER: &str = "it gives a wrong answer in a self-test";
/// Driver errors that last as long as the process, and their causes.
const PERMANENT: [(&str, &str); 5] = [
    ("CUDA_ERROR_NO_DEVICE", "the driver finds no GPU"),
    ("CUDA_ERROR_INVALID_DEVICE", "there is no such GPU"),
    ("CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "the driver is older than this build's CUDA toolkit"),
    ("CUDA_ERROR_INVALID_PTX", "the GPU is older than the architecture that this was built for"),
    ("CUDA_ERROR_NO_BINARY_FOR_GPU", "this was built for another GPU architecture"),
];

pub(super) fn open(ordinal: usize) -> Result<Arc<Processor>> {
    // Opening a GPU again would synchronise its context, and so spoil a capture.
    static GPUS: Mutex<BTreeMap<usize, Result<Arc<Processor>, String>>> =
        Mutex::new(BTreeMap::new());
    let (mut gpus, device) =
        (GPUS.lock().unwrap_or_else(PoisonError::into_inner), Device::Cuda(ordinal));
    let outcome = match gpus.get(&ordinal) {
        Some(known) => known.clone(),
        None => {
            let outcome = match start(ordinal).map_err(without_backtrace) {
                Ok(handle) => Ok(Arc::new(Processor::new(device, handle))),
                Err(cause) => match permanent_cause(&cause) {
                    Some(cause) => Err(cause),
                    // A GPU that is busy or full is tried again by the next load.
                    None => return Err(Error::Device { device, cause }.on(device)),
                },
            };
            gpus.entry(ordinal).or_insert(outcome).clone()
        }
    };
    outcome.map_err(|cause| Error::Device { device, cause })
}

fn permanent_cause(error: &str) -> Option<String> {
    match PERMANENT.iter().find(|(code, _)| error.contains(code)) {
        Some((code, cause)) => Some(format!("{cause} ({code})")),
        None => error.contains(WRONG_ANSWER).then(|| WRONG_ANSWER.into()),
    }
}

fn start(ordinal: usize) -> candle_core::Result<candle_core::Device> {
    // The driver's ordinals are C ints, and a larger one would wrap round to another GPU.
    if i32::try_from(ordinal).is_err() {
        bail!("there is no such GPU");
    }
    let gpu = CudaDevice::new_with_stream(ordinal)?;
    // SAFETY: every tensor of this device is used on its one stream, which orders them.
    unsafe { gpu.disable_event_tracking() };
    let context = gpu.cuda_stream().context().clone();
    if context.has_async_alloc() {
        // By default the pool returns freed memory to the system at each download.
        let (threshold, mut bytes) =
            (CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
        // SAFETY: the device is open, and this attribute is a 64-bit integer.
        unsafe {
            let pool = result::device::get_default_mem_pool(context.cu_device()).w()?;
            result::mem_pool::set_attribute(pool, threshold, (&raw mut bytes).cast()).w()?;
        }
    }
    let handle = candle_core::Device::Cuda(gpu);
    self_test(&handle)?;
    Ok(handle)
}

/// Runs one of candle's kernels, some of ours and cuBLAS, and compares the result with the CPU's.
fn self_test(gpu: &candle_core::Device) -> candle_core::Result<()> {
    const SIDE: usize = 16;
    /// Enough for TF32.
    const TOLERANCE: f32 = 1e-2;
    let run = |device, backend| {
        let values = (0..SIDE * SIDE).map(|index| (index as f32).sin()).collect();
        let x = Tensor::from_vec(values, (SIDE, SIDE), device)?.affine(0.5, 0.1)?;
        let (weight, bias) = (x.get(0)?, x.get(1)?);
        let layer = Linear::new(backend, x.clone(), bias.clone())?;
        let norm = Norm { backend, over: Over::Cell, weight, bias, eps: 1e-5 };
        let x = layer.forward_gelu(&norm.forward(&x)?)?;
        attention(backend, [&x; 3], SIDE / 2, None)?.flatten_all()?.to_vec1::<f32>()
    };
    let actual = run(gpu, backend(gpu, Precision::Auto)?)?;
    let expected = run(&candle_core::Device::Cpu, Backend::cpu(false))?;
    if !actual.iter().zip(expected).all(|(actual, expected)| (actual - expected).abs() < TOLERANCE)
    {
        bail!("{WRONG_ANSWER}");
    }
    Ok(())
}

pub(super) fn backend(
    gpu: &candle_core::Device,
    precision: Precision,
) -> candle_core::Result<Backend> {
    Ok(Backend::Cuda(match precision {
        Precision::Auto => Arithmetic::with_f32_range(gpu)?,
        Precision::Full => Arithmetic::F32,
        Precision::Half => Arithmetic::F16,
    }))
}

/// Returns the memory that no tensor uses to the system. The context is bound.
pub(super) fn trim_pool(gpu: &CudaDevice) -> candle_core::Result<()> {
    let stream = gpu.cuda_stream();
    if stream.context().has_async_alloc() {
        stream.synchronize().w()?;
        // SAFETY: the device is open, and so its pool is valid.
        unsafe {
            let pool = result::device::get_default_mem_pool(stream.context().cu_device()).w()?;
            result::mem_pool::trim_to(pool, 0).w()?;
        }
    }
    Ok(())
}

/// A graph allocates as it runs, which takes the driver's memory pools.
pub(super) fn supports_graphs(handle: &candle_core::Device) -> bool {
    handle.as_cuda_device().is_ok_and(|gpu| gpu.cuda_stream().context().has_async_alloc())
}
