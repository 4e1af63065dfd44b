//! The transpose of a convolution: its input gradient, also known as transposed convolution.
//!
//! Inputs that are a stride apart meet the same taps. So each such *phase* of the result is a
//! convolution at stride 1 with some of the taps, reversed, and any algorithm can compute it:
//!
//! ```text
//! stride 2, 3 taps     dx0 dx2 dx4 ... = dy * (w2, w0)      dx1 dx3 dx5 ... = dy * (w1)
//! ```
//!
//! No zeros are inserted. Phases are planned again when they run, which keeps the plan small.

use super::blocks::spread;
use super::job::{Job, Needs, Problem, fill_with_bias};
use super::method::Planned;
use super::runs::Runs;
use super::view::{Images, copy};
use super::weights::{Taps, Weights};
use super::{Algorithm, Options};
use crate::geometry::{Axis, ConvShape};
use crate::workers::{LINE, Scratch, Team};
use crate::{Backend, Result, Workers, size};

/// One phase along one axis.
#[derive(Clone, Copy)]
struct Phase {
    /// The convolution of the output gradient.
    axis: Axis,
    taps: Taps,
    /// After `skipped` results that fall in the padding, `count` belong at `first`, a stride apart.
    skipped: usize,
    count: usize,
    first: usize,
}

fn phases(axis: Axis) -> impl Iterator<Item = Phase> {
    let (runs, outputs) = (Runs::new(axis, usize::MAX), axis.output());
    (0..runs.count()).filter_map(move |run| {
        let kernel = runs.taps(run).len();
        let (margin, dilation) = ((kernel - 1) * runs.hop, if kernel > 1 { runs.hop } else { 1 });
        let span = runs.span(run, 0, outputs + margin);
        let padding =
            [margin.saturating_sub(span.inside.start), span.inside.end.saturating_sub(outputs)];
        (!span.inside.is_empty()).then(|| Phase {
            axis: Axis { input: outputs, kernel, stride: 1, dilation, padding },
            taps: Taps::descending(run, kernel, runs.period),
            skipped: span.inside.start.saturating_sub(margin),
            count: span.inside.len(),
            first: span.first,
        })
    })
}

/// A plan for the gradient at a convolution's input, given the gradient at its output.
///
/// With a bias and an activation it is a transposed convolution layer. That layer's input is the
/// shape's output, its output is the shape's input, and its weights are the shape's.
#[derive(Clone, Copy, Debug)]
pub struct InputGradient {
    backend: Backend,
    shape: ConvShape,
    options: Options,
    algorithm: Algorithm,
    packed_len: usize,
    /// Room for the results of a phase, in the shared scratch. 0 if they go straight to the caller.
    phase_len: usize,
    /// Whether some inputs are in no window.
    has_gaps: bool,
    scratch: Scratch,
}

impl InputGradient {
    /// Checks the shape of the forward convolution, and picks an algorithm for each phase.
    pub fn new(backend: Backend, shape: ConvShape, options: Options) -> Result<Self> {
        shape.check()?;
        options.algorithm.check(&shape)?;
        let mut total = Needs::default();
        let (algorithm, scratch) = (Algorithm::Direct, total.scratch()?);
        let mut plan = Self {
            backend,
            shape,
            options,
            algorithm,
            packed_len: 0,
            phase_len: 0,
            has_gaps: true,
            scratch,
        };
        let (mut covered, mut most) = (0, -1.0);
        for phase in plan.phases() {
            let ([rows, cols], planned) = phase?;
            let (Needs { packed, shared, per_worker, cycles }, len) =
                (planned.needs, planned.problem.shape.output_len());
            let is_whole = [(rows, shape.rows), (cols, shape.cols)].iter().all(|(phase, axis)| {
                phase.count == axis.input && phase.axis.output() == axis.input
            });
            plan.phase_len =
                plan.phase_len.max(if is_whole { 0 } else { len.next_multiple_of(LINE) });
            plan.packed_len = size::sum(&[plan.packed_len, packed.next_multiple_of(LINE)])?;
            total.shared = total.shared.max(shared);
            total.per_worker = total.per_worker.max(per_worker);
            if cycles > most {
                (most, total.cycles, plan.algorithm) = (cycles, cycles, planned.algorithm());
            }
            covered += rows.count * cols.count;
        }
        total.shared = size::sum(&[plan.phase_len, total.shared])?;
        (plan.has_gaps, plan.scratch) =
            (covered < shape.rows.input * shape.cols.input, total.scratch()?);
        Ok(plan)
    }

