//! Reads files of tensors: PyTorch's and safetensors, on this machine or on the Hugging Face hub.

mod archive;
mod hub;
mod pickle;
mod safetensors;
mod torch;

pub(crate) use archive::{Archive, Reading, Stored};
pub(crate) use hub::{Checksum, HubFile, hex};
pub use hub::{DownloadEvent, DownloadStage, observe_downloads};
pub(crate) use safetensors::{Header, write_safetensors};
pub(crate) use torch::TorchFile;
