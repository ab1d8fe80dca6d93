//! Helpers for the unit tests.

pub(crate) mod fixtures;

use std::{io::Write, path::PathBuf};

use candle_core::{Device, Result, Tensor};

use crate::kernels::Backend;
#[cfg(feature = "cuda")]
use crate::kernels::cuda::Arithmetic;

/// `tolerance` is relative to the largest expected value, or to 1 if that is more.
pub(crate) fn assert_close(
    label: &str,
    actual: &Tensor,
    expected: &Tensor,
    tolerance: f32,
) -> Result<()> {
    let largest = expected.abs()?.max_all()?.to_scalar::<f32>()?;
    assert_within(label, actual, expected, tolerance * largest.max(1.0))
}

pub(crate) fn assert_within(
    label: &str,
    actual: &Tensor,
    expected: &Tensor,
    allowed: f32,
) -> Result<()> {
    assert_eq!(actual.dims(), expected.dims(), "{label}");
    let (actual, expected) =
        (actual.flatten_all()?.to_vec1::<f32>()?, expected.flatten_all()?.to_vec1::<f32>()?);
    for (index, (actual, expected)) in actual.iter().zip(&expected).enumerate() {
        assert!(
            (actual - expected).abs() <= allowed,
            "{label}: value {index} is {actual}, not {expected} ± {allowed}"
        );
    }
    Ok(())
}

/// The path in an environment variable. Without it the test is skipped, and says so.
pub(crate) fn path_from(variable: &str) -> Option<PathBuf> {
    let path = std::env::var_os(variable).map(PathBuf::from);
    if path.is_none() {
        // Not `eprintln!`, which the test runner would swallow.
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        writeln!(std::io::stderr(), "SKIPPED {test}: {variable} is not set").unwrap();
    }
    path
}

/// The ways to run a model in `f32` that this build adds: the CPU kernels and the reference, or else
/// the CUDA kernels. A CUDA build fails without a GPU.
pub(crate) fn targets() -> Vec<(Device, Backend)> {
    #[cfg(feature = "cuda")]
    return vec![(gpu(), Backend::Cuda(Arithmetic::F32))];
    #[cfg(not(feature = "cuda"))]
    vec![(Device::Cpu, Backend::cpu(false)), (Device::Cpu, Backend::Reference)]
}

/// Likewise, with products of less precision.
pub(crate) fn reduced_targets() -> Vec<(Device, Backend)> {
    #[cfg(feature = "cuda")]
    return [Arithmetic::Tf32, Arithmetic::F16]
        .map(|products| (gpu(), Backend::Cuda(products)))
        .into();
    #[cfg(not(feature = "cuda"))]
    vec![(Device::Cpu, Backend::cpu(true))]
}

/// Tests use it outside the turns that counts take, so they run with `--test-threads=1`.
#[cfg(feature = "cuda")]
fn gpu() -> Device {
    crate::runtime::Processor::open(crate::Device::Cuda(0)).unwrap().0.handle.clone()
}

/// A map of 10 rows and 20 columns, with a Gaussian at each (x, y, height).
pub(crate) fn blobs(centres: &[(f32, f32, f32)]) -> Vec<Vec<f32>> {
    let score = |x: f32, y: f32| {
        let blob =
            |&(cx, cy, top): &(f32, f32, f32)| top * (-(x - cx).powi(2) - (y - cy).powi(2)).exp();
        centres.iter().map(blob).fold(0.0, f32::max)
    };
    (0..10).map(|y| (0..20).map(|x| score(x as f32 + 0.5, y as f32 + 0.5)).collect()).collect()
}
