//! One value for each token of a panel, and arithmetic on all of them at once.

use std::ops::{Add, Div, Mul, Range, Sub};

use bytemuck::{Pod, Zeroable, cast};
use pulp::{Simd, WithSimd};

use super::{Dot, arch::Isa};

pub(super) const LANES: usize = 16;
pub(super) const PARTS: usize = LANES / Isa::F32_LANES;
/// Adding this rounds to a whole number, and leaves it in the lowest bits.
pub(super) const ROUNDER: f32 = 12_582_912.0;

pub(super) type Floats = <Isa as Simd>::f32s;
pub(super) type Words = <Isa as Simd>::u32s;

/// In memory, where it fills a cache line.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
pub(super) struct Lanes(pub [f32; LANES]);

// SAFETY: it is 64 bytes of floats, with no padding.
#[allow(unsafe_code)]
unsafe impl Zeroable for Lanes {}
// SAFETY: likewise.
#[allow(unsafe_code)]
unsafe impl Pod for Lanes {}

impl Lanes {
    pub(super) fn zeros(count: usize) -> Vec<Self> {
        vec![Self::default(); count]
    }

    /// Grows `memory` to hold `part`, and keeps what it has.
    pub(super) fn within(memory: &mut Vec<Self>, part: Range<usize>) -> &mut [Self] {
        memory.resize(memory.len().max(part.end), Self::default());
        &mut memory[part]
    }
}

/// Makes [`Wide`] values.
#[derive(Clone, Copy)]
pub(super) struct Vectors(Isa);

impl Vectors {
    /// `work` gets the instructions only if it, and all that it calls, is `#[inline(always)]`.
    #[inline(always)]
    pub(super) fn run<T>(dot: Dot, work: impl FnOnce(Self) -> T) -> T {
        struct Call<F>(F, Vectors);

        impl<T, F: FnOnce(Vectors) -> T> WithSimd for Call<F> {
            type Output = T;

            #[inline(always)]
            fn with_simd<S: Simd>(self, _: S) -> T {
                self.0(self.1)
            }
        }
        Simd::vectorize(dot.isa(), Call(work, Self(dot.isa())))
    }

    #[inline(always)]
    pub(super) fn load(self, lanes: &Lanes) -> Wide {
        Wide(self.0, cast(*lanes))
    }

    #[inline(always)]
    pub(super) fn splat(self, value: f32) -> Wide {
        Wide(self.0, [self.0.splat_f32s(value); PARTS])
    }
}

/// [`Lanes`] in registers.
#[derive(Clone, Copy)]
pub(super) struct Wide(Isa, [Floats; PARTS]);

macro_rules! each_part {
    ($wide:ident, |$isa:ident, $at:ident| $part:expr) => {{
        let Wide($isa, mut parts) = $wide;
        for $at in 0..PARTS {
            parts[$at] = $part;
        }
        Wide($isa, parts)
    }};
}

macro_rules! binary {
    ($visibility:vis $name:ident, $operation:ident) => {
        #[inline(always)]
        $visibility fn $name(self, other: Self) -> Self {
            each_part!(self, |isa, at| isa.$operation(self.1[at], other.1[at]))
        }
    };
}

macro_rules! operators {
    ($($operator:ident $name:ident $operation:ident),*) => {$(
        impl $operator for Wide {
            type Output = Self;

            binary!($name, $operation);
        }
    )*};
}

operators!(Add add add_f32s, Sub sub sub_f32s, Mul mul mul_f32s, Div div div_f32s);

impl Wide {
    binary!(pub(super) max, max_f32s);
    binary!(pub(super) min, min_f32s);

    #[inline(always)]
    pub(super) fn lanes(self) -> Lanes {
        cast(self.1)
    }

    #[inline(always)]
    fn constant(self, value: f32) -> Self {
        Vectors(self.0).splat(value)
    }

    #[inline(always)]
    pub(super) fn mul_add(self, factor: Self, term: Self) -> Self {
        each_part!(self, |isa, at| isa.mul_add_e_f32s(self.1[at], factor.1[at], term.1[at]))
    }

    #[inline(always)]
    pub(super) fn sqrt(self) -> Self {
        each_part!(self, |isa, at| isa.sqrt_f32s(self.1[at]))
    }

    /// `self + (other << bits)`, with both taken as integers.
    #[inline(always)]
    pub(super) fn add_shifted(self, other: Self, bits: u32) -> Self {
        each_part!(self, |isa, at| {
            let shifted = isa.wrapping_dyn_shl_u32s(cast(other.1[at]), isa.splat_u32s(bits));
            cast(isa.add_u32s(cast(self.1[at]), shifted))
        })
    }

    binary!(pub(super) xor, xor_f32s);

    /// Highest power first.
    #[inline(always)]
    fn polynomial<const N: usize>(self, coefficients: [f32; N]) -> Self {
        let mut sum = self.constant(coefficients[0]);
        for &coefficient in &coefficients[1..] {
            sum = sum.mul_add(self, self.constant(coefficient));
        }
        sum
    }

    /// Within 0.2% of 2ˣ. It levels off at 2⁻⁵⁵ and 2⁵⁵, so that sums of its squares stay normal.
    #[inline(always)]
    pub(super) fn exp2(self) -> Self {
        const LIMIT: f32 = 55.0;
        let x = self.constant(LIMIT).min(self.constant(-LIMIT).max(self));
        let rounded = x + self.constant(ROUNDER);
        let rest = x - (rounded - self.constant(ROUNDER));
        rest.polynomial([0.238_429, 0.703_448, 1.000_443]).add_shifted(rounded, 23)
    }

    /// Within 0.002 of the exact form.
    #[inline(always)]
    pub(super) fn gelu(self) -> Self {
        const LIMIT: f32 = 3.5;
        // Of the least worst error, among those that reach 1/2 at the limit.
        const FIT: [f32; 5] =
            [9.240_677e-6, -0.000_381_448_93, 0.006_419_924_6, -0.058_834_48, 0.393_305_5];
        let x = self.max(self.constant(-LIMIT)).min(self.constant(LIMIT));
        self * (x * x).polynomial(FIT).mul_add(x, self.constant(0.5))
    }
}
