//! Vectorised exponentials and the activations that are built on them.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use pulp::{Simd, WithSimd};

/// Highest power first.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(simd: S, x: S::f32s, coefficients: [f32; N]) -> S::f32s {
    let mut sum = simd.splat_f32s(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = simd.mul_add_e_f32s(sum, x, simd.splat_f32s(coefficient));
    }
    sum
}

/// Within 3e-7 of 2ˣ, relatively, for x up to 127. Never under 2⁻⁶⁰, whose square is still not
/// subnormal: those are slow.
#[inline(always)]
pub(super) fn exp2<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    // Adding this rounds to a whole number, and leaves it, biased, in the lowest bits.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    // Of the least worst error from -1/2 to 1/2.
    const FIT: [f32; 6] = [0.001_326_472_7, 0.009_671_513, 0.055_507_336, 0.240_222_42, LN_2, 1.0];

    let x = simd.max_f32s(x, simd.splat_f32s(-60.0));
    let rounded = simd.add_f32s(x, simd.splat_f32s(ROUNDER));
    let rest = simd.sub_f32s(x, simd.sub_f32s(rounded, simd.splat_f32s(ROUNDER)));
    let power = simd.wrapping_dyn_shl_u32s(simd.transmute_u32s_f32s(rounded), simd.splat_u32s(23));
    simd.mul_f32s(polynomial(simd, rest, FIT), simd.transmute_f32s_u32s(power))
}

/// The exact (erf) form, through formula 7.1.26 of Abramowitz and Stegun.
#[inline(always)]
fn gelu<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    const ERFC: [f32; 6] = [1.061_405_4, -1.453_152, 1.421_413_8, -0.284_496_72, 0.254_829_6, 0.0];
    let size = simd.abs_f32s(x);
    let denominator = polynomial(simd, size, [0.327_591_1 * FRAC_1_SQRT_2, 1.0]);
    let ratio = polynomial(simd, simd.div_f32s(simd.splat_f32s(1.0), denominator), ERFC);
    let minus_half = simd.mul_f32s(size, simd.splat_f32s(-0.5));
    let erfc = simd.mul_f32s(
        ratio,
        exp2(simd, simd.mul_f32s(simd.mul_f32s(minus_half, size), simd.splat_f32s(LOG2_E))),
    );
    simd.mul_add_e_f32s(minus_half, erfc, simd.max_f32s(x, simd.splat_f32s(0.0)))
}

#[inline(always)]
fn silu<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    let odds = exp2(
        simd,
        simd.min_f32s(simd.mul_f32s(x, simd.splat_f32s(-LOG2_E)), simd.splat_f32s(60.0)),
    );
    simd.div_f32s(x, simd.add_f32s(odds, simd.splat_f32s(1.0)))
}

macro_rules! in_place {
    ($kernel:ident, $function:ident) => {
        pub(super) struct $kernel<'a>(pub &'a mut [f32]);

        impl WithSimd for $kernel<'_> {
            type Output = ();

            #[inline(always)]
            fn with_simd<S: Simd>(self, simd: S) {
                let (whole, rest) = S::as_mut_simd_f32s(self.0);
                for vector in whole {
                    *vector = $function(simd, *vector);
                }
                let last = $function(simd, simd.partial_load_f32s(rest));
                simd.partial_store_f32s(rest, last);
            }
        }
    };
}

in_place!(Gelu, gelu);
in_place!(Silu, silu);
