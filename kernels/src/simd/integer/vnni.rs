//! AVX-512 VNNI: 64 products in an instruction.

use super::{Integers, Set};
use crate::simd::Entry;
use crate::{Backend, Error, Result};
use core::arch::x86_64::*;

#[derive(Clone, Copy)]
pub(crate) struct Vnni(());

impl Vnni {
    #[inline]
    pub(crate) fn detect() -> Result<Self> {
        let found = crate::simd::detect::features().has_vnni();
        if found { Ok(Self(())) } else { Err(Error::Unavailable(Backend::Avx512)) }
    }

    #[inline(always)]
    fn nudged<const SIGNED: bool>(self, products: __m512i, nudges: [i64; 2]) -> __m512i {
        // SAFETY: the token proves the features.
        unsafe {
            let sums = _mm512_add_epi64(products, _mm512_set1_epi64(nudges[0]));
            if !SIGNED {
                return sums;
            }
            let negative = _mm512_movepi64_mask(products);
            _mm512_mask_add_epi64(sums, negative, products, _mm512_set1_epi64(nudges[1]))
        }
    }
}

impl Integers for Vnni {
    type Words = __m512i;
    type Element = u8;
    const SET: Set = Set::Vnni;

    #[inline(always)]
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R {
        // SAFETY: the token proves the features.
        unsafe { kernel.with_vnni() }
    }

    inline_methods! {
        fn element(input: i8) -> u8 = input as u8 ^ 0x80;
    }

    register_methods! {
        fn splat(self, word: i32) -> __m512i = _mm512_set1_epi32(word);
        fn dot(self, sums: __m512i, inputs: __m512i, weights: __m512i) -> __m512i =
            _mm512_dpbusd_epi32(sums, inputs, weights);
        fn add(self, a: __m512i, b: __m512i) -> __m512i = _mm512_add_epi32(a, b);
        fn shift_right(self, words: __m512i, counts: __m512i) -> __m512i = _mm512_srav_epi32(words, counts);
    }

    #[inline(always)]
    fn shift_left<const BITS: u32>(self, words: __m512i) -> __m512i {
        // SAFETY: the token proves the features.
        unsafe { _mm512_slli_epi32::<BITS>(words) }
    }

    #[inline(always)]
    fn convert(self, inputs: &[i8], elements: &mut [u8]) {
        let len = inputs.len().min(elements.len());
        let (source, target, whole) = (inputs.as_ptr(), elements.as_mut_ptr(), len - len % 64);
        // SAFETY: both slices hold `len` bytes, and the mask names only those.
        unsafe {
            let flip = _mm512_set1_epi8(i8::MIN);
            for at in (0..whole).step_by(64) {
                let bytes = _mm512_loadu_epi8(source.add(at));
                _mm512_storeu_epi8(target.add(at).cast(), _mm512_xor_si512(bytes, flip));
            }
            if whole < len {
                let rest = (1 << (len - whole)) - 1;
                let bytes = _mm512_maskz_loadu_epi8(rest, source.add(whole));
                _mm512_mask_storeu_epi8(
                    target.add(whole).cast(),
                    rest,
                    _mm512_xor_si512(bytes, flip),
                );
            }
        }
    }

    #[inline(always)]
    unsafe fn load(self, source: *const i32) -> __m512i {
        // SAFETY: the caller vouches for a whole vector.
        unsafe { _mm512_loadu_epi32(source) }
    }

    #[inline(always)]
    unsafe fn load_elements(self, source: *const u8) -> __m512i {
        // SAFETY: the caller vouches for 16 bytes.
        unsafe { _mm512_cvtepu8_epi32(_mm_loadu_si128(source.cast())) }
    }

    #[inline(always)]
    unsafe fn load_bytes(self, source: *const i8) -> __m512i {
        // SAFETY: the caller vouches for 16 bytes.
        unsafe { _mm512_cvtepi8_epi32(_mm_loadu_si128(source.cast())) }
    }

    #[inline(always)]
    unsafe fn store(self, words: __m512i, target: *mut i32) {
        // SAFETY: the caller vouches for a whole vector.
        unsafe { _mm512_storeu_epi32(target, words) }
    }

    #[inline(always)]
    unsafe fn store_bytes(self, words: __m512i, range: [i8; 2], target: *mut i8, count: usize) {
        // SAFETY: masked bytes are not accessed, and the caller vouches for the others.
        unsafe {
            let bytes = _mm_max_epi8(_mm512_cvtsepi32_epi8(words), _mm_set1_epi8(range[0]));
            let bytes = _mm_min_epi8(bytes, _mm_set1_epi8(range[1]));
            _mm_mask_storeu_epi8(target, ((1u32 << count) - 1) as u16, bytes);
        }
    }

    #[inline(always)]
    unsafe fn store_four(self, four: [__m512i; 4], offset: i8, range: [i8; 2], target: *mut i8) {
        // SAFETY: the caller vouches for 64 bytes.
        unsafe {
            let offset = _mm512_set1_epi16(offset.into());
            let low = _mm512_adds_epi16(_mm512_packs_epi32(four[0], four[1]), offset);
            let high = _mm512_adds_epi16(_mm512_packs_epi32(four[2], four[3]), offset);
            let bytes = _mm512_max_epi8(_mm512_packs_epi16(low, high), _mm512_set1_epi8(range[0]));
            let bytes = _mm512_min_epi8(bytes, _mm512_set1_epi8(range[1]));
            // Packing works within blocks of 128 bits.
            let order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
            _mm512_storeu_epi8(target, _mm512_permutexvar_epi32(order, bytes));
        }
    }

    #[inline(always)]
    fn high_product<const SIGNED: bool>(self, a: __m512i, b: __m512i, nudges: [i64; 2]) -> __m512i {
        const SWAP: i32 = 0b10_11_00_01;
        // SAFETY: the token proves the features.
        unsafe {
            let even = self.nudged::<SIGNED>(_mm512_mul_epi32(a, b), nudges);
            let (a, b) = (_mm512_shuffle_epi32::<SWAP>(a), _mm512_shuffle_epi32::<SWAP>(b));
            let odd = self.nudged::<SIGNED>(_mm512_mul_epi32(a, b), nudges);
            _mm512_mask_shuffle_epi32::<SWAP>(odd, 0x5555, even)
        }
    }
}
