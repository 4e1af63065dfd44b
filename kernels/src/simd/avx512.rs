//! AVX-512: 32 registers of 16 lanes, with masked loads and stores at the edges.

use super::avx2::Avx2;
use super::{Entry, MAX_LANES, Simd, Vector};
use crate::{Backend, Result};
use core::arch::x86_64::*;
use core::ops::{Neg, Range};

#[derive(Clone, Copy)]
pub(crate) struct Avx512(());

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Zmm(__m512);

impl Avx512 {
    #[inline]
    pub(crate) fn detect() -> Result<Self> {
        Backend::Avx512.require().map(|_| Self(()))
    }
}

#[inline(always)]
fn first_lanes(count: usize) -> __mmask16 {
    ((1u32 << count) - 1) as __mmask16
}

impl Simd for Avx512 {
    type Vector = Zmm;
    type Narrow = Avx2;
    const BACKEND: Backend = Backend::Avx512;

    inline_methods! {
        fn narrow(self) -> Avx2 = Avx2::within(self);
    }

    register_methods! {
        fn splat(self, value: f32) -> Zmm = Zmm(_mm512_set1_ps(value));
    }

    #[inline(always)]
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R {
        // SAFETY: the token proves the features.
        unsafe { kernel.with_avx512() }
    }

    #[inline(always)]
    unsafe fn load(self, source: *const f32) -> Zmm {
        // SAFETY: the caller vouches for a whole vector.
        Zmm(unsafe { _mm512_loadu_ps(source) })
    }

    #[inline(always)]
    unsafe fn load_lanes(self, source: *const f32, lanes: Range<usize>) -> Zmm {
        let mask = first_lanes(lanes.end) & !first_lanes(lanes.start);
        // SAFETY: masked lanes are not accessed, and the caller vouches for the others.
        Zmm(unsafe { _mm512_maskz_loadu_ps(mask, source) })
    }

    #[inline(always)]
    unsafe fn load_bytes(self, source: *const u8) -> Zmm {
        // SAFETY: the caller vouches for 16 bytes.
        Zmm(unsafe { _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128(source.cast()))) })
    }

    #[inline(always)]
    fn transpose(self, rows: &mut [Zmm; MAX_LANES]) {
        // SAFETY: the token proves the features.
        unsafe {
            // First the 4x4 squares inside each 128-bit block, then the 4x4 square of blocks.
            let mut mixed = [rows[0].0; 16];
            for i in [0, 4, 8, 12] {
                let (a, b, c, d) = (rows[i].0, rows[i + 1].0, rows[i + 2].0, rows[i + 3].0);
                let (low_ab, high_ab) = (_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b));
                let (low_cd, high_cd) = (_mm512_unpacklo_ps(c, d), _mm512_unpackhi_ps(c, d));
                mixed[i] = _mm512_shuffle_ps::<0x44>(low_ab, low_cd);
                mixed[i + 1] = _mm512_shuffle_ps::<0xee>(low_ab, low_cd);
                mixed[i + 2] = _mm512_shuffle_ps::<0x44>(high_ab, high_cd);
                mixed[i + 3] = _mm512_shuffle_ps::<0xee>(high_ab, high_cd);
            }
            for i in 0..4 {
                let (a, b, c, d) = (mixed[i], mixed[i + 4], mixed[i + 8], mixed[i + 12]);
                let even_ab = _mm512_shuffle_f32x4::<0x88>(a, b);
                let odd_ab = _mm512_shuffle_f32x4::<0xdd>(a, b);
                let even_cd = _mm512_shuffle_f32x4::<0x88>(c, d);
                let odd_cd = _mm512_shuffle_f32x4::<0xdd>(c, d);
                rows[i] = Zmm(_mm512_shuffle_f32x4::<0x88>(even_ab, even_cd));
                rows[i + 4] = Zmm(_mm512_shuffle_f32x4::<0x88>(odd_ab, odd_cd));
                rows[i + 8] = Zmm(_mm512_shuffle_f32x4::<0xdd>(even_ab, even_cd));
                rows[i + 12] = Zmm(_mm512_shuffle_f32x4::<0xdd>(odd_ab, odd_cd));
            }
        }
    }

    #[inline(always)]
    fn prefetch<T>(self, address: *const T) {
        // SAFETY: a prefetch never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }

    #[inline(always)]
    fn prefetch_far<T>(self, address: *const T) {
        // SAFETY: a prefetch never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
    }
}

