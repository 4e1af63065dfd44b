//! A copy of the inputs behind a block of outputs, with padding filled in and strides removed.
//!
//! ```text
//! planar        [channel][row run][column run][image][row][column]
//! interleaved   [row run][column run][image][row][column][channel]
//! ```
//!
//! In either, the input for an output and a weight is at the sum of an offset for the output and
//! an offset for the weight, so kernels have no edge cases.

use super::blocks::{Block, Blocks};
use super::job::{Problem, count};
use super::runs::{Runs, gather};
use super::view::{Images, View};
use super::{Algorithm, Layout};
use crate::simd::Simd;
use crate::workers::LINE;
use crate::{Result, size};

/// The layout of the copy, for the channels of one group.
#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    pub runs: [Runs; 2],
    /// The columns of a block are rounded up to this, so that kernels read no stale values.
    unit: usize,
    /// The distances between channels, rows and columns.
    pub strides: [usize; 3],
    image_stride: usize,
    pub run_stride: usize,
    pub len: usize,
}

/// An odd number of cache lines, so that things that far apart fall in different cache sets.
fn staggered(len: usize) -> usize {
    if len < 4 * LINE { len } else { (len.div_ceil(LINE) | 1) * LINE }
}

impl Window {
    /// The smallest window for these blocks. `Layout::Nhwc` makes it interleaved.
    pub fn compact(
        problem: &Problem,
        blocks: &Blocks,
        unit: usize,
        layout: Layout,
    ) -> Result<Self> {
        let ([_, rows, cols], shape) = (blocks.sides, &problem.shape);
        let runs = [Runs::smallest(shape.rows, rows), Runs::smallest(shape.cols, cols)];
        let window = Self::new(problem, blocks, runs, unit, layout)?;
        match u32::try_from(window.len) {
            Ok(_) => Ok(window),
            Err(_) => Err(Algorithm::Direct.refuse("the inputs behind a few outputs exceed 16 GB")),
        }
    }

    /// The im2col matrix of a block: a row for each weight, [`run_stride`](Self::run_stride) apart.
    pub fn unfolded(problem: &Problem, blocks: &Blocks) -> Result<Self> {
        let runs = [problem.shape.rows, problem.shape.cols].map(|axis| Runs::new(axis, 1));
        Self::new(problem, blocks, runs, 1, Layout::Nchw)
    }

    /// The largest consecutive blocks, of at most `most` pixels, whose compact window fits well in
    /// the level 2 cache; and that window.
    pub fn fitted(
        problem: &Problem,
        mut most: usize,
        unit: usize,
        layout: Layout,
    ) -> Result<(Blocks, Self)> {
        let budget = problem.target().l2_bytes / 4 / size_of::<f32>();
        loop {
            let blocks = Blocks::consecutive(problem.grid(), most, 4 * problem.target().lanes);
            let window = Self::compact(problem, &blocks, unit, layout);
            if most <= 64 || window.is_ok_and(|window| window.len <= budget) {
                return Ok((blocks, window?));
            }
            most /= 2;
        }
    }

    fn new(
        problem: &Problem,
        blocks: &Blocks,
        runs: [Runs; 2],
        unit: usize,
        layout: Layout,
    ) -> Result<Self> {
        let ([images, rows, cols], channels) = (blocks.sides, problem.shape.group_inputs());
        let rows = size::sum(&[rows, runs[0].margin()])?;
        let cols = size::sum(&[cols.next_multiple_of(unit), runs[1].margin()])?;
        let pixel = match layout {
            Layout::Nchw => 1,
            Layout::Nhwc if channels.is_multiple_of(4 * LINE) => staggered(channels),
            Layout::Nhwc => channels,
        };
        let run_stride = staggered(size::product(&[images, rows, cols, pixel])?);
        let all_runs = size::product(&[runs[0].count(), runs[1].count(), run_stride])?;
        let (channel, len) = match layout {
            Layout::Nchw => (all_runs, size::product(&[channels, all_runs])?),
            Layout::Nhwc => (1, all_runs),
        };
        let strides = [channel, cols * pixel, pixel];
        Ok(Self { runs, unit, strides, image_stride: rows * cols * pixel, run_stride, len })
    }

