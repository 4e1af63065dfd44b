//! Whatever the build's baseline offers, through `wide`.

use super::{Integers, Set, store_first};
use crate::simd::Simd;
use crate::simd::portable::Portable;
use bytemuck::cast;
use core::array::from_fn;
use wide::{i16x8, i32x4};

impl Integers for Portable {
    type Words = i32x4;
    type Element = i16;
    const SET: Set = Set::Portable;

    #[inline(always)]
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R {
        Simd::enter(self, kernel)
    }

    inline_methods! {
        fn element(input: i8) -> i16 = input.into();
        fn splat(self, word: i32) -> i32x4 = i32x4::splat(word);
        fn dot(self, sums: i32x4, inputs: i32x4, weights: i32x4) -> i32x4 =
            sums + cast::<_, i16x8>(inputs).dot(cast(weights));
        fn add(self, a: i32x4, b: i32x4) -> i32x4 = a + b;
        fn shift_right(self, words: i32x4, counts: i32x4) -> i32x4 =
            i32x4::from_array(from_fn(|at| words.as_array()[at].wrapping_shr(counts.as_array()[at] as u32)));
    }

    #[inline(always)]
    fn shift_left<const BITS: u32>(self, words: i32x4) -> i32x4 {
        words << BITS
    }

    #[inline(always)]
    unsafe fn load(self, source: *const i32) -> i32x4 {
        // SAFETY: the caller vouches for a whole vector.
        unsafe { source.cast::<i32x4>().read_unaligned() }
    }

    #[inline(always)]
    unsafe fn load_elements(self, source: *const i16) -> i32x4 {
        // SAFETY: the caller vouches for 4 halves.
        let [a, b, c, d] = unsafe { source.cast::<[i16; 4]>().read_unaligned() };
        cast([a, 0, b, 0, c, 0, d, 0])
    }

    #[inline(always)]
    unsafe fn load_bytes(self, source: *const i8) -> i32x4 {
        // SAFETY: the caller vouches for 4 bytes.
        i32x4::from_array(unsafe { source.cast::<[i8; 4]>().read() }.map(i32::from))
    }

    #[inline(always)]
    unsafe fn store(self, words: i32x4, target: *mut i32) {
        // SAFETY: the caller vouches for a whole vector.
        unsafe { target.cast::<i32x4>().write_unaligned(words) }
    }

    #[inline(always)]
    unsafe fn store_bytes(self, words: i32x4, range: [i8; 2], target: *mut i8, count: usize) {
        let words = words.max(i32x4::splat(range[0].into())).min(i32x4::splat(range[1].into()));
        // SAFETY: the caller vouches for `count` bytes.
        unsafe { store_first(words.to_array().map(|word| word as i8), target, count) }
    }

    #[inline(always)]
    fn high_product<const SIGNED: bool>(self, a: i32x4, b: i32x4, nudges: [i64; 2]) -> i32x4 {
        i32x4::from_array(from_fn(|at| {
            let product = i64::from(a.as_array()[at]) * i64::from(b.as_array()[at]);
            ((product + if SIGNED && product < 0 { nudges[1] } else { nudges[0] }) >> 32) as i32
        }))
    }
}
