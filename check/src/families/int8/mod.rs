//! The quantised kernels, whose every byte must be that of the specification's steps.

mod conv;
mod others;
#[cfg(test)]
mod tests;

pub use conv::{Convolve, Extreme};
pub use convlane_kernels::int8::{Output, Quantization, Rounding::*};
pub use convlane_kernels::layers::PoolKind::*;
pub use others::{Binary, Pooled, Shares};

#[cfg(feature = "std")]
pub(crate) use conv::Operands;

use crate::Draw;
use convlane_kernels::int8::{Multiplier, Rounding};

/// The nearest whole number, with ties away from zero.
fn divide(numerator: i128, denominator: i128) -> i128 {
    numerator.signum() * ((2 * numerator.abs() + denominator) / (2 * denominator))
}

/// A value times a multiplier, step by step and in numbers too wide to overflow.
fn rescale(value: i128, multiplier: Multiplier, rounding: Rounding) -> i128 {
    let (mantissa, exponent) = multiplier.parts();
    let (product, divisor) =
        ((value * i128::from(mantissa)) << exponent.max(0), 1 << (-exponent).max(0));
    match rounding {
        Once => divide(product, divisor << 31),
        Twice => divide((product + (1 << 30)).div_euclid(1 << 31), divisor),
    }
}

fn byte(level: i128, Output { zero_point, range: [low, high] }: Output) -> i8 {
    (level + i128::from(zero_point)).max(low.into()).min(high.into()) as i8
}

/// It shrinks to 0.
fn draw_byte(draw: &mut Draw<'_>) -> i8 {
    draw.int(0..=255) as i8
}

/// No clamp, a ReLU's, or any.
fn draw_output(draw: &mut Draw<'_>) -> Output {
    let [zero_point, low, high] = [(); 3].map(|()| draw_byte(draw));
    let ranges = [
        [i8::MIN, i8::MAX],
        [i8::MIN, i8::MAX],
        [zero_point, i8::MAX],
        [low.min(high), low.max(high)],
    ];
    Output { zero_point, range: draw.pick(&ranges) }
}

/// Half the scales are powers of two, which make ties common.
fn draw_quantization(draw: &mut Draw<'_>) -> Quantization {
    let fraction = if draw.flag() { 1.0 + draw.int(0..=999) as f32 / 1000.0 } else { 1.0 };
    let exponent = draw.int(0..=4) + draw.rarely(0..=30) * draw.rarely(0..=1);
    Quantization { scale: libm::ldexpf(fraction, -(exponent as i32)), zero_point: draw_byte(draw) }
}
