//! `bench conv`: one layer from plain buffers to plain buffers. The forward pass is planned and
//! its weights packed beforehand; a gradient includes both, as in a step of training.

use super::inputs::{self, flat};
use super::{Bench, Case, Contender};
use crate::cli::conv::Flags;
use convlane::conv::{self, Algorithm, Convolution, Geometry, Layout, Settings};
use convlane::kernels::conv::{InputGradient, Options, WeightGradient};
use convlane::kernels::geometry::ConvShape;
use convlane::kernels::int8::Rounding;
use convlane::kernels::reference;
use convlane::ndarray::{ArrayD, ArrayViewMutD};
use convlane::{Activation, Backend, Engine, Error, Result};
use std::hint::black_box;

/// `--algorithm all` leaves out one that needs this many times the weights' memory, past 32 MB.
const MOST_PACKED_RATIO: usize = 32;

/// A convolution, or one of its gradients
#[derive(clap::Args)]
pub(super) struct Args {
    /// The batch, such as 1x64x56x56; --sweep tries smaller images too
    #[arg(long, value_name = "NxCxHxW", value_parser = inputs::sides::<4>, default_value = "1x64x56x56")]
    input: [usize; 4],
    /// The weights, such as 64x64x3x3
    #[arg(long, value_name = "OxIxHxW", value_parser = inputs::sides::<4>, default_value = "64x64x3x3")]
    kernel: [usize; 4],
    #[command(flatten)]
    flags: Flags,
    /// One algorithm on each backend; or several joined by commas, or `all`, on one backend
    #[arg(long, value_name = "NAMES", value_parser = algorithms, default_value = "auto")]
    algorithm: Choice,
    /// What to compute
    #[arg(long, value_enum, default_value = "forward")]
    pass: Pass,
    /// Time the quantised layer, on NHWC bytes
    #[arg(long, conflicts_with_all = ["algorithm", "pass", "flip", "activation"])]
    int8: bool,
}

#[derive(Clone)]
enum Choice {
    All,
    Named(Vec<Algorithm>),
}

