//! Picks the vector instructions at run time.

#[cfg(target_arch = "x86_64")]
mod x86;

use pulp::{Arch, Scalar128b, Simd, WithSimd};

/// An instruction set that this processor has, and the numbers that products take on it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Isa {
    Floats(Arch),
    #[cfg(target_arch = "x86_64")]
    Pairs(x86::Pairs),
}

/// How the 32-bit words of a product's two sides are multiplied and summed.
pub(super) trait Arithmetic<S: Simd>: Copy {
    /// Whether a word is two 16-bit integers and a sum an `i32`, or both are `f32`.
    const PAIRS: bool;

    fn multiply_add(self, left: S::u32s, right: S::u32s, sum: S::u32s) -> S::u32s;
    fn to_floats(self, sum: S::u32s) -> S::f32s;
}

/// Like [`WithSimd`]: only code that is inlined into it gets the instructions.
pub(super) trait WithArithmetic {
    fn with_arithmetic<S: Simd, A: Arithmetic<S>>(self, simd: S, arithmetic: A);
}

impl Isa {
    pub(crate) fn floats() -> Self {
        Self::Floats(Arch::new())
    }

    /// With products of 16-bit integers where those are faster, and else as [`Self::floats`].
    pub(crate) fn fastest() -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(pairs) = x86::Pairs::fastest() {
            return Self::Pairs(pairs);
        }
        Self::floats()
    }

    /// The portable fallback first.
    #[cfg(test)]
    pub(crate) fn available() -> Vec<Self> {
        let mut all = vec![Self::Floats(Arch::Scalar), Self::floats(), Self::fastest()];
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = pulp::x86::V3::try_new() {
            all.extend([Self::Floats(Arch::V3(avx2)), Self::Pairs(x86::Pairs::Avx2(avx2))]);
        }
        let mut seen = std::collections::HashSet::new();
        all.retain(|isa| seen.insert(format!("{isa:?}")));
        all
    }

    pub(crate) fn has_pairs(self) -> bool {
        !matches!(self, Self::Floats(_))
    }

    /// `kernel` gets the instructions only in code that is inlined into its `with_simd`.
    pub(super) fn run<K: WithSimd>(self, kernel: K) -> K::Output {
        match self {
            // Arrays of four, which the compiler turns into the target's baseline vectors.
            Self::Floats(Arch::Scalar) => Scalar128b.vectorize(kernel),
            #[allow(unreachable_patterns, reason = "some targets have only the fallback")]
            Self::Floats(arch) => arch.dispatch(kernel),
            #[cfg(target_arch = "x86_64")]
            Self::Pairs(pairs) => pairs.arch().dispatch(kernel),
        }
    }

    pub(super) fn multiply(self, kernel: impl WithArithmetic) {
        match self {
            Self::Floats(_) => self.run(InFloats(kernel)),
            #[cfg(target_arch = "x86_64")]
            Self::Pairs(pairs) => pairs.multiply(kernel),
        }
    }
}

#[derive(Clone, Copy)]
struct Floats<S>(S);

impl<S: Simd> Arithmetic<S> for Floats<S> {
    const PAIRS: bool = false;

    #[inline(always)]
    fn multiply_add(self, left: S::u32s, right: S::u32s, sum: S::u32s) -> S::u32s {
        let (left, right, sum) = (self.to_floats(left), self.to_floats(right), self.to_floats(sum));
        self.0.transmute_u32s_f32s(self.0.mul_add_e_f32s(left, right, sum))
    }

    #[inline(always)]
    fn to_floats(self, sum: S::u32s) -> S::f32s {
        self.0.transmute_f32s_u32s(sum)
    }
}

struct InFloats<K>(K);

impl<K: WithArithmetic> WithSimd for InFloats<K> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        self.0.with_arithmetic(simd, Floats(simd));
    }
}
