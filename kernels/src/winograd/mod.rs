//! The 1-D transforms of Winograd's F(2,3) and F(4,3), on whole vectors.
//!
//! `M` outputs of a 3-tap correlation take `M + 2` products in place of `3 M`:
//!
//! ```text
//! y  = output(filter(g) * input(d))                 y[i] = sum of g[k] d[i + k]
//! dd = input_adjoint(filter(g) * output_adjoint(dy))
//! dg = filter_adjoint(input(d) * output_adjoint(dy))
//! ```
//!
//! A 2-D transform applies the 1-D one along each axis. F(2,3) interpolates at 0, ±1 and infinity.
//! F(4,3) uses 0, ±3/4, ±3/2 and infinity, which loses far fewer digits than the usual ±1 and ±2.

use crate::simd::{Simd, Vector};

#[cfg(test)]
mod tests;

/// The side of the largest transformed tile. F(2,3) uses the start of each array, and what it
/// returns past that is 0.
pub(crate) const MAX_SIDE: usize = 6;
/// The side of the largest tile of outputs.
pub(crate) const MAX_TILE: usize = 4;

/// The points of F(4,3) are ±`A` and ±`B`. Every power used below is exact in `f32`.
const A: f32 = 0.75;
const B: f32 = 2.0 * A;
const A2: f32 = A * A;
const B2: f32 = B * B;
/// Lagrange's denominators at 0, ±`A` and ±`B`, inverted.
const AT_0: f32 = 1.0 / (A2 * B2);
const AT_A: f32 = 1.0 / (2.0 * A2 * (A2 - B2));
const AT_B: f32 = 1.0 / (2.0 * B2 * (B2 - A2));

/// The transforms of F(`M`,3), where `M` is 2 or 4.
#[derive(Clone, Copy)]
pub(crate) struct Winograd<S, const M: usize>(pub(crate) S);

impl<S: Simd, const M: usize> Winograd<S, M> {
    /// `addend + factor * x`.
    #[inline(always)]
    fn plus(self, addend: S::Vector, factor: f32, x: S::Vector) -> S::Vector {
        x.mul_add(self.0.splat(factor), addend)
    }

    /// `even + factor * odd` and `even - factor * odd`.
    #[inline(always)]
    fn pair(self, even: S::Vector, factor: f32, odd: S::Vector) -> (S::Vector, S::Vector) {
        let factor = self.0.splat(factor);
        (odd.mul_add(factor, even), odd.neg_mul_add(factor, even))
    }

    #[inline(always)]
    fn times(self, factor: f32, x: S::Vector) -> S::Vector {
        x * self.0.splat(factor)
    }

    /// `M + 2` inputs to as many factors.
    #[inline(always)]
    pub(crate) fn input(self, d: [S::Vector; MAX_SIDE]) -> [S::Vector; MAX_SIDE] {
        let zero = self.0.zero();
        if M == 2 {
            return [d[0] - d[2], d[1] + d[2], d[2] - d[1], d[3] - d[1], zero, zero];
        }
        let (v1, v2) = self.pair(self.plus(d[4], -B2, d[2]), A, self.plus(d[3], -B2, d[1]));
        let (v3, v4) = self.pair(self.plus(d[4], -A2, d[2]), B, self.plus(d[3], -A2, d[1]));
        let v0 = self.plus(self.plus(d[4], -(A2 + B2), d[2]), A2 * B2, d[0]);
        let v5 = self.plus(self.plus(d[5], -(A2 + B2), d[3]), A2 * B2, d[1]);
        [v0, v1, v2, v3, v4, v5]
    }

    /// Three taps to `M + 2` factors.
    #[inline(always)]
    pub(crate) fn filter(self, g: [S::Vector; 3]) -> [S::Vector; MAX_SIDE] {
        let zero = self.0.zero();
        if M == 2 {
            let (u1, u2) = self.pair(self.times(0.5, g[0] + g[2]), 0.5, g[1]);
            return [g[0], u1, u2, g[2], zero, zero];
        }
        let (u1, u2) = self.pair(self.times(AT_A, self.plus(g[0], A2, g[2])), AT_A * A, g[1]);
        let (u3, u4) = self.pair(self.times(AT_B, self.plus(g[0], B2, g[2])), AT_B * B, g[1]);
        [self.times(AT_0, g[0]), u1, u2, u3, u4, g[2]]
    }

    /// `M + 2` products to `M` outputs.
    #[inline(always)]
    pub(crate) fn output(self, m: [S::Vector; MAX_SIDE]) -> [S::Vector; MAX_TILE] {
        let (even_a, odd_a) = (m[1] + m[2], m[1] - m[2]);
        if M == 2 {
            return [m[0] + even_a, odd_a + m[3], self.0.zero(), self.0.zero()];
        }
        let (even_b, odd_b) = (m[3] + m[4], m[3] - m[4]);
        [
            m[0] + even_a + even_b,
            self.plus(self.times(A, odd_a), B, odd_b),
            self.plus(self.times(A2, even_a), B2, even_b),
            self.plus(self.plus(m[5], A2 * A, odd_a), B2 * B, odd_b),
        ]
    }

