//! 8-bit products on 64-bit Arm.
#![allow(unsafe_code)]

use std::arch::{
    aarch64::{int8x16_t, int16x8_t, int32x4_t},
    asm, is_aarch64_feature_detected,
};

use bytemuck::cast;
use pulp::{aarch64::Neon, f32x4, u32x4};

use super::product::{Product, Sums};

pub(super) type Isa = Neon;

/// Both sides are signed.
pub(super) const BYTE_OFFSET: u8 = 0;

/// Left to the processor.
#[inline(always)]
pub(super) fn prefetch<T>(_: Isa, _: *const T) {}

/// Instructions for 8-bit products that this processor has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dot {
    isa: Neon,
    has_sdot: bool,
}

impl Dot {
    /// The fastest last.
    pub(crate) fn available() -> Vec<Self> {
        let forms = [Some(false), is_aarch64_feature_detected!("dotprod").then_some(true)];
        let dot = |has_sdot| Some(Self { isa: Neon::try_new()?, has_sdot });
        forms.into_iter().flatten().filter_map(dot).collect()
    }

    pub(super) fn isa(self) -> Isa {
        self.isa
    }

    pub(super) fn start(self, _totals: [i32; 2]) -> u32 {
        0
    }

    pub(super) fn multiply(self, product: Product) {
        #[target_feature(enable = "neon,dotprod")]
        fn sdot(isa: Neon, product: Product) {
            product.run::<_, 4>(isa, Sdot(isa));
        }
        match self.has_sdot {
            // SAFETY: `available` has detected the instruction.
            true => unsafe { sdot(self.isa, product) },
            false => product.run::<_, 2>(self.isa, Widening(self.isa)),
        }
    }
}

/// For a Cortex-A72 or A57: each byte of a word has its own 16-bit sum, and an instruction makes
/// 8 products. [`quantise`](super::quantise) sees that the sums stay in range.
#[derive(Clone, Copy)]
struct Widening(Neon);

impl Sums for Widening {
    type Sum = [int16x8_t; 2];

    #[inline(always)]
    fn start(self, _: u32) -> Self::Sum {
        [cast([0u32; 4]); 2]
    }

    #[inline(always)]
    fn add(self, [low, high]: Self::Sum, left: u32, right: u32x4) -> Self::Sum {
        let (neon, left, right) = (self.0.neon, cast([left; 4]), cast(right));
        let low = neon.vmlal_s8(low, neon.vget_low_s8(left), neon.vget_low_s8(right));
        [low, neon.vmlal_high_s8(high, left, right)]
    }

    #[inline(always)]
    fn finish(self, [low, high]: Self::Sum) -> f32x4 {
        let neon = self.0.neon;
        cast(neon.vcvtq_f32_s32(neon.vpaddq_s32(neon.vpaddlq_s16(low), neon.vpaddlq_s16(high))))
    }
}

/// From the Cortex-A55 and A76 on: an instruction makes 16 products.
#[derive(Clone, Copy)]
struct Sdot(Neon);

/// Rust's intrinsic for it is not stable.
#[inline]
#[target_feature(enable = "neon,dotprod")]
fn sdot(mut sum: int32x4_t, left: f32, right: int8x16_t) -> int32x4_t {
    // SAFETY: it touches only these registers.
    unsafe {
        asm!(
            "sdot {sum:v}.4s, {right:v}.16b, {left:v}.4b[0]",
            sum = inout(vreg) sum,
            right = in(vreg) right,
            left = in(vreg) left,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sum
}

impl Sums for Sdot {
    type Sum = int32x4_t;

    #[inline(always)]
    fn start(self, _: u32) -> int32x4_t {
        cast([0u32; 4])
    }

    #[inline(always)]
    fn add(self, sum: int32x4_t, left: u32, right: u32x4) -> int32x4_t {
        // SAFETY: only `multiply` makes an `Sdot`, where the instruction has been detected.
        unsafe { sdot(sum, f32::from_bits(left), cast(right)) }
    }

    #[inline(always)]
    fn finish(self, sum: int32x4_t) -> f32x4 {
        cast(self.0.neon.vcvtq_f32_s32(sum))
    }
}
