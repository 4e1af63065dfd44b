//! AArch64 NEON: 32 registers of 4 lanes. It is part of the target's baseline.

use super::{Simd, Vector};
use crate::Backend;
use core::arch::aarch64::*;
use core::ops::Neg;

#[derive(Clone, Copy)]
pub(crate) struct Neon;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Quad(float32x4_t);

impl Simd for Neon {
    type Vector = Quad;
    type Narrow = Self;
    const BACKEND: Backend = Backend::Neon;

    inline_methods! {
        fn narrow(self) -> Self = self;
    }

    register_methods! {
        fn splat(self, value: f32) -> Quad = Quad(vdupq_n_f32(value));
    }

    #[inline(always)]
    unsafe fn load(self, source: *const f32) -> Quad {
        // SAFETY: the caller vouches for a whole vector.
        Quad(unsafe { vld1q_f32(source) })
    }
}

operators!(Quad: Add add vaddq_f32, Sub sub vsubq_f32, Mul mul vmulq_f32, Div div vdivq_f32);

impl Neg for Quad {
    type Output = Self;

    register_methods! {
        fn neg(self) -> Self = Self(vnegq_f32(self.0));
    }
}

impl Vector for Quad {
    type Mask = uint32x4_t;

    register_methods! {
        fn mul_add(self, factor: Self, addend: Self) -> Self = Self(vfmaq_f32(addend.0, self.0, factor.0));
        fn neg_mul_add(self, factor: Self, addend: Self) -> Self = Self(vfmsq_f32(addend.0, self.0, factor.0));
        fn abs(self) -> Self = Self(vabsq_f32(self.0));
        fn sqrt(self) -> Self = Self(vsqrtq_f32(self.0));
        fn lt(self, other: Self) -> uint32x4_t = vcltq_f32(self.0, other.0);
        fn le(self, other: Self) -> uint32x4_t = vcleq_f32(self.0, other.0);
        fn eq(self, other: Self) -> uint32x4_t = vceqq_f32(self.0, other.0);
        fn is_nan(self) -> uint32x4_t = vmvnq_u32(vceqq_f32(self.0, self.0));
        fn either(a: uint32x4_t, b: uint32x4_t) -> uint32x4_t = vorrq_u32(a, b);
        fn any(mask: uint32x4_t) -> bool = vmaxvq_u32(mask) != 0;
        fn select(mask: uint32x4_t, if_set: Self, if_clear: Self) -> Self = Self(vbslq_f32(mask, if_set.0, if_clear.0));
        fn sum(self) -> f32 = vaddvq_f32(self.0);
        fn low_bits_to_exponent(self) -> Self =
            Self(vreinterpretq_f32_u32(vshlq_n_u32::<23>(vreinterpretq_u32_f32(self.0))));
        fn zip(self, other: Self) -> (Self, Self) = (Self(vzip1q_f32(self.0, other.0)), Self(vzip2q_f32(self.0, other.0)));
        fn unzip(self, other: Self) -> (Self, Self) = (Self(vuzp1q_f32(self.0, other.0)), Self(vuzp2q_f32(self.0, other.0)));
        fn shift_in(self, previous: Self, count: usize) -> Self =
            Self(if count == 1 { vextq_f32::<3>(previous.0, self.0) } else { vextq_f32::<2>(previous.0, self.0) });
        fn reverse(self) -> Self = Self(vextq_f32::<2>(vrev64q_f32(self.0), vrev64q_f32(self.0)));
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: the caller vouches for a whole vector.
        unsafe { vst1q_f32(target, self.0) }
    }
}
