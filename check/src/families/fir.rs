//! 1-D convolution of whole signals and of streams.

use crate::oracle::{self, ROUNDOFF};
use crate::{Draw, Expected, Family, Lab, Outcome, refused};
use alloc::{vec, vec::Vec};
pub use convlane_kernels::fir::Algorithm::*;
use convlane_kernels::fir::{Algorithm, Plan, Shape, Stream};
use convlane_kernels::reference;

/// The Euclidean norm of the finite values.
pub(super) fn norm(values: &[f32]) -> f64 {
    let finite = values.iter().filter(|value| value.is_finite());
    libm::sqrt(finite.map(|&value| f64::from(value) * f64::from(value)).sum())
}

/// The documented error of an FFT of `len` points, for operands of these Euclidean norms.
pub(super) fn fft_error(len: usize, [taps, signal]: [f64; 2]) -> f64 {
    let underflow = len as f64 * f64::from(f32::from_bits(1)) * (1.0 + taps + signal);
    f64::from(len.ilog2()) * (2.0 * ROUNDOFF * taps * signal + underflow)
}

/// What a plan may give, from what the direct method may give for the same operands.
pub(super) fn allowed(
    plan: &Plan,
    asked: Algorithm,
    [taps, signal]: [&[&[f32]]; 2],
    direct: &[Expected],
) -> Vec<Expected> {
    let Some(len) = plan.fft_len() else { return direct.to_vec() };
    let (taps, signal) = (taps.concat(), signal.concat());
    let norms = [norm(&taps), norm(&signal)];
    let peak = (1.0 + norms[0]) * (1.0 + norms[1]) * 4.0 * len as f64;
    let tame = peak < f32::MAX.into() && taps.iter().chain(&signal).all(|x| x.is_finite());
    let error = fft_error(len, norms);
    let allow = |direct: &Expected| match asked {
        Fft if tame => Expected::within(direct.value, error),
        Fft => Expected::ANY,
        _ => direct.loosen(error),
    };
    direct.iter().map(allow).collect()
}

fn expected(taps: &[f32], signal: &[f32], first: usize, outputs: usize) -> Vec<Expected> {
    oracle::sums(taps.len().min(signal.len()) + 1, [taps, signal], |[taps, signal]| {
        let mut output = vec![0.0; outputs];
        reference::signal::convolve(taps, signal, first, &mut output);
        output
    })
}

/// Any window of the convolutions of `batch` signals.
#[derive(Clone, Debug)]
pub struct Convolve {
    /// The length of the filter.
    pub taps: usize,
    /// The length of each signal.
    pub signal: usize,
    /// The first output.
    pub first: usize,
    /// The number of outputs.
    pub outputs: usize,
    /// The number of signals.
    pub batch: usize,
    /// The method.
    pub algorithm: Algorithm,
}

impl Family for Convolve {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let taps = draw.size(0..=700);
        let signal = draw.size(0..=3000) + draw.rarely(0..=(400_000 / (taps + 20)));
        let first = draw.size(0..=taps + signal);
        let most = taps + signal + 2 - first;
        let outputs = most - draw.size(0..=most);
        let batch = (1 + draw.rarely(0..=3)) % 4;
        let algorithm = draw.pick(&Algorithm::ALL);
        if draw.large(100) {
            // Threads share one transform only if it is long. Few outputs keep the loops quick.
            let (taps, outputs) = (100_000 + 100 * taps, outputs.min(8));
            return Self { taps, signal: taps + signal, first: taps, outputs, batch, algorithm };
        }
        Self { taps, signal, first, outputs, batch, algorithm }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let Self { taps, signal, first, outputs, batch, algorithm } = *self;
        let shape = Shape { taps, signal, first, outputs };
        let (h, x) = (lab.input(taps), lab.input(batch * signal));
        let rows = (0..batch).map(|row| &x[row * signal..][..signal]);
        let direct: Vec<_> = rows.flat_map(|x| expected(&h, x, first, outputs)).collect();
        lab.on_each_backend(|run| {
            let plan = Plan::new(run.backend, shape, algorithm)?.with_batch(batch)?;
            let (mut packed, mut y) = (lab.dirty(plan.packed_len()), lab.dirty(batch * outputs));
            let mut scratch = lab.dirty(plan.scratch_len(run.workers().count()));
            plan.pack(&h, &mut packed)?;
            if !scratch.is_empty() {
                let short = plan.run(&packed, &x, &mut y, &mut scratch[1..], run.workers());
                refused("short scratch", short)?;
            }
            plan.run(&packed, &x, &mut y, &mut scratch, run.workers())?;
            run.compare("y", &y, &allowed(&plan, algorithm, [&[&h], &[&x]], &direct))
        })
    }
}

