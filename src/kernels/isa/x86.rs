//! Products of 16-bit integers on x86, where one instruction does twice the work of an `f32` one.

use bytemuck::cast;
use pulp::{
    Arch, NullaryFnOnce, f32x8, f32x16, u32x8, u32x16,
    x86::{V3, V4},
};

use super::{Arithmetic, WithArithmetic};

pulp::simd_type!({
    pub(crate) struct Vnni {
        fma: f!("fma"),
        avx512f: f!("avx512f"),
        avx512bw: f!("avx512bw"),
        avx512dq: f!("avx512dq"),
        avx512vl: f!("avx512vl"),
        avx512vnni: f!("avx512vnni"),
    }
});

#[derive(Clone, Copy, Debug)]
pub(crate) enum Pairs {
    Avx2(V3),
    Avx512(V4, Vnni),
}

impl Pairs {
    pub(super) fn fastest() -> Option<Self> {
        match V4::try_new() {
            // Without VNNI, the multiplication and the addition share AVX-512's two ports.
            Some(simd) => Vnni::try_new().map(|vnni| Self::Avx512(simd, vnni)),
            None => V3::try_new().map(Self::Avx2),
        }
    }

    pub(super) fn arch(self) -> Arch {
        match self {
            Self::Avx2(simd) => Arch::V3(simd),
            Self::Avx512(simd, _) => Arch::V4(simd),
        }
    }

    pub(super) fn multiply(self, kernel: impl WithArithmetic) {
        match self {
            Self::Avx2(simd) => simd.vectorize(Call(simd, simd, kernel)),
            Self::Avx512(simd, vnni) => vnni.vectorize(Call(simd, vnni, kernel)),
        }
    }
}

/// Unlike a closure, it is sure to be inlined.
struct Call<S, A, K>(S, A, K);

impl<S: pulp::Simd, A: Arithmetic<S>, K: WithArithmetic> NullaryFnOnce for Call<S, A, K> {
    type Output = ();

    #[inline(always)]
    fn call(self) {
        self.2.with_arithmetic(self.0, self.1);
    }
}

impl Arithmetic<V3> for V3 {
    const PAIRS: bool = true;

    #[inline(always)]
    fn multiply_add(self, left: u32x8, right: u32x8, sum: u32x8) -> u32x8 {
        let products = self.avx2._mm256_madd_epi16(cast(left), cast(right));
        cast(self.avx2._mm256_add_epi32(cast(sum), products))
    }

    #[inline(always)]
    fn to_floats(self, sum: u32x8) -> f32x8 {
        cast(self.avx._mm256_cvtepi32_ps(cast(sum)))
    }
}

impl Arithmetic<V4> for Vnni {
    const PAIRS: bool = true;

    /// With VNNI the compiler makes one instruction of the two.
    #[inline(always)]
    fn multiply_add(self, left: u32x16, right: u32x16, sum: u32x16) -> u32x16 {
        let products = self.avx512bw._mm512_madd_epi16(cast(left), cast(right));
        cast(self.avx512f._mm512_add_epi32(cast(sum), products))
    }

    #[inline(always)]
    fn to_floats(self, sum: u32x16) -> f32x16 {
        cast(self.avx512f._mm512_cvtepi32_ps(cast(sum)))
    }
}
