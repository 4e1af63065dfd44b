//! Toeplitz systems in `f64`: Levinson's recursion, or pivoting where that proves inaccurate.
//!
//! Each solution is checked by its residual and refined. A singular system with a consistent
//! right-hand side would pass that check, so a pseudo-random side is always solved as well.

use super::levinson::{self, Diagonals, dot};
use super::pivoted;
use crate::{Backend, Error, Result, size};

/// A residual this small beside its right-hand side needs no refinement.
const SMALL_RESIDUAL: f64 = 1e-11;
/// A correction this small beside its solution no longer shows in `f32`.
const SETTLED: f64 = 1e-8;
/// If pivoted corrections stay above this, the matrix is singular to working precision.
const UNSETTLED: f64 = 1e-4;
/// The first solution and its refinements.
const ROUNDS: usize = 4;

/// The method that solved a system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Levinson's recursion.
    Levinson,
    /// Elimination with partial pivoting, also in O(n^2) but several times slower.
    Pivoted,
}

/// The `f64` values of scratch that [`solve`] needs for `sides` right-hand sides of `size` values.
pub fn solve_scratch_len(size: usize, sides: usize) -> Result<usize> {
    size::product(&[size::sum(&[sides, 16])?, 4])?;
    let len = size::product(&[size, 2 + 2 * (sides + 1) + pivoted::work_per_row(sides + 1)])?;
    size::product(&[len, size_of::<f64>() / size_of::<f32>()]).map(|_| len)
}

/// Solves `T x = b` for the square Toeplitz matrix with this first column and row (`row[0]` is not
/// read). `b` and `x` are `[sides][column.len()]`.
///
/// A matrix that is singular to the precision of `f64` gives [`Error::Singular`]. Nothing is written
/// to `x` on any error.
pub fn solve(
    backend: Backend,
    [column, row]: [&[f32]; 2],
    sides: usize,
    b: &[f32],
    x: &mut [f32],
    scratch: &mut [f64],
) -> Result<Method> {
    let size = column.len();
    size::same("the length of the row", size, row.len())?;
    let scratch = size::take_mut("scratch", scratch, solve_scratch_len(size, sides)?)?;
    let b = size::take("the right-hand side", b, size * sides)?;
    let x = size::take_mut("the solution", x, size * sides)?;
    backend.require()?;
    if size == 0 {
        return Ok(Method::Levinson);
    }
    let refusal = |reason| Err(Error::NotApplicable { what: "a Toeplitz solve", reason });
    if !column.iter().chain(&row[1..]).chain(b).all(|value| value.is_finite()) {
        return refusal("the system holds a NaN or an infinity");
    }
    let (diagonals, scratch) = scratch.split_at_mut(2 * size - 1);
    for (slot, &value) in diagonals.iter_mut().zip(column.iter().rev().chain(&row[1..])) {
        *slot = value.into();
    }
    let (solutions, scratch) = scratch.split_at_mut(size * (sides + 1));
    let (corrections, work) = scratch.split_at_mut(size * (sides + 1));
    let mut system = System { matrix: Diagonals(diagonals), b, solutions, corrections, work };
    let mut attempt = |method| dispatch!(backend, _simd => system.refine(method));
    let method = if attempt(Method::Levinson)? <= SETTLED {
        Method::Levinson
    } else if attempt(Method::Pivoted)? <= UNSETTLED {
        Method::Pivoted
    } else {
        return Err(Error::Singular);
    };
    if solutions[..x.len()].iter().any(|&value| (value as f32).is_infinite()) {
        return refusal("the solution is too large for f32");
    }
    x.iter_mut().zip(solutions).for_each(|(x, solution)| *x = *solution as f32);
    Ok(method)
}

struct System<'a> {
    matrix: Diagonals<'a>,
    b: &'a [f32],
    solutions: &'a mut [f64],
    corrections: &'a mut [f64],
    work: &'a mut [f64],
}

impl System<'_> {
    /// Solves and refines, and returns the relative size of the last correction.
    #[inline(always)]
    fn refine(&mut self, method: Method) -> f64 {
        let size = self.matrix.size();
        self.solutions.fill(0.0);
        let mut change = f64::INFINITY;
        for round in 0..ROUNDS {
            if self.write_residuals(round > 0) {
                return 0.0;
            }
            let solved = match method {
                Method::Levinson => levinson::solve(self.matrix, self.corrections, self.work),
                Method::Pivoted => pivoted::solve(self.matrix, self.corrections, self.work),
            };
            let before = core::mem::replace(&mut change, 0.0);
            let pairs =
                self.solutions.chunks_exact_mut(size).zip(self.corrections.chunks_exact(size));
            for (solution, correction) in pairs {
                solution.iter_mut().zip(correction).for_each(|(x, step)| *x += step);
                let (step, whole) = (dot(correction, correction), dot(solution, solution));
                if !solved || !whole.is_finite() {
                    return f64::INFINITY;
                }
                change = change.max(libm::sqrt(step / whole.max(f64::MIN_POSITIVE)));
            }
            if change <= SETTLED || change > before / 4.0 {
                break;
            }
        }
        change
    }

    /// Puts `b - T x` in the corrections, and returns whether every side's is small.
    #[inline(always)]
    fn write_residuals(&mut self, started: bool) -> bool {
        let size = self.matrix.size();
        let (mut small, mut state) = (true, 1u32);
        for (side, residual) in self.corrections.chunks_exact_mut(size).enumerate() {
            let mut squares = 0.0;
            for (i, slot) in residual.iter_mut().enumerate() {
                state = state.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
                let probe = f64::from(state ^ (state >> 15)) / f64::from(u32::MAX) - 0.5;
                *slot = self.b.get(side * size + i).map_or(probe, |&value| value.into());
                squares += *slot * *slot;
                if started {
                    *slot -= dot(self.matrix.row(i), &self.solutions[side * size..]);
                }
            }
            small &= dot(residual, residual) <= SMALL_RESIDUAL * SMALL_RESIDUAL * squares;
        }
        small
    }
}
