//! AVX2 with FMA: 16 registers of 8 lanes.

use super::{Entry, MAX_LANES, Simd, Vector};
use crate::{Backend, Result};
use core::arch::x86_64::*;
use core::ops::{Neg, Range};

#[derive(Clone, Copy)]
pub(crate) struct Avx2(());

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Ymm(__m256);

impl Avx2 {
    /// The AVX-512 backend requires AVX2 and FMA too.
    #[inline(always)]
    pub(super) fn within(_wider: super::avx512::Avx512) -> Self {
        Self(())
    }

    #[inline]
    pub(crate) fn detect() -> Result<Self> {
        Backend::Avx2.require().map(|_| Self(()))
    }
}

/// A mask of the first `count` lanes. The CPU must have AVX2.
#[inline(always)]
unsafe fn first_lanes(count: usize) -> __m256i {
    // SAFETY: the caller vouches for the features.
    unsafe {
        let numbers = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
        _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), numbers)
    }
}

impl Simd for Avx2 {
    type Vector = Ymm;
    type Narrow = Self;
    const BACKEND: Backend = Backend::Avx2;

    inline_methods! {
        fn narrow(self) -> Self = self;
    }

    register_methods! {
        fn splat(self, value: f32) -> Ymm = Ymm(_mm256_set1_ps(value));
    }

    #[inline(always)]
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R {
        // SAFETY: the token proves the features.
        unsafe { kernel.with_avx2() }
    }

    #[inline(always)]
    unsafe fn load(self, source: *const f32) -> Ymm {
        // SAFETY: the caller vouches for a whole vector.
        Ymm(unsafe { _mm256_loadu_ps(source) })
    }

    #[inline(always)]
    unsafe fn load_lanes(self, source: *const f32, lanes: Range<usize>) -> Ymm {
        // SAFETY: masked lanes are not accessed, and the caller vouches for the others.
        unsafe {
            let mask = _mm256_andnot_si256(first_lanes(lanes.start), first_lanes(lanes.end));
            Ymm(_mm256_maskload_ps(source, mask))
        }
    }

