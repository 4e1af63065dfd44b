//! Convolution as a matrix product: `output = weights * patches`.
//!
//! The matrix of patches has a row for each weight and a column for each output pixel. It is
//! built a block of columns at a time, in cache, and not at all for a 1x1 kernel. The weights are
//! used in PyTorch's order.

use super::Layout;
use super::blocks::{Block, Blocks, even_piece, spread};
use super::job::{Job, Needs, Problem, count};
use super::view::{Images, View, for_each_run};
use super::window::Window;
use crate::gemm::{Bias, Epilogue, Gemm, Matrix, MatrixMut};
use crate::simd::Simd;
use crate::workers::Team;
use crate::{Result, Serial, size};
use core::ops::Range;

/// The blocks of the matrix of patches.
#[derive(Clone, Copy, Debug)]
pub(super) struct Patches {
    pub blocks: Blocks,
    /// `None` when the input is the matrix.
    window: Option<Window>,
    /// The output channels of a group that one product computes.
    piece: usize,
}

/// A matrix of channels by the pixels of a block, which follow each other.
pub(super) fn channels_by_pixels(view: View) -> [isize; 2] {
    [view.strides[0] as isize, view.strides[2] as isize]
}

impl Patches {
    pub fn new(problem: &Problem) -> Result<Self> {
        let (shape, target) = (&problem.shape, problem.target());
        let (depth, unit) = (shape.patch_len(), target.registers / 8 * target.lanes);
        let budget = target.l2_bytes / 4 / size_of::<f32>();
        let most = (budget / depth).clamp(2 * unit, 1024).min((1 << 22) / depth).max(1);
        let blocks = Blocks::consecutive(problem.grid(), most, unit).within_images();
        let window = (!problem.is_pointwise()).then(|| Window::unfolded(problem, &blocks));
        // A product's shape decides the order of its sums, so the threads must not decide it.
        let few = blocks.count() * shape.groups < 8;
        let outputs = shape.group_outputs();
        let piece = if few { even_piece(outputs, 192, 6).min(outputs) } else { outputs };
        Ok(Self { blocks, window: window.transpose()?, piece })
    }

    pub fn len(&self) -> usize {
        self.window.map_or(0, |window| window.len)
    }

    pub fn pieces(&self, problem: &Problem) -> usize {
        problem.shape.group_outputs().div_ceil(self.piece)
    }

    /// The output channels of a piece of a group.
    pub fn channels(&self, problem: &Problem, group: usize, piece: usize) -> Range<usize> {
        let outputs = problem.shape.group_outputs();
        let first = group * outputs;
        first + piece * self.piece..first + outputs.min((piece + 1) * self.piece)
    }

    /// The scratch for a block and for its product, whose `m`, `n` and `k` come from the numbers
    /// of channels and pixels.
    pub fn scratch_len(
        &self,
        problem: &Problem,
        sides: impl Fn(usize, usize) -> [usize; 3],
    ) -> Result<usize> {
        let mut most = 0;
        for block in self.blocks.extremes() {
            for piece in [0, self.pieces(problem) - 1] {
                let [m, n, k] = sides(self.channels(problem, 0, piece).len(), block.cells());
                most = most.max(Gemm::new(problem.backend, m, n, k)?.scratch_len(1));
            }
        }
        size::sum(&[self.len(), most])
    }

    /// The cycles to build every block, once for each piece.
    pub fn cycles(&self, problem: &Problem) -> f32 {
        let build = self.window.map_or(0.0, |window| window.cycles(problem, &self.blocks));
        (build + count([400, self.blocks.count(), problem.shape.groups]))
            * self.pieces(problem) as f32
    }

