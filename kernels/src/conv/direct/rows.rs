//! Direct convolution with the image row in the lanes, which stay full with few channels.
//!
//! A tile is up to six output channels by four vectors of pixels, taken from consecutive rows if
//! the image is narrow. Weights are broadcast; inputs come from a planar [`Window`].

use super::strips::{Strips, biased};
use crate::Result;
use crate::conv::Layout;
use crate::conv::blocks::{Block, Blocks, spread};
use crate::conv::job::{Job, Needs, Problem, clamp_tile, count};
use crate::conv::view::{View, copy};
use crate::conv::window::Window;
use crate::gemm::micro::accumulate;
use crate::simd::{Simd, Vector};
use crate::workers::{LINE, Team};
use crate::{Activation, size};
use core::ops::Range;

/// The most pixels in a block.
const PIXELS: usize = 2048;
const MAX_VECTORS: usize = 4;
/// Vectors of pixels whose addresses are worked out together.
const LISTED: usize = 8 * MAX_VECTORS;

#[derive(Clone, Copy, Debug)]
pub(in crate::conv) struct Rows {
    blocks: Blocks,
    window: Window,
    pub strips: Strips,
}

/// A vector of pixels.
#[derive(Clone, Copy)]
struct Pixels {
    source: *const f32,
    /// In the group's first output channel.
    target: *mut f32,
    count: usize,
}

/// What the tiles of a block have in common.
struct Tiles<'a> {
    offsets: &'a [u32],
    /// The group's weights: for each strip, for each offset, the strip's channels.
    weights: &'a [f32],
    bias: Option<&'a [f32]>,
    activation: Activation,
    channel_stride: usize,
}

impl Rows {
    pub fn plan(problem: &Problem) -> Result<(Self, Needs)> {
        let (shape, target) = (&problem.shape, problem.target());
        let (outputs, depth) = (shape.group_outputs(), shape.patch_len());
        let most = if problem.layout == Layout::Nhwc { PIXELS / 4 } else { PIXELS };
        let (blocks, window) = Window::fitted(problem, most, target.lanes, Layout::Nchw)?;
        let strips = Strips::new(outputs, 1, 6);

        let [images, rows, cols] = problem.grid();
        let vectors = count([shape.groups, images, rows, cols.div_ceil(target.lanes)]);
        let spare = count([shape.groups, blocks.count(), target.registers / 16]);
        let aligned = shape.cols.kernel == 1;
        let per_step =
            (0.54 * outputs as f32).max(strips.count as f32 * if aligned { 1.0 } else { 1.3 });
        let mut cycles = (vectors + spare)
            * (per_step * depth as f32 + count([3, outputs]) + count([8, strips.count]));
        cycles += window.cycles(problem, &blocks) + count([100, shape.groups, blocks.count()]);
        let mut per_worker = window.len.next_multiple_of(LINE);
        if problem.layout == Layout::Nhwc {
            per_worker = size::sum(&[per_worker, size::product(&[blocks.cells(), outputs])?])?;
            let per_pixel = (1.3 * outputs as f32).min(count([7, outputs.div_ceil(target.lanes)]));
            cycles += count([shape.groups, images, rows, cols]) * per_pixel;
        }
        let needs = Needs { packed: shape.weights_len(), shared: depth, per_worker, cycles };
        Ok((Self { blocks, window, strips }, needs))
    }

    pub unsafe fn run<S: Simd>(
        &self,
        simd: S,
        job: &Job<'_>,
        shared: &mut [f32],
        team: &mut Team<'_>,
    ) {
        let (offsets, groups) =
            (self.window.weight_offsets(job.problem, shared), job.problem.shape.groups);
        spread(team, self.blocks.count() * groups, &|item, scratch| {
            let block = self.blocks.get(item / groups);
            // SAFETY: the caller vouches for the job, and each item has outputs of its own.
            unsafe { self.run_block(simd, job, offsets, (&block, item % groups), scratch) };
        });
    }

