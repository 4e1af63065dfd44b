//! Polynomials, as coefficients from the lowest power up and as values at the roots of unity.

use super::{Mode, convolve};
use crate::buffer::{Aligned, with_scratch, zeros};
use crate::{Engine, Error, Result};
use convlane_kernels::fft::RootsOfUnity;
use ndarray::{Array1, ArrayView1};
pub use num_complex::Complex32;

/// The coefficients of `a` times `b`.
pub fn product(engine: &Engine, a: ArrayView1<f32>, b: ArrayView1<f32>) -> Result<Array1<f32>> {
    convolve(engine, a, b, Mode::Full)
}

/// The values at `exp(-2 pi i k / points)` for each `k` below `points`, which must be at least
/// the number of coefficients. This is `scipy.fft.fft(coefficients, points)`.
pub fn evaluate<T: Copy + Into<Complex32>>(
    engine: &Engine,
    coefficients: ArrayView1<T>,
    points: usize,
) -> Result<Array1<Complex32>> {
    if points < coefficients.len() {
        let len = coefficients.len();
        return Err(Error::Shape(format!(
            "{len} coefficients need at least as many points, not {points}"
        )));
    }
    transform(
        engine,
        &mut coefficients.iter().map(|&value| value.into()),
        points,
        RootsOfUnity::evaluate,
    )
}

/// The coefficients of the polynomial with these values: the inverse of [`evaluate`].
pub fn interpolate(engine: &Engine, values: ArrayView1<Complex32>) -> Result<Array1<Complex32>> {
    transform(engine, &mut values.iter().copied(), values.len(), RootsOfUnity::interpolate)
}

type Step = fn(&RootsOfUnity, &[f32], &mut [[f32; 2]], &mut [f32]) -> convlane_kernels::Result<()>;

fn transform(
    engine: &Engine,
    input: &mut dyn Iterator<Item = Complex32>,
    len: usize,
    step: Step,
) -> Result<Array1<Complex32>> {
    let plan = RootsOfUnity::new(engine.backend(), len)?;
    let (mut packed, mut data) = (Aligned::zeros(plan.packed_len())?, zeros::<[f32; 2]>(len)?);
    data.iter_mut().zip(input).for_each(|(slot, value)| *slot = [value.re, value.im]);
    with_scratch(plan.scratch_len(), |scratch| {
        plan.pack(&mut packed, scratch)?;
        Ok(step(&plan, &packed, &mut data, scratch)?)
    })?;
    Ok(data.into_iter().map(|[re, im]| Complex32::new(re, im)).collect())
}