    /// The transpose of [`input`](Self::input).
    #[inline(always)]
    pub(crate) fn input_adjoint(self, v: [S::Vector; MAX_SIDE]) -> [S::Vector; MAX_SIDE] {
        let (zero, even_a, odd_a) = (self.0.zero(), v[1] + v[2], v[1] - v[2]);
        if M == 2 {
            return [v[0], odd_a - v[3], even_a - v[0], v[3], zero, zero];
        }
        let (even_b, odd_b) = (v[3] + v[4], v[3] - v[4]);
        [
            self.times(A2 * B2, v[0]),
            self.plus(self.plus(self.times(A2 * B2, v[5]), -A * B2, odd_a), -B * A2, odd_b),
            self.plus(self.plus(self.times(-(A2 + B2), v[0]), -B2, even_a), -A2, even_b),
            self.plus(self.plus(self.times(-(A2 + B2), v[5]), A, odd_a), B, odd_b),
            v[0] + even_a + even_b,
            v[5],
        ]
    }

    /// The transpose of [`filter`](Self::filter).
    #[inline(always)]
    pub(crate) fn filter_adjoint(self, u: [S::Vector; MAX_SIDE]) -> [S::Vector; 3] {
        let (even_a, odd_a) = (u[1] + u[2], u[1] - u[2]);
        if M == 2 {
            let (first, last) = (self.plus(u[0], 0.5, even_a), self.plus(u[3], 0.5, even_a));
            return [first, self.times(0.5, odd_a), last];
        }
        let (even_b, odd_b) = (u[3] + u[4], u[3] - u[4]);
        [
            self.plus(self.plus(self.times(AT_0, u[0]), AT_A, even_a), AT_B, even_b),
            self.plus(self.times(AT_A * A, odd_a), AT_B * B, odd_b),
            self.plus(self.plus(u[5], AT_A * A2, even_a), AT_B * B2, even_b),
        ]
    }

    /// The transpose of [`output`](Self::output).
    #[inline(always)]
    pub(crate) fn output_adjoint(self, y: [S::Vector; MAX_TILE]) -> [S::Vector; MAX_SIDE] {
        if M == 2 {
            return [y[0], y[0] + y[1], y[0] - y[1], y[1], self.0.zero(), self.0.zero()];
        }
        let (m1, m2) = self.pair(self.plus(y[0], A2, y[2]), A, self.plus(y[1], A2, y[3]));
        let (m3, m4) = self.pair(self.plus(y[0], B2, y[2]), B, self.plus(y[1], B2, y[3]));
        [y[0], m1, m2, m3, m4, y[3]]
    }
}

/// F(2,5), which has the points of F(4,3) and so the same transform of the input.
pub(crate) mod five_taps {
    use super::{A, AT_0, AT_A, AT_B, B, MAX_SIDE, Simd, Winograd};

    /// Five taps to six factors.
    pub(crate) fn filter(g: [f32; 5]) -> [f32; MAX_SIDE] {
        let at = |point: f32| g.iter().rev().fold(0.0, |sum, tap| sum * point + tap);
        [AT_0 * g[0], AT_A * at(A), AT_A * at(-A), AT_B * at(B), AT_B * at(-B), g[4]]
    }

    /// Six products to two outputs.
    #[inline(always)]
    pub(crate) fn output<S: Simd>(simd: S, m: [S::Vector; MAX_SIDE]) -> [S::Vector; 2] {
        let with = Winograd::<S, 4>(simd);
        [
            m[0] + (m[1] + m[2]) + (m[3] + m[4]),
            with.plus(with.plus(m[5], A, m[1] - m[2]), B, m[3] - m[4]),
        ]
    }
}

/// [`Winograd::filter`] of F(4,3) in 6 operations in place of 9, for kernels that transform their
/// weights as they go. Taps are scaled beforehand, which moves the points to ±1 and ±2, and
/// products afterwards.
pub(crate) mod scaled {
    use super::{A, A2, AT_0, AT_A, AT_B, MAX_SIDE, Simd, Vector};

    pub(crate) const TAP_SCALES: [f32; 3] = [1.0, A, A2];
    pub(crate) const POINT_SCALES: [f32; MAX_SIDE] = [AT_0, AT_A, AT_A, AT_B, AT_B, 1.0 / A2];
    /// The finite points. At each, the factor is the polynomial of the scaled taps.
    pub(crate) const POINTS: [f32; MAX_SIDE - 1] = [0.0, 1.0, -1.0, 2.0, -2.0];

    /// Calls `factor(point, value)` for each point, keeping few values alive.
    #[inline(always)]
    pub(crate) fn filter<S: Simd>(
        simd: S,
        g: [S::Vector; 3],
        mut factor: impl FnMut(usize, S::Vector),
    ) {
        factor(0, g[0]);
        factor(5, g[2]);
        let even = g[0] + g[2];
        factor(1, even + g[1]);
        factor(2, even - g[1]);
        let (even, two) = (g[2].mul_add(simd.splat(4.0), g[0]), simd.splat(2.0));
        factor(3, g[1].mul_add(two, even));
        factor(4, g[1].neg_mul_add(two, even));
    }
}
