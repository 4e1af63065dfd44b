//! Softmax in fixed point, with the steps and so the roundings of TFLite's reference kernel.
//!
//! `Qn` is an `i32` with `n` bits before the point.

use super::multiplier::saturate;
use super::{Multiplier, Quantization, Rounding::Twice};
use crate::{Result, size};

/// Bits before the point in an exponent, and in the sum of a row's exponentials.
const EXPONENT_BITS: i32 = 5;
const SUM_BITS: i32 = 12;

/// The softmax of each row.
#[derive(Clone, Copy, Debug)]
pub struct Softmax {
    /// The exponential, in `Q0`, of each distance below a row's largest byte.
    exponentials: [i32; 256],
}

impl Softmax {
    /// The scale and zero point of every result.
    pub const OUTPUT: Quantization = Quantization { scale: 1.0 / 256.0, zero_point: i8::MIN };

    /// Plans the softmax of `beta` times the input, whose levels are `scale` apart.
    pub const fn new(scale: f32, beta: f32) -> Result<Self> {
        let factor = beta as f64 * scale as f64 * (1 << (31 - EXPONENT_BITS)) as f64;
        // From here on, only the largest byte has an exponential above 0.
        let limit = ((1 << 30) - 1) as f64;
        let multiplier = tri!(Multiplier::of(if factor > limit { limit } else { factor }));
        let farthest = match multiplier.exponent {
            _ if factor > limit => 0,
            bits @ 1.. => (31 << (31 - EXPONENT_BITS)) >> bits,
            _ => i32::MAX,
        };
        let (mut exponentials, mut distance) = ([0; 256], 0);
        while distance < 256 && distance <= farthest {
            exponentials[distance as usize] = exp_of_negative(multiplier.apply(-distance, Twice));
            distance += 1;
        }
        Ok(Self { exponentials })
    }

    /// `input` and `output` hold the same number of whole rows of `width` bytes.
    pub fn run(&self, width: usize, input: &[i8], output: &mut [i8]) -> Result<()> {
        size::whole_rows(width, input.len(), output.len())?;
        for (row, output) in input.chunks_exact(width).zip(output.chunks_exact_mut(width)) {
            let largest = row.iter().fold(i8::MIN, |largest, &byte| largest.max(byte));
            let exponential = |byte: i8| self.exponentials[usize::from(largest.abs_diff(byte))];
            let sum: i64 = row.iter().map(|&byte| round_off(exponential(byte), SUM_BITS)).sum();
            // The sum is 2^whole_bits * (1 + fraction).
            let whole_bits = sum.ilog2() as i32 - (31 - SUM_BITS);
            let fraction = (sum << (sum.leading_zeros() + 1)) as u64 >> 33;
            let reciprocal = reciprocal_of_one_plus(fraction as i32);
            for (output, &byte) in output.iter_mut().zip(row) {
                let share = round_off(times(reciprocal, exponential(byte)), whole_bits + 31 - 8);
                *output = (share - 128).min(127) as i8;
            }
        }
        Ok(())
    }
}

/// The product of a `Qn` and a `Qm`, as a `Q(n + m)`.
const fn times(a: i32, b: i32) -> i32 {
    saturate((a as i64 * b as i64 + (1 << 30)) >> 31)
}

/// Drops at least one bit, with ties away from zero.
const fn round_off(value: i32, bits: i32) -> i64 {
    if bits > 40 { 0 } else { (value as i64 + (1 << (bits - 1)) - (value < 0) as i64) >> bits }
}

/// The nearest `Qn`.
const fn fixed(value: f64, n: i32) -> i32 {
    (value * (1u32 << (31 - n)) as f64 + 0.5f64.copysign(value)) as i32
}

/// From a `Q5` that is not positive to a `Q0`: a series within the last quarter, times a constant
/// for each bit of the whole quarters.
const fn exp_of_negative(x: i32) -> i32 {
    const QUARTER: i32 = 1 << (29 - EXPONENT_BITS);
    const EXP_OF_MINUS_AN_EIGHTH: f64 = 0.882_496_902_584_595_5;
    if x == 0 {
        return i32::MAX;
    }
    let within = (x & (QUARTER - 1)) - QUARTER;
    // Taylor's series about -1/8, to the fourth power.
    let t = (within << EXPONENT_BITS) + (1 << 28);
    let square = times(t, t);
    let higher = round_off(times(square, square), 2) as i32 + times(square, t);
    let tail = round_off(times(higher, fixed(1.0 / 3.0, 0)) + square, 1) as i32;
    let centre = fixed(EXP_OF_MINUS_AN_EIGHTH, 0);
    let mut result = centre.saturating_add(times(centre, t + tail));
    let (mut quarters, mut factor) = ((within - x) / QUARTER, EXP_OF_MINUS_AN_EIGHTH);
    while quarters > 0 {
        factor *= factor;
        if quarters & 1 == 1 {
            result = times(result, fixed(factor, 0));
        }
        quarters >>= 1;
    }
    result
}

/// `1 / (1 + x)` for a `Q0` from 0 to 1, by three steps of Newton's method in `Q2`.
fn reciprocal_of_one_plus(x: i32) -> i32 {
    let half = ((i64::from(x) + (1 << 31)) >> 1) as i32;
    let mut guess = const { fixed(48.0 / 17.0, 2) } + times(half, const { fixed(-32.0 / 17.0, 2) });
    for _ in 0..3 {
        guess += times(guess, (1 << 29) - times(half, guess)).saturating_mul(4);
    }
    guess.saturating_mul(2)
}
