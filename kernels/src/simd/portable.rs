//! The `wide` crate's vectors, which use whatever the build's baseline has: SSE2, NEON, simd128
//! or scalar code.

use super::{Simd, Vector};
use crate::Backend;
use bytemuck::cast;

macro_rules! portable_backend {
    ($token:ident, $floats:ty, $integers:ty, $lanes:literal) => {
        #[derive(Clone, Copy)]
        pub(crate) struct $token;

        impl Simd for $token {
            type Vector = $floats;
            type Narrow = Self;
            const BACKEND: Backend = Backend::$token;

            inline_methods! {
                fn narrow(self) -> Self = self;
            }

            #[inline(always)]
            fn splat(self, value: f32) -> $floats {
                <$floats>::splat(value)
            }

            #[inline(always)]
            unsafe fn load(self, source: *const f32) -> $floats {
                // SAFETY: the caller vouches for a whole vector.
                unsafe { source.cast::<$floats>().read_unaligned() }
            }
        }

        impl Vector for $floats {
            type Mask = Self;

            #[inline(always)]
            unsafe fn store(self, target: *mut f32) {
                // SAFETY: the caller vouches for a whole vector.
                unsafe { target.cast::<Self>().write_unaligned(self) }
            }

            inline_methods! {
                fn mul_add(self, factor: Self, addend: Self) -> Self = Self::mul_add(self, factor, addend);
                fn neg_mul_add(self, factor: Self, addend: Self) -> Self = self.mul_neg_add(factor, addend);
                fn abs(self) -> Self = Self::abs(self);
                fn sqrt(self) -> Self = Self::sqrt(self);
                fn lt(self, other: Self) -> Self = self.simd_lt(other);
                fn le(self, other: Self) -> Self = self.simd_le(other);
                fn eq(self, other: Self) -> Self = self.simd_eq(other);
                fn is_nan(self) -> Self = Self::is_nan(self);
                fn either(a: Self, b: Self) -> Self = a | b;
                fn any(mask: Self) -> bool = Self::any(mask);
                fn select(mask: Self, if_set: Self, if_clear: Self) -> Self = Self::select(mask, if_set, if_clear);
                fn sum(self) -> f32 = {
                    let mut values: [f32; $lanes] = cast(self);
                    for level in (0..usize::ilog2($lanes)).rev() {
                        for lane in 0..1 << level {
                            values[lane] += values[lane + (1 << level)];
                        }
                    }
                    values[0]
                };
                fn low_bits_to_exponent(self) -> Self = cast(cast::<Self, $integers>(self) << 23);
                fn zip(self, other: Self) -> (Self, Self) = {
                    let sources: [[f32; $lanes]; 2] = cast([self, other]);
                    let mut pairs = [[0.0; 2]; $lanes];
                    for lane in 0..$lanes {
                        pairs[lane] = [sources[0][lane], sources[1][lane]];
                    }
                    cast::<_, [Self; 2]>(pairs).into()
                };
                fn unzip(self, other: Self) -> (Self, Self) = {
                    let pairs: [[f32; 2]; $lanes] = cast([self, other]);
                    let (mut even, mut odd) = ([0.0; $lanes], [0.0; $lanes]);
                    for lane in 0..$lanes {
                        [even[lane], odd[lane]] = pairs[lane];
                    }
                    (cast(even), cast(odd))
                };
                fn shift_in(self, previous: Self, count: usize) -> Self = {
                    let both: [f32; 2 * $lanes] = cast([previous, self]);
                    cast(core::array::from_fn::<f32, $lanes, _>(|lane| both[$lanes - count + lane]))
                };
                fn reverse(self) -> Self = {
                    let mut values: [f32; $lanes] = cast(self);
                    values.reverse();
                    cast(values)
                };
            }
        }
    };
}

portable_backend!(Portable, wide::f32x4, wide::u32x4, 4);
#[cfg(feature = "portable16")]
portable_backend!(Portable16, wide::f32x16, wide::u32x16, 16);
