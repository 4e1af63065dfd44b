//! Direct convolution with output channels in the lanes, for groups with many of them.

use crate::conv::Layout;
use crate::conv::blocks::{Block, Blocks, share, shares_of, spread};
use crate::conv::job::{Job, Needs, Problem, count, is_cached};
use crate::conv::panel::{Ahead, Panel, Panels};
use crate::conv::view::{View, copy};
use crate::conv::weights::Weights;
use crate::conv::window::{Window, weight_offsets};
use crate::simd::Simd;
use crate::workers::{LINE, Team};
use crate::{Result, size};
use core::ops::Range;

/// The most pixels in a block.
const PIXELS: usize = 384;

#[derive(Clone, Copy, Debug)]
pub(in crate::conv) struct Channels {
    blocks: Blocks,
    /// `None` when the input is read where it lies.
    window: Option<Window>,
    panels: Panels,
}

impl Channels {
    pub fn plan(problem: &Problem) -> Result<(Self, Needs)> {
        let (shape, target) = (&problem.shape, problem.target());
        let (blocks, window) = Window::fitted(problem, PIXELS, 1, problem.layout)?;
        let unpadded = shape.rows.padding == [0, 0] && shape.cols.padding == [0, 0];
        let near = u32::try_from(shape.input_len() / shape.batch).is_ok();
        let window = (problem.layout == Layout::Nchw || !unpadded || !near).then_some(window);
        let panels = Panels::new(shape.group_outputs(), target.lanes, target.registers / 8);
        let plan = Self { blocks, window, panels };

        let pixels = problem.grid().iter().product::<usize>();
        let products = panels.cycles(target, pixels.div_ceil(blocks.count()), shape.patch_len());
        let waiting = if is_cached(target, shape.weights_len() as f32) { 0.0 } else { 0.2 };
        let weights = count([panels.padded, shape.patch_len()]);
        let mut cycles =
            count([shape.groups, blocks.count()]) * (products + waiting * weights + 200.0);
        cycles += window.map_or(0.0, |window| window.cycles(problem, &blocks));
        let mut per_worker = plan.window_len();
        if problem.layout == Layout::Nchw {
            per_worker = size::sum(&[per_worker, blocks.cells() * panels.width])?;
            cycles += 6.0 * count([shape.groups, pixels, panels.padded / target.lanes]);
        }
        let packed = size::product(&[shape.groups, panels.padded, shape.patch_len()])?;
        Ok((plan, Needs { packed, shared: shape.patch_len(), per_worker, cycles }))
    }

    fn window_len(&self) -> usize {
        self.window.map_or(0, |window| window.len.next_multiple_of(LINE))
    }

    /// Where a panel lies among the packed weights.
    fn place(&self, problem: &Problem, group: usize, panel: usize) -> Range<usize> {
        let (channels, width) = self.panels.get(panel);
        let (first, depth) =
            (group * self.panels.padded + channels.start, problem.shape.patch_len());
        first * depth..(first + width) * depth
    }

    pub fn pack(&self, problem: &Problem, weights: Weights<'_>, packed: &mut [f32]) {
        for group in 0..problem.shape.groups {
            for panel in 0..self.panels.count() {
                let (channels, width) = self.panels.get(panel);
                let target = &mut packed[self.place(problem, group, panel)];
                weights.interleave(&problem.shape, group, channels, width, target);
            }
        }
    }

    pub unsafe fn run<S: Simd>(
        &self,
        simd: S,
        job: &Job<'_>,
        shared: &mut [f32],
        team: &mut Team<'_>,
    ) {
        let shape = &job.problem.shape;
        let offsets = match &self.window {
            Some(window) => window.weight_offsets(job.problem, shared),
            None => weight_offsets(job.problem, 1, shared, |row, col| {
                let pixel =
                    row * shape.rows.dilation * shape.cols.input + col * shape.cols.dilation;
                pixel * shape.in_channels
            }),
        };
        let items = self.blocks.count() * shape.groups;
        let shares = shares_of(team, items, self.panels.count());
        spread(team, items * shares, &|index, scratch| {
            let (item, panels) =
                (index / shares, share(self.panels.count(), shares, index % shares));
            let (block, group) = (self.blocks.get(item / shape.groups), item % shape.groups);
            // SAFETY: the caller vouches for the job, and each index has outputs of its own.
            unsafe { self.run_block(simd, job, offsets, (&block, group), panels, scratch) };
        });
    }

    unsafe fn run_block<S: Simd>(
        &self,
        simd: S,
        job: &Job<'_>,
        offsets: &[u32],
        (block, group): (&Block, usize),
        panels: Range<usize>,
        scratch: &mut [f32],
    ) {
        let shape = &job.problem.shape;
        let (staged, sums) = scratch.split_at_mut(self.window_len());
        // Sources and targets are views of images by rows by columns.
        let pixels_of = |view: View, image_len| {
            View::new(view.start, [image_len, view.strides[1], view.strides[2]])
        };
        let sources = if let Some(window) = &self.window {
            // SAFETY: the block is one of the plan's.
            unsafe { window.fill(simd, (job.problem, job.input), group, block, staged) };
            pixels_of(View::new(staged.as_ptr(), window.strides), window.offset([1, 0, 0]))
        } else {
            let (channel, steps) =
                (group * shape.group_inputs(), [1, shape.rows.stride, shape.cols.stride]);
            let image = job.input.view(block.image, [channel, 0, 0]);
            pixels_of(image.every(steps).from([0, block.row, block.col]), job.input.image_len)
        };
        for index in panels {
            let (channels, width) = self.panels.get(index);
            let first = group * shape.group_outputs() + channels.start;
            let channels = first..first + channels.len();
            let weights = &job.packed[self.place(job.problem, group, index)];
            let ahead = match self.window {
                // The first panel meets the input, so it fetches that a little way ahead.
                None if index == 0 && block.cells() > 2 * width => {
                    let len = sources.strides[2].wrapping_mul(block.cells());
                    Ahead { start: sources.at([0, 0, 12]), len: len.min(shape.input_len()) }
                }
                _ => Ahead::after(weights),
            };
            let panel = Panel {
                offsets,
                weights,
                ahead,
                channels: channels.len(),
                bias: job.bias.map_or(&[], |bias| &bias[channels.clone()]),
                activation: job.activation,
                vector_stride: S::LANES,
            };
            let targets = match job.problem.layout {
                Layout::Nhwc => pixels_of(job.output_of(block, 0, first), job.output.image_len),
                Layout::Nchw => {
                    let strides = [block.rows * block.cols * width, block.cols * width, width];
                    View::new(sums[..block.cells() * width].as_mut_ptr(), strides)
                }
            };
            let pixels =
                block.walk(1).map(|cell| (sources.at(cell).cast_const(), targets.at(cell)));
            // SAFETY: a source plus an offset is in the window or the unpadded input, and the
            // targets are in the scratch or are this block's outputs.
            unsafe {
                panel.multiply(simd, block.cells(), pixels);
                if job.problem.layout == Layout::Nchw {
                    for image in 0..block.images {
                        let from =
                            View::new(targets.at([image, 0, 0]), [1, targets.strides[1], width]);
                        let dims = [channels.len(), block.rows, block.cols];
                        copy(simd, from, job.output_of(block, image, first), dims);
                    }
                }
                job.finish(simd, block, channels);
            }
        }
    }
}
