//! Convolution and its gradients, by every algorithm and in both layouts.

use crate::oracle::{self, ROUNDOFF};
use crate::{Draw, Expected, Family, Lab, Outcome, Run, Values, ensure, refused};
use alloc::vec;
use alloc::vec::Vec;
use convlane_kernels::conv::{
    self, Algorithm, Conv, InputGradient, Layout, Options, WeightGradient,
};
use convlane_kernels::geometry::{Axis, ConvShape};
use convlane_kernels::{Activation, Error, reference};

pub use Pass::*;
pub use convlane_kernels::conv::{Algorithm::*, Layout::*};

/// What is computed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pass {
    /// The convolution.
    Forward,
    /// The gradient at its input.
    Backward,
    /// The gradients at its weights and bias.
    Weights,
}

/// One pass over one shape.
#[derive(Clone, Debug)]
pub struct Convolve {
    /// The forward convolution.
    pub shape: ConvShape,
    /// What is computed.
    pub pass: Pass,
    /// How.
    pub algorithm: Algorithm,
    /// The layout of inputs and outputs.
    pub layout: Layout,
    /// Whether the kernel is reversed.
    pub flip: bool,
    /// Whether a bias is added.
    pub bias: bool,
    /// Applied after it.
    pub activation: Activation,
    /// Whether the planner counts the cost of packing, which makes it choose other kernels.
    pub single_use: bool,
}

/// An axis with at most `most` outputs, and at most `steps` for its stride and dilation.
pub(crate) fn draw_axis(
    draw: &mut Draw<'_>,
    kernel: usize,
    steps: [usize; 2],
    most: usize,
) -> Axis {
    let (stride, dilation) = (draw.rarely(1..=steps[0]), draw.rarely(1..=steps[1]));
    let span = (kernel - 1) * dilation + 1;
    let padding = match draw.int(0..=2) {
        0 => [0, 0],
        1 => [span / 2; 2],
        _ => [draw.size(0..=span + 17), draw.int(0..=span + 1)],
    };
    let padded = (draw.size(1..=most.max(1)) - 1) * stride + span + draw.int(0..=stride - 1);
    let input = padded.saturating_sub(padding[0] + padding[1]);
    Axis { input, kernel, stride, dilation, padding }
}

