//! Matrix products: `C = activation(alpha * A * B + beta * C + bias)`.

use super::bridge::{matrix, matrix_mut};
use super::{Bias, Epilogue};
use crate::buffer::{self, Aligned};
use crate::{Backend, Engine, Error, Result};
use convlane_kernels::gemm::{Gemm, MatrixMut, Operand};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, ArrayViewMut1, ArrayViewMut2, Axis};

type Shape = (usize, usize);

/// The product `a * b`.
pub fn matmul(engine: &Engine, a: ArrayView2<f32>, b: ArrayView2<f32>) -> Result<Array2<f32>> {
    let mut c = output(engine, a.dim(), b.dim())?;
    gemm(engine, a, b, c.view_mut(), Epilogue::default())?;
    Ok(c)
}

/// The product of the matrix `a` and the vector `x`.
pub fn matvec(engine: &Engine, a: ArrayView2<f32>, x: ArrayView1<f32>) -> Result<Array1<f32>> {
    Ok(matmul(engine, a, x.insert_axis(Axis(1)))?.remove_axis(Axis(1)))
}

/// Computes `c = activation(alpha * a * b + beta * c + bias)` in place.
#[inline]
pub fn gemm(
    engine: &Engine,
    a: ArrayView2<f32>,
    b: ArrayView2<f32>,
    c: ArrayViewMut2<f32>,
    epilogue: Epilogue<'_>,
) -> Result<()> {
    run(engine, engine.backend(), a, (b.dim(), matrix(b).into()), c, epilogue)
}

/// Computes `y = activation(alpha * a * x + beta * y + bias)` in place. `y` is a column, so a bias
/// for each of its elements is [`Bias::PerRow`].
pub fn gemv(
    engine: &Engine,
    a: ArrayView2<f32>,
    x: ArrayView1<f32>,
    y: ArrayViewMut1<f32>,
    epilogue: Epilogue<'_>,
) -> Result<()> {
    gemm(engine, a, x.insert_axis(Axis(1)), y.insert_axis(Axis(1)), epilogue)
}

/// A right-hand factor, packed once for many products.
///
/// ```
/// use convlane::{Engine, linalg::Weights, ndarray::array};
///
/// let engine = Engine::default();
/// // A dense layer keeps one row for each output, so its factor is the transpose.
/// let layer = Weights::new(&engine, array![[1.0, 0.0, -1.0], [2.0, 2.0, 2.0]].t())?;
/// assert_eq!(layer.matmul(&engine, array![[3.0, 4.0, 5.0]].view())?, array![[-2.0, 24.0]]);
/// # Ok::<(), convlane::Error>(())
/// ```
#[derive(Debug)]
pub struct Weights {
    backend: Backend,
    shape: Shape,
    packed: Aligned,
}

impl Weights {
    /// Packs `b` for the engine's backend, which every product with it then runs on.
    pub fn new(engine: &Engine, b: ArrayView2<f32>) -> Result<Self> {
        let (backend, shape) = (engine.backend(), b.dim());
        let plan = Gemm::new(backend, 1, b.ncols(), b.nrows())?;
        let mut packed = Aligned::zeros(plan.packed_b_len())?;
        plan.pack_b(matrix(b), &mut packed)?;
        Ok(Self { backend, shape, packed })
    }

    /// As [`matmul`], with these weights as `b`.
    pub fn matmul(&self, engine: &Engine, a: ArrayView2<f32>) -> Result<Array2<f32>> {
        let mut c = output(engine, a.dim(), self.shape)?;
        self.gemm(engine, a, c.view_mut(), Epilogue::default())?;
        Ok(c)
    }

    /// As [`gemm`], with these weights as `b`.
    pub fn gemm(
        &self,
        engine: &Engine,
        a: ArrayView2<f32>,
        c: ArrayViewMut2<f32>,
        epilogue: Epilogue<'_>,
    ) -> Result<()> {
        run(engine, self.backend, a, (self.shape, Operand::Packed(&self.packed)), c, epilogue)
    }
}

/// Zeros in the shape of the product, once the factors are known to fit.
fn output(engine: &Engine, a: Shape, b: Shape) -> Result<Array2<f32>> {
    if a.1 != b.0 {
        return Err(misfit(a, b, (a.0, b.1)));
    }
    // Planning refuses a size that overflows.
    Gemm::new(engine.backend(), a.0, b.1, a.1)?;
    Array2::from_shape_vec((a.0, b.1), buffer::zeros(a.0 * b.1)?).map_err(Error::invalid)
}

#[inline(always)]
fn run(
    engine: &Engine,
    backend: Backend,
    a: ArrayView2<f32>,
    (b_shape, b): (Shape, Operand<'_>),
    c: ArrayViewMut2<f32>,
    epilogue: Epilogue<'_>,
) -> Result<()> {
    let ((m, k), n) = (a.dim(), b_shape.1);
    if b_shape.0 != k || c.dim() != (m, n) {
        return Err(misfit(a.dim(), b_shape, c.dim()));
    }
    match epilogue.bias {
        Bias::PerRow(bias) if bias.len() != m => return Err(wrong_bias(bias, m, "rows")),
        Bias::PerColumn(bias) if bias.len() != n => return Err(wrong_bias(bias, n, "columns")),
        _ => {}
    }
    let (plan, a, c) = (Gemm::new(backend, m, n, k)?, matrix(a).into(), matrix_mut(c));
    // A small product takes less time than asking for the thread count and the scratch.
    if plan.scratch_len(1) == 0 {
        return Ok(plan.run(a, b, c, epilogue, &mut [], engine)?);
    }
    run_with_scratch(engine, (plan, a, b, c, epilogue))
}

/// The arguments are one tuple so that only this path copies them to memory.
#[inline(never)]
fn run_with_scratch(
    engine: &Engine,
    (plan, a, b, c, epilogue): (Gemm, Operand<'_>, Operand<'_>, MatrixMut<'_>, Epilogue<'_>),
) -> Result<()> {
    buffer::with_scratch(plan.scratch_len(engine.threads()), |scratch| {
        Ok(plan.run(a, b, c, epilogue, scratch, engine)?)
    })
}

#[cold]
fn misfit((m, k): Shape, (rows, n): Shape, c: Shape) -> Error {
    Error::Shape(match k == rows {
        true => format!("the product is {m}x{n} but its output is {}x{}", c.0, c.1),
        false => format!("cannot multiply {m}x{k} by {rows}x{n}: {k} columns against {rows} rows"),
    })
}

#[cold]
fn wrong_bias(bias: &[f32], count: usize, lines: &str) -> Error {
    Error::Shape(format!("the bias has {} values for {count} {lines}", bias.len()))
}
