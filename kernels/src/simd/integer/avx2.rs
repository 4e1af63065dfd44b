//! AVX2. Its product of bytes saturates at 16 bits, so the operands are halves.

use super::{Integers, Set, store_first};
use crate::simd::Simd;
use crate::simd::avx2::Avx2;
use core::arch::x86_64::*;

impl Avx2 {
    #[inline(always)]
    fn nudged<const SIGNED: bool>(self, products: __m256i, nudges: [i64; 2]) -> __m256i {
        // SAFETY: the token proves the features.
        unsafe {
            let mut nudge = _mm256_set1_epi64x(nudges[0]);
            if SIGNED {
                nudge = _mm256_castpd_si256(_mm256_blendv_pd(
                    _mm256_castsi256_pd(nudge),
                    _mm256_castsi256_pd(_mm256_set1_epi64x(nudges[1])),
                    _mm256_castsi256_pd(products),
                ));
            }
            _mm256_add_epi64(products, nudge)
        }
    }
}

impl Integers for Avx2 {
    type Words = __m256i;
    type Element = i16;
    const SET: Set = Set::Avx2;

    #[inline(always)]
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R {
        Simd::enter(self, kernel)
    }

    inline_methods! {
        fn element(input: i8) -> i16 = input.into();
    }

    register_methods! {
        fn splat(self, word: i32) -> __m256i = _mm256_set1_epi32(word);
        fn dot(self, sums: __m256i, inputs: __m256i, weights: __m256i) -> __m256i =
            _mm256_add_epi32(sums, _mm256_madd_epi16(inputs, weights));
        fn add(self, a: __m256i, b: __m256i) -> __m256i = _mm256_add_epi32(a, b);
        fn shift_right(self, words: __m256i, counts: __m256i) -> __m256i = _mm256_srav_epi32(words, counts);
    }

    #[inline(always)]
    fn shift_left<const BITS: u32>(self, words: __m256i) -> __m256i {
        // SAFETY: the token proves the features.
        unsafe { _mm256_sll_epi32(words, _mm_cvtsi32_si128(BITS as i32)) }
    }

    #[inline(always)]
    unsafe fn load(self, source: *const i32) -> __m256i {
        // SAFETY: the caller vouches for a whole vector.
        unsafe { _mm256_loadu_si256(source.cast()) }
    }

    #[inline(always)]
    unsafe fn load_elements(self, source: *const i16) -> __m256i {
        // SAFETY: the caller vouches for 8 halves.
        unsafe { _mm256_cvtepu16_epi32(_mm_loadu_si128(source.cast())) }
    }

    #[inline(always)]
    unsafe fn load_bytes(self, source: *const i8) -> __m256i {
        // SAFETY: the caller vouches for 8 bytes.
        unsafe { _mm256_cvtepi8_epi32(_mm_loadu_si64(source.cast())) }
    }

    #[inline(always)]
    unsafe fn store(self, words: __m256i, target: *mut i32) {
        // SAFETY: the caller vouches for a whole vector.
        unsafe { _mm256_storeu_si256(target.cast(), words) }
    }

    #[inline(always)]
    unsafe fn store_bytes(self, words: __m256i, range: [i8; 2], target: *mut i8, count: usize) {
        // SAFETY: the caller vouches for `count` bytes.
        unsafe {
            let upper = _mm256_extracti128_si256::<1>(words);
            let halves = _mm_packs_epi32(_mm256_castsi256_si128(words), upper);
            let bytes = _mm_max_epi8(_mm_packs_epi16(halves, halves), _mm_set1_epi8(range[0]));
            let bytes = _mm_cvtsi128_si64(_mm_min_epi8(bytes, _mm_set1_epi8(range[1])));
            store_first::<8>(bytemuck::cast(bytes), target, count);
        }
    }

    #[inline(always)]
    fn high_product<const SIGNED: bool>(self, a: __m256i, b: __m256i, nudges: [i64; 2]) -> __m256i {
        // SAFETY: the token proves the features.
        unsafe {
            let even = self.nudged::<SIGNED>(_mm256_mul_epi32(a, b), nudges);
            let (a, b) = (_mm256_srli_epi64::<32>(a), _mm256_srli_epi64::<32>(b));
            let odd = self.nudged::<SIGNED>(_mm256_mul_epi32(a, b), nudges);
            _mm256_blend_epi32::<0xaa>(_mm256_srli_epi64::<32>(even), odd)
        }
    }
}
