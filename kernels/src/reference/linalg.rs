//! Matrix products and operations on vectors, by their definitions.

use super::Real;

/// Calls `store(row, col, sum)` with each element of the product of the `m` by `k` matrix
/// `a(row, step)` and the `k` by `n` matrix `b(step, col)`.
pub fn gemm<T: Real>(
    [m, n, k]: [usize; 3],
    a: impl Fn(usize, usize) -> T,
    b: impl Fn(usize, usize) -> T,
    mut store: impl FnMut(usize, usize, T),
) {
    for row in 0..m {
        for col in 0..n {
            let mut sum = T::zero();
            for step in 0..k {
                sum += a(row, step) * b(step, col);
            }
            store(row, col, sum);
        }
    }
}

/// The sum of `x[i] * y[i]`.
pub fn dot<T: Real>(x: &[T], y: &[T]) -> T {
    x.iter().zip(y).fold(T::zero(), |sum, (&x, &y)| sum + x * y)
}

/// Adds `alpha * x` to `y`.
pub fn axpy<T: Real>(alpha: T, x: &[T], y: &mut [T]) {
    for (y, &x) in y.iter_mut().zip(x) {
        *y += alpha * x;
    }
}

/// The sum of the magnitudes.
pub fn norm_l1<T: Real>(x: &[T]) -> T {
    x.iter().fold(T::zero(), |sum, x| sum + x.abs())
}

/// The root of the sum of the squares, which may overflow or underflow.
pub fn norm_l2<T: Real>(x: &[T]) -> T {
    dot(x, x).sqrt()
}

/// The largest magnitude, or NaN if there is one.
pub fn norm_max<T: Real>(x: &[T]) -> T {
    x.iter().fold(T::zero(), |most, x| if x.abs() > most || x.is_nan() { x.abs() } else { most })
}

/// The index of the first NaN, or else of the first of the largest values.
pub fn argmax<T: Real>(x: &[T]) -> Option<usize> {
    (0..x.len()).reduce(|best, at| if beats(x[at], x[best]) { at } else { best })
}

/// Whether a later value replaces the best so far in [`argmax`].
#[inline(always)]
pub(crate) fn beats<T: Real>(new: T, best: T) -> bool {
    new > best || (new.is_nan() && !best.is_nan())
}
