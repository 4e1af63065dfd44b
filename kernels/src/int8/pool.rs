//! Pooling and means. Their inner loops run along the channels, in blocks that fit registers.

use super::{Multiplier, Output, Quantization, Rounding};
use crate::geometry::Axis;
use crate::layers::PoolKind;
use crate::{Backend, Error, Result, size};

const BLOCK: usize = 64;
/// So that no sum of bytes overflows.
const MOST_TERMS: usize = 1 << 23;

const fn few_enough(what: &'static str, value: usize) -> Result<()> {
    if value <= MOST_TERMS {
        Ok(())
    } else {
        Err(Error::TooLarge { what, value, limit: MOST_TERMS })
    }
}

/// Folds the start of `terms` into `totals`. A length that is known needs no masks or branches.
#[inline(always)]
fn fold<T: Copy>(totals: &mut [T; BLOCK], terms: &[i8], len: usize, step: impl Fn(T, i8) -> T) {
    match terms.first_chunk::<BLOCK>() {
        Some(block) => (0..BLOCK).for_each(|at| totals[at] = step(totals[at], block[at])),
        None => (0..len).for_each(|at| totals[at] = step(totals[at], terms[at])),
    }
}

/// The largest byte, or the mean of the bytes, in each window. Padding does not count, a mean is
/// rounded with ties away from zero, and the output has the input's scale and zero point.
#[derive(Clone, Copy, Debug)]
pub struct Pool {
    kind: PoolKind,
    batch: usize,
    channels: usize,
    axes: [Axis; 2],
    clamp: Output,
}

impl Pool {
    /// Pools `[batch, rows, columns, channels]`, and clamps to `range`.
    pub const fn new(
        kind: PoolKind,
        [batch, channels]: [usize; 2],
        axes @ [rows, cols]: [Axis; 2],
        range: [i8; 2],
    ) -> Result<Self> {
        tri!(size::product(&[
            batch,
            tri!(rows.checked_output()),
            tri!(cols.checked_output()),
            channels
        ]));
        tri!(size::product(&[batch, rows.input, cols.input, channels]));
        tri!(few_enough("the window's size", tri!(size::product(&[rows.kernel, cols.kernel]))));
        Ok(Self { kind, batch, channels, axes, clamp: Output { zero_point: 0, range } })
    }

    /// A window that lies wholly in the padding gives the least byte, or a mean of 0.
    pub fn run(&self, backend: Backend, input: &[i8], output: &mut [i8]) -> Result<()> {
        let Self { batch, channels, axes: [rows, cols], clamp, .. } = *self;
        let input = size::take("the input", input, batch * rows.input * cols.input * channels)?;
        let len = batch * rows.output() * cols.output() * channels;
        let output = size::take_mut("the output", output, len)?;
        dispatch!(backend, _simd => match self.kind {
            PoolKind::Max => self.slide(input, output, i8::MIN, i8::max, |largest, _| {
                largest.max(clamp.range[0]).min(clamp.range[1])
            }),
            _ => self.slide(input, output, 0, |sum, byte| sum + i32::from(byte), |sum, count| {
                // Exact, as sums have under 31 bits; and unlike an integer division it vectorises.
                let mean = f64::from(sum) / f64::from(count.max(1));
                clamp.byte((mean + libm::copysign(0.5, mean)) as i32)
            }),
        })
    }

    #[inline(always)]
    fn slide<T: Copy>(
        &self,
        input: &[i8],
        mut output: &mut [i8],
        start: T,
        step: impl Fn(T, i8) -> T + Copy,
        finish: impl Fn(T, i32) -> i8,
    ) {
        let Self { batch, channels, axes: [rows, cols], .. } = *self;
        let out_rows = rows.output();
        for line in 0..if output.is_empty() { 0 } else { batch * out_rows } {
            let (image, row) = (line / out_rows, line % out_rows);
            let tap_rows = rows.taps_inside(row);
            for col in 0..cols.output() {
                let left = col * cols.stride;
                let is_inside =
                    left >= cols.padding[0] && left + cols.span() <= cols.padding[0] + cols.input;
                let tap_cols = if is_inside { 0..cols.kernel } else { cols.taps_inside(col) };
                let count = (tap_rows.len() * tap_cols.len()) as i32;
                for first in (0..channels).step_by(BLOCK) {
                    let (mut totals, len) = ([start; BLOCK], BLOCK.min(channels - first));
                    for i in tap_rows.clone() {
                        let y = row * rows.stride + i * rows.dilation - rows.padding[0];
                        for j in tap_cols.clone() {
                            let x = left + j * cols.dilation - cols.padding[0];
                            let at = ((image * rows.input + y) * cols.input + x) * channels + first;
                            fold(&mut totals, &input[at..], len, step);
                        }
                    }
                    // Bytes past `len` are rubbish, which the next block overwrites.
                    match output.first_chunk_mut::<BLOCK>() {
                        Some(block) => {
                            (0..BLOCK).for_each(|at| block[at] = finish(totals[at], count))
                        }
                        None => (0..len).for_each(|at| output[at] = finish(totals[at], count)),
                    }
                    output = &mut output[len..];
                }
            }
        }
    }
}

/// The mean along the middle axis of `[outer, count, inner]`, in a scale of its own.
#[derive(Clone, Copy, Debug)]
pub struct Mean {
    sides: [usize; 3],
    zero_sum: i32,
    multiplier: Multiplier,
    output: Output,
}

impl Mean {
    /// `count` must be at least 1.
    pub const fn new(sides: [usize; 3], input: Quantization, result: Quantization) -> Result<Self> {
        let count = sides[1];
        tri!(size::product(&sides));
        tri!(size::positive("the number of terms", count));
        tri!(few_enough("the number of terms", count));
        // The division goes into the mantissa, which first makes room for it.
        let (mantissa, exponent) =
            tri!(Multiplier::of(input.scale as f64 / result.scale as f64)).parts();
        let bits = count.ilog2() as i32;
        let room = if bits < 31 + exponent { bits } else { 31 + exponent };
        let mantissa = ((mantissa as i64) << room) / count as i64;
        Ok(Self {
            sides,
            zero_sum: input.zero_point as i32 * count as i32,
            multiplier: tri!(Multiplier::new(mantissa as i32, exponent - room)),
            output: Output { zero_point: result.zero_point, range: [i8::MIN, i8::MAX] },
        })
    }

    /// Writes `[outer, inner]`.
    pub fn run(&self, backend: Backend, input: &[i8], output: &mut [i8]) -> Result<()> {
        let [outer, count, inner] = self.sides;
        let input = size::take("the input", input, outer * count * inner)?;
        let output = size::take_mut("the output", output, outer * inner)?;
        dispatch!(backend, _simd => {
            for (index, line) in output.chunks_mut(inner.max(1)).enumerate() {
                for (block, means) in line.chunks_mut(BLOCK).enumerate() {
                    let mut sums = [-self.zero_sum; BLOCK];
                    for term in index * count..(index + 1) * count {
                        let terms = &input[term * inner + block * BLOCK..];
                        fold(&mut sums, terms, means.len(), |sum, byte| sum + i32::from(byte));
                    }
                    for (mean, sum) in means.iter_mut().zip(sums) {
                        *mean = self.output.byte(self.multiplier.apply(sum, Rounding::Twice));
                    }
                }
            }
        })
    }
}
