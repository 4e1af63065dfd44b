//! Exponential, sigmoid and tanh on vectors, each within 4 units in the last place (or the
//! smallest normal number) of the true value. NaN gives NaN.

use super::{Simd, Vector};

/// Adding this leaves a rounded integer, plus the exponent bias, in a float's low bits.
const ROUND_TO_BIASED: f32 = 12_582_912.0 + 127.0;
/// ln 2 in two pieces, the first short enough that its product with an exponent is exact.
const LN_2_HIGH: f32 = 355.0 / 512.0;
const LN_2_LOW: f32 = (core::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;

/// Splits e^x into `scale * (1 + fraction)`, for x <= 0. The scale is 0 below about 2^-126.
#[inline(always)]
fn exp_parts<S: Simd>(simd: S, x: S::Vector) -> (S::Vector, S::Vector) {
    let x = simd.splat(-88.0).max(x);
    let biased = x.mul_add(simd.splat(core::f32::consts::LOG2_E), simd.splat(ROUND_TO_BIASED));
    let exponent = biased - simd.splat(ROUND_TO_BIASED);
    let r = exponent.neg_mul_add(simd.splat(LN_2_HIGH), x);
    let r = exponent.neg_mul_add(simd.splat(LN_2_LOW), r);
    // Taylor's series: at |r| <= ln(2) / 2 the next term is 5e-9.
    let mut series = simd.splat(1.0 / 5040.0);
    for coefficient in [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5] {
        series = series.mul_add(r, simd.splat(coefficient));
    }
    (biased.low_bits_to_exponent(), series.mul_add(r * r, r))
}

/// e^x for x <= 0, which is all that softmax and sigmoid need.
#[inline(always)]
pub(crate) fn exp_nonpositive<S: Simd>(simd: S, x: S::Vector) -> S::Vector {
    let (scale, fraction) = exp_parts(simd, x);
    scale.mul_add(fraction, scale)
}

#[inline(always)]
pub(crate) fn sigmoid<S: Simd>(simd: S, x: S::Vector) -> S::Vector {
    let (small, one) = (exp_nonpositive(simd, -x.abs()), simd.splat(1.0));
    Vector::select(x.lt(simd.zero()), small, one) / (one + small)
}

/// tanh |x| = -m / (m + 2) with m = e^(-2|x|) - 1, which keeps its precision near 0.
#[inline(always)]
pub(crate) fn tanh<S: Simd>(simd: S, x: S::Vector) -> S::Vector {
    let (scale, fraction) = exp_parts(simd, x.abs() * simd.splat(-2.0));
    let m = scale.mul_add(fraction, scale - simd.splat(1.0));
    let magnitude = (m / (m + simd.splat(2.0))).abs();
    Vector::select(x.lt(simd.zero()), -magnitude, magnitude)
}

/// ln(1 + x) for x in 0..=1, as 2 atanh(z) with z = x / (2 + x) <= 1/3.
#[inline(always)]
pub(crate) fn ln_1p_unit<S: Simd>(simd: S, x: S::Vector) -> S::Vector {
    let z = x / (x + simd.splat(2.0));
    let mut series = simd.splat(2.0 / 15.0);
    for odd in [13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series.mul_add(z * z, simd.splat(2.0 / odd));
    }
    series * z
}
