//! Products with Toeplitz, circulant and Hankel matrices, and Toeplitz systems.

use super::{Algorithm, Structure};
use crate::buffer::{Aligned, with_scratch, zeros};
use crate::contiguous::{elements, expect_shape, overwrite, zeroed};
use crate::{Engine, Error, Result};
use convlane_kernels::toeplitz::{Plan, solve, solve_scratch_len};
use ndarray::{
    Array, Array1, Array2, ArrayView, ArrayView1, ArrayView2, ArrayViewMut1, Dimension, Ix1, Ix2,
};

/// A Toeplitz, circulant or Hankel matrix, prepared for products. As in SciPy, the column gives
/// the element that it shares with the row.
#[derive(Debug)]
pub struct Toeplitz {
    engine: Engine,
    plan: Plan,
    packed: Aligned,
}

impl Toeplitz {
    /// The Toeplitz matrix with this first column and first row.
    pub fn new(engine: &Engine, column: ArrayView1<f32>, row: ArrayView1<f32>) -> Result<Self> {
        Self::with_algorithm(engine, Structure::Toeplitz, column, row, Algorithm::Auto)
    }

    /// The circulant matrix with this first column.
    pub fn circulant(engine: &Engine, column: ArrayView1<f32>) -> Result<Self> {
        Self::with_algorithm(engine, Structure::Circulant, column, column, Algorithm::Auto)
    }

    /// The Hankel matrix with this first column and last row.
    pub fn hankel(engine: &Engine, column: ArrayView1<f32>, row: ArrayView1<f32>) -> Result<Self> {
        Self::with_algorithm(engine, Structure::Hankel, column, row, Algorithm::Auto)
    }

    /// Any of them, by a given algorithm. A circulant matrix uses only the length of `row`.
    pub fn with_algorithm(
        engine: &Engine,
        structure: Structure,
        column: ArrayView1<f32>,
        row: ArrayView1<f32>,
        algorithm: Algorithm,
    ) -> Result<Self> {
        let plan = Plan::new(engine.backend(), structure, [column.len(), row.len()], algorithm)?;
        let mut packed = Aligned::zeros(plan.packed_len())?;
        plan.pack(&elements(&column)?, &elements(&row)?, &mut packed)?;
        Ok(Self { engine: engine.clone(), plan, packed })
    }

    /// The matrix's `[rows, columns]`.
    pub fn shape(&self) -> [usize; 2] {
        self.plan.shape()
    }

    /// The algorithm that was chosen.
    pub fn algorithm(&self) -> Algorithm {
        self.plan.convolution().algorithm()
    }

    /// The matrix times a vector.
    pub fn apply(&self, x: ArrayView1<f32>) -> Result<Array1<f32>> {
        let mut y = zeroed(Ix1(self.shape()[0]))?;
        self.apply_into(x, y.view_mut()).map(|()| y)
    }

    /// The matrix times a vector, into an existing array.
    pub fn apply_into(&self, x: ArrayView1<f32>, mut y: ArrayViewMut1<f32>) -> Result<()> {
        check_operand(self.shape(), x.shape())?;
        expect_shape("the output", y.shape(), &self.shape()[..1])?;
        overwrite(&mut y, |y| self.run(&self.plan, &elements(&x)?, y))
    }

    /// The matrix times each column of `x`. The result is in column-major order, and an `x` in that
    /// order is not copied.
    pub fn apply_to_columns(&self, x: ArrayView2<f32>) -> Result<Array2<f32>> {
        check_operand(self.shape(), x.shape())?;
        let plan = self.plan.with_batch(x.ncols())?;
        let mut y = zeroed(Ix2(x.ncols(), self.shape()[0]))?;
        overwrite(&mut y, |y| self.run(&plan, &elements(&x.t())?, y))?;
        Ok(y.reversed_axes())
    }

    fn run(&self, plan: &Plan, x: &[f32], y: &mut [f32]) -> Result<()> {
        with_scratch(plan.scratch_len(self.engine.threads()), |scratch| {
            Ok(plan.run(&self.packed, x, y, scratch, &self.engine)?)
        })
    }
}

fn check_operand([rows, columns]: [usize; 2], shape: &[usize]) -> Result<()> {
    match *shape {
        [len] | [len, _] if len == columns => Ok(()),
        _ => Err(Error::Shape(format!(
            "a {rows}x{columns} matrix needs an operand of shape [{columns}] or [{columns}, k], not {shape:?}"
        ))),
    }
}

/// Solves `T x = b` for the Toeplitz matrix with this first column and row, where `b` is a vector
/// or a matrix of right-hand sides. It takes O(n^2) time and O(n) memory for each, and works in
/// `f64`. Any matrix that is not singular to that precision will do, whatever its leading minors.
pub fn solve_toeplitz<D: Dimension>(
    engine: &Engine,
    column: ArrayView1<f32>,
    row: ArrayView1<f32>,
    b: ArrayView<f32, D>,
) -> Result<Array<f32, D>> {
    let (rows, columns) = (column.len(), row.len());
    if rows != columns {
        return Err(Error::Shape(format!("a solve needs a square matrix, not {rows}x{columns}")));
    }
    check_operand([rows, columns], b.shape())?;
    let (sides, b) = (b.shape().get(1).copied().unwrap_or(1), b.t());
    let (mut x, mut scratch) = (zeroed(b.raw_dim())?, zeros(solve_scratch_len(rows, sides)?)?);
    let (column, row, b) = (elements(&column)?, elements(&row)?, elements(&b)?);
    overwrite(&mut x, |x| {
        Ok(solve(engine.backend(), [&column, &row], sides, &b, x, &mut scratch).map(drop)?)
    })?;
    Ok(x.reversed_axes())
}