operators!(Zmm: Add add _mm512_add_ps, Sub sub _mm512_sub_ps, Mul mul _mm512_mul_ps, Div div _mm512_div_ps);

impl Neg for Zmm {
    type Output = Self;

    register_methods! {
        fn neg(self) -> Self = Self(_mm512_xor_ps(self.0, _mm512_set1_ps(-0.0)));
    }
}

impl Zmm {
    register_methods! {
        // Picks lanes from the 32 of `self` followed by `other`.
        fn pick(self, other: Self, lanes: [i32; 16]) -> Self =
            Self(_mm512_permutex2var_ps(self.0, core::mem::transmute::<[i32; 16], __m512i>(lanes), other.0));
    }
}

/// Lanes `FIRST..` of `low` followed by `high`. The compiler turns the intrinsic into a permute
/// that overwrites an operand, which costs a move and a register of indices.
#[inline]
#[target_feature(enable = "avx512f")]
fn align<const FIRST: u8>(high: __m512, low: __m512) -> __m512 {
    let lanes;
    // SAFETY: the instruction touches only these registers.
    unsafe {
        core::arch::asm!(
            "valignd {}, {}, {}, {}",
            lateout(zmm_reg) lanes, in(zmm_reg) high, in(zmm_reg) low, const FIRST,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    lanes
}

impl Vector for Zmm {
    type Mask = __mmask16;

    register_methods! {
        fn mul_add(self, factor: Self, addend: Self) -> Self = Self(_mm512_fmadd_ps(self.0, factor.0, addend.0));
        fn neg_mul_add(self, factor: Self, addend: Self) -> Self = Self(_mm512_fnmadd_ps(self.0, factor.0, addend.0));
        fn abs(self) -> Self = Self(_mm512_abs_ps(self.0));
        fn sqrt(self) -> Self = Self(_mm512_sqrt_ps(self.0));
        fn max(self, other: Self) -> Self = Self(_mm512_max_ps(self.0, other.0));
        fn min(self, other: Self) -> Self = Self(_mm512_min_ps(self.0, other.0));
        fn lt(self, other: Self) -> __mmask16 = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, other.0);
        fn le(self, other: Self) -> __mmask16 = _mm512_cmp_ps_mask::<_CMP_LE_OQ>(self.0, other.0);
        fn eq(self, other: Self) -> __mmask16 = _mm512_cmp_ps_mask::<_CMP_EQ_OQ>(self.0, other.0);
        fn is_nan(self) -> __mmask16 = _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(self.0, self.0);
        fn select(mask: __mmask16, if_set: Self, if_clear: Self) -> Self =
            Self(_mm512_mask_blend_ps(mask, if_clear.0, if_set.0));
        fn shift_in(self, previous: Self, count: usize) -> Self =
            Self(if count == 1 { align::<15>(self.0, previous.0) } else { align::<14>(self.0, previous.0) });
        fn sum(self) -> f32 = _mm512_reduce_add_ps(self.0);
        fn low_bits_to_exponent(self) -> Self =
            Self(_mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(self.0))));
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for a whole vector.
        unsafe { _mm512_storeu_ps(target, self.0) }
    }

    #[inline(always)]
    unsafe fn store_first(self, target: *mut f32, count: usize) {
        // SAFETY: masked lanes are not accessed, and the caller vouches for the others.
        unsafe { _mm512_mask_storeu_ps(target, first_lanes(count), self.0) }
    }

    #[inline(always)]
    fn either(a: __mmask16, b: __mmask16) -> __mmask16 {
        a | b
    }

    #[inline(always)]
    fn any(mask: __mmask16) -> bool {
        mask != 0
    }

    #[inline(always)]
    fn zip(self, other: Self) -> (Self, Self) {
        let low = [0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23];
        let high = [8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31];
        (self.pick(other, low), self.pick(other, high))
    }

    #[inline(always)]
    fn unzip(self, other: Self) -> (Self, Self) {
        let even = [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30];
        let odd = [1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31];
        (self.pick(other, even), self.pick(other, odd))
    }

    #[inline(always)]
    fn reverse(self) -> Self {
        self.pick(self, [15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0])
    }
}