    #[inline(always)]
    unsafe fn load_bytes(self, source: *const u8) -> Ymm {
        // SAFETY: the caller vouches for 8 bytes.
        Ymm(unsafe { _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64(source.cast()))) })
    }

    #[inline(always)]
    fn transpose(self, rows: &mut [Ymm; MAX_LANES]) {
        // SAFETY: the token proves the features.
        unsafe {
            // First the 4x4 squares inside each 128-bit half, then the halves.
            let mut mixed = [rows[0].0; 8];
            for i in [0, 4] {
                let (a, b, c, d) = (rows[i].0, rows[i + 1].0, rows[i + 2].0, rows[i + 3].0);
                let (low_ab, high_ab) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                let (low_cd, high_cd) = (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
                mixed[i] = _mm256_shuffle_ps::<0x44>(low_ab, low_cd);
                mixed[i + 1] = _mm256_shuffle_ps::<0xee>(low_ab, low_cd);
                mixed[i + 2] = _mm256_shuffle_ps::<0x44>(high_ab, high_cd);
                mixed[i + 3] = _mm256_shuffle_ps::<0xee>(high_ab, high_cd);
            }
            for i in 0..4 {
                (rows[i], rows[i + 4]) = Ymm(mixed[i]).zip_halves(Ymm(mixed[i + 4]));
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

operators!(Ymm: Add add _mm256_add_ps, Sub sub _mm256_sub_ps, Mul mul _mm256_mul_ps, Div div _mm256_div_ps);

impl Neg for Ymm {
    type Output = Self;

    register_methods! {
        fn neg(self) -> Self = Self(_mm256_xor_ps(self.0, _mm256_set1_ps(-0.0)));
    }
}

impl Ymm {
    register_methods! {
        // Both low halves, then both high halves.
        fn zip_halves(self, other: Self) -> (Self, Self) = (
            Self(_mm256_permute2f128_ps::<0x20>(self.0, other.0)),
            Self(_mm256_permute2f128_ps::<0x31>(self.0, other.0)),
        );
    }
}

impl Vector for Ymm {
    type Mask = Self;

    register_methods! {
        fn mul_add(self, factor: Self, addend: Self) -> Self = Self(_mm256_fmadd_ps(self.0, factor.0, addend.0));
        fn neg_mul_add(self, factor: Self, addend: Self) -> Self = Self(_mm256_fnmadd_ps(self.0, factor.0, addend.0));
        fn abs(self) -> Self = Self(_mm256_andnot_ps(_mm256_set1_ps(-0.0), self.0));
        fn sqrt(self) -> Self = Self(_mm256_sqrt_ps(self.0));
        fn max(self, other: Self) -> Self = Self(_mm256_max_ps(self.0, other.0));
        fn min(self, other: Self) -> Self = Self(_mm256_min_ps(self.0, other.0));
        fn lt(self, other: Self) -> Self = Self(_mm256_cmp_ps::<_CMP_LT_OQ>(self.0, other.0));
        fn le(self, other: Self) -> Self = Self(_mm256_cmp_ps::<_CMP_LE_OQ>(self.0, other.0));
        fn eq(self, other: Self) -> Self = Self(_mm256_cmp_ps::<_CMP_EQ_OQ>(self.0, other.0));
        fn is_nan(self) -> Self = Self(_mm256_cmp_ps::<_CMP_UNORD_Q>(self.0, self.0));
        fn either(a: Self, b: Self) -> Self = Self(_mm256_or_ps(a.0, b.0));
        fn any(mask: Self) -> bool = _mm256_movemask_ps(mask.0) != 0;
        fn select(mask: Self, if_set: Self, if_clear: Self) -> Self =
            Self(_mm256_blendv_ps(if_clear.0, if_set.0, mask.0));
        fn sum(self) -> f32 = {
            let four = _mm_add_ps(_mm256_castps256_ps128(self.0), _mm256_extractf128_ps::<1>(self.0));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        };
        fn low_bits_to_exponent(self) -> Self =
            Self(_mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(self.0))));
        fn zip(self, other: Self) -> (Self, Self) =
            Self(_mm256_unpacklo_ps(self.0, other.0)).zip_halves(Self(_mm256_unpackhi_ps(self.0, other.0)));
        fn unzip(self, other: Self) -> (Self, Self) = {
            let (low, high) = self.zip_halves(other);
            (Self(_mm256_shuffle_ps::<0x88>(low.0, high.0)), Self(_mm256_shuffle_ps::<0xdd>(low.0, high.0)))
        };
        fn shift_in(self, previous: Self, count: usize) -> Self = {
            let high = _mm256_castps_si256(self.0);
            let low = _mm256_castps_si256(_mm256_permute2f128_ps::<0x21>(previous.0, self.0));
            let shifted = if count == 1 { _mm256_alignr_epi8::<12>(high, low) } else { _mm256_alignr_epi8::<8>(high, low) };
            Self(_mm256_castsi256_ps(shifted))
        };
        fn reverse(self) -> Self = Self(_mm256_permutevar8x32_ps(self.0, _mm256_setr_epi32(7, 6, 5, 4, 3, 2, 1, 0)));
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for a whole vector.
        unsafe { _mm256_storeu_ps(target, self.0) }
    }

    /// Stores 4, 2 and 1 lanes as `count` needs: AMD's cores run `vmaskmovps` stores as microcode.
    #[inline(always)]
    unsafe fn store_first(self, mut target: *mut f32, count: usize) {
        // SAFETY: the pieces add up to `count` lanes, which the caller vouches for.
        unsafe {
            if count == 8 {
                return self.store(target);
            }
            let mut rest = _mm256_castps256_ps128(self.0);
            if count & 4 != 0 {
                _mm_storeu_ps(target, rest);
                (rest, target) = (_mm256_extractf128_ps::<1>(self.0), target.add(4));
            }
            if count & 2 != 0 {
                _mm_storeu_si64(target.cast(), _mm_castps_si128(rest));
                (rest, target) = (_mm_movehl_ps(rest, rest), target.add(2));
            }
            if count & 1 != 0 {
                _mm_store_ss(target, rest);
            }
        }
    }
}
