//! Complex numbers whose parts are scalars or whole vectors.

use crate::simd::{Simd, Vector};
use core::ops::{Add, Mul, Neg, Sub};

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Complex<T> {
    pub(crate) re: T,
    pub(crate) im: T,
}

// SAFETY: two `f64` in a `repr(C)` struct have no padding, and zero bits are a valid value.
unsafe impl bytemuck::Zeroable for Complex<f64> {}
// SAFETY: as above, and any other bits are valid too.
unsafe impl bytemuck::Pod for Complex<f64> {}

impl<T: Add<Output = T>> Add for Complex<T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<T: Sub<Output = T>> Sub for Complex<T> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl<T: Copy + Neg<Output = T> + Mul<Output = T>> Complex<T> {
    #[inline(always)]
    pub(crate) fn conj(self) -> Self {
        Self { re: self.re, im: -self.im }
    }

    #[inline(always)]
    pub(crate) fn times_i(self) -> Self {
        Self { re: -self.im, im: self.re }
    }

    #[inline(always)]
    pub(crate) fn scaled(self, factor: T) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }
}

impl Mul for Complex<f64> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let re = self.re * other.re - self.im * other.im;
        Self { re, im: self.re * other.im + self.im * other.re }
    }
}

impl Complex<f64> {
    pub(crate) const fn real(re: f64) -> Self {
        Self { re, im: 0.0 }
    }

    /// `exp(2 pi i turns)`.
    pub(crate) fn unit(turns: f64) -> Self {
        let (im, re) = libm::sincos(core::f64::consts::TAU * turns);
        Self { re, im }
    }

    #[inline(always)]
    pub(crate) fn norm_squared(self) -> f64 {
        self.re * self.re + self.im * self.im
    }

    #[inline(always)]
    pub(crate) fn recip(self) -> Self {
        self.conj().scaled(self.norm_squared().recip())
    }

    pub(crate) fn to_f32(self) -> [f32; 2] {
        [self.re as f32, self.im as f32]
    }
}

impl<V: Vector> Complex<V> {
    #[inline(always)]
    pub(super) fn splat<S: Simd<Vector = V>>(simd: S, [re, im]: [f32; 2]) -> Self {
        Self { re: simd.splat(re), im: simd.splat(im) }
    }

    /// Loads complex vector `index` of an array of them: its real parts, then its imaginary parts.
    #[inline(always)]
    pub(super) unsafe fn load<S: Simd<Vector = V>>(simd: S, at: *const f32, index: usize) -> Self {
        // SAFETY: the caller vouches for both vectors.
        unsafe {
            let at = at.add(2 * S::LANES * index);
            Self { re: simd.load(at), im: simd.load(at.add(S::LANES)) }
        }
    }

    /// The inverse of [`load`](Self::load).
    #[inline(always)]
    pub(super) unsafe fn store(self, at: *mut f32, index: usize) {
        // SAFETY: the caller vouches for both vectors.
        unsafe {
            let at = at.cast::<V>().add(2 * index);
            self.re.store(at.cast());
            self.im.store(at.add(1).cast());
        }
    }

    #[inline(always)]
    pub(super) fn times(self, other: Self) -> Self {
        Self {
            re: self.im.neg_mul_add(other.im, self.re * other.re),
            im: self.im.mul_add(other.re, self.re * other.im),
        }
    }

    #[inline(always)]
    pub(super) fn times_conj(self, other: Self) -> Self {
        Self {
            re: self.im.mul_add(other.im, self.re * other.re),
            im: self.re.neg_mul_add(other.im, self.im * other.re),
        }
    }

    /// `self * factor + addend`.
    #[inline(always)]
    pub(super) fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self {
            re: self.im.neg_mul_add(factor.im, self.re.mul_add(factor.re, addend.re)),
            im: self.im.mul_add(factor.re, self.re.mul_add(factor.im, addend.im)),
        }
    }

    /// `self * factor + addend` for a real factor.
    #[inline(always)]
    pub(super) fn scale_add(self, factor: V, addend: Self) -> Self {
        Self { re: self.re.mul_add(factor, addend.re), im: self.im.mul_add(factor, addend.im) }
    }
}
