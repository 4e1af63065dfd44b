//! Exact values with the error that `f32` arithmetic is allowed.
//!
//! A sum of products that rounds each term at most `n` times, in any order and with or without
//! fused multiply-adds, is off by at most
//!
//! ```text
//! gamma(n) * (sum of |terms|) + n * UNDERFLOW,    gamma(n) = n u / (1 - n u),    u = 2^-24
//! ```
//!
//! The sum of the terms' magnitudes comes from running the same loops on absolute values.

use alloc::vec::Vec;
use convlane_kernels::{Activation, reference};
use core::fmt;

/// The largest relative error of one rounding to `f32`.
pub const ROUNDOFF: f64 = f32::EPSILON as f64 / 2.0;
/// Covers one rounding to a subnormal, even if a factor of up to 16 follows it.
pub const UNDERFLOW: f64 = 8.0 * f32::from_bits(1) as f64;

/// The largest relative error of `roundings` roundings in a row.
pub fn gamma(roundings: usize) -> f64 {
    let first_order = roundings as f64 * ROUNDOFF;
    first_order / (1.0 - first_order).max(0.0)
}

/// The same values as `f64`.
pub fn widen(values: &[f32]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

/// The largest magnitude among the finite values.
pub fn largest(values: &[f32]) -> f64 {
    values.iter().filter(|value| value.is_finite()).fold(0.0, |max, x| x.abs().max(max)).into()
}

/// The expected outputs of `loops`, which must only add and multiply its `inputs`, so pass scalars
/// as inputs too. `roundings` is the length of the longest sum plus any further operations.
pub fn sums<const N: usize>(
    roundings: usize,
    inputs: [&[f32]; N],
    loops: impl Fn([&[f64]; N]) -> Vec<f64>,
) -> Vec<Expected> {
    let mut inputs = inputs.map(widen);
    let values = loops(inputs.each_ref().map(Vec::as_slice));
    // A non-finite term decides the result alone, unless the finite ones overflow.
    for x in inputs.iter_mut().flatten() {
        *x = if x.is_finite() { x.abs() } else { 0.0 };
    }
    let magnitudes = loops(inputs.each_ref().map(Vec::as_slice));
    let expected = |(value, magnitude)| Expected::sum(value, magnitude, roundings);
    values.into_iter().zip(magnitudes).map(expected).collect()
}

/// What one output must be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Expected {
    /// The exact result. A NaN or an infinity must be matched in kind.
    pub value: f64,
    /// The largest error allowed. If it is infinite, any output passes.
    pub bound: f64,
}

impl Expected {
    /// An output that the operation leaves open.
    pub const ANY: Self = Self::within(0.0, f64::INFINITY);

    /// `value`, give or take `bound`.
    pub const fn within(value: f64, bound: f64) -> Self {
        Self { value, bound }
    }

    /// Just `value`; the sign of a zero and the payload of a NaN are free.
    pub fn exactly(value: impl Into<f64>) -> Self {
        Self::within(value.into(), 0.0)
    }

    /// `value` after `roundings` roundings, with results below the normal range free to vanish.
    pub fn rounded(value: f64, roundings: usize) -> Self {
        let magnitude = if value.is_finite() { value.abs() } else { 0.0 };
        Self::within(value, gamma(roundings) * magnitude + f64::from(f32::MIN_POSITIVE))
    }

    /// A sum whose terms' absolute values add up to `magnitude`. It is open if a partial sum,
    /// before a scaling by as little as 1/16, may overflow.
    pub fn sum(value: f64, magnitude: f64, roundings: usize) -> Self {
        if magnitude > f64::from(f32::MAX) / 16.0 {
            return Self::ANY;
        }
        Self::within(value, gamma(roundings) * magnitude + roundings as f64 * UNDERFLOW)
    }

    /// The same value with `error` more allowed.
    pub fn loosen(self, error: f64) -> Self {
        Self::within(self.value, self.bound + error)
    }

    /// The expectation after an activation: the image of the interval, plus the activation's error.
    pub fn activate(self, activation: Activation) -> Self {
        if self.bound == f64::INFINITY || activation == Activation::Identity {
            return self;
        }
        let at = |offset: f64| reference::activate(activation, self.value + offset);
        let value = at(0.0);
        // `max` drops the NaN that a non-finite value gives here.
        let spread = (at(self.bound) - value).abs().max((at(-self.bound) - value).abs()).max(0.0);
        match activation {
            Activation::Sigmoid | Activation::Tanh | Activation::LeakyRelu(_) => {
                Self::rounded(value, 8).loosen(spread * (1.0 + gamma(8)))
            }
            _ => Self::within(value, spread),
        }
    }

    /// Whether `found` is such an output.
    pub fn accepts(self, found: f32) -> bool {
        let wide = f64::from(found);
        let may_overflow = self.value.abs() + self.bound > f64::from(f32::MAX);
        self.bound == f64::INFINITY
            || (wide - self.value).abs() <= self.bound
            || found.is_nan() && self.value.is_nan()
            || may_overflow && wide == f64::INFINITY.copysign(self.value)
    }
}

impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} within {:.1e}", self.value, self.bound)
    }
}
