//! Launches the kernels of `picture.cuh`, and uploads frames.

use candle_core::{
    CpuStorage, CudaStorage, DType, InplaceOp1, Layout, Result, Tensor, bail,
    cuda::CudaStorageSlice,
};

use super::launch::{Grid, input, launch, output};
use crate::kernels::{Axis, Filter};

/// Resamples bytes or floats along the axis `index`.
pub(in crate::kernels) fn resample_axis(x: &Tensor, index: usize, axis: &Axis) -> Result<Tensor> {
    let (name, dtype) = match x.dtype() {
        DType::U8 => ("resample_u8", DType::U8),
        _ => ("resample_f32", DType::F32),
    };
    let (x, from, mut shape) = (input(x, dtype)?, x.dim(index)?, x.dims().to_vec());
    if from == 0 {
        bail!("an empty map cannot be resampled");
    }
    shape[index] = axis.count;
    let inner = shape[index + 1..].iter().product();
    let out = output(&x, shape, dtype)?;
    let sizes = [from, axis.count, inner, usize::from(axis.filter == Filter::Cubic)];
    let (count, radius) = (out.elem_count(), axis.filter.radius() as f32);
    // SAFETY: the kernel clamps each tap to the `from` samples that `x` has.
    unsafe {
        launch(
            name,
            &out,
            Grid::threads(count),
            &[&x, &out, &count, &sizes, &axis.first, &axis.step, &radius],
        )
    }?;
    Ok(out)
}

/// From (rows, columns, 1) planes of bytes to (rows, columns, 3). The chroma planes are of the
/// luma's size, or half of it.
pub(crate) fn yuv_to_rgb(planes: &[Tensor; 3], matrix: &[[f32; 4]; 3]) -> Result<Tensor> {
    let [y, u, v] = planes.each_ref().map(|plane| input(plane, DType::U8));
    let (y, u, v) = (y?, u?, v?);
    let (height, width, _) = y.dims3()?;
    let pitch: usize = if u.dims() == y.dims() { 1 } else { 2 };
    let chroma = [height.div_ceil(pitch), width.div_ceil(pitch), 1];
    if y.dim(2)? != 1 || u.dims() != chroma || v.dims() != chroma {
        bail!("planes of {:?} and {:?} make no picture", y.dims(), u.dims());
    }
    let (out, count) = (output(&y, (height, width, 3), DType::U8)?, height * width);
    // SAFETY: the planes' sizes have been checked, and `out` has three bytes for each pixel.
    unsafe {
        launch(
            "yuv_to_rgb",
            &out,
            Grid::threads(count),
            &[&y, &u, &v, &out, &count, &width, &pitch, matrix],
        )
    }?;
    Ok(out)
}

/// Uploads new values to the address of a whole tensor of bytes, where a graph reads them.
pub(crate) fn overwrite(tensor: &Tensor, bytes: &[u8]) -> Result<()> {
    struct Upload<'a>(&'a [u8]);

    impl InplaceOp1 for Upload<'_> {
        fn name(&self) -> &'static str {
            "upload"
        }

        fn cpu_fwd(&self, _: &mut CpuStorage, _: &Layout) -> Result<()> {
            bail!("the frame is not on a GPU")
        }

        fn cuda_fwd(&self, storage: &mut CudaStorage, _: &Layout) -> Result<()> {
            match &mut storage.slice {
                CudaStorageSlice::U8(slice) if slice.len() == self.0.len() => {
                    storage.device.memcpy_htod(self.0, slice)
                }
                _ => bail!("the frame does not fit its buffer"),
            }
        }
    }

    tensor.inplace_op1(&Upload(bytes))
}
