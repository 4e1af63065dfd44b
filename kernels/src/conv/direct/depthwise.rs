//! Depthwise convolution of NHWC tensors, where they lie, with the channels in the lanes.
//!
//! Weights are packed as `[tap][channel]`. Taps that fall in the padding are skipped.

use crate::conv::Layout;
use crate::conv::blocks::{Block, Blocks, spread};
use crate::conv::job::{Job, Needs, Problem, count};
use crate::conv::stencil::load_inside;
use crate::conv::view::View;
use crate::conv::weights::Weights;
use crate::simd::{Simd, Vector};
use crate::workers::Team;
use core::ops::Range;

/// The outputs in a block.
const OUTPUTS: usize = 1 << 15;

#[derive(Clone, Copy, Debug)]
pub(in crate::conv) struct Depthwise {
    blocks: Blocks,
}

/// Neighbouring pixels of one row that have the same taps inside the input.
struct Strip {
    /// From the first of those taps of the first pixel; its rows and columns are taps.
    input: View,
    weights: View,
    taps: [usize; 2],
    output: *mut f32,
}

impl Depthwise {
    pub fn plan(problem: &Problem) -> Option<(Self, Needs)> {
        let shape = &problem.shape;
        if shape.group_inputs() > 1 || shape.group_outputs() > 1 || problem.layout == Layout::Nchw {
            return None;
        }
        let grid @ [images, rows, cols] = problem.grid();
        let blocks = Blocks::consecutive(grid, (OUTPUTS / shape.groups).max(64), 8).within_images();
        let vectors = count([images, rows, cols, shape.groups.div_ceil(problem.target().lanes)]);
        // Pixels at the sides go one at a time.
        let sides = (shape.cols.padding[0] + shape.cols.padding[1]) / shape.cols.stride + 2;
        let per_tap = 1.0 + 2.0 * sides.min(cols) as f32 / cols as f32;
        let cycles = vectors * (4.0 + per_tap * shape.patch_len() as f32);
        Some((Self { blocks }, Needs { packed: shape.weights_len(), cycles, ..Needs::default() }))
    }

    pub fn pack(problem: &Problem, weights: Weights<'_>, packed: &mut [f32]) {
        let shape = &problem.shape;
        for (tap, line) in packed[..shape.weights_len()].chunks_exact_mut(shape.groups).enumerate()
        {
            let (row, col) = (tap / shape.cols.kernel, tap % shape.cols.kernel);
            for (channel, slot) in line.iter_mut().enumerate() {
                *slot = weights.get([channel, 0, 0, row, col]);
            }
        }
    }

    pub unsafe fn run<S: Simd>(&self, simd: S, job: &Job<'_>, team: &mut Team<'_>) {
        spread(team, self.blocks.count(), &|item, _| {
            let block = self.blocks.get(item);
            // SAFETY: the caller vouches for the job, and each block has outputs of its own.
            unsafe {
                run_block(simd, job, &block);
                job.finish(simd, &block, 0..job.problem.shape.groups);
            }
        });
    }
}

unsafe fn run_block<S: Simd>(simd: S, job: &Job<'_>, block: &Block) {
    let shape = &job.problem.shape;
    let (rows, cols, end) = (shape.rows, shape.cols, block.col + block.cols);
    let interior = cols.outputs_inside(0).start.max(block.col)
        ..cols.outputs_inside(cols.kernel - 1).end.min(end);
    let weights = View::new(job.packed.as_ptr(), [1, cols.kernel * shape.groups, shape.groups]);
    for row in block.row..block.row + block.rows {
        let tap_rows = rows.taps_inside(row);
        let strip = |col: usize, tap_cols: Range<usize>| {
            let top = rows.source(row, tap_rows.start.min(rows.kernel - 1));
            let left = cols.source(col, tap_cols.start.min(cols.kernel - 1));
            let input = job.input.view(block.image, [0, top.unwrap_or(0), left.unwrap_or(0)]);
            Strip {
                input: input.every([1, rows.dilation, cols.dilation]),
                weights: weights.from([0, tap_rows.start, tap_cols.start]),
                taps: [tap_rows.len(), tap_cols.len()],
                output: job.output.view(block.image, [0, row, col]).start,
            }
        };
        let mut col = block.col;
        while col < end {
            let left = if interior.contains(&col) { interior.end - col } else { 0 };
            // SAFETY: the pixels are the block's, and wide strips have all their columns inside.
            col += unsafe {
                match left {
                    8.. => strip(col, 0..cols.kernel).run::<S, 8>(simd, job),
                    4.. => strip(col, 0..cols.kernel).run::<S, 4>(simd, job),
                    _ => strip(col, cols.taps_inside(col)).run::<S, 1>(simd, job),
                }
            };
        }
    }
}

impl Strip {
    /// Computes every channel of `P` pixels, and returns `P`.
    #[inline(always)]
    unsafe fn run<S: Simd, const P: usize>(&self, simd: S, job: &Job<'_>) -> usize {
        let channels = job.problem.shape.groups;
        simd.enter(
            #[inline(always)]
            // SAFETY: the caller vouches for the pixels, and the last vector is masked.
            move || unsafe {
                let whole = channels - channels % S::LANES;
                for channel in (0..whole).step_by(S::LANES) {
                    self.tile::<S, P, true>(simd, job, channel, S::LANES);
                }
                if whole < channels {
                    self.tile::<S, P, false>(simd, job, whole, channels - whole);
                }
            },
        );
        P
    }

    #[inline(always)]
    unsafe fn tile<S: Simd, const P: usize, const WHOLE: bool>(
        &self,
        simd: S,
        job: &Job<'_>,
        channel: usize,
        lanes: usize,
    ) {
        let shape = &job.problem.shape;
        let step = shape.cols.stride.wrapping_mul(shape.groups);
        let mut sums = [simd.zero(); P];
        if let Some(bias) = job.bias {
            sums = [simd.read(&bias[channel..]); P];
        }
        // SAFETY: the taps are inside the input for each pixel, and only `lanes` are touched.
        unsafe {
            macro_rules! load {
                ($source:expr) => {
                    if WHOLE {
                        simd.load($source)
                    } else {
                        load_inside(simd, $source, 0, 0..lanes as isize)
                    }
                };
            }
            for row in 0..self.taps[0] {
                for col in 0..self.taps[1] {
                    let (weight, input) = (
                        load!(self.weights.at([channel, row, col])),
                        self.input.at([channel, row, col]),
                    );
                    for pixel in 0..P {
                        sums[pixel] = load!(input.add(pixel * step)).mul_add(weight, sums[pixel]);
                    }
                }
            }
            let clamp = job.activation.clamp(simd);
            for pixel in 0..P {
                let (value, target) =
                    (clamp.apply(sums[pixel]), self.output.add(pixel * shape.groups + channel));
                if WHOLE { value.store(target) } else { value.store_first(target, lanes) }
            }
        }
    }
}
