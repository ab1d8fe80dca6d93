//! Where a model runs.

use std::{fmt, str::FromStr};

use crate::{Error, Result};

/// Where a model runs. It parses from and prints as `auto`, `cpu`, `cuda` or `cuda:N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The first GPU if this build and this machine have one, and else the CPU.
    #[default]
    Auto,
    /// The processor.
    Cpu,
    /// The NVIDIA GPU of this number. Needs the `cuda` feature.
    Cuda(usize),
}

impl Device {
    /// What `self` stands for here, and candle's handle on that.
    pub(crate) fn open(self) -> Result<(Self, candle_core::Device)> {
        let refuse = |cause| Error::Device { device: self, cause };
        match self {
            Self::Auto => Self::Cuda(0).open().or_else(|_| Self::Cpu.open()),
            Self::Cpu => Ok((self, candle_core::Device::Cpu)),
            // The driver's numbers are C ints, and a larger one would wrap round to another GPU.
            Self::Cuda(number) if i32::try_from(number).is_err() => {
                Err(refuse("there is no such GPU".into()))
            }
            // One stream for every thread, so that what one has queued the next can use.
            Self::Cuda(number) if cfg!(feature = "cuda") => {
                match candle_core::Device::new_cuda_with_stream(number) {
                    Ok(handle) => Ok((self, handle)),
                    Err(error) => Err(refuse(format!("no such GPU is usable ({error})"))),
                }
            }
            Self::Cuda(_) => Err(refuse(
                "this build has no CUDA; build with `--features cuda`, or use cpu".into(),
            )),
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_ascii_lowercase();
        let device = match lower.split(':').map(str::trim).collect::<Vec<_>>()[..] {
            ["auto"] => Some(Self::Auto),
            ["cpu"] => Some(Self::Cpu),
            ["cuda"] => Some(Self::Cuda(0)),
            ["cuda", number] => number.parse().ok().map(Self::Cuda),
            _ => None,
        };
        device.ok_or_else(|| Error::invalid("device", text, "expected auto, cpu, cuda or cuda:N"))
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(number) => write!(f, "cuda:{number}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_as_people_type() {
        for (text, shown) in
            [("auto", "auto"), (" CPU\r\n", "cpu"), ("Cuda", "cuda:0"), ("cuda: 2", "cuda:2")]
        {
            assert_eq!(text.parse::<Device>().unwrap().to_string(), shown);
        }
        for text in ["", "gpu", "cuda:", "cuda:-1", "cpu:0"] {
            let message = text.parse::<Device>().unwrap_err().to_string();
            assert!(
                message.contains(&format!("{text:?}")) && message.contains("cuda:N"),
                "{message}"
            );
        }
    }

    #[test]
    fn an_absent_gpu_is_an_error_and_auto_finds_a_device() {
        let message = Device::Cuda(99).open().unwrap_err().to_string();
        assert!(message.contains("cuda:99"), "{message}");
        let expected = if Device::Cuda(0).open().is_ok() { Device::Cuda(0) } else { Device::Cpu };
        assert_eq!(Device::Auto.open().unwrap().0, expected);
    }
}
