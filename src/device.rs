//! Where a model runs.

use std::{fmt, str::FromStr};

use crate::{Error, Result};

/// Where a model runs. It parses from and prints as `auto`, `cpu`, `cuda` or `cuda:N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The first GPU if this build has CUDA and the GPU passes a self-test, and else the CPU.
    #[default]
    Auto,
    /// The processor.
    Cpu,
    /// The NVIDIA GPU of this number. Needs the `cuda` feature.
    Cuda(usize),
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
}
