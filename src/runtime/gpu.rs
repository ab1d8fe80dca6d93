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
    kernels::{Backend, Linear, Norm, Over, attention, cuda::Arithmetic},
    models::Precision,
};

/// Freed memory that the driver keeps for the next count. Its default is to return all of it to the
/// system at each download.
const POOLED_BYTES: u64 = 1 << 30;
/// The first compute capability with TF32.
const AMPERE: i32 = 8;
/// Driver errors, and what to do about each.
const REMEDIES: [(&str, &str); 5] = [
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
    let outcome = gpus.entry(ordinal).or_insert_with(|| match start(ordinal) {
        Ok(handle) => Ok(Arc::new(Processor::new(device, handle))),
        Err(error) => Err(explain(&crate::error::without_backtrace(error))),
    });
    let outcome = outcome.clone().map_err(|cause| Error::Device { device, cause }.on(device));
    if let Err(Error::OutOfMemory { .. }) = outcome {
        // That may pass.
        gpus.remove(&ordinal);
    }
    outcome
}

fn explain(error: &str) -> String {
    match REMEDIES.iter().find(|(code, _)| error.contains(code)) {
        Some((code, cause)) => format!("{cause} ({code})"),
        None => error.into(),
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
        let (threshold, mut bytes) =
            (CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, POOLED_BYTES);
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
    const TOLERANCE: f32 = 1e-3;
    let run = |device, backend| {
        let values = (0..SIDE * SIDE).map(|index| (index as f32).sin()).collect();
        let x = Tensor::from_vec(values, (SIDE, SIDE), device)?.affine(0.5, 0.1)?;
        let (weight, bias) = (x.get(0)?, x.get(1)?);
        let layer = Linear::new(backend, x.clone(), bias.clone())?;
        let norm = Norm { backend, over: Over::Cell, weight, bias, eps: 1e-5 };
        let x = layer.forward_gelu(&norm.forward(&x)?)?;
        attention(backend, [&x; 3], SIDE / 2, None)?.flatten_all()?.to_vec1::<f32>()
    };
    let actual = run(gpu, Backend::Cuda(Arithmetic::F32))?;
    let expected = run(&candle_core::Device::Cpu, Backend::cpu(false))?;
    if !actual.iter().zip(expected).all(|(actual, expected)| (actual - expected).abs() < TOLERANCE)
    {
        bail!("it gives a wrong answer in a self-test");
    }
    Ok(())
}

pub(super) fn backend(gpu: &CudaDevice, precision: Precision) -> candle_core::Result<Backend> {
    let (major, _) = gpu.cuda_stream().context().compute_capability().w()?;
    Ok(Backend::Cuda(match precision {
        Precision::Half => Arithmetic::F16,
        Precision::Auto if major >= AMPERE => Arithmetic::Tf32,
        Precision::Auto | Precision::Full => Arithmetic::F32,
    }))
}

/// A graph allocates as it runs, which takes the driver's memory pools.
pub(super) fn supports_graphs(handle: &candle_core::Device) -> bool {
    handle.as_cuda_device().is_ok_and(|gpu| gpu.cuda_stream().context().has_async_alloc())
}
