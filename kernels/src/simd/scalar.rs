//! One lane: the generic kernels in ordinary registers.

use super::{Simd, Vector};
use crate::Backend;

#[derive(Clone, Copy)]
pub(crate) struct Scalar;

impl Simd for Scalar {
    type Vector = f32;
    type Narrow = Self;
    const BACKEND: Backend = Backend::Scalar;

    inline_methods! {
        fn narrow(self) -> Self = self;
        fn splat(self, value: f32) -> f32 = value;
    }

    #[inline(always)]
    unsafe fn load(self, source: *const f32) -> f32 {
        // SAFETY: the caller vouches for the one lane.
        unsafe { *source }
    }
}

impl Vector for f32 {
    type Mask = bool;

    #[inline(always)]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for the one lane.
        unsafe { *target = self }
    }

    inline_methods! {
        fn mul_add(self, factor: f32, addend: f32) -> f32 = self * factor + addend;
        fn neg_mul_add(self, factor: f32, addend: f32) -> f32 = addend - self * factor;
        fn abs(self) -> f32 = libm::fabsf(self);
        fn sqrt(self) -> f32 = libm::sqrtf(self);
        fn lt(self, other: f32) -> bool = self < other;
        fn le(self, other: f32) -> bool = self <= other;
        fn eq(self, other: f32) -> bool = self == other;
        fn is_nan(self) -> bool = f32::is_nan(self);
        fn either(a: bool, b: bool) -> bool = a | b;
        fn any(mask: bool) -> bool = mask;
        fn select(mask: bool, if_set: f32, if_clear: f32) -> f32 = if mask { if_set } else { if_clear };
        fn sum(self) -> f32 = self;
        fn low_bits_to_exponent(self) -> f32 = f32::from_bits(self.to_bits() << 23);
        fn zip(self, other: f32) -> (f32, f32) = (self, other);
        fn unzip(self, other: f32) -> (f32, f32) = (self, other);
        fn shift_in(self, previous: f32, _count: usize) -> f32 = previous;
        fn reverse(self) -> f32 = self;
    }
}