/// A signal fed to a stream in blocks of changing lengths.
#[derive(Clone, Debug)]
pub struct Streamed {
    /// The length of the filter.
    pub taps: usize,
    /// The block length that the stream is planned for.
    pub block: usize,
    /// The lengths of the blocks that it gets.
    pub blocks: [usize; 5],
    /// The method.
    pub algorithm: Algorithm,
}

impl Family for Streamed {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let (taps, block) = (draw.size(1..=500), draw.size(1..=1500));
        let blocks = [(); 5].map(|()| draw.size(0..=2 * block) + block * draw.rarely(0..=1));
        Self { taps, block, blocks, algorithm: draw.pick(&Algorithm::ALL) }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let Self { taps, block, blocks, algorithm } = *self;
        let (h, x) = (lab.input(taps), lab.input(blocks.iter().sum()));
        let from_rest = [&vec![0.0; taps - 1], &x[..]].concat();
        let direct = expected(&h, &from_rest, taps - 1, x.len());
        lab.on_each_backend(|run| {
            let stream = Stream::new(run.backend, taps, block, algorithm)?;
            let plan = stream.block_plan();
            let (mut packed, mut y) = (lab.dirty(plan.packed_len()), lab.dirty(x.len()));
            let mut state = lab.copy(&vec![0.0; stream.state_len()]);
            let mut scratch = lab.dirty(stream.scratch_len());
            plan.pack(&h, &mut packed)?;
            refused(
                "short state",
                stream.process(&packed, &mut state[1..], &x, &mut y, &mut scratch),
            )?;
            let mut at = 0;
            for len in blocks {
                let (input, output) = (&x[at..at + len], &mut y[at..at + len]);
                stream.process(&packed, &mut state, input, output, &mut scratch)?;
                at += len;
            }
            run.compare("y", &y, &allowed(plan, algorithm, [&[&h], &[&x]], &direct))
        })
    }
}

/// Sizes that may overflow, which must give an error or a plan that refuses short slices.
#[derive(Clone, Debug)]
pub struct ExtremeConvolve {
    /// Taps, signal, first output, outputs and batch.
    pub sizes: [usize; 5],
    /// The method.
    pub algorithm: Algorithm,
}

impl Family for ExtremeConvolve {
    fn draw(draw: &mut Draw<'_>) -> Self {
        Self { sizes: [(); 5].map(|()| draw.extreme()), algorithm: draw.pick(&Algorithm::ALL) }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let [taps, signal, first, outputs, batch] = self.sizes;
        lab.on_each_backend(|run| {
            let plan =
                Plan::new(run.backend, Shape { taps, signal, first, outputs }, self.algorithm);
            if let Ok(plan) = plan.and_then(|plan| plan.with_batch(batch))
                && (plan.packed_len() > 0 || batch * signal.max(outputs) > 0)
            {
                refused("empty slices", plan.run(&[], &[], &mut [], &mut [], run.workers()))?;
            }
            if let Ok(stream) = Stream::new(run.backend, taps, signal, self.algorithm) {
                refused("empty slices", stream.process(&[], &mut [], &[], &mut [], &mut []))?;
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Case, Placement, Setup, Values, assert_shape};

    #[test]
    fn every_edge_of_a_direct_tile() {
        let lengths = [1, 3, 4, 15, 16, 17, 63, 64, 65, 97, 127, 128, 129, 143, 193, 257];
        let tap_counts = [1, 2, 5, 16, 17, 33, 48, 49, 63, 64, 65, 130];
        for (taps, outputs) in tap_counts.into_iter().flat_map(|t| lengths.map(|n| (t, n))) {
            let (signal, first) = (outputs + taps - 1, taps - 1);
            assert_shape(Convolve { taps, signal, first, outputs, batch: 1, algorithm: Direct });
        }
    }

    #[test]
    fn work_for_several_threads() {
        for (taps, signal, algorithm) in [(40, 200_000, Direct), (20, 300_000, Fft)] {
            assert_shape(Convolve { taps, signal, first: 9, outputs: signal, batch: 1, algorithm });
        }
    }

    #[test]
    fn threads_share_one_long_transform() {
        let (taps, signal) = (150_000, 150_020);
        let shape = Convolve { taps, signal, first: taps, outputs: 20, batch: 1, algorithm: Fft };
        let (values, placement) = (Values::Uniform, Placement::PageEnd);
        Case { shape, setup: Setup { seed: 1, values, placement, workers: 3 } }.assert();
    }
}