    fn phases(&self) -> impl Iterator<Item = Result<([Phase; 2], Planned)>> + use<> {
        let Self { backend, shape, options, .. } = *self;
        let rows = (shape.input_len() > 0 && shape.output_len() > 0).then(|| phases(shape.rows));
        let pairs = rows
            .into_iter()
            .flatten()
            .flat_map(move |rows| phases(shape.cols).map(move |cols| [rows, cols]));
        pairs.filter_map(move |pair @ [rows, cols]| {
            let (in_channels, out_channels) = (shape.out_channels, shape.in_channels);
            let phase =
                ConvShape { in_channels, out_channels, rows: rows.axis, cols: cols.axis, ..shape };
            let plan = || {
                phase.check()?;
                let problem = Problem::simplified(backend, phase, options.layout);
                problem.map(|problem| Ok((pair, Planned::new(problem, &options)?))).transpose()
            };
            plan().transpose()
        })
    }

    /// The shape of the forward convolution.
    pub fn shape(&self) -> &ConvShape {
        &self.shape
    }

    /// The algorithm of the costliest phase.
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// The length of the packed weights.
    pub fn packed_len(&self) -> usize {
        self.packed_len
    }

    /// The length of the scratch that [`run`](Self::run) needs with that many workers.
    pub fn scratch_len(&self, workers: usize) -> usize {
        self.scratch.len(workers)
    }

    /// Packs the forward convolution's weights, as [`Conv::pack`](super::Conv::pack) does.
    pub fn pack(&self, weights: &[f32], packed: &mut [f32]) -> Result<()> {
        let weights = size::take("the weights", weights, self.shape.weights_len())?;
        let mut packed = size::take_mut("the packed weights", packed, self.packed_len)?;
        let weights = Weights::new(weights, &self.shape, self.options.flip).transposed();
        for phase in self.phases() {
            let ([rows, cols], planned) = phase?;
            planned.pack(weights.taps([rows.taps, cols.taps]), packed)?;
            packed = &mut packed[planned.needs.packed.next_multiple_of(LINE)..];
        }
        Ok(())
    }

    /// Computes the gradient at the input. `bias` has one value for each of its channels.
    pub fn run(
        &self,
        output_gradient: &[f32],
        packed: &[f32],
        bias: Option<&[f32]>,
        gradient: &mut [f32],
        scratch: &mut [f32],
        workers: &dyn Workers,
    ) -> Result<()> {
        let (shape, Options { layout, activation, .. }) = (&self.shape, self.options);
        self.backend.require()?;
        let upstream = size::take("the output gradient", output_gradient, shape.output_len())?;
        let mut packed = size::take("the packed weights", packed, self.packed_len)?;
        let bias = bias.map(|bias| size::take("the bias", bias, shape.in_channels)).transpose()?;
        let gradient = size::take_mut("the input gradient", gradient, shape.input_len())?;
        let (shared, mut team) = self.scratch.split(scratch, workers)?;
        let (results, shared) = shared.split_at_mut(self.phase_len);
        let dims = [shape.in_channels, shape.rows.input, shape.cols.input];
        if self.has_gaps {
            fill_with_bias(self.backend, (layout, dims), bias, activation, gradient)?;
        }
        let gradient = gradient.as_mut_ptr();
        let results = if self.phase_len == 0 { gradient } else { results.as_mut_ptr() };
        for phase in self.phases() {
            let (pair, planned @ Planned { problem, needs, .. }) = phase?;
            let input = Images::new(upstream.as_ptr(), problem.layout, problem.input_dims());
            let output = Images::new(results, problem.layout, problem.output_dims());
            let job = Job { problem: &problem, input, output, packed, bias, activation };
            // SAFETY: `new` sized every buffer for these very phases.
            unsafe {
                planned.run(&job, shared, &mut team)?;
                if self.phase_len > 0 {
                    self.deal(pair, results, Images::new(gradient, layout, dims), &mut team)?;
                }
            }
            packed = &packed[needs.packed.next_multiple_of(LINE)..];
        }
        Ok(())
    }

    /// Moves the results of a phase to their places in the gradient.
    unsafe fn deal(
        &self,
        [rows, cols]: [Phase; 2],
        results: *const f32,
        gradient: Images,
        team: &mut Team<'_>,
    ) -> Result<()> {
        let shape = &self.shape;
        let dims = [shape.in_channels, rows.axis.output(), cols.axis.output()];
        let results = Images::new(results, self.options.layout, dims);
        dispatch!(self.backend, simd => spread(team, shape.batch, &|image, _| {
            let from = results.view(image, [0, rows.skipped, cols.skipped]);
            let to = gradient.view(image, [0, rows.first, cols.first]);
            let to = to.every([1, shape.rows.stride, shape.cols.stride]);
            // SAFETY: the phase names these results and these inputs, and each image has its own.
            unsafe { copy(simd, from, to, [dims[0], rows.count, cols.count]) };
        }))
    }
}
