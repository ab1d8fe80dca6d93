//! Picks the vector instructions at run time.

use pulp::{Arch, Scalar128b, Simd, WithSimd};

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Isa(Arch);

impl Isa {
    pub(crate) fn detect() -> Self {
        Self(Arch::new())
    }

    /// The portable fallback first.
    #[cfg(test)]
    pub(crate) fn available() -> Vec<Self> {
        let mut all = vec![Arch::Scalar];
        #[cfg(target_arch = "x86_64")]
        all.extend(pulp::x86::V3::try_new().map(Arch::V3));
        all.push(Arch::new());
        all.dedup_by_key(|arch| std::mem::discriminant(arch));
        all.into_iter().map(Self).collect()
    }

    /// `kernel` gets the instructions only in code that is inlined into its `with_simd`.
    pub(super) fn run<K: WithSimd>(self, kernel: K) -> K::Output {
        match self.0 {
            // Arrays of four, which the compiler turns into the target's baseline vectors.
            Arch::Scalar => Scalar128b.vectorize(kernel),
            #[allow(unreachable_patterns, reason = "some targets have only the fallback")]
            arch => arch.dispatch(kernel),
        }
    }
}
