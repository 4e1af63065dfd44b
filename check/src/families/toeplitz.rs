//! Products with Toeplitz, circulant and Hankel matrices, and Toeplitz systems.

use super::fir::allowed;
use crate::oracle::{self, largest};
use crate::{Draw, Expected, Family, Lab, Outcome, Values, ensure, refused};
use alloc::{vec, vec::Vec};
pub use convlane_kernels::toeplitz::Structure::*;
use convlane_kernels::toeplitz::{Algorithm, Plan, Structure, solve, solve_scratch_len};
use convlane_kernels::{Error, reference};

/// A structured matrix times `batch` vectors.
#[derive(Clone, Debug)]
pub struct Product {
    /// The kind of matrix.
    pub structure: Structure,
    /// Its height.
    pub rows: usize,
    /// Its width.
    pub columns: usize,
    /// The number of vectors.
    pub batch: usize,
    /// The method.
    pub algorithm: Algorithm,
}

impl Family for Product {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let (structure, rows) = (draw.pick(&[Toeplitz, Circulant, Hankel]), draw.size(0..=1400));
        let columns =
            if structure == Circulant || draw.flag() { rows } else { draw.size(0..=1400) };
        let batch = (1 + draw.rarely(0..=3)) % 4;
        Self { structure, rows, columns, batch, algorithm: draw.pick(&Algorithm::ALL) }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let Self { structure, rows, columns, batch, algorithm } = *self;
        let (column, mut row) = (lab.input(rows), lab.input(columns));
        if structure == Circulant {
            (0..rows).for_each(|j| row[j] = column[(rows - j) % rows]);
        }
        let x = lab.input(batch * columns);
        let direct = oracle::sums(columns + 1, [&column, &row, &x], |[column, row, x]| {
            let mut y = vec![0.0; batch * rows];
            for vector in 0..batch {
                let (x, y) = (&x[vector * columns..], &mut y[vector * rows..]);
                match structure {
                    Hankel => reference::signal::hankel(column, row, x, y),
                    _ => reference::signal::toeplitz(column, row, x, y),
                }
            }
            y
        });
        lab.on_each_backend(|run| {
            let plan =
                Plan::new(run.backend, structure, [rows, columns], algorithm)?.with_batch(batch)?;
            let (mut packed, mut y) = (lab.dirty(plan.packed_len()), lab.dirty(batch * rows));
            let mut scratch = lab.dirty(plan.scratch_len(run.workers().count()));
            if rows > 0 {
                refused("a short column", plan.pack(&column[1..], &row, &mut packed))?;
            }
            plan.pack(&column, if structure == Circulant { &[] } else { &row }, &mut packed)?;
            plan.run(&packed, &x, &mut y, &mut scratch, run.workers())?;
            let operands: [&[&[f32]]; 2] = [&[&column, &row], &[&x]];
            run.compare("y", &y, &allowed(plan.convolution(), algorithm, operands, &direct))
        })
    }
}

/// A system of small integers, whose exact solution is known.
#[derive(Clone, Debug)]
pub struct Solve {
    /// The size of the matrix.
    pub size: usize,
    /// The number of right-hand sides.
    pub sides: usize,
    /// The diagonal, counted down from the main one and wrapping round, that outweighs the rest.
    /// This keeps the matrix invertible whatever its leading minors are.
    pub dominant: usize,
    /// How many elements at the start of the first column are zero.
    pub zeros: usize,
    /// Unless 0, the diagonals repeat with this period, which makes the matrix singular.
    pub period: usize,
}

impl Family for Solve {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let (size, sides) = (draw.size(0..=100), draw.int(0..=3));
        let dominant = draw.size(0..=size.saturating_sub(1));
        let (zeros, period) = (draw.size(0..=dominant), draw.rarely(0..=size.saturating_sub(1)));
        Self { size, sides, dominant, zeros, period }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let Self { size, sides, dominant, zeros, period } = *self;
        let [mut column, mut row, x] =
            [size, size, size * sides].map(|len| lab.input_of(Values::Integers, len));
        column[..zeros].fill(0.0);
        if period > 0 {
            for i in 0..size {
                (column[i], row[i]) = (column[i % period], column[(period - i % period) % period]);
            }
        } else if size > 0 {
            let weight = 1.0 + 2.0 * size as f32 * largest(&column).max(largest(&row)) as f32;
            (column[dominant], row[(size - dominant) % size]) = (weight, -weight);
        }
        let mut b = lab.dirty(size * sides);
        for (x, b) in x.chunks(size.max(1)).zip(b.chunks_mut(size.max(1))) {
            reference::signal::toeplitz(&column, &row, x, b);
        }
        let error = oracle::ROUNDOFF * largest(&x);
        let expected: Vec<_> = x.iter().map(|&x| Expected::exactly(x).loosen(error)).collect();
        lab.on_each_backend(|run| {
            let (mut found, mut scratch) =
                (lab.dirty(x.len()), lab.dirty(solve_scratch_len(size, sides)?));
            let result = solve(run.backend, [&column, &row], sides, &b, &mut found, &mut scratch);
            if period > 0 {
                return ensure(result == Err(Error::Singular), "a singular matrix was accepted");
            }
            result?;
            run.compare("x", &found, &expected)
        })
    }
}