    /// A group's patches for a block, built in `room` if need be.
    ///
    /// # Safety
    /// `input` must be the problem's, and stay unchanged while the matrix lives.
    pub unsafe fn matrix<'a, S: Simd>(
        &self,
        simd: S,
        (problem, input): (&Problem, Images),
        (block, group): (&Block, usize),
        room: &'a mut [f32],
    ) -> Matrix<'a> {
        let shape = [problem.shape.patch_len(), block.cells()];
        // SAFETY: the block is one of the plan's, so the window or the input holds the matrix.
        unsafe {
            if let Some(window) = &self.window {
                window.fill(simd, (problem, input), group, block, room);
                Matrix::from_raw_parts(room.as_ptr(), shape, [window.run_stride as isize, 1])
            } else {
                let view = input.view(block.image, [group * shape[0], block.row, block.col]);
                Matrix::from_raw_parts(view.start, shape, channels_by_pixels(view))
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Im2col(Patches);

/// Which blocks of the output to compute.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outputs {
    All,
    /// Those where another algorithm left a NaN.
    Spoiled,
}

impl Im2col {
    pub fn plan(problem: &Problem) -> Result<(Self, Needs)> {
        let (shape, lanes, patches) =
            (&problem.shape, problem.target().lanes, Patches::new(problem)?);
        let (outputs, depth) = (shape.group_outputs(), shape.patch_len());
        let per_worker =
            patches.scratch_len(problem, |channels, pixels| [channels, pixels, depth])?;

        let pixels = problem.grid().iter().product::<usize>().div_ceil(patches.blocks.count());
        let vectors = count([shape.groups, patches.blocks.count(), pixels.div_ceil(lanes)]);
        let per_step = 0.55 * outputs as f32 + 1.5;
        let mut cycles =
            patches.cycles(problem) + vectors * (per_step * depth as f32 + count([3, outputs]));
        if problem.layout == Layout::Nhwc {
            cycles = 1.1 * cycles + 0.7 * shape.output_len() as f32;
        }
        Ok((Self(patches), Needs { packed: shape.weights_len(), shared: 0, per_worker, cycles }))
    }

    pub unsafe fn run<S: Simd>(
        &self,
        simd: S,
        job: &Job<'_>,
        outputs: Outputs,
        team: &mut Team<'_>,
    ) {
        let (Self(patches), problem) = (self, job.problem);
        let (groups, pieces) = (problem.shape.groups, patches.pieces(problem));
        spread(team, patches.blocks.count() * groups * pieces, &|item, scratch| {
            let (block, group) =
                (patches.blocks.get(item / pieces / groups), item / pieces % groups);
            let channels = patches.channels(problem, group, item % pieces);
            let output = job.output_of(&block, 0, channels.start);
            let (room, scratch) = scratch.split_at_mut(patches.len());
            // SAFETY: the caller vouches for the job, and each item has outputs of its own.
            unsafe {
                let mut wanted = outputs == Outputs::All;
                if !wanted {
                    for_each_run(output, [channels.len(), block.rows, block.cols], |values| {
                        wanted |= values.iter().fold(false, |any, value| any | value.is_nan());
                    });
                }
                if wanted {
                    let patches = patches.matrix(simd, (problem, job.input), (&block, group), room);
                    let sides = [channels.len(), block.cells()];
                    let output =
                        MatrixMut::from_raw_parts(output.start, sides, channels_by_pixels(output));
                    multiply(job, channels, patches, output, scratch).expect("the plan sized it");
                }
            }
        });
    }
}

fn multiply(
    job: &Job<'_>,
    channels: Range<usize>,
    patches: Matrix<'_>,
    output: MatrixMut<'_>,
    scratch: &mut [f32],
) -> Result<()> {
    let [depth, pixels] = patches.shape();
    let weights = Matrix::new(
        &job.packed[channels.start * depth..channels.end * depth],
        channels.len(),
        depth,
    )?;
    let gemm = Gemm::new(job.problem.backend, channels.len(), pixels, depth)?;
    let bias = job.bias.map_or(Bias::None, |bias| Bias::PerRow(&bias[channels]));
    let epilogue = Epilogue { bias, activation: job.activation, ..Epilogue::default() };
    gemm.run(weights.into(), patches.into(), output, epilogue, scratch, &Serial)
}
