//! NEON with the dot product extension.

use super::{Integers, Set, store_first};
use crate::simd::Entry;
use crate::{Backend, Error, Result};
use core::arch::aarch64::*;

#[derive(Clone, Copy)]
pub(crate) struct Sdot(());

impl Sdot {
    #[inline]
    pub(crate) fn detect() -> Result<Self> {
        let found = crate::simd::detect::features().has_sdot();
        if found { Ok(Self(())) } else { Err(Error::Unavailable(Backend::Neon)) }
    }

    #[inline(always)]
    fn high_half<const SIGNED: bool>(self, products: int64x2_t, nudges: [i64; 2]) -> int32x2_t {
        // SAFETY: the target has NEON.
        unsafe {
            let mut nudge = vdupq_n_s64(nudges[0]);
            if SIGNED {
                nudge = vbslq_s64(vcltzq_s64(products), vdupq_n_s64(nudges[1]), nudge);
            }
            vaddhn_s64(products, nudge)
        }
    }

    /// Four bytes, in the first lanes of eight.
    #[inline(always)]
    unsafe fn load_word(self, source: *const i8) -> int8x8_t {
        // SAFETY: the caller vouches for 4 bytes.
        unsafe { vreinterpret_s8_s32(vdup_n_s32(source.cast::<i32>().read_unaligned())) }
    }
}

/// The intrinsic is not stable.
#[inline]
#[target_feature(enable = "dotprod")]
fn sdot(mut sums: int32x4_t, inputs: int32x4_t, weights: int32x4_t) -> int32x4_t {
    // SAFETY: the instruction touches only these registers.
    unsafe {
        core::arch::asm!(
            "sdot {:v}.4s, {:v}.16b, {:v}.16b",
            inout(vreg) sums, in(vreg) inputs, in(vreg) weights,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

impl Integers for Sdot {
    type Words = int32x4_t;
    type Element = i8;
    const SET: Set = Set::Sdot;

    #[inline(always)]
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R {
        // SAFETY: the token proves the feature.
        unsafe { kernel.with_sdot() }
    }

    inline_methods! {
        fn element(input: i8) -> i8 = input;
    }

    register_methods! {
        fn splat(self, word: i32) -> int32x4_t = vdupq_n_s32(word);
        fn dot(self, sums: int32x4_t, inputs: int32x4_t, weights: int32x4_t) -> int32x4_t =
            sdot(sums, inputs, weights);
        fn add(self, a: int32x4_t, b: int32x4_t) -> int32x4_t = vaddq_s32(a, b);
        fn shift_right(self, words: int32x4_t, counts: int32x4_t) -> int32x4_t =
            vshlq_s32(words, vnegq_s32(counts));
    }

    #[inline(always)]
    fn shift_left<const BITS: u32>(self, words: int32x4_t) -> int32x4_t {
        // SAFETY: the target has NEON.
        unsafe { vshlq_s32(words, vdupq_n_s32(BITS as i32)) }
    }

    #[inline(always)]
    unsafe fn load(self, source: *const i32) -> int32x4_t {
        // SAFETY: the caller vouches for a whole vector.
        unsafe { source.cast::<int32x4_t>().read_unaligned() }
    }

    #[inline(always)]
    unsafe fn load_elements(self, source: *const i8) -> int32x4_t {
        // SAFETY: the caller vouches for 4 bytes.
        unsafe {
            let halves = vmovl_u8(vreinterpret_u8_s8(self.load_word(source)));
            vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(halves)))
        }
    }

    #[inline(always)]
    unsafe fn load_bytes(self, source: *const i8) -> int32x4_t {
        // SAFETY: the caller vouches for 4 bytes.
        unsafe { vmovl_s16(vget_low_s16(vmovl_s8(self.load_word(source)))) }
    }

    #[inline(always)]
    unsafe fn store(self, words: int32x4_t, target: *mut i32) {
        // SAFETY: the caller vouches for a whole vector.
        unsafe { target.cast::<int32x4_t>().write_unaligned(words) }
    }

    #[inline(always)]
    unsafe fn store_bytes(self, words: int32x4_t, range: [i8; 2], target: *mut i8, count: usize) {
        // SAFETY: the caller vouches for `count` bytes.
        unsafe {
            let halves = vqmovn_s32(words);
            let bytes = vmax_s8(vqmovn_s16(vcombine_s16(halves, halves)), vdup_n_s8(range[0]));
            let bytes = vreinterpret_s32_s8(vmin_s8(bytes, vdup_n_s8(range[1])));
            store_first::<4>(bytemuck::cast(vget_lane_s32::<0>(bytes)), target, count);
        }
    }

    #[inline(always)]
    fn high_product<const SIGNED: bool>(
        self,
        a: int32x4_t,
        b: int32x4_t,
        nudges: [i64; 2],
    ) -> int32x4_t {
        // SAFETY: the target has NEON.
        unsafe {
            let low = self.high_half::<SIGNED>(vmull_s32(vget_low_s32(a), vget_low_s32(b)), nudges);
            vcombine_s32(low, self.high_half::<SIGNED>(vmull_high_s32(a, b), nudges))
        }
    }
}
