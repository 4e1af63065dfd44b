//! Quantised convolution, which covers depthwise and dense layers.

use super::{Once, Output, Twice, byte, draw_byte, draw_output, rescale};
use crate::families::conv;
use crate::lab::same;
use crate::{Buffer, Draw, Family, Lab, Outcome, refused};
use alloc::vec::Vec;
use convlane_kernels::geometry::{Axis, ConvShape};
use convlane_kernels::int8::{Conv, Multiplier, Rounding, Weights};
use convlane_kernels::reference;

/// A convolution of NHWC bytes.
#[derive(Clone, Debug)]
pub struct Convolve {
    /// Its sizes.
    pub shape: ConvShape,
    /// The input's zero point.
    pub zero_point: i8,
    /// The output's, and its clamp.
    pub output: Output,
    /// How sums are rounded.
    pub rounding: Rounding,
    /// The bits by which the multipliers exceed those that fill the output's range.
    pub gain: i32,
    /// The bits in a bias.
    pub bias_bits: u32,
}

/// A case's inputs, with the exact sums and bytes.
pub(crate) struct Operands<'a> {
    pub input: Buffer<'a, i8>,
    pub weights: Buffer<'a, i8>,
    pub bias: Buffer<'a, i32>,
    pub multipliers: Vec<Multiplier>,
    pub sums: Vec<i32>,
    pub bytes: Vec<i8>,
}

impl Convolve {
    pub(crate) fn operands<'a>(&self, lab: &'a Lab<'_>) -> Operands<'a> {
        let (shape, channels) = (&self.shape, self.shape.out_channels);
        let (input, weights) = (lab.bytes(shape.input_len()), lab.bytes(shape.weights_len()));
        let words = |bytes: Buffer<'_, i8>| -> Vec<i32> {
            bytes.as_chunks::<4>().0.iter().map(|&word| bytemuck::cast(word)).collect()
        };
        let bias =
            words(lab.bytes(4 * channels)).into_iter().map(|word| word >> (32 - self.bias_bits));
        let bias = lab.copy(&Vec::from_iter(bias));
        let sum = |at| {
            reference::int8::conv_sum(shape, &input, self.zero_point, &weights, at)
                .wrapping_add(bias[at % channels])
        };
        let sums: Vec<i32> = (0..shape.output_len()).map(sum).collect();
        let bits = sums.iter().map(|sum| sum.unsigned_abs()).fold(1, u32::max).ilog2() as i32;
        let multipliers = Vec::from_iter(words(lab.bytes(4 * channels)).into_iter().map(|word| {
            // Short mantissas make ties common.
            let mantissa = 1 << 30 | word & if word < 0 { (1 << 30) - 1 } else { 3 << 28 };
            let exponent = (7 - bits).min(-2) - (word & 1) + self.gain;
            Multiplier::new(mantissa, exponent.clamp(-31, 30)).expect("the parts are in range")
        }));
        let level = |(at, &sum): (usize, &i32)| {
            rescale(sum.into(), multipliers[at % channels], self.rounding)
        };
        let bytes =
            sums.iter().enumerate().map(level).map(|level| byte(level, self.output)).collect();
        Operands { input, weights, bias, multipliers, sums, bytes }
    }
}

impl Family for Convolve {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let mut shape = conv::Convolve::draw_shape(draw, conv::Direct);
        if shape.groups > 1 && shape.group_inputs() == 1 && draw.flag() {
            // Wide depthwise layers, on so few pixels that they cost no more.
            let groups = draw.size(2..=150);
            let narrow = |axis: Axis| Axis { input: axis.input.min(axis.span() + 9), ..axis };
            let (rows, cols) = (narrow(shape.rows), narrow(shape.cols));
            if rows.kernel * cols.kernel * rows.output() * cols.output() < 4000 {
                shape = ConvShape {
                    batch: 1,
                    in_channels: groups,
                    out_channels: groups,
                    groups,
                    rows,
                    cols,
                };
            }
        }
        Self {
            shape,
            zero_point: draw_byte(draw),
            output: draw_output(draw),
            rounding: draw.pick(&[Twice, Once]),
            gain: draw.pick(&[0, 0, 0, 0, 1, 2, 3, 8, 40, -40]),
            bias_bits: draw.pick(&[1, 4, 12, 16, 32]),
        }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let Operands { input, weights, bias, multipliers, sums, bytes } = self.operands(lab);
        let weights = Weights {
            values: &weights,
            bias: Some(&bias),
            multipliers: &multipliers,
            input_zero_point: self.zero_point,
        };
        lab.on_each_backend(|run| {
            let plan = Conv::new(run.backend, self.shape, self.rounding, self.output)?;
            let (mut packed, mut output) = (lab.dirty(plan.packed_len()), lab.dirty(bytes.len()));
            let mut scratch = lab.dirty(plan.scratch_len(run.workers().count()));
            refused("short packed weights", plan.pack(weights, &mut packed[1..]))?;
            plan.pack(weights, &mut packed)?;
            if let Some(short) = scratch.get_mut(1..) {
                refused(
                    "short scratch",
                    plan.run(&input, &packed, &mut output, short, run.workers()),
                )?;
            }
            if let Some(short) = output.get_mut(1..) {
                refused(
                    "a short output",
                    plan.run(&input, &packed, short, &mut scratch, run.workers()),
                )?;
            }
            plan.run(&input, &packed, &mut output, &mut scratch, run.workers())?;
            same("output", &output, &bytes)?;
            let mut found = lab.dirty(sums.len());
            plan.sums(&input, &packed, &mut found, &mut scratch, run.workers())?;
            same("sums", &found, &sums)
        })
    }
}

/// Sizes that may overflow, which must give an error or a plan that refuses short slices.
#[derive(Clone, Debug)]
pub struct Extreme {
    /// They need not make sense.
    pub shape: ConvShape,
}

impl Family for Extreme {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let [rows, cols] = [(); 2].map(|()| {
            let [input, kernel, stride, dilation, before, after] = [(); 6].map(|()| draw.extreme());
            Axis {
                input,
                kernel: kernel.max(1),
                stride: stride.max(1),
                dilation: dilation.max(1),
                padding: [before, after],
            }
        });
        let [batch, in_channels, out_channels] = [(); 3].map(|()| draw.extreme());
        let groups = draw.pick(&[1, in_channels]);
        Self { shape: ConvShape { batch, in_channels, out_channels, groups, rows, cols } }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let output = Output { zero_point: 0, range: [i8::MIN, i8::MAX] };
        lab.on_each_backend(|run| {
            let Ok(plan) = Conv::new(run.backend, self.shape, Twice, output) else { return Ok(()) };
            let lens = [
                self.shape.input_len(),
                plan.packed_len(),
                self.shape.output_len(),
                plan.scratch_len(1),
            ];
            let [input, packed, output, scratch] = lens.map(|len| len.min(2000));
            let (input, packed) = (lab.bytes(input), lab.dirty(packed));
            let done = plan.run(
                &input,
                &packed,
                &mut lab.dirty(output),
                &mut lab.dirty(scratch),
                &convlane_kernels::Serial,
            );
            if lens.iter().any(|&len| len > 2000) {
                refused("a short slice", done)
            } else {
                Ok(done?)
            }
        })
    }
}
