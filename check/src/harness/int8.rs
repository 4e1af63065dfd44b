//! A quantised convolution of NHWC bytes, to the TFLite specification. With a 1x1 kernel on one
//! pixel it is a dense layer, or a matrix product with a row for each of the batch.

use super::{Conv, ConvSupport, Operation, name_of, search_within};
use crate::families::int8::{Convolve, Operands};
use crate::{Case, Failure, Lab, Outcome, Search, lab};
use convlane_kernels::geometry::ConvShape;
use convlane_kernels::int8::{Multiplier, Output, Rounding};
use std::{boxed::Box, format};

/// The arguments of a quantised convolution.
#[derive(Debug)]
pub struct Int8Call<'a> {
    /// The sizes.
    pub shape: ConvShape,
    /// The images.
    pub input: &'a [i8],
    /// The byte that means 0 in them, and so in their padding.
    pub input_zero_point: i8,
    /// `[out_channels][rows.kernel][cols.kernel][in_channels / groups]`.
    pub weights: &'a [i8],
    /// One for each output channel.
    pub bias: &'a [i32],
    /// One for each output channel, below 1.
    pub multipliers: &'a [Multiplier],
    /// How a sum times its multiplier is rounded.
    pub rounding: Rounding,
    /// The output's zero point and range.
    pub clamp: Output,
    /// The result.
    pub output: &'a mut [i8],
}

/// What a quantised kernel promises, and how long to test it. Its bytes must be exact.
pub struct Int8Harness {
    /// Its sizes. It always has a bias and NHWC tensors, whatever this says of them.
    pub support: ConvSupport,
    /// The default is that of a convolution, [`Rounding::Twice`].
    pub rounding: Rounding,
    /// The seed and the number of cases.
    pub search: Search,
}

impl Int8Harness {
    /// A harness for the shapes in `support`.
    pub fn new(support: ConvSupport) -> Self {
        Self {
            support,
            rounding: Rounding::Twice,
            search: Search { cases: 500, ..Search::default() },
        }
    }

    /// The nearest case that the kernel supports.
    pub fn fit(&self, case: &Case<Convolve>) -> Case<Convolve> {
        let Convolve { shape: sizes, gain, bias_bits, .. } = case.shape;
        let shape = Conv { sizes, bias: true, channels_last: true }.fit(&self.support).sizes;
        // The specification leaves open what happens when a sum overflows.
        let (rounding, gain, bias_bits) = (self.rounding, gain.min(2), bias_bits.min(16));
        Case {
            shape: Convolve { shape, rounding, gain, bias_bits, ..case.shape },
            setup: case.setup,
        }
    }

    /// Checks `kernel` on the supported case nearest to `case`, in this process: for fuzz targets.
    pub fn check(&self, case: &Case<Convolve>, kernel: impl FnMut(Int8Call<'_>)) -> Outcome {
        self.fit(case).check_int8_kernel(kernel)
    }

    /// Checks `kernel` on many cases. It gives their number, or the smallest that fails.
    pub fn run<K: Fn(Int8Call<'_>)>(&self, kernel: K) -> Result<usize, Box<Failure<Convolve>>> {
        let call = format!("case.check_int8_kernel({})", name_of::<K>());
        search_within(&self.search, &call, |case| self.fit(case), |case| self.check(case, &kernel))
    }
}

impl Case<Convolve> {
    /// Checks `kernel` on exactly this case, in this process.
    pub fn check_int8_kernel(&self, mut kernel: impl FnMut(Int8Call<'_>)) -> Outcome {
        Lab::with(self.setup, &[], |lab| {
            let Convolve { shape, zero_point: input_zero_point, output: clamp, rounding, .. } =
                self.shape;
            let Operands { input, weights, bias, multipliers, bytes, .. } =
                &self.shape.operands(lab);
            let output = &mut *lab.dirty(bytes.len());
            kernel(Int8Call {
                shape,
                input,
                input_zero_point,
                weights,
                bias,
                multipliers,
                rounding,
                clamp,
                output,
            });
            lab::same("output", output, bytes)
        })
    }
}
