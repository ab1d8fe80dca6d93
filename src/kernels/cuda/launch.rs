//! Launches the kernels of `kernels.cu`.

use std::{
    collections::{HashMap, hash_map::Entry},
    ffi::c_void,
    sync::{LazyLock, Mutex, PoisonError},
};

use candle_core::{
    CudaDevice, DType, Result, Shape, Storage, Tensor, bail,
    cuda::{
        CudaStorageSlice, DeviceId, WrapErr,
        cudarc::driver::{CudaFunction, DevicePtr, result, sys::CUfunction},
    },
};

use crate::kernels::Activation;

const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));
const BLOCK_THREADS: usize = 256;
const WARP_SIZE: usize = 32;

/// Kernels index with 32 bits.
pub(super) fn index(value: usize) -> Result<u32> {
    match i32::try_from(value) {
        Ok(_) => Ok(value as u32),
        Err(_) => bail!("a tensor of {value} elements is too large for the GPU"),
    }
}

/// The address of a tensor's first element.
pub(super) fn address(tensor: &Tensor) -> Result<u64> {
    index(tensor.elem_count())?;
    let (storage, layout) = tensor.storage_and_layout();
    let Storage::Cuda(storage) = &*storage else { bail!("a CUDA kernel was given a CPU tensor") };
    let stream = storage.device.cuda_stream();
    let start = match &storage.slice {
        CudaStorageSlice::U8(slice) => slice.device_ptr(&stream).0,
        CudaStorageSlice::U32(slice) => slice.device_ptr(&stream).0,
        CudaStorageSlice::F16(slice) => slice.device_ptr(&stream).0,
        CudaStorageSlice::F32(slice) => slice.device_ptr(&stream).0,
        CudaStorageSlice::F64(slice) => slice.device_ptr(&stream).0,
        _ => bail!("no CUDA kernel takes {:?}", tensor.dtype()),
    };
    Ok(start + (layout.start_offset() * tensor.dtype().size_in_bytes()) as u64)
}

/// `x` in row-major order. Fails unless it is of `dtype`.
pub(super) fn input(x: &Tensor, dtype: DType) -> Result<Tensor> {
    if x.dtype() != dtype {
        bail!("a CUDA kernel for {dtype:?} was given {:?}", x.dtype());
    }
    crate::kernels::contiguous(x)
}

/// A tensor for a kernel to fill, on the device of `like`. Allocating binds the context.
pub(super) fn output(like: &Tensor, shape: impl Into<Shape>, dtype: DType) -> Result<Tensor> {
    // SAFETY: it is device memory, of types for which every bit pattern is a value.
    unsafe { Tensor::empty(shape, dtype, like.device()) }
}

/// A kernel parameter, as 32-bit words in the order of its memory.
pub(super) trait Argument {
    fn words(&self) -> Result<Vec<u32>>;
}

impl Argument for u64 {
    fn words(&self) -> Result<Vec<u32>> {
        Ok(bytemuck::cast::<u64, [u32; 2]>(*self).into())
    }
}

impl Argument for f64 {
    fn words(&self) -> Result<Vec<u32>> {
        self.to_bits().words()
    }
}

impl Argument for f32 {
    fn words(&self) -> Result<Vec<u32>> {
        Ok(vec![self.to_bits()])
    }
}

/// An `unsigned`.
impl Argument for usize {
    fn words(&self) -> Result<Vec<u32>> {
        Ok(vec![index(*self)?])
    }
}

/// A pointer.
impl Argument for Tensor {
    fn words(&self) -> Result<Vec<u32>> {
        address(self)?.words()
    }
}

/// A pointer, or null.
impl Argument for Option<&Tensor> {
    fn words(&self) -> Result<Vec<u32>> {
        self.map_or(Ok(0), address)?.words()
    }
}

/// A struct of 32-bit fields.
impl<T: Argument, const N: usize> Argument for [T; N] {
    fn words(&self) -> Result<Vec<u32>> {
        Ok(self.iter().map(T::words).collect::<Result<Vec<_>>>()?.concat())
    }
}

impl Argument for Activation {
    fn words(&self) -> Result<Vec<u32>> {
        Ok(match *self {
            Self::None => vec![0, 0, 0],
            Self::Gelu => vec![1, 0, 0],
            Self::Silu => vec![2, 0, 0],
            Self::Clamp(low, high) => vec![3, low.to_bits(), high.to_bits()],
        })
    }
}

pub(super) struct Grid {
    pub blocks: [usize; 3],
    pub threads: usize,
}

impl Grid {
    /// At least `count` threads.
    pub(super) fn threads(count: usize) -> Self {
        Self { blocks: [count.div_ceil(BLOCK_THREADS), 1, 1], threads: BLOCK_THREADS }
    }

    /// At least `count` warps.
    pub(super) fn warps(count: usize) -> Self {
        Self::threads(count * WARP_SIZE)
    }
}

/// Queues a kernel on the stream of `out`. The context must be bound, as [`output`] leaves it.
///
/// # Safety
///
/// `arguments` match the kernel's parameters, and the sizes among them match the tensors.
pub(super) unsafe fn launch(
    name: &'static str,
    out: &Tensor,
    Grid { blocks: [x, y, z], threads }: Grid,
    arguments: &[&dyn Argument],
) -> Result<()> {
    if out.elem_count() == 0 {
        return Ok(());
    }
    let device = out.device().as_cuda_device()?;
    let mut values = arguments.iter().map(|value| value.words()).collect::<Result<Vec<_>>>()?;
    let mut pointers: Vec<*mut c_void> =
        values.iter_mut().map(|words| words.as_mut_ptr().cast()).collect();
    let (grid, block) = ((index(x)?, index(y)?, index(z)?), (index(threads)?, 1, 1));
    let (kernel, stream) = (kernel(device, name)?, device.cuda_stream().cu_stream());
    // SAFETY: the caller vouches for the arguments, which the driver copies during the call.
    // Tensors are freed on this same stream, and so after the kernel has run.
    unsafe { result::launch_kernel(kernel, grid, block, 0, stream, &mut pointers) }.w()
}

/// Valid for the life of the process: the cache keeps its module loaded.
fn kernel(device: &CudaDevice, name: &'static str) -> Result<CUfunction> {
    type Kernels = HashMap<(DeviceId, &'static str), CudaFunction>;
    static KERNELS: LazyLock<Mutex<Kernels>> = LazyLock::new(Mutex::default);
    let mut kernels = KERNELS.lock().unwrap_or_else(PoisonError::into_inner);
    Ok(match kernels.entry((device.id(), name)) {
        Entry::Occupied(entry) => entry.get().cu_function(),
        Entry::Vacant(entry) => {
            let kernel = device.get_or_load_custom_func(name, "codi", PTX)?;
            entry.insert(kernel.into_cuda_function()).cu_function()
        }
    })
}
