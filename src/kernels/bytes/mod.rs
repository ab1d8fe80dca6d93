//! A transformer's blocks with 8-bit products, for the CPU.
//!
//! Tokens lie side by side in panels of [`LANES`], one to a vector lane. So a norm, a softmax or a
//! token's scale takes no sum across a vector, and a panel stays in the cache from layer to layer.

#[cfg_attr(target_arch = "x86_64", path = "x86.rs")]
#[cfg_attr(target_arch = "aarch64", path = "arm.rs")]
mod arch;
mod attention;
mod block;
mod keys;
mod lanes;
mod layers;
mod product;
mod quantise;
#[cfg(test)]
mod tests;
mod tokens;

pub(crate) use arch::Dot;
pub(crate) use block::{ByteBlock, ByteWeights, Reach};
use lanes::{LANES, Lanes, Vectors, Wide};
pub(crate) use layers::Affine;
pub(crate) use tokens::Tokens;
