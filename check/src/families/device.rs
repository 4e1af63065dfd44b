//! The kernels for microcontrollers, and the graph operators that need no plan.

use super::conv::{self, draw_axis};
pub use super::int8::{Convolve, Once, Output, Twice};
use crate::lab::{compare, same};
use crate::oracle::{self, gamma};
use crate::{Draw, Expected, Family, Lab, Outcome, Values, refused};
use alloc::{vec, vec::Vec};
pub use convlane_kernels::device::Options;
use convlane_kernels::device::{Conv, FloatConv};
use convlane_kernels::geometry::{Axis, ConvShape};
use convlane_kernels::int8::Weights;
use convlane_kernels::layers::PoolKind::{Average, Max};
use convlane_kernels::{Activation, reference, tensor};

fn draw_options(draw: &mut Draw<'_>, shape: &ConvShape) -> Options {
    let is_pooled = draw.flag();
    let pool = [shape.rows, shape.cols]
        .map(|axis| if is_pooled { draw.int(1..=axis.output().min(3)) } else { 1 });
    Options { pool, lean: draw.rarely(0..=1) == 1 }
}

/// The outputs of an NHWC convolution under each pooled output.
fn windows(
    shape: &ConvShape,
    [tall, wide]: [usize; 2],
) -> impl Iterator<Item = impl Iterator<Item = usize> + Clone> {
    let (rows, cols, channels) = (shape.rows.output(), shape.cols.output(), shape.out_channels);
    let (down, across) = (rows / tall, cols / wide);
    (0..shape.batch * down * across * channels).map(move |at| {
        let (line, col) = (at / channels / across, at / channels % across);
        let top = line / down * rows + line % down * tall;
        (0..tall * wide).map(move |tap| {
            ((top + tap / wide) * cols + col * wide + tap % wide) * channels + at % channels
        })
    })
}

fn has_no_products(shape: &ConvShape) -> bool {
    shape.batch == 0 || shape.weights_len() == 0
}

/// A quantised convolution, and the max-pool after it.
#[derive(Clone, Debug)]
pub struct Quantized {
    /// The convolution.
    pub conv: Convolve,
    /// The pool and the tile.
    pub options: Options,
}

impl Family for Quantized {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let conv = Convolve::draw(draw);
        Self { options: draw_options(draw, &conv.shape), conv }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let Convolve { shape, rounding, output, zero_point, .. } = self.conv;
        let plan = Conv::new(shape, self.options, rounding, output);
        if has_no_products(&shape) {
            return refused("a shape without products", plan);
        }
        let (plan, case) = (plan?, self.conv.operands(lab));
        let (mut packed, mut scratch) =
            (lab.dirty(plan.packed_len()), lab.dirty(plan.scratch_len()));
        let (bias, multipliers) = (Some(&*case.bias), &case.multipliers);
        plan.pack(
            Weights { values: &case.weights, bias, multipliers, input_zero_point: zero_point },
            &mut packed,
        )?;
        let mut found = lab.dirty(plan.output_len());
        refused("short scratch", plan.run(&case.input, &packed, &mut found, &mut scratch[1..]))?;
        refused("short weights", plan.run(&case.input, &packed[1..], &mut found, &mut scratch))?;
        refused("a short output", plan.run(&case.input, &packed, &mut found[1..], &mut scratch))?;
        plan.run(&case.input, &packed, &mut found, &mut scratch)?;
        let largest = windows(&shape, self.options.pool)
            .filter_map(|window| window.map(|at| case.bytes[at]).max());
        same("output", &found, &Vec::from_iter(largest))
    }
}

/// A convolution of plain numbers, and the max-pool after it.
#[derive(Clone, Debug)]
pub struct Float {
    /// Its sizes.
    pub shape: ConvShape,
    /// The pool and the tile.
    pub options: Options,
    /// A ReLU or none.
    pub activation: Activation,
}

/// Moves the last axis of each `[plane][channels]` block to the front.
fn channels_first<T: Copy>(values: &[T], plane: usize, channels: usize) -> Vec<T> {
    let source =
        |at: usize| (at / plane / channels * plane + at % plane) * channels + at / plane % channels;
    (0..values.len()).map(|at| values[source(at)]).collect()
}

/// What the largest of some outputs must be, if a NaN wins.
fn largest(window: impl Iterator<Item = Expected>) -> Expected {
    window.fold(Expected::exactly(f64::NEG_INFINITY), |a, b| {
        Expected::within(
            if a.value.is_nan() || a.value > b.value { a.value } else { b.value },
            a.bound.max(b.bound),
        )
    })
}

