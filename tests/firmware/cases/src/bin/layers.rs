//! Prints the instructions that some layers take on a Cortex-M4: in int8, and then in `f32`.
#![no_std]
#![no_main]

extern crate alloc;

use alloc::{format, vec, vec::Vec};
use cases::counter::Counter;
use convlane_check::kernels::device::{Conv, FloatConv, Options};
use convlane_check::kernels::geometry::{Axis, ConvShape};
use convlane_check::kernels::int8::{Multiplier, Output, Rounding, Weights};
use convlane_check::kernels::{Activation, Result, firmware::test_pattern};
use core::hint::black_box;

/// Rows, columns, inputs, outputs, groups, the kernel's side and the padding.
const LAYERS: [[usize; 7]; 6] = [
    [28, 28, 1, 6, 1, 5, 2],
    [14, 14, 6, 16, 1, 5, 0],
    [16, 16, 32, 32, 1, 3, 1],
    [25, 5, 64, 64, 1, 1, 0],
    [25, 5, 64, 64, 64, 3, 1],
    [1, 1, 400, 120, 1, 1, 0],
];

fn pattern<T: From<i8>>(len: usize) -> Vec<T> {
    (0..len).map(|at| test_pattern(at).into()).collect()
}

fn int8(shape: ConvShape, counter: &Counter) -> Result<u32> {
    // Without a ReLU, requantising takes its longer path.
    let output = Output { zero_point: 3, range: [i8::MIN, i8::MAX] };
    let plan = black_box(Conv::new(shape, Options::FASTEST, Rounding::Twice, output)?);
    let (values, input) = (&pattern(shape.weights_len()), pattern(shape.input_len()));
    let multipliers = &vec![Multiplier::of(0.0007)?; shape.out_channels];
    let (mut packed, mut scratch) = (vec![0; plan.packed_len()], vec![0.0; plan.scratch_len()]);
    plan.pack(Weights { values, bias: None, multipliers, input_zero_point: -5 }, &mut packed)?;
    let mut output = vec![0; plan.output_len()];
    Ok(counter.count(|| plan.run(&input, &packed, black_box(&mut output), &mut scratch).unwrap()))
}

fn float(shape: ConvShape, counter: &Counter) -> Result<u32> {
    let plan = black_box(FloatConv::new(shape, Options::FASTEST, Activation::Relu)?);
    let (mut packed, mut scratch) = (vec![0.0; plan.packed_len()], vec![0.0; plan.scratch_len()]);
    plan.pack(&pattern(shape.weights_len()), None, &mut packed)?;
    let (input, mut output) = (pattern(shape.input_len()), vec![0.0; plan.output_len()]);
    Ok(counter.count(|| plan.run(&input, &packed, black_box(&mut output), &mut scratch).unwrap()))
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let counter = Counter::start();
    for [height, width, in_channels, out_channels, groups, side, padding] in LAYERS {
        let [rows, cols] =
            [height, width].map(|input| Axis { padding: [padding; 2], ..Axis::new(input, side) });
        let shape = ConvShape { batch: 1, in_channels, out_channels, groups, rows, cols };
        cases::print(&format!(
            "{} {}",
            int8(shape, &counter).unwrap(),
            float(shape, &counter).unwrap()
        ));
    }
    cases::exit(0)
}
