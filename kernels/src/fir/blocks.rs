//! Convolution by FFT, in overlapping blocks (overlap-save).
//!
//! The product of the taps and a block of the signal wraps around, which spoils its first
//! `taps - 1` coefficients. The next `step` are outputs. The taps are delayed by less than a cache
//! line so that those start on one.

use super::{Shape, direct};
use crate::fft::{Padded, Transform};
use crate::workers::{LINE, Team};
use crate::{Backend, Result};
use core::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Blocks {
    pub(super) transform: Transform,
    /// Outputs of each block.
    pub(super) step: usize,
    /// How many samples before its first output a block starts.
    history: usize,
}

impl Blocks {
    /// The cheapest blocks for a shape, and their cost.
    pub(super) fn choose(backend: Backend, shape: Shape) -> Result<(Self, u64)> {
        let Shape { taps, signal, first, outputs } = shape;
        // One block may start with the signal, and wrap as far as its first output.
        let history = first.min(taps.saturating_sub(1));
        let used = signal.saturating_sub(first - history).min(history + outputs);
        let span = (history + outputs).max((taps + used).saturating_sub(history + 1)).max(taps);
        let whole = Transform::new(backend, span + history.wrapping_neg() % LINE)?;
        let mut best = (Self { transform: whole, step: outputs.max(1), history }, whole.cost());

        let history = taps.saturating_sub(1);
        let skip = history.next_multiple_of(LINE);
        let mut transform = Transform::new(backend, skip + LINE)?;
        while transform.len() < whole.len() && transform.cost() < best.1 {
            let step = transform.len() - skip;
            let cost = transform.cost().saturating_mul(outputs.div_ceil(step) as u64);
            if cost < best.1 {
                best = (Self { transform, step, history }, cost);
            }
            transform = Transform::new(backend, transform.len() + 1)?;
        }
        Ok(best)
    }

    /// Floats of the spectrum and the twiddles, in whole cache lines.
    pub(super) fn packed_len(&self) -> usize {
        self.transform.len() + self.transform.twiddles_len().next_multiple_of(LINE)
    }

    pub(super) fn pack(&self, taps: &[f32], packed: &mut [f32]) -> Result<()> {
        let (spectrum, twiddles) = packed.split_at_mut(self.transform.len());
        twiddles[self.transform.twiddles_len()..].fill(0.0);
        self.transform.fill_twiddles(twiddles);
        let delayed = Padded { zeros: self.history.wrapping_neg() % LINE, values: taps };
        self.transform.forward(twiddles, delayed, spectrum)?;
        self.transform.normalize(spectrum);
        Ok(())
    }

    /// Computes at most `step` outputs from `first` on, and returns whether they are all finite.
    pub(super) fn run(
        &self,
        packed: &[f32],
        signal: &[f32],
        (first, output): (usize, &mut [f32]),
        work: &mut [f32],
        team: Option<&mut Team<'_>>,
    ) -> Result<bool> {
        let (spectrum, twiddles) = packed.split_at(self.transform.len());
        let used = first.saturating_sub(self.history)..signal.len().min(first + output.len());
        let values = signal.get(used).unwrap_or_default();
        let input = Padded { zeros: self.history.saturating_sub(first), values };
        let skip = self.history.next_multiple_of(LINE);
        self.transform.convolve((twiddles, spectrum), input, work, (skip, output), team)
    }
}

/// Recomputes a block that the FFT left non-finite. The outputs that a NaN reaches need no
/// arithmetic, so a NaN in a long operand does not make the work quadratic.
pub(super) fn repair(
    backend: Backend,
    (taps, signal): (&[f32], &[f32]),
    first: usize,
    output: &mut [f32],
) -> Result<()> {
    let end = first + output.len();
    output.fill(0.0);
    for (operand, reach) in [(taps, signal.len()), (signal, taps.len())] {
        let near: Range<usize> = (first + 1).saturating_sub(reach)..operand.len().min(end);
        let mut marked = first;
        for at in near.filter(|&at| operand[at].is_nan()) {
            let reached = marked.max(at)..(at + reach).clamp(marked, end);
            marked = reached.end;
            output[reached.start - first..reached.end - first].fill(f32::NAN);
        }
    }
    let mut at = first;
    for run in output.chunk_by_mut(|a, b| a.is_nan() == b.is_nan()) {
        if !run[0].is_nan() {
            direct::convolve(backend, (taps, signal), at, run)?;
        }
        at += run.len();
    }
    Ok(())
}