    unsafe fn run_block<S: Simd>(
        &self,
        simd: S,
        job: &Job<'_>,
        offsets: &[u32],
        (block, group): (&Block, usize),
        scratch: &mut [f32],
    ) {
        let outputs = job.problem.shape.group_outputs();
        let channels = group * outputs..(group + 1) * outputs;
        let (staged, sums) = scratch.split_at_mut(self.window.len.next_multiple_of(LINE));
        // SAFETY: the block is one of the plan's.
        unsafe { self.window.fill(simd, (job.problem, job.input), group, block, staged) };
        let (targets, image_len) = match job.problem.layout {
            Layout::Nchw => (job.output_of(block, 0, channels.start), job.output.image_len),
            Layout::Nhwc => {
                let sums = sums[..outputs * block.cells()].as_mut_ptr();
                (View::new(sums, [block.cells(), block.cols, 1]), block.rows * block.cols)
            }
        };
        let targets_of =
            |image: usize| View { start: targets.start.wrapping_add(image * image_len), ..targets };
        let tiles = Tiles {
            offsets,
            weights: &job.packed[channels.start * offsets.len()..channels.end * offsets.len()],
            bias: job.bias.map(|bias| &bias[channels.clone()]),
            activation: job.activation,
            channel_stride: targets.strides[0],
        };
        let mut vectors = block.walk(S::LANES).map(|cell @ [image, row, col]| Pixels {
            source: staged.as_ptr().wrapping_add(self.window.offset(cell)),
            target: targets_of(image).at([0, row, col]),
            count: S::LANES.min(block.cols - col),
        });
        // Listing many vectors at once keeps this bookkeeping out of the tiles' way.
        while let Some(first) = vectors.next() {
            let (mut list, mut len) = ([Pixels { count: 0, ..first }; LISTED + MAX_VECTORS], 1);
            list[0] = first;
            for (slot, pixels) in list[1..LISTED].iter_mut().zip(&mut vectors) {
                (*slot, len) = (pixels, len + 1);
            }
            for pixels in list.array_windows().take(len).step_by(S::REGISTERS / 8) {
                for strip in 0..self.strips.count {
                    // SAFETY: the window holds whole vectors of every row, and the targets are in
                    // the scratch or are this block's outputs.
                    unsafe { tiles.run(simd, pixels, self.strips.get(strip)) };
                }
            }
        }
        // SAFETY: these outputs are this block's, and the scratch holds them all.
        unsafe {
            if job.problem.layout == Layout::Nhwc {
                for image in 0..block.images {
                    let to = job.output_of(block, image, channels.start);
                    copy(simd, targets_of(image), to, [outputs, block.rows, block.cols]);
                }
            }
            job.finish(simd, block, channels);
        }
    }
}

impl Tiles<'_> {
    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, pixels: &[Pixels; MAX_VECTORS], channels: Range<usize>) {
        let first = channels.start;
        macro_rules! by_channels {
            ($($count:literal)+) => {
                match channels.len() {
                    $($count => simd.enter(
                        #[inline(always)]
                        // SAFETY: the caller vouches for the pixels in these channels.
                        move || unsafe {
                            if const { S::REGISTERS >= 32 } {
                                self.tile::<S, $count, 4>(simd, pixels, first)
                            } else {
                                self.tile::<S, $count, 2>(simd, pixels, first)
                            }
                        },
                    ),)+
                    _ => unreachable!(),
                }
            };
        }
        by_channels!(1 2 3 4 5 6)
    }

    #[inline(always)]
    unsafe fn tile<S: Simd, const C: usize, const V: usize>(
        &self,
        simd: S,
        pixels: &[Pixels; MAX_VECTORS],
        first: usize,
    ) {
        let offsets = self.offsets;
        let weights = self.weights[first * offsets.len()..][..C * offsets.len()].as_ptr();
        let mut sums = biased::<S, C, V>(simd, self.bias, first);
        // SAFETY: the weights were just sliced, and the caller vouches for the pixels.
        unsafe {
            let target = |channel: usize, v: usize| {
                pixels[v].target.add((first + channel) * self.channel_stride)
            };
            for channel in 0..C {
                for v in 0..V {
                    // The stores below would otherwise wait for their lines one after another.
                    simd.prefetch(target(channel, v).wrapping_add(S::LANES - 1));
                }
            }
            accumulate(
                simd,
                &mut sums,
                offsets.len(),
                #[inline(always)]
                |step, channel| *weights.add(step * C + channel),
                #[inline(always)]
                |step, v| simd.load(pixels[v].source.add(*offsets.get_unchecked(step) as usize)),
            );
            clamp_tile(simd, self.activation, &mut sums);
            for v in 0..V {
                for channel in 0..C {
                    if pixels[v].count == S::LANES {
                        sums[channel][v].store(target(channel, v));
                    } else {
                        sums[channel][v].store_first(target(channel, v), pixels[v].count);
                    }
                }
            }
        }
    }
}