    pub fn run_count(&self) -> usize {
        self.runs[0].count() * self.runs[1].count()
    }

    /// The offset for the output at an image, row and column of the block.
    #[inline(always)]
    pub fn offset(&self, [image, row, col]: [usize; 3]) -> usize {
        image * self.image_stride + row * self.strides[1] + col * self.strides[2]
    }

    /// Writes the offset for each weight of a patch to the start of `room`. The window must be
    /// compact.
    pub fn weight_offsets<'a>(&self, problem: &Problem, room: &'a mut [f32]) -> &'a [u32] {
        let across = self.runs[1].count();
        weight_offsets(problem, self.strides[0], room, |row, col| {
            let ((row_run, row), (col_run, col)) =
                (self.runs[0].place(row), self.runs[1].place(col));
            (row_run * across + col_run) * self.run_stride + self.offset([0, row, col])
        })
    }

    /// Fills `target` with the inputs of a group behind a block.
    ///
    /// # Safety
    /// `input` must be the problem's, and the block no larger than those that were planned for.
    pub unsafe fn fill<S: Simd>(
        &self,
        simd: S,
        (problem, input): (&Problem, Images),
        group: usize,
        block: &Block,
        target: &mut [f32],
    ) {
        let (target, channels) = (target[..self.len].as_mut_ptr(), problem.shape.group_inputs());
        let [rows, cols] = &self.runs;
        let (width, across) =
            (block.cols.next_multiple_of(self.unit) + cols.margin(), cols.count());
        for row_run in 0..rows.count() {
            let rows = rows.span(row_run, block.row, block.rows + rows.margin());
            for col_run in 0..across {
                let cols = cols.span(col_run, block.col, width);
                for image in 0..block.images {
                    let source = input.view(block.image + image, [group * channels, 0, 0]);
                    let at =
                        (row_run * across + col_run) * self.run_stride + image * self.image_stride;
                    // SAFETY: the spans are of the input's axes, and fit in the window.
                    unsafe {
                        let target = View::new(target.add(at), self.strides);
                        gather(simd, source, channels, [&rows, &cols], target);
                    }
                }
            }
        }
    }

    /// The cycles to fill the window for every block and group.
    pub fn cycles(&self, problem: &Problem, blocks: &Blocks) -> f32 {
        let (shape, lanes) = (&problem.shape, problem.target().lanes);
        let (rows, cols) = (self.image_stride / self.strides[1], self.strides[1] / self.strides[2]);
        let channels = shape.group_inputs();
        let vectors = |len: usize| len.div_ceil(lanes) as f32;
        let step =
            shape.cols.stride * if problem.layout == Layout::Nhwc { shape.in_channels } else { 1 };
        let per_row = match (self.strides[2], step) {
            (1, 1 | 2 | 4) => channels as f32 * (2.0 + vectors(cols) * (1.5 + 1.5 * step as f32)),
            (1, _) if problem.layout == Layout::Nhwc && channels > 2 => {
                vectors(channels) * vectors(cols) * 7.0 * lanes as f32
            }
            (1, _) => 1.3 * count([channels, cols]),
            _ => cols as f32 * (2.0 + 2.0 * vectors(channels)),
        };
        let planes = count([blocks.count(), blocks.sides[0], shape.groups, self.run_count()]);
        planes * (100.0 + rows as f32 * per_row)
    }
}

/// Writes `channel * channel_stride + tap(row, col)` for each weight of a patch to the start of
/// `room`. They must fit in 32 bits.
pub(super) fn weight_offsets<'a>(
    problem: &Problem,
    channel_stride: usize,
    room: &'a mut [f32],
    tap: impl Fn(usize, usize) -> usize,
) -> &'a [u32] {
    let shape = &problem.shape;
    let (cols, taps) = (shape.cols.kernel, shape.rows.kernel * shape.cols.kernel);
    let offsets: &mut [u32] = bytemuck::cast_slice_mut(&mut room[..shape.patch_len()]);
    for index in 0..taps {
        let first = tap(index / cols, index % cols);
        for (channel, offset) in offsets[index..].iter_mut().step_by(taps).enumerate() {
            *offset = (first + channel * channel_stride) as u32;
        }
    }
    offsets
}
