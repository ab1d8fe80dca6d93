//! Stands in for `x86.rs` and `arm.rs` on a processor that has no 8-bit products.
#![allow(dead_code)]

use super::product::Product;

pub(super) type Isa = pulp::Scalar128b;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Dot {}

pub(super) const BYTE_OFFSET: u8 = 0;

pub(super) fn prefetch<T>(_: Isa, _: *const T) {}

impl Dot {
    pub(crate) fn available() -> Vec<Self> {
        Vec::new()
    }

    pub(super) fn isa(self) -> Isa {
        match self {}
    }

    pub(super) fn start(self, _totals: [i32; 2]) -> u32 {
        match self {}
    }

    pub(super) fn multiply(self, _: Product) {
        match self {}
    }
}
