//! Helpers for the unit tests.

pub(crate) mod fixtures;

use std::{io::Write, path::PathBuf};

use candle_core::{Device, Result, Tensor};

use crate::kernels::Backend;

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

/// Every way to run a model in `f32` here: the CPU kernels, the GPU's code on the CPU, and the GPU if any.
pub(crate) fn targets() -> Vec<(Device, Backend)> {
    let mut targets =
        vec![(Device::Cpu, Backend::new(&Device::Cpu, false)), (Device::Cpu, Backend::PLAIN)];
    targets.extend(crate::Device::Cuda(0).open().ok().map(|(_, gpu)| (gpu, Backend::PLAIN)));
    targets
}
