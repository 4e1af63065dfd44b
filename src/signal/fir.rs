//! FIR filters for whole signals.

use super::{Algorithm, Mode};
use crate::buffer::{Aligned, with_scratch};
use crate::contiguous::{elements, expect_shape, overwrite, zeroed};
use crate::{Engine, Error, Result};
use convlane_kernels::fir::{Plan, Shape};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, ArrayViewMut1, Axis, Ix1, Ix2, s};

/// A filter prepared for signals of one length.
#[derive(Debug)]
pub struct Fir {
    engine: Engine,
    plan: Plan,
    packed: Aligned,
}

impl Fir {
    /// Prepares to convolve signals of `len` samples with `taps`.
    pub fn new(engine: &Engine, taps: ArrayView1<f32>, len: usize, mode: Mode) -> Result<Self> {
        Self::with_algorithm(engine, taps, len, mode, Algorithm::Auto)
    }

    /// The same, by a given algorithm.
    pub fn with_algorithm(
        engine: &Engine,
        taps: ArrayView1<f32>,
        len: usize,
        mode: Mode,
        algorithm: Algorithm,
    ) -> Result<Self> {
        Self::for_shape(engine, taps, Shape::new(taps.len(), len, mode)?, algorithm)
    }

    fn for_shape(
        engine: &Engine,
        taps: ArrayView1<f32>,
        shape: Shape,
        algorithm: Algorithm,
    ) -> Result<Self> {
        let plan = Plan::new(engine.backend(), shape, algorithm)?;
        let mut packed = Aligned::zeros(plan.packed_len())?;
        plan.pack(&elements(&taps)?, &mut packed)?;
        Ok(Self { engine: engine.clone(), plan, packed })
    }

    /// The algorithm that was chosen.
    pub fn algorithm(&self) -> Algorithm {
        self.plan.algorithm()
    }

    /// The length of a filtered signal.
    pub fn output_len(&self) -> usize {
        self.plan.shape().outputs
    }

    /// Filters a signal.
    pub fn apply(&self, signal: ArrayView1<f32>) -> Result<Array1<f32>> {
        let mut output = zeroed(Ix1(self.output_len()))?;
        self.apply_into(signal, output.view_mut()).map(|()| output)
    }

    /// Filters a signal into an existing array.
    pub fn apply_into(
        &self,
        signal: ArrayView1<f32>,
        mut output: ArrayViewMut1<f32>,
    ) -> Result<()> {
        expect_shape("the signal", signal.shape(), &[self.plan.shape().signal])?;
        expect_shape("the output", output.shape(), &[self.output_len()])?;
        overwrite(&mut output, |output| self.run(&self.plan, &elements(&signal)?, output))
    }

    /// Filters each row, such as the channels of a recording.
    pub fn apply_to_rows(&self, signals: ArrayView2<f32>) -> Result<Array2<f32>> {
        let rows = signals.nrows();
        expect_shape("the array of signals", signals.shape(), &[rows, self.plan.shape().signal])?;
        let (plan, mut output) =
            (self.plan.with_batch(rows)?, zeroed(Ix2(rows, self.output_len()))?);
        overwrite(&mut output, |output| self.run(&plan, &elements(&signals)?, output))?;
        Ok(output)
    }

    fn run(&self, plan: &Plan, signals: &[f32], output: &mut [f32]) -> Result<()> {
        with_scratch(plan.scratch_len(self.engine.threads()), |scratch| {
            Ok(plan.run(&self.packed, signals, output, scratch, &self.engine)?)
        })
    }
}

/// `y[i] = sum_k kernel[k] * signal[i - k]`, as `scipy.signal.convolve` gives it.
pub fn convolve(
    engine: &Engine,
    signal: ArrayView1<f32>,
    kernel: ArrayView1<f32>,
    mode: Mode,
) -> Result<Array1<f32>> {
    let window = Shape::new(kernel.len(), signal.len(), mode)?;
    // Convolution commutes, and the shorter operand makes the cheaper filter.
    let (short, long) = if kernel.len() <= signal.len() {
        (kernel.view(), signal.view())
    } else {
        (signal.view(), kernel.view())
    };
    let shape = Shape { taps: short.len(), signal: long.len(), ..window };
    Fir::for_shape(engine, short, shape, Algorithm::Auto)?.apply(long)
}

/// Convolution with the kernel reversed, as `scipy.signal.correlate` gives it.
pub fn correlate(
    engine: &Engine,
    signal: ArrayView1<f32>,
    kernel: ArrayView1<f32>,
    mode: Mode,
) -> Result<Array1<f32>> {
    convolve(engine, signal, kernel.slice(s![..;-1]), mode)
}

/// The average of each sample and those before it, with `weights` from the newest back.
///
/// The weights need not add up to 1. The first outputs are averages over the samples that exist,
/// so they are not pulled towards 0; while all of those have weight 0, the average is NaN.
pub fn weighted_average(
    engine: &Engine,
    signal: ArrayView1<f32>,
    weights: ArrayView1<f32>,
) -> Result<Array1<f32>> {
    let total: f64 = weights.iter().copied().map(f64::from).sum();
    if !(total > 0.0 && total.is_finite()) || weights.iter().any(|&weight| weight < 0.0) {
        return Err(Error::invalid("weights must be finite, not negative, and not all 0"));
    }
    let shares = weights.mapv(|weight| (f64::from(weight) / total) as f32);
    let mut averages = convolve(engine, signal, shares.view(), Mode::Causal)?;
    // Dividing by a small share would magnify the FFT's error, so those outputs go directly.
    let mut partial = shares.mapv(f64::from);
    partial.accumulate_axis_inplace(Axis(0), |before, sum| *sum += before);
    let early = partial.iter().take(signal.len()).take_while(|&&sum| sum < 0.1).count();
    let start = Fir::with_algorithm(
        engine,
        shares.slice(s![..early]),
        early,
        Mode::Causal,
        Algorithm::Direct,
    )?;
    start.apply_into(signal.slice(s![..early]), averages.slice_mut(s![..early]))?;
    for (average, sum) in averages.iter_mut().zip(partial) {
        *average = (f64::from(*average) / sum) as f32;
    }
    Ok(averages)
}
