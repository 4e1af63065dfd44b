//! Operations on vectors. A long one is cut into parts of a fixed length, so that threads can
//! share it, a strided one is copied a part at a time, and neither changes the result.

use crate::{Engine, Error, Result, buffer};
use convlane_kernels::vector;
use ndarray::{Array1, ArrayView, ArrayView1, ArrayView2, ArrayViewMut1, ArrayViewMut2, Axis};
use ndarray::{Dimension, s};
use rayon::prelude::*;
use std::borrow::Cow;

/// The elements of a part.
const PART: usize = 1 << 16;
/// The parts that make waking other threads worth while.
const SHARED_PARTS: usize = 8;

/// A measure of a vector's length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Norm {
    /// The sum of the magnitudes.
    L1,
    /// The root of the sum of the squares. It overflows only if the result does.
    L2,
    /// The largest magnitude.
    Max,
}

/// The sum of `x[i] * y[i]`.
pub fn dot(engine: &Engine, x: ArrayView1<f32>, y: ArrayView1<f32>) -> Result<f32> {
    same_length(x.len(), y.len())?;
    let dot = |(x, y)| Ok(vector::dot(engine.backend(), &dense(x), &dense(y))?);
    if x.len() <= PART {
        return dot((x, y));
    }
    let sums = share(engine, parts(x).zip(parts(y)), dot)?;
    Ok(sums.into_iter().map(f64::from).sum::<f64>() as f32)
}

/// A norm of `x`: NaN if it holds one, and 0 if it is empty.
pub fn norm(engine: &Engine, x: ArrayView1<f32>, kind: Norm) -> Result<f32> {
    let kernel = match kind {
        Norm::L1 => vector::norm_l1,
        Norm::L2 => vector::norm_l2,
        Norm::Max => vector::norm_max,
    };
    let norm = |x| Ok(kernel(engine.backend(), &dense(x))?);
    if x.len() <= PART {
        return norm(x);
    }
    // Each of these norms is that of its parts' norms.
    Ok(kernel(engine.backend(), &share(engine, parts(x), norm)?)?)
}

/// The index of the first NaN, or else of the first of the largest values, as in NumPy.
pub fn argmax(engine: &Engine, x: ArrayView1<f32>) -> Result<usize> {
    let argmax = |x: &[f32]| {
        let index = vector::argmax(engine.backend(), x)?;
        index.ok_or_else(|| Error::Shape("an empty vector has no largest element".into()))
    };
    if x.len() <= PART {
        return argmax(&dense(x));
    }
    let within = share(engine, parts(x), |part| argmax(&dense(part)))?;
    let index = |part: usize| part * PART + within[part];
    Ok(index(argmax(&(0..within.len()).map(|part| x[index(part)]).collect::<Vec<_>>())?))
}

/// The [`argmax`] of each row.
pub fn argmax_rows(engine: &Engine, matrix: ArrayView2<f32>) -> Result<Array1<usize>> {
    let (mut indices, height) = (buffer::zeros(matrix.nrows())?, band_height(matrix.ncols()));
    let bands = matrix.axis_chunks_iter(Axis(0), height).zip(indices.chunks_mut(height));
    share(engine, bands, |(band, indices)| {
        let mut rows = band.rows().into_iter().zip(indices);
        rows.try_for_each(|(row, index)| argmax(engine, row).map(|found| *index = found))
    })?;
    Ok(indices.into())
}

/// Adds `alpha * x` to `y`. As in BLAS, `x` is not read when `alpha` is 0.
pub fn axpy(
    engine: &Engine,
    alpha: f32,
    x: ArrayView1<f32>,
    mut y: ArrayViewMut1<f32>,
) -> Result<()> {
    same_length(x.len(), y.len())?;
    let axpy = |x, y: ArrayViewMut1<f32>| {
        update(y, |y| vector::axpy(engine.backend(), alpha, &dense(x), y))
    };
    if x.len() <= PART {
        return axpy(x, y);
    }
    let pairs = parts(x).zip(y.axis_chunks_iter_mut(Axis(0), PART));
    share(engine, pairs, |(x, y)| axpy(x, y)).map(drop)
}

/// Adds `addend` to `matrix`, broadcast by NumPy's rule: a vector or a single row goes to every
/// row, and a single column to every column.
pub fn add<D: Dimension>(
    engine: &Engine,
    mut matrix: ArrayViewMut2<f32>,
    addend: ArrayView<f32, D>,
) -> Result<()> {
    let Some(mut addend) = addend.broadcast(matrix.dim()) else {
        let (from, to) = (addend.shape(), matrix.shape());
        return Err(Error::Shape(format!("cannot broadcast shape {from:?} to {to:?}")));
    };
    if matrix.is_empty() {
        return Ok(());
    }
    if matrix.strides()[0].unsigned_abs() == 1 {
        (matrix, addend) = (matrix.reversed_axes(), addend.reversed_axes());
    }
    let (backend, cols, height) = (engine.backend(), matrix.ncols(), band_height(matrix.ncols()));
    let bands = matrix.axis_chunks_iter_mut(Axis(0), height);
    share(engine, bands.zip(addend.axis_chunks_iter(Axis(0), height)), |(mut band, addend)| {
        match (band.as_slice_mut(), addend.strides()) {
            (Some(band), [0, _]) => {
                vector::add_to_rows(backend, &dense(addend.row(0)), band, addend.nrows())?
            }
            (Some(band), [_, 0]) => {
                vector::add_to_columns(backend, &dense(addend.column(0)), band, cols)?
            }
            _ => {
                let mut rows = addend.rows().into_iter().zip(band.rows_mut());
                rows.try_for_each(|(x, y)| axpy(engine, 1.0, x, y))?
            }
        }
        Ok(())
    })
    .map(drop)
}

fn same_length(x: usize, y: usize) -> Result<()> {
    match x == y {
        true => Ok(()),
        false => Err(Error::Shape(format!("the vectors have {x} and {y} elements"))),
    }
}

/// The rows of a matrix that make a part.
fn band_height(cols: usize) -> usize {
    PART.div_ceil(cols.max(1))
}

fn parts(x: ArrayView1<'_, f32>) -> impl ExactSizeIterator<Item = ArrayView1<'_, f32>> {
    (0..x.len()).step_by(PART).map(move |start| x.slice_move(s![start..x.len().min(start + PART)]))
}

/// The results of `work` on each part, in order.
fn share<Part: Send, R: Send>(
    engine: &Engine,
    parts: impl ExactSizeIterator<Item = Part>,
    work: impl Fn(Part) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if parts.len() < SHARED_PARTS || engine.threads() == 1 {
        return parts.map(work).collect();
    }
    let parts: Vec<Part> = parts.collect();
    engine.install(|| parts.into_par_iter().map(&work).collect())
}

#[inline]
fn dense(x: ArrayView1<'_, f32>) -> Cow<'_, [f32]> {
    x.to_slice().map_or_else(|| x.to_vec().into(), Cow::Borrowed)
}

/// Lets a kernel change `y` as a slice.
fn update(
    mut y: ArrayViewMut1<f32>,
    kernel: impl FnOnce(&mut [f32]) -> convlane_kernels::Result<()>,
) -> Result<()> {
    if let Some(y) = y.as_slice_mut() {
        return Ok(kernel(y)?);
    }
    let mut copy = y.to_vec();
    kernel(&mut copy)?;
    y.assign(&ArrayView1::from(&copy));
    Ok(())
}