impl Convolve {
    pub(crate) fn draw_shape(draw: &mut Draw<'_>, algorithm: Algorithm) -> ConvShape {
        let is_winograd = matches!(algorithm, Winograd | Winograd2 | Winograd4);
        let is_large = draw.large(12);
        let side = |draw: &mut Draw<'_>, most| {
            if is_large { draw.int(most / 3 + 1..=most) } else { draw.size(1..=most) }
        };
        let least = if is_winograd { 2 } else { 1 };
        let [rows, cols] = match draw.int(0..=5) {
            _ if algorithm == Winograd5 => [draw.int(4..=5), draw.int(4..=5)],
            0 => [least, least],
            1 => [least, draw.size(least..=200)],
            2 | 3 => [3, 3],
            _ => [draw.int(least..=7), draw.int(least..=7)],
        };
        let mut work = if is_large { 1_500_000 } else { 60_000 } / (rows * cols);
        let mut spend = |count: usize| {
            work = (work / count.max(1)).max(1);
            (count, work)
        };
        let (groups, inputs, outputs) = match draw.int(0..=4) {
            0 => (draw.size(1..=40), 1, draw.rarely(1..=3)),
            1 => (draw.int(1..=3), draw.int(1..=9), draw.int(1..=20)),
            // Deep layers, whose transformed weights would not stay in the cache.
            2 if is_large && rows * cols <= 9 => (1, draw.int(60..=140), draw.int(60..=140)),
            _ => (
                1,
                side(draw, if rows * cols > 9 { 9 } else { 40 }),
                side(draw, if is_large { 90 } else { 210 }),
            ),
        };
        let (_, work_left) = spend(groups * inputs * outputs);
        let (batch, left) = spend(draw.pick(&[1, 1, 1, 1, 2, 3, 5, 16, 19]).min(work_left));
        let steps = match algorithm {
            Winograd5 => [1, 1],
            _ if is_winograd => [5, 1],
            _ => [5, 4],
        };
        let mut cols = draw_axis(draw, cols, steps, left.min(2500));
        let mut rows = draw_axis(draw, rows, steps, spend(cols.output()).1.min(300));
        if is_large {
            // Most drawn sizes are small; this spends the rest of the work, to cross blocks.
            let factor = (left / (rows.output() * cols.output())).clamp(1, 400);
            let across = draw.pick(&[1, factor.isqrt(), factor]);
            cols.input += (across - 1) * cols.output() * cols.stride;
            rows.input += (factor / across - 1) * rows.output() * rows.stride;
        }
        let mut shape = ConvShape {
            batch,
            in_channels: groups * inputs,
            out_channels: groups * outputs,
            groups,
            rows,
            cols,
        };
        match draw.int(0..=60) {
            58 => shape.batch = 0,
            59 => shape.in_channels = 0,
            60 => shape.out_channels = 0,
            _ => {}
        }
        shape
    }

    fn options(&self) -> Options {
        let Self { layout, algorithm, flip, activation, single_use, .. } = *self;
        Options { layout, algorithm, flip, activation, single_use }
    }

    /// Reorders an NCHW tensor to the case's layout.
    fn arranged<T: Copy>(&self, nchw: &[T], channels: usize) -> Vec<T> {
        if self.layout == Nchw || nchw.is_empty() {
            return nchw.to_vec();
        }
        let plane = nchw.len() / self.shape.batch / channels;
        let source = |at: usize| {
            (at / channels / plane * channels + at % channels) * plane + at / channels % plane
        };
        (0..nchw.len()).map(|at| nchw[source(at)]).collect()
    }

    /// Reverses each kernel if the case says so.
    fn flipped<T: Copy>(&self, weights: &[T]) -> Vec<T> {
        let mut weights = weights.to_vec();
        if self.flip {
            weights
                .chunks_mut(self.shape.rows.kernel * self.shape.cols.kernel)
                .for_each(<[T]>::reverse);
        }
        weights
    }

    /// The convolution or its transpose, in NCHW.
    fn loops(&self, [source, weights, bias]: [&[f64]; 3]) -> Vec<f64> {
        let shape = &self.shape;
        let mut result =
            vec![0.0; if self.pass == Forward { shape.output_len() } else { shape.input_len() }];
        if self.pass == Forward {
            reference::conv::forward(shape, source, weights, None, &mut result);
        } else {
            reference::conv::input_gradient(shape, source, weights, &mut result);
        }
        let plane = result.len().checked_div(shape.batch * bias.len()).unwrap_or(0).max(1);
        for (plane, bias) in result.chunks_mut(plane).zip(bias.iter().cycle()) {
            plane.iter_mut().for_each(|value| *value += bias);
        }
        result
    }

    /// What a transform may add to the error of each output channel, as documented.
    fn transform_errors(
        &self,
        algorithm: Algorithm,
        source: &[f32],
        weights: &[f32],
        channels: usize,
    ) -> Vec<f64> {
        let factor = match algorithm {
            Winograd2 => 4.0,
            Fft => 8.0,
            Winograd4 | Winograd5 => 32.0,
            _ => return vec![0.0; channels],
        };
        let (shape, mut norms) = (&self.shape, vec![0.0; channels]);
        for (at, kernel) in weights.chunks(shape.rows.kernel * shape.cols.kernel).enumerate() {
            let (output, input) = (at / shape.group_inputs(), at % shape.group_inputs());
            let input = output / shape.group_outputs() * shape.group_inputs() + input;
            let norm: f64 =
                kernel.iter().filter(|w| w.is_finite()).map(|&w| f64::from(w.abs())).sum();
            norms[if self.pass == Forward { output } else { input }] += norm;
        }
        let (largest, terms) = (oracle::largest(source), weights.len() / channels.max(1));
        let relative = factor * (8.0 + libm::sqrt(terms as f64)) * ROUNDOFF;
        let error = |norm: f64| {
            relative * largest * norm + f64::from(f32::MIN_POSITIVE) * (1.0 + largest + norm)
        };
        norms.into_iter().map(error).collect()
    }

    fn check_product(&self, lab: &Lab<'_>) -> Outcome {
        let (shape, forward) = (self.shape, self.pass == Forward);
        let (mut lens, mut channels) =
            ([shape.input_len(), shape.output_len()], [shape.in_channels, shape.out_channels]);
        if !forward {
            lens.reverse();
            channels.reverse();
        }
        let (source, mut weights) = (lab.input(lens[0]), lab.input(shape.weights_len()));
        let bias = lab.input(if self.bias { channels[1] } else { 0 });
        if !forward || shape.rows.padding != [0, 0] || shape.cols.padding != [0, 0] {
            // Kernels may skip the padding or multiply by it.
            weights.iter_mut().filter(|w| !w.is_finite()).for_each(|w| *w = 1.0);
        }
        let terms = weights.len() / channels[1].max(1);
        let sums = oracle::sums(terms + 2, [&source, &weights, &bias], |inputs| self.loops(inputs));
        let may_spread = !matches!(self.algorithm, Auto | Direct | Im2col)
            && matches!(lab.values(), Values::Huge | Values::NonFinite);
        let expected = |algorithm| {
            let errors = self.transform_errors(algorithm, &source, &weights, channels[1]);
            let plane = lens[1].checked_div(shape.batch * channels[1]).unwrap_or(1);
            let expected =
                sums.iter().enumerate().map(|(at, sum)| match errors[at / plane % channels[1]] {
                    _ if may_spread => Expected::ANY,
                    error => sum.loosen(error).activate(self.activation),
                });
            self.arranged(&expected.collect::<Vec<_>>(), channels[1])
        };
        let (source, weights) =
            (lab.copy(&self.arranged(&source, channels[0])), lab.copy(&self.flipped(&weights)));
        let bias = self.bias.then_some(&*bias);
        macro_rules! run_plan {
            ($plan:ty, $run:ident) => {{
                let plan = <$plan>::new($run.backend, shape, self.options())?;
                let (mut packed, mut result) = (lab.dirty(plan.packed_len()), lab.dirty(lens[1]));
                let mut scratch = lab.dirty(plan.scratch_len($run.workers().count()));
                plan.pack(&weights, &mut packed)?;
                if let Some(short) = scratch.get_mut(1..) {
                    refused(
                        "short scratch",
                        plan.run(&source, &packed, bias, &mut result, short, $run.workers()),
                    )?;
                }
                if let Some(short) = result.get_mut(1..) {
                    refused(
                        "a short result",
                        plan.run(&source, &packed, bias, short, &mut scratch, $run.workers()),
                    )?;
                }
                plan.run(&source, &packed, bias, &mut result, &mut scratch, $run.workers())?;
                (plan.algorithm(), result)
            }};
        }
        lab.on_each_backend(|run| {
            let (algorithm, result) =
                if forward { run_plan!(Conv, run) } else { run_plan!(InputGradient, run) };
            // Each phase of a strided gradient chooses for itself.
            let is_mixed = !forward
                && matches!(self.algorithm, Auto | Winograd)
                && shape.rows.stride * shape.cols.stride > 1;
            run.compare(
                "the result",
                &result,
                &expected(if is_mixed { Winograd4 } else { algorithm }),
            )
        })
    }

    fn check_weights(&self, lab: &Lab<'_>) -> Outcome {
        let shape = self.shape;
        let (input, mut upstream) = (lab.input(shape.input_len()), lab.input(shape.output_len()));
        if input.is_empty() {
            upstream.iter_mut().filter(|dy| !dy.is_finite()).for_each(|dy| *dy = 1.0);
        }
        let plane = shape.rows.output() * shape.cols.output();
        let weights =
            self.flipped(&oracle::sums(shape.batch * plane + 2, [&input, &upstream], |[x, dy]| {
                let mut gradient = vec![0.0; shape.weights_len()];
                reference::conv::weight_gradient(&shape, x, dy, &mut gradient);
                gradient
            }));
        let bias = oracle::sums(shape.batch * plane, [&upstream], |[dy]| {
            let mut gradient = vec![0.0; shape.out_channels];
            dy.iter()
                .enumerate()
                .for_each(|(at, dy)| gradient[at / plane % shape.out_channels] += dy);
            gradient
        });
        let input = lab.copy(&self.arranged(&input, shape.in_channels));
        let upstream = lab.copy(&self.arranged(&upstream, shape.out_channels));
        lab.on_each_backend(|run: &Run<'_>| {
            let plan = WeightGradient::new(run.backend, shape, self.options())?;
            let (mut dw, mut db) = (lab.dirty(weights.len()), lab.dirty(bias.len()));
            let mut scratch = lab.dirty(plan.scratch_len(run.workers().count()));
            if let Some(short) = scratch.get_mut(1..) {
                refused(
                    "short scratch",
                    plan.run(&input, &upstream, &mut dw, short, run.workers()),
                )?;
            }
            plan.run(&input, &upstream, &mut dw, &mut scratch, run.workers())?;
            conv::bias_gradient(run.backend, &shape, self.layout, &upstream, &mut db)?;
            run.compare("dw", &dw, &weights)?;
            run.compare("db", &db, &bias)
        })
    }
}

