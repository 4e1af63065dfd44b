//! Convolution as a product of spectra, tile by tile (overlap-save).
//!
//! With the rows of a tile's [`Window`] laid end to end, a 2-D correlation is a 1-D one whose
//! kernel has gaps. Each channel and run of the window is a *line* with a spectrum of its own, and
//! an output channel is the inverse transform of a sum of products over the lines.
//!
//! ```text
//! packed   | twiddles | room for one kernel | spectra: [output channel][line] |
//! ```

use super::blocks::{Block, Blocks, share, shares_of, spread};
use super::job::{Job, Needs, Problem, count, is_cached};
use super::view::{View, copy};
use super::weights::Weights;
use super::window::Window;
use super::{Algorithm, Layout};
use crate::fft::{Padded, Transform};
use crate::simd::Simd;
use crate::workers::{LINE, Team};
use crate::{Result, size};
use core::ops::Range;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

const MAX_PACKED: usize = 1 << 27;

#[derive(Clone, Copy, Debug)]
pub(super) struct Fft {
    blocks: Blocks,
    window: Window,
    transform: Transform,
    lines: usize,
    /// The values of a line.
    plane: usize,
    /// Where the first output is in a product: past the kernel, on a whole vector.
    delay: usize,
}

/// Sides to try for a tile: the whole axis, then ever smaller even shares, down to about the kernel.
fn sides(outputs: usize, span: usize) -> impl Iterator<Item = usize> {
    let shares = core::iter::successors(Some(1_usize), |&shares| Some(shares + shares.div_ceil(2)));
    let sides = shares.take_while(move |&shares| shares == 1 || outputs / shares >= span.max(4));
    sides.map(move |shares| outputs.div_ceil(shares))
}

impl Fft {
    pub fn plan(problem: &Problem) -> Result<(Self, Needs)> {
        let (shape, grid) = (&problem.shape, problem.grid());
        let spans = [shape.rows, shape.cols].map(|axis| axis.span().div_ceil(axis.stride));
        let tiles = sides(grid[1], spans[0])
            .flat_map(|rows| sides(grid[2], spans[1]).map(move |cols| [1, rows, cols]));
        let plans =
            tiles.filter_map(|sides| Self::with_blocks(problem, Blocks::new(grid, sides)).ok());
        let fitting = plans.filter(|(_, needs)| needs.packed <= MAX_PACKED);
        let cheapest = fitting.min_by(|(_, a), (_, b)| a.cycles.total_cmp(&b.cycles));
        cheapest.ok_or(Algorithm::Fft.refuse("the kernels' spectra would take more than 512 MB"))
    }

    fn with_blocks(problem: &Problem, blocks: Blocks) -> Result<(Self, Needs)> {
        let (shape, target) = (&problem.shape, problem.target());
        let window = Window::compact(problem, &blocks, 1, Layout::Nchw)?;
        let (plane, lines) = (window.offset([1, 0, 0]), shape.group_inputs() * window.run_count());
        let reach = window.offset([0, window.runs[0].margin(), window.runs[1].margin()]);
        let delay = reach.next_multiple_of(LINE);
        let transform = Transform::new(problem.backend, plane + delay - reach)?;
        let plan = Self { blocks, window, transform, lines, plane, delay };

        let (len, outputs) = (transform.len(), shape.group_outputs());
        let spectra = size::product(&[shape.out_channels, lines, len])?;
        let packed = size::sum(&[plan.header_len(), spectra])?;
        let per_worker = size::sum(&[window.len, LINE, size::product(&[lines + 2, len])?])?;
        let cached = is_cached(target, (spectra + per_worker) as f32);
        let per_product = if cached { 3.5 / target.lanes as f32 } else { 0.55 };
        let per_output = 5.0 * len as f32 / target.lanes as f32
            + if problem.layout == Layout::Nhwc { blocks.cells() as f32 } else { 0.0 };
        let per_tile = 0.3 * transform.cost() as f32 * (lines + outputs) as f32
            + outputs as f32 * (per_product * count([lines, len]) + per_output + 150.0);
        let cycles =
            window.cycles(problem, &blocks) + count([shape.groups, blocks.count()]) * per_tile;
        Ok((plan, Needs { packed, shared: 0, per_worker, cycles }))
    }

    fn header_len(&self) -> usize {
        (self.transform.twiddles_len() + self.delay + 1).next_multiple_of(LINE)
    }

