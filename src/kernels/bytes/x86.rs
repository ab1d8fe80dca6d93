//! 8-bit products on x86, which multiplies unsigned bytes by signed ones.
#![allow(unsafe_code)]

use std::arch::x86_64::{__m256i, _MM_HINT_T0, _mm256_dpbusd_avx_epi32, _mm256_dpbusd_epi32};

use bytemuck::cast;
use pulp::{f32x8, u32x8, x86::V3};

use super::product::{Product, Sums};

pub(super) type Isa = V3;

/// Added to each byte of a panel, to make it unsigned. Each sum starts at minus what that adds.
pub(super) const BYTE_OFFSET: u8 = 128;

/// Any address will do.
#[inline(always)]
pub(super) fn prefetch<T>(isa: V3, address: *const T) {
    isa.sse._mm_prefetch::<_MM_HINT_T0>(address.cast());
}

/// Instructions for 8-bit products that this processor has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dot(V3, Extension);

#[derive(Clone, Copy, Debug)]
enum Extension {
    None,
    AvxVnni,
    Avx512Vnni,
}

impl Dot {
    /// The fastest last.
    pub(crate) fn available() -> Vec<Self> {
        let has_avx512 =
            is_x86_feature_detected!("avx512vnni") && is_x86_feature_detected!("avx512vl");
        let extensions = [
            (Extension::None, true),
            (Extension::AvxVnni, is_x86_feature_detected!("avxvnni")),
            (Extension::Avx512Vnni, has_avx512),
        ];
        let present = extensions.into_iter().filter(|&(_, is_present)| is_present);
        present.filter_map(|(extension, _)| Some(Self(V3::try_new()?, extension))).collect()
    }

    pub(super) fn isa(self) -> Isa {
        self.0
    }

    /// What cancels [`BYTE_OFFSET`], for a run with these totals in each half of its words.
    pub(super) fn start(self, totals: [i32; 2]) -> u32 {
        let [first, second] = totals.map(|total| -total * i32::from(BYTE_OFFSET));
        match self.1 {
            Extension::None => cast([first as i16, second as i16]),
            _ => cast(first + second),
        }
    }

    pub(super) fn multiply(self, product: Product) {
        #[target_feature(enable = "avx2,fma")]
        fn avx2(isa: V3, product: Product) {
            product.run::<_, 2>(isa, Avx2(isa));
        }
        #[target_feature(enable = "avx2,fma,avxvnni")]
        fn avx_vnni(isa: V3, product: Product) {
            product.run::<_, 2>(isa, Vnni::<false>(isa));
        }
        #[target_feature(enable = "avx2,fma,avx512vnni,avx512vl")]
        fn avx512_vnni(isa: V3, product: Product) {
            product.run::<_, 2>(isa, Vnni::<true>(isa));
        }
        // SAFETY: `available` has detected the extension, and a `V3` proves AVX2 and FMA.
        unsafe {
            match self.1 {
                Extension::None => avx2(self.0, product),
                Extension::AvxVnni => avx_vnni(self.0, product),
                Extension::Avx512Vnni => avx512_vnni(self.0, product),
            }
        }
    }
}

/// Sums each half of a word in 16 bits, which takes two instructions for 32 products. The sums
/// wrap on the way, and [`quantise`](super::quantise) sees that they end in range.
#[derive(Clone, Copy)]
struct Avx2(V3);

impl Sums for Avx2 {
    type Sum = __m256i;

    #[inline(always)]
    fn start(self, word: u32) -> __m256i {
        cast([word; 8])
    }

    #[inline(always)]
    fn add(self, sum: __m256i, left: u32, right: u32x8) -> __m256i {
        let V3 { avx, avx2, .. } = self.0;
        let products = avx2._mm256_maddubs_epi16(cast(right), avx._mm256_set1_epi32(cast(left)));
        avx2._mm256_add_epi16(sum, products)
    }

    #[inline(always)]
    fn finish(self, sum: __m256i) -> f32x8 {
        let V3 { avx, avx2, .. } = self.0;
        cast(avx._mm256_cvtepi32_ps(avx2._mm256_madd_epi16(sum, avx._mm256_set1_epi16(1))))
    }
}

/// One instruction for 32 products, in either of its encodings.
#[derive(Clone, Copy)]
struct Vnni<const AVX512: bool>(V3);

impl<const AVX512: bool> Sums for Vnni<AVX512> {
    type Sum = __m256i;

    #[inline(always)]
    fn start(self, word: u32) -> __m256i {
        cast([word; 8])
    }

    #[inline(always)]
    fn add(self, sum: __m256i, left: u32, right: u32x8) -> __m256i {
        let (unsigned, signed) = (cast(right), self.0.avx._mm256_set1_epi32(cast(left)));
        // SAFETY: only `multiply` makes a `Vnni`, for an extension that has been detected.
        unsafe {
            match AVX512 {
                true => _mm256_dpbusd_epi32(sum, unsigned, signed),
                false => _mm256_dpbusd_avx_epi32(sum, unsigned, signed),
            }
        }
    }

    #[inline(always)]
    fn finish(self, sum: __m256i) -> f32x8 {
        cast(self.0.avx._mm256_cvtepi32_ps(sum))
    }
}
