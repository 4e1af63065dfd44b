//! Functions of one or two tensors, byte by byte.

use super::multiplier::Rescale;
use super::{Multiplier, Output, Quantization, Rounding::Twice};
use crate::simd::integer::{Integers, Set};
use crate::{Backend, Result, size};

fn same_lengths(a: &[i8], b: &[i8], output: &[i8]) -> Result<()> {
    size::same("the second operand's length", a.len(), b.len())?;
    size::same("the output's length", a.len(), output.len())
}

/// The sum of two tensors, each with a scale of its own.
#[derive(Clone, Copy, Debug)]
pub struct Add {
    /// Whether the second operand has the coarser scale. The fields below put that one first.
    swapped: bool,
    zero_points: [i8; 2],
    /// To the common scale from the finer operand's, and from that to the output's. The coarser
    /// operand's is a half, which is exact.
    multipliers: [Multiplier; 2],
    output: Output,
}

impl Add {
    /// The specification's extra precision in the common scale.
    const GAIN: u32 = 20;
    /// The bits that are still free in an operand after that.
    const SPARE: u32 = 2;

    /// `range` is the least and the greatest byte of the result.
    pub const fn new(
        [a, b]: [Quantization; 2],
        result: Quantization,
        range: [i8; 2],
    ) -> Result<Self> {
        let swapped = b.scale > a.scale;
        let (coarse, fine) = if swapped { (b, a) } else { (a, b) };
        let common = 2.0 * coarse.scale as f64;
        let last = common / ((1 << Self::GAIN) as f64 * result.scale as f64);
        Ok(Self {
            swapped,
            zero_points: [coarse.zero_point, fine.zero_point],
            multipliers: [
                tri!(Multiplier::of(fine.scale as f64 / common)),
                tri!(Multiplier::of(last)),
            ],
            output: Output { zero_point: result.zero_point, range },
        })
    }

    /// Adds slices of one length.
    pub fn run(&self, backend: Backend, a: &[i8], b: &[i8], output: &mut [i8]) -> Result<()> {
        same_lengths(a, b, output)?;
        let (operands, [fine, last]) =
            (if self.swapped { [b, a] } else { [a, b] }, self.multipliers);
        let in_lanes = (fine.in_lanes(Twice, Self::SPARE as i32), last.in_lanes(Twice, 0));
        let done = match (Set::of(backend.require()?), in_lanes) {
            (Some(set), (Some(fine), Some(last))) => dispatch_integers!(backend, set, simd => {
                match self.output.is_signed() {
                    true => self.run_vectors::<_, true>(simd, [fine, last], operands, output),
                    false => self.run_vectors::<_, false>(simd, [fine, last], operands, output),
                }
            })?,
            _ => 0,
        };
        for at in done..output.len() {
            let level =
                |side: usize| i32::from(operands[side][at]) - i32::from(self.zero_points[side]);
            let sum = fine
                .apply(level(1) << Self::GAIN, Twice)
                .wrapping_add(level(0) << (Self::GAIN - 1));
            output[at] = self.output.byte(last.apply(sum, Twice));
        }
        Ok(())
    }

    /// Does the whole groups of four vectors, and returns their bytes.
    fn run_vectors<I: Integers, const SIGNED: bool>(
        self,
        simd: I,
        [fine, last]: [Rescale<i32>; 2],
        operands: [&[i8]; 2],
        output: &mut [i8],
    ) -> usize {
        simd.enter(
            #[inline(always)]
            move || {
                let (fine, last) = (fine.splat(simd), last.splat(simd));
                let whole = output.len() - output.len() % (4 * I::LANES);
                for start in (0..whole).step_by(4 * I::LANES) {
                    let mut sums = [simd.splat(0); 4];
                    for v in 0..4 {
                        let mut levels = [simd.splat(0); 2];
                        for side in 0..2 {
                            // SAFETY: the operands are as long as the output.
                            let bytes = unsafe {
                                simd.load_bytes(operands[side].as_ptr().add(start + v * I::LANES))
                            };
                            levels[side] =
                                simd.add(bytes, simd.splat(-i32::from(self.zero_points[side])));
                        }
                        let halved = simd.shift_left::<{ Add::GAIN - 1 }>(levels[0]);
                        let gained = simd.shift_left::<{ Add::GAIN + Add::SPARE }>(levels[1]);
                        let sum = simd.add(halved, fine.apply::<I, true>(simd, gained));
                        sums[v] = last.apply::<I, SIGNED>(simd, sum);
                    }
                    let Output { zero_point, range } = self.output;
                    // SAFETY: the four vectors lie in the output.
                    unsafe {
                        simd.store_four(sums, zero_point, range, output.as_mut_ptr().add(start))
                    };
                }
                whole
            },
        )
    }
}

/// The product of two tensors, each with a scale of its own.
#[derive(Clone, Copy, Debug)]
pub struct Mul {
    zero_points: [i8; 2],
    multiplier: Multiplier,
    output: Output,
}

impl Mul {
    /// `range` is the least and the greatest byte of the result.
    pub const fn new(
        [a, b]: [Quantization; 2],
        result: Quantization,
        range: [i8; 2],
    ) -> Result<Self> {
        Ok(Self {
            zero_points: [a.zero_point, b.zero_point],
            // The reference works this factor out in `f32`.
            multiplier: tri!(Multiplier::of((a.scale * b.scale / result.scale) as f64)),
            output: Output { zero_point: result.zero_point, range },
        })
    }

    /// Multiplies slices of one length.
    pub fn run(&self, backend: Backend, a: &[i8], b: &[i8], output: &mut [i8]) -> Result<()> {
        same_lengths(a, b, output)?;
        let (Self { multiplier, output: last, .. }, zero) =
            (*self, self.zero_points.map(i32::from));
        dispatch!(backend, _simd => {
            for ((output, &a), &b) in output.iter_mut().zip(a).zip(b) {
                let product = (i32::from(a) - zero[0]) * (i32::from(b) - zero[1]);
                *output = last.byte(multiplier.apply(product, Twice));
            }
        })
    }
}

/// Any function of one byte, such as an activation: the results for 0 to 127, then -128 to -1.
#[derive(Clone, Copy, Debug)]
pub struct Table(pub [i8; 256]);

impl Table {
    /// Tabulates a function.
    pub fn new(mut function: impl FnMut(i8) -> i8) -> Self {
        Self(core::array::from_fn(|byte| function(byte as i8)))
    }

    /// Maps a slice to one of the same length.
    pub fn run(&self, input: &[i8], output: &mut [i8]) -> Result<()> {
        size::same("the output's length", input.len(), output.len())?;
        for (output, &byte) in output.iter_mut().zip(input) {
            *output = self.0[usize::from(byte as u8)];
        }
        Ok(())
    }
}