    pub fn pack(&self, problem: &Problem, weights: Weights<'_>, packed: &mut [f32]) -> Result<()> {
        let (shape, Self { window, transform, .. }) = (&problem.shape, self);
        let (header, spectra) = packed.split_at_mut(self.header_len());
        let (twiddles, kernel) = header.split_at_mut(transform.twiddles_len());
        transform.fill_twiddles(twiddles);
        let (across, runs) = (window.runs[1].count(), window.run_count());
        let spectra =
            spectra.chunks_exact_mut(transform.len()).take(shape.out_channels * self.lines);
        for (index, spectrum) in spectra.enumerate() {
            let (channel, input, run) =
                (index / self.lines, index % self.lines / runs, index % runs);
            let (group, output) =
                (channel / shape.group_outputs(), channel % shape.group_outputs());
            kernel.fill(0.0);
            for row in window.runs[0].taps(run / across) {
                for col in window.runs[1].taps(run % across) {
                    let shift = window.offset([
                        0,
                        window.runs[0].place(row).1,
                        window.runs[1].place(col).1,
                    ]);
                    kernel[self.delay - shift] = weights.get([group, output, input, row, col]);
                }
            }
            transform.forward(
                twiddles,
                Padded { zeros: 0, values: &kernel[..=self.delay] },
                spectrum,
            )?;
            transform.normalize(spectrum);
        }
        Ok(())
    }

    /// Returns whether every output is finite. One that is not is stored as NaN.
    pub unsafe fn run<S: Simd>(&self, simd: S, job: &Job<'_>, team: &mut Team<'_>) -> bool {
        let (groups, outputs) = (job.problem.shape.groups, job.problem.shape.group_outputs());
        let (items, finite) = (self.blocks.count() * groups, AtomicBool::new(true));
        let shares = shares_of(team, items, outputs);
        spread(team, items * shares, &|index, scratch| {
            let (item, Range { start, end }) =
                (index / shares, share(outputs, shares, index % shares));
            let (block, group) = (self.blocks.get(item / groups), item % groups);
            let channels = group * outputs + start..group * outputs + end;
            // SAFETY: the caller vouches for the job, and each index has outputs of its own.
            let outcome = unsafe { self.run_tile(simd, job, (&block, group), channels, scratch) };
            if !outcome.expect("the plan sized the transforms") {
                finite.store(false, Relaxed);
            }
        });
        finite.into_inner()
    }

    unsafe fn run_tile<S: Simd>(
        &self,
        simd: S,
        job: &Job<'_>,
        (block, group): (&Block, usize),
        channels: Range<usize>,
        scratch: &mut [f32],
    ) -> Result<bool> {
        let (Self { window, transform, .. }, len) = (self, self.transform.len());
        let (twiddles, kernels) =
            (&job.packed[..transform.twiddles_len()], &job.packed[self.header_len()..]);
        let (staged, scratch) = scratch.split_at_mut(window.len.next_multiple_of(LINE));
        let (sum, scratch) = scratch.split_at_mut(len);
        let (values, spectra) = scratch.split_at_mut(len);
        let values = &mut values[..window.offset([0, block.rows - 1, block.cols])];
        let spectra = &mut spectra[..self.lines * len];

        // Every value of a line reaches every output, so a block at the edge is filled in full.
        let full = Block { rows: self.blocks.sides[1], cols: self.blocks.sides[2], ..*block };
        // SAFETY: the block is as large as the plan's.
        unsafe { window.fill(simd, (job.problem, job.input), group, &full, staged) };
        let lines = staged
            .chunks(window.run_stride)
            .map(|line| Padded { zeros: 0, values: &line[..self.plane] });
        if self.lines > 1 || job.problem.shape.group_outputs() > 1 {
            for (spectrum, line) in spectra.chunks_exact_mut(len).zip(lines) {
                transform.forward(twiddles, line, spectrum)?;
            }
        }
        let mut finite = true;
        for channel in channels.clone() {
            let kernels = &kernels[channel * spectra.len()..][..spectra.len()];
            let is_finite = if self.lines == 1 && job.problem.shape.group_outputs() == 1 {
                let line = Padded { zeros: 0, values: &staged[..self.plane] };
                transform.convolve((twiddles, kernels), line, sum, (self.delay, values), None)?
            } else {
                sum.fill(0.0);
                for (spectrum, kernel) in spectra.chunks_exact(len).zip(kernels.chunks_exact(len)) {
                    transform.multiply_add(sum, spectrum, kernel)?;
                }
                transform.inverse(twiddles, sum, self.delay, values)?
            };
            finite &= is_finite;
            add_bias(simd, job, if is_finite { job.bias_of(channel) } else { f32::NAN }, values);
            let from = View::new(values.as_ptr(), window.strides);
            // SAFETY: the values are the block's rows at the window's pitch, and the outputs ours.
            unsafe {
                copy(simd, from, job.output_of(block, 0, channel), [1, block.rows, block.cols])
            };
        }
        // SAFETY: these outputs are the block's.
        unsafe { job.finish(simd, block, channels) };
        Ok(finite)
    }
}

/// Adds a bias and applies the activation's clamp.
fn add_bias<S: Simd>(simd: S, job: &Job<'_>, bias: f32, values: &mut [f32]) {
    if bias != 0.0 || job.activation != job.activation.after_clamp() {
        simd.enter(
            #[inline(always)]
            || {
                let (bias, clamp) = (simd.splat(bias), job.activation.clamp(simd));
                simd.update(
                    values,
                    [],
                    #[inline(always)]
                    |value, []| clamp.apply(value + bias),
                );
            },
        );
    }
}