impl Family for Float {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let shape = conv::Convolve::draw_shape(draw, conv::Direct);
        let activation = draw.pick(&[Activation::Identity, Activation::Relu, Activation::Relu6]);
        Self { shape, options: draw_options(draw, &shape), activation }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let Self { shape, options, activation } = *self;
        refused("a sigmoid", FloatConv::new(shape, options, Activation::Sigmoid))?;
        let plan = FloatConv::new(shape, options, activation);
        if has_no_products(&shape) {
            return refused("a shape without products", plan);
        }
        let (plan, input, bias) =
            (plan?, lab.input(shape.input_len()), lab.input(shape.out_channels));
        let mut weights = lab.input(shape.weights_len());
        // The loops skip the padding, and the kernel multiplies by it.
        weights.iter_mut().filter(|weight| !weight.is_finite()).for_each(|weight| *weight = 1.0);
        let ConvShape { rows, cols, .. } = shape;
        let planes = channels_first(&input, rows.input * cols.input, shape.in_channels);
        let kernels = channels_first(&weights, rows.kernel * cols.kernel, shape.group_inputs());
        let sums = oracle::sums(
            shape.patch_len() + 2,
            [&planes, &kernels, &bias],
            |[input, weights, bias]| {
                let mut output = vec![0.0; shape.output_len()];
                reference::conv::forward(&shape, input, weights, Some(bias), &mut output);
                channels_first(&output, shape.out_channels, rows.output() * cols.output())
            },
        );
        let expected = windows(&shape, options.pool)
            .map(|window| largest(window.map(|at| sums[at])).activate(activation));

        let (mut packed, mut scratch) =
            (lab.dirty(plan.packed_len()), lab.dirty(plan.scratch_len()));
        let mut found = lab.dirty(plan.output_len());
        plan.pack(&weights, Some(&bias), &mut packed)?;
        refused("short scratch", plan.run(&input, &packed, &mut found, &mut scratch[1..]))?;
        plan.run(&input, &packed, &mut found, &mut scratch)?;
        compare("output", &found, &Vec::from_iter(expected))
    }
}

/// Each operator of [`tensor`] on one image.
#[derive(Clone, Debug)]
pub struct Operators {
    /// The image's channels.
    pub channels: usize,
    /// Its rows and columns, with a pool's window.
    pub axes: [Axis; 2],
}

impl Family for Operators {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let axes = [(); 2].map(|()| {
            let kernel = draw.int(1..=3);
            let axis = draw_axis(draw, kernel, [3, 2], 5);
            Axis { input: axis.input.max(1), ..axis }
        });
        Self { channels: draw.int(1..=20), axes }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let Self { channels, axes: axes @ [rows, cols] } = *self;
        let (plane, len) = (rows.input * cols.input, rows.input * cols.input * channels);
        let [a, b] = [(); 2].map(|()| lab.input_of(Values::Uniform, len));
        let (x, y, mut found) = (oracle::widen(&a), oracle::widen(&b), lab.dirty(len));
        let each = |of: &dyn Fn(usize) -> Expected, len| Vec::from_iter((0..len).map(of));
        let mean = |terms: &[f64]| {
            Expected::within(
                terms.iter().sum::<f64>() / terms.len().max(1) as f64,
                gamma(terms.len() + 1),
            )
        };

        tensor::add(&a, &b, &mut found)?;
        compare("sum", &found, &each(&|at| Expected::rounded(x[at] + y[at], 1), len))?;
        tensor::mul(&a, &b, &mut found)?;
        compare("product", &found, &each(&|at| Expected::rounded(x[at] * y[at], 1), len))?;
        tensor::softmax(channels, 2.0, &a, &mut found)?;
        let total = |at: usize| {
            x[at - at % channels..][..channels].iter().map(|x| libm::exp(2.0 * x)).sum::<f64>()
        };
        compare(
            "softmax",
            &found,
            &each(&|at| Expected::rounded(libm::exp(2.0 * x[at]) / total(at), channels + 12), len),
        )?;
        let transpose = [[channels, 1, plane], [plane, channels, 1]];
        refused("a short target", tensor::copy(&transpose, &a, &mut found[1..]))?;
        refused(
            "a stride that overflows",
            tensor::copy(&[[3, usize::MAX / 2 + 1, 0]], &a, &mut found),
        )?;
        tensor::copy(&transpose, &a, &mut found)?;
        same("transpose", &found, &channels_first(&a, plane, channels))?;
        let (planes, mut means) = (channels_first(&x, plane, channels), lab.dirty(channels));
        tensor::mean([1, plane, channels], &a, &mut means)?;
        compare("mean", &means, &Vec::from_iter(planes.chunks(plane).map(mean)))?;

        let window = |at: usize| -> Vec<f64> {
            let (row, col) = (at / channels / cols.output(), at / channels % cols.output());
            let source = |tap| {
                Some(
                    rows.source(row, tap / cols.kernel)? * cols.input
                        + cols.source(col, tap % cols.kernel)?,
                )
            };
            (0..rows.kernel * cols.kernel)
                .filter_map(source)
                .map(|pixel| x[pixel * channels + at % channels])
                .collect()
        };
        let mut pooled = lab.dirty(rows.output() * cols.output() * channels);
        tensor::pool(Average, [1, channels], axes, &a, &mut pooled)?;
        compare("average", &pooled, &each(&|at| mean(&window(at)), pooled.len()))?;
        tensor::pool(Max, [1, channels], axes, &a, &mut pooled)?;
        compare(
            "maximum",
            &pooled,
            &each(&|at| largest(window(at).into_iter().map(Expected::exactly)), pooled.len()),
        )
    }
}