fn algorithms(text: &str) -> Result<Choice> {
    if text == "all" {
        return Ok(Choice::All);
    }
    text.split(',').map(|name| Ok(name.parse()?)).collect::<Result<_>>().map(Choice::Named)
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Pass {
    Forward,
    InputGradient,
    WeightGradient,
}

impl Args {
    pub(super) fn run(self, bench: &mut Bench<'_>) -> Result<()> {
        let (settings, [batch, channels, rows, cols]) = (self.flags.settings(), self.input);
        let in_layout = |[n, c, h, w]: [usize; 4]| {
            if settings.layout == Layout::Nhwc { [n, h, w, c] } else { [n, c, h, w] }
        };
        let smaller = (1..6).rev().map(|halvings| {
            [batch, channels, rows.div_ceil(1 << halvings), cols.div_ceil(1 << halvings)]
        });
        let fits =
            |input: &[usize; 4], _: &_| settings.geometry(&in_layout(*input), &self.kernel).is_ok();
        let mut sizes = bench.sizes(Some(self.input), smaller, fits)?;
        sizes.dedup();
        for input in sizes {
            let geometry = settings.geometry(&in_layout(input), &self.kernel)?;
            let name = format!("{} * {}", inputs::joined(&input), inputs::joined(&self.kernel));
            if self.int8 {
                let case =
                    Case::new("int8 conv", name, 2.0 * geometry.shape.multiply_adds() as f64);
                super::int8::product(bench, case, geometry.shape, Rounding::Twice)?;
            } else {
                self.compare(
                    bench,
                    name,
                    &Layer::new(geometry, self.kernel, settings, self.pass)?,
                )?;
            }
        }
        Ok(())
    }

    fn compare(&self, bench: &mut Bench<'_>, name: String, layer: &Layer) -> Result<()> {
        let (engines, shape) = (bench.engines()?, &layer.geometry.shape);
        let best = engines.last().ok_or(Error::invalid("there is no backend"))?;
        let mut contenders = Vec::new();
        match &self.algorithm {
            Choice::Named(names) if names.len() == 1 => {
                for engine in &engines {
                    // The baseline is the naive loops, which are direct and only for NCHW.
                    let is_baseline = engine.backend() == Backend::Loops && engines.len() > 1;
                    if !is_baseline {
                        contenders.push(layer.contender(engine, names[0])?);
                    } else if layer.settings.layout == Layout::Nchw {
                        contenders.push(layer.contender(engine, Algorithm::Direct)?);
                    }
                }
                let Settings { layout, flip, activation, .. } = layer.settings;
                if (self.pass, layout, flip, activation)
                    == (Pass::Forward, Layout::Nchw, false, Activation::Identity)
                {
                    contenders.push(Contender::autovec(
                        #[inline(always)]
                        |output| {
                            shifted_rows(
                                black_box(shape),
                                flat(&layer.input),
                                flat(&layer.weights),
                                output,
                            )
                        },
                    ));
                }
            }
            Choice::Named(names) => {
                for &name in names {
                    contenders.push(layer.contender(best, name)?);
                }
            }
            Choice::All => {
                for name in Algorithm::CONCRETE.into_iter().chain([Algorithm::Auto]) {
                    match layer.check_memory(best, name).and_then(|()| layer.contender(best, name))
                    {
                        Ok(contender) => contenders.push(contender),
                        Err(reason) => eprintln!("{reason}"),
                    }
                }
            }
        }
        let case = Case::new("conv", name, 2.0 * shape.multiply_adds() as f64);
        bench.compare(case.expecting(layer.result_len(), |at| layer.exact(at)), contenders)
    }
}

/// The operands of one pass.
struct Layer {
    geometry: Geometry,
    settings: Settings,
    pass: Pass,
    input: ArrayD<f32>,
    weights: ArrayD<f32>,
    upstream: ArrayD<f32>,
}

impl Layer {
    fn new(geometry: Geometry, kernel: [usize; 4], settings: Settings, pass: Pass) -> Result<Self> {
        inputs::elements(&geometry.output)?;
        let (input, weights) =
            (inputs::random(&geometry.input[..], 1)?, inputs::random(&kernel[..], 2)?);
        let upstream =
            inputs::random(if pass == Pass::Forward { &[0] } else { &geometry.output[..] }, 3)?;
        Ok(Self { geometry, settings, pass, input, weights, upstream })
    }

    fn result_len(&self) -> usize {
        match self.pass {
            Pass::Forward => self.geometry.shape.output_len(),
            Pass::InputGradient => self.input.len(),
            Pass::WeightGradient => self.weights.len(),
        }
    }

    fn check_memory(&self, engine: &Engine, algorithm: Algorithm) -> Result<()> {
        let options = Options { algorithm, ..Options::default() };
        let packed =
            convlane::kernels::conv::Conv::new(engine.backend(), self.geometry.shape, options)?
                .packed_len();
        if algorithm != Algorithm::Auto
            && packed > (MOST_PACKED_RATIO * self.weights.len()).max(8 << 20)
        {
            let megabytes = packed >> 18;
            return Err(Error::Limit(format!(
                "{algorithm} runs only if named: its weights take {megabytes} MB"
            )));
        }
        Ok(())
    }

    fn contender<'a>(&'a self, engine: &'a Engine, algorithm: Algorithm) -> Result<Contender<'a>> {
        let (Self { input, weights, upstream, .. }, shape) = (self, self.geometry.shape);
        let settings = Settings { algorithm, ..self.settings };
        let options =
            Options { algorithm, layout: settings.layout, single_use: true, ..Options::default() };
        let label = |picked: Algorithm| {
            if algorithm == Algorithm::Auto {
                format!("{picked} (auto)")
            } else {
                picked.to_string()
            }
        };
        Ok(match self.pass {
            Pass::Forward => {
                let plan =
                    Convolution::new(engine, input.shape(), weights.view(), None, &settings)?;
                Contender::new(engine, label(plan.algorithm()), move |output| {
                    let output = ArrayViewMutD::from_shape(plan.output_shape(), output);
                    plan.run_into(black_box(input).view(), output.map_err(Error::invalid)?)
                })
            }
            Pass::InputGradient => {
                let picked = InputGradient::new(engine.backend(), shape, options)?.algorithm();
                Contender::new(engine, label(picked), move |output| {
                    conv::input_gradient(
                        engine,
                        input.shape(),
                        weights.view(),
                        upstream.view(),
                        &settings,
                    )
                    .map(|gradient| output.copy_from_slice(flat(&gradient)))
                })
            }
            Pass::WeightGradient => {
                let picked = WeightGradient::new(engine.backend(), shape, options)?.algorithm();
                Contender::new(engine, label(picked), move |output| {
                    conv::weight_gradient(
                        engine,
                        input.view(),
                        weights.shape(),
                        upstream.view(),
                        &settings,
                    )
                    .map(|gradient| output.copy_from_slice(flat(&gradient)))
                })
            }
        })
    }

    /// One element of the result, by the definition and in `f64`.
    fn exact(&self, at: usize) -> f64 {
        let (shape @ ConvShape { rows, cols, .. }, last) =
            (&self.geometry.shape, self.settings.layout == Layout::Nhwc);
        let value = |array: &ArrayD<f32>, [n, c, y, x]: [usize; 4]| {
            f64::from(array[if last { [n, y, x, c] } else { [n, c, y, x] }])
        };
        let place = |dims: &[usize], last: bool| {
            let [a, b, c, d] = [0, 1, 2, 3]
                .map(|axis| at / dims[axis + 1..].iter().product::<usize>() % dims[axis]);
            if last { [a, d, b, c] } else { [a, b, c, d] }
        };
        let flipped = |r: usize, c: usize| {
            if self.settings.flip { [rows.kernel - 1 - r, cols.kernel - 1 - c] } else { [r, c] }
        };
        let weight = |o: usize, i: usize, [r, c]: [usize; 2]| f64::from(self.weights[[o, i, r, c]]);
        let input = |n: usize, o: usize, i: usize, [y, x]: [usize; 2], [r, c]: [usize; 2]| {
            let channel = o / shape.group_outputs() * shape.group_inputs() + i;
            rows.source(y, r)
                .zip(cols.source(x, c))
                .map_or(0.0, |(y, x)| value(&self.input, [n, channel, y, x]))
        };
        let terms = |dims: [usize; 3]| convlane::ndarray::indices(dims).into_iter();
        match self.pass {
            Pass::Forward => {
                let [n, o, y, x] = place(&self.geometry.output, last);
                let terms = terms([shape.group_inputs(), rows.kernel, cols.kernel]);
                let sum = terms
                    .map(|(i, r, c)| input(n, o, i, [y, x], [r, c]) * weight(o, i, flipped(r, c)))
                    .sum();
                reference::activate(self.settings.activation, sum)
            }
            Pass::InputGradient => {
                let [n, channel, y, x] = place(&self.geometry.input, last);
                let (group, i) = (channel / shape.group_inputs(), channel % shape.group_inputs());
                let reader = |axis: &convlane::kernels::geometry::Axis,
                              position: usize,
                              tap: usize| {
                    let start = (position + axis.padding[0]).checked_sub(tap * axis.dilation)?;
                    (start % axis.stride == 0 && start / axis.stride < axis.output())
                        .then(|| start / axis.stride)
                };
                let terms = terms([shape.group_outputs(), rows.kernel, cols.kernel]).filter_map(
                    |(o, r, c)| {
                        let o = group * shape.group_outputs() + o;
                        Some(
                            value(&self.upstream, [n, o, reader(rows, y, r)?, reader(cols, x, c)?])
                                * weight(o, i, flipped(r, c)),
                        )
                    },
                );
                terms.sum()
            }
            Pass::WeightGradient => {
                let [o, i, r, c] = place(self.weights.shape(), false);
                let terms = terms([shape.batch, rows.output(), cols.output()]);
                terms
                    .map(|(n, y, x)| {
                        input(n, o, i, [y, x], flipped(r, c)) * value(&self.upstream, [n, o, y, x])
                    })
                    .sum()
            }
        }
    }
}

/// The order in which the innermost loop adds a shifted row of the input to a row of the output.
#[inline(always)]
fn shifted_rows(shape: &ConvShape, input: &[f32], weights: &[f32], output: &mut [f32]) {
    let (rows, cols, width) = (shape.rows, shape.cols, shape.cols.output());
    for (plane, output) in output.chunks_exact_mut(rows.output() * width).enumerate() {
        let (image, channel) = (plane / shape.out_channels, plane % shape.out_channels);
        let first =
            image * shape.in_channels + channel / shape.group_outputs() * shape.group_inputs();
        output.fill(0.0);
        for (at, &weight) in
            weights[channel * shape.patch_len()..][..shape.patch_len()].iter().enumerate()
        {
            let (source, row, col) = (
                first + at / cols.kernel / rows.kernel,
                at / cols.kernel % rows.kernel,
                at % cols.kernel,
            );
            let (ys, xs) = (rows.outputs_inside(row), cols.outputs_inside(col));
            let Some((top, left)) = rows.source(ys.start, row).zip(cols.source(xs.start, col))
            else {
                continue;
            };
            for (step, y) in ys.enumerate() {
                let line =
                    &input[(source * rows.input + top + step * rows.stride) * cols.input + left..];
                let sums = &mut output[y * width..][xs.clone()];
                if cols.stride == 1 {
                    sums.iter_mut().zip(line).for_each(|(sum, x)| *sum += weight * x);
                } else {
                    sums.iter_mut()
                        .zip(line.iter().step_by(cols.stride))
                        .for_each(|(sum, x)| *sum += weight * x);
                }
            }
        }
    }
}
