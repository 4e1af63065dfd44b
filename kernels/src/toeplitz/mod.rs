//! Toeplitz, circulant and Hankel matrices, which are never formed: products ([`Plan`]) and
//! Toeplitz systems ([`solve`]).
//!
//! ```text
//! c0 r1 r2 r3
//! c1 c0 r1 r2  x  =  the valid convolution of x with the diagonals  r3 r2 r1 c0 c1 c2
//! c2 c1 c0 r1
//! ```
//!
//! A circulant matrix is a Toeplitz matrix, and a Hankel matrix is one upside down.

mod levinson;
mod pivoted;
mod solve;

pub use crate::fir::Algorithm;
pub use solve::{Method, solve, solve_scratch_len};

use crate::fir::{self, Shape};
use crate::{Backend, Result, Workers, size};

/// The kinds of matrix, and the row that goes with the first column to define each. As in SciPy,
/// the column gives the element that the two share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Structure {
    /// Constant along diagonals, with its first row.
    Toeplitz,
    /// Square, each column being the one before it rotated down. It needs no row.
    Circulant,
    /// Constant along anti-diagonals, with its last row.
    Hankel,
}

/// A plan to multiply vectors by one structured matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    structure: Structure,
    batch: usize,
    convolution: fir::Plan,
}

impl Plan {
    /// Plans for a matrix of `[rows, columns]`, and one vector at a time.
    pub fn new(
        backend: Backend,
        structure: Structure,
        [rows, columns]: [usize; 2],
        algorithm: Algorithm,
    ) -> Result<Self> {
        if structure == Structure::Circulant {
            size::same("the width of a circulant matrix", rows, columns)?;
        }
        let both = size::sum(&[rows, columns])?;
        let taps = if rows == 0 || columns == 0 { 0 } else { both - 1 };
        let shape =
            Shape { taps, signal: columns, first: columns.saturating_sub(1), outputs: rows };
        Ok(Self { structure, batch: 1, convolution: fir::Plan::new(backend, shape, algorithm)? })
    }

    /// The plan for `batch` vectors one after another. It takes the same packed matrix.
    pub fn with_batch(self, batch: usize) -> Result<Self> {
        Ok(Self { batch, convolution: self.convolution.with_batch(batch)?, ..self })
    }

    /// The matrix's `[rows, columns]`.
    #[inline]
    pub fn shape(&self) -> [usize; 2] {
        let shape = self.convolution.shape();
        [shape.outputs, shape.signal]
    }

    /// The convolution that computes the product, which knows the method that was chosen.
    pub fn convolution(&self) -> &fir::Plan {
        &self.convolution
    }

    /// Floats that [`pack`](Self::pack) writes. They are read fastest from a 64-byte boundary.
    pub fn packed_len(&self) -> usize {
        self.convolution.packed_len()
    }

    /// Floats of scratch that [`run`](Self::run) needs on `workers` threads.
    #[inline]
    pub fn scratch_len(&self, workers: usize) -> usize {
        self.convolution.scratch_len(workers)
    }

    /// Prepares the matrix with this first column and the row that its [`Structure`] names.
    pub fn pack(&self, column: &[f32], row: &[f32], packed: &mut [f32]) -> Result<()> {
        let [rows, columns] = self.shape();
        let column = size::take("the column", column, rows)?;
        let row = match self.structure {
            Structure::Circulant => column,
            _ => size::take("the row", row, columns)?,
        };
        self.convolution.pack_with(packed, |diagonals| {
            if diagonals.is_empty() {
                return;
            }
            let (above, below) = diagonals.split_at_mut(columns - 1);
            above.copy_from_slice(&row[1..]);
            below.copy_from_slice(column);
            if self.structure != Structure::Circulant {
                above.reverse();
            }
            if self.structure == Structure::Hankel {
                below.reverse();
            }
        })
    }

    /// Multiplies the vectors `x`, which are `[batch][columns]`, into `y`, `[batch][rows]`.
    #[inline]
    pub fn run(
        &self,
        packed: &[f32],
        x: &[f32],
        y: &mut [f32],
        scratch: &mut [f32],
        workers: &dyn Workers,
    ) -> Result<()> {
        self.convolution.run(packed, x, y, scratch, workers)?;
        if self.structure == Structure::Hankel {
            let [rows, _] = self.shape();
            y[..self.batch * rows].chunks_mut(rows.max(1)).for_each(<[f32]>::reverse);
        }
        Ok(())
    }
}