impl Family for Convolve {
    const CASES: usize = 600;

    fn draw(draw: &mut Draw<'_>) -> Self {
        let pass = draw.pick(&[Forward, Forward, Forward, Backward, Weights]);
        let algorithms = [
            Direct, Auto, Im2col, Direct, Auto, Winograd2, Winograd4, Winograd5, Winograd, Fft,
            Toeplitz,
        ];
        let algorithm =
            draw.pick(&algorithms[..if pass == Weights { 3 } else { algorithms.len() }]);
        Self {
            shape: Self::draw_shape(draw, algorithm),
            pass,
            algorithm,
            layout: draw.pick(&[Nchw, Nhwc]),
            flip: draw.flag(),
            bias: draw.flag(),
            activation: draw.activation(),
            single_use: draw.rarely(0..=1) == 1,
        }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        if self.pass == Weights { self.check_weights(lab) } else { self.check_product(lab) }
    }
}

/// Sizes near the limits of `usize`, which must give an error or a plan that refuses short slices.
#[derive(Clone, Debug)]
pub struct Extreme {
    /// The shape, which may be invalid.
    pub shape: ConvShape,
    /// How to compute it.
    pub algorithm: Algorithm,
    /// The layout of inputs and outputs.
    pub layout: Layout,
}

impl Family for Extreme {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let size = |draw: &mut Draw<'_>, plain: usize| {
            if draw.int(0..=3) == 3 { draw.extreme() } else { plain }
        };
        let axis = |draw: &mut Draw<'_>| Axis {
            input: size(draw, 5),
            kernel: size(draw, 3),
            stride: size(draw, 1),
            dilation: size(draw, 1),
            padding: [size(draw, 0), size(draw, 1)],
        };
        let (rows, cols) = (axis(draw), axis(draw));
        let [batch, in_channels, out_channels, groups] =
            [1, 2, 2, 1].map(|plain| size(draw, plain));
        Self {
            shape: ConvShape { batch, in_channels, out_channels, groups, rows, cols },
            algorithm: draw.pick(&[Auto, Direct, Im2col, Winograd, Fft, Toeplitz]),
            layout: draw.pick(&[Nchw, Nhwc]),
        }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        const ROOM: usize = 1 << 14;
        let Self { shape, algorithm, layout } = *self;
        let options = Options { algorithm, layout, ..Options::default() };
        let values = lab.input_of(Values::Integers, ROOM);
        lab.on_each_backend(|run| {
            let (mut packed, mut result, mut scratch) =
                (lab.copy(&values), lab.dirty(ROOM), lab.dirty(ROOM));
            let workers = run.workers();
            macro_rules! attempt {
                ($plan:ty) => {
                    <$plan>::new(run.backend, shape, options).and_then(|plan| {
                        plan.pack(&values, &mut packed)?;
                        plan.run(&values, &packed, None, &mut result, &mut scratch, workers)
                    })
                };
            }
            let outcomes: [Result<(), Error>; 3] = [
                attempt!(Conv),
                attempt!(InputGradient),
                WeightGradient::new(run.backend, shape, options).and_then(|plan| {
                    plan.run(&values, &values, &mut result, &mut scratch, workers)
                }),
            ];
            let fits = shape.check().is_ok()
                && shape.input_len().max(shape.weights_len()).max(shape.output_len()) <= ROOM;
            ensure(fits || outcomes.iter().all(Result::is_err), "a shape that does not fit was run")
        })
    }
}

#[cfg(test)]
mod tests;
