//! The direct weight gradient, with the image row in the lanes.
//!
//! Each weight's gradient is a dot product of a channel of the output gradient with a shifted
//! channel of the input. A tile keeps a vector of partial sums for a few channels by a few weights.

use super::Tensors;
use crate::conv::Layout;
use crate::conv::blocks::{Block, Blocks};
use crate::conv::job::{Needs, Problem, count};
use crate::conv::view::{View, copy};
use crate::conv::window::Window;
use crate::simd::{Simd, Vector};
use crate::{Result, size};

/// The most pixels in a block.
const PIXELS: usize = 4096;
/// The output channels of a tile, while that many are left.
const CHANNELS: usize = 3;

#[derive(Clone, Copy, Debug)]
pub(super) struct Dots {
    pub blocks: Blocks,
    pub window: Window,
}

/// One block of one group.
struct Operands<'a> {
    block: Block,
    window: &'a Window,
    staged: *const f32,
    upstream: View,
    image_len: usize,
}

impl Dots {
    pub fn plan(problem: &Problem) -> Result<(Self, Needs)> {
        let (shape, target) = (&problem.shape, problem.target());
        let (blocks, window) = Window::fitted(problem, PIXELS, 1, Layout::Nchw)?;
        let ([images, rows, cols], outputs) = (problem.grid(), shape.group_outputs());
        let vectors = count([shape.groups, images, rows, cols.div_ceil(target.lanes)]);
        let weights =
            shape.patch_len().next_multiple_of(if target.registers >= 32 { 9 } else { 4 });
        let per_weight = 2.0 * (outputs / CHANNELS) as f32 + 1.4 * (outputs % CHANNELS) as f32;
        let mut cycles = window.cycles(problem, &blocks) + vectors * weights as f32 * per_weight;
        cycles += count([6, blocks.count(), shape.out_channels, weights]);
        let mut per_worker = window.len;
        if problem.layout == Layout::Nhwc {
            per_worker = size::sum(&[per_worker, size::product(&[blocks.cells(), outputs])?])?;
            cycles += 0.7 * shape.output_len() as f32;
        }
        Ok((
            Self { blocks, window },
            Needs { packed: 0, shared: shape.patch_len(), per_worker, cycles },
        ))
    }

    /// Adds a block's part of the gradient of a group's weights to `sums`.
    pub unsafe fn add_block<S: Simd>(
        &self,
        simd: S,
        &Tensors { problem, input, upstream }: &Tensors<'_>,
        offsets: &[u32],
        (block, group): (&Block, usize),
        sums: &mut [f32],
        scratch: &mut [f32],
    ) {
        let (outputs, depth) = (problem.shape.group_outputs(), offsets.len());
        let (staged, planes) = scratch.split_at_mut(self.window.len);
        let upstream_of = |image: usize| {
            upstream.view(block.image + image, [group * outputs, block.row, block.col])
        };
        // SAFETY: the block is one of the plan's, and the caller vouches for the tensors.
        unsafe {
            self.window.fill(simd, (problem, input), group, block, staged);
            let (mut view, mut image_len) = (upstream_of(0), upstream.image_len);
            if problem.layout == Layout::Nhwc {
                let planes = planes[..outputs * block.cells()].as_mut_ptr();
                (view, image_len) =
                    (View::new(planes, [block.cells(), block.cols, 1]), block.rows * block.cols);
                for image in 0..block.images {
                    let to = View { start: planes.add(image * image_len), ..view };
                    copy(simd, upstream_of(image), to, [outputs, block.rows, block.cols]);
                }
            }
            let operands = Operands {
                block: *block,
                window: &self.window,
                staged: staged.as_ptr(),
                upstream: view,
                image_len,
            };
            // The same few input channels serve every output channel while they are in cache.
            let width = if S::REGISTERS >= 32 { 9 } else { 4 };
            for (index, offsets) in offsets.chunks(width).enumerate() {
                let mut channel = 0;
                while channel < outputs {
                    let sums = &mut sums[channel * depth + index * width..];
                    channel += match (outputs - channel >= CHANNELS, const { S::REGISTERS >= 32 }) {
                        (true, true) => {
                            operands.tile::<S, CHANNELS, 9>(simd, channel, offsets, sums, depth)
                        }
                        (true, false) => {
                            operands.tile::<S, CHANNELS, 4>(simd, channel, offsets, sums, depth)
                        }
                        (false, true) => {
                            operands.tile::<S, 1, 9>(simd, channel, offsets, sums, depth)
                        }
                        (false, false) => {
                            operands.tile::<S, 1, 4>(simd, channel, offsets, sums, depth)
                        }
                    };
                }
            }
        }
    }
}

impl Operands<'_> {
    /// Adds the dot products of `C` channels with up to `W` weights' inputs to rows of `totals`
    /// that are `pitch` apart, and returns `C`.
    #[inline(always)]
    unsafe fn tile<S: Simd, const C: usize, const W: usize>(
        &self,
        simd: S,
        first: usize,
        offsets: &[u32],
        totals: &mut [f32],
        pitch: usize,
    ) -> usize {
        let Self { block, window, staged, upstream, image_len } = *self;
        simd.enter(
            #[inline(always)]
            move || {
                let shifts: [usize; W] =
                    core::array::from_fn(|w| offsets[w.min(offsets.len() - 1)] as usize);
                let mut sums = [[simd.zero(); W]; C];
                let (whole, rest) = (block.cols - block.cols % S::LANES, block.cols % S::LANES);
                for image in 0..block.images {
                    for row in 0..block.rows {
                        let inputs = staged.wrapping_add(window.offset([image, row, 0]));
                        let gradients =
                            upstream.at([first, row, 0]).wrapping_add(image * image_len);
                        macro_rules! step {
                            ($col:expr, |$source:ident| $load:expr) => {
                                let mut factors = [simd.zero(); C];
                                for c in 0..C {
                                    let $source = gradients.add($col + c * upstream.strides[0]);
                                    factors[c] = $load;
                                }
                                for w in 0..W {
                                    let $source = inputs.add($col + shifts[w]);
                                    let input = $load;
                                    for c in 0..C {
                                        sums[c][w] = input.mul_add(factors[c], sums[c][w]);
                                    }
                                }
                            };
                        }
                        // SAFETY: both operands hold the block's columns, and the rest is masked.
                        unsafe {
                            for col in (0..whole).step_by(S::LANES) {
                                step!(col, |source| simd.load(source));
                            }
                            if rest > 0 {
                                step!(whole, |source| simd.load_first(source, rest));
                            }
                        }
                    }
                }
                let mut results = [[0.0; W]; C];
                for c in 0..C {
                    for w in 0..W {
                        results[c][w] = sums[c][w].sum();
                    }
                }
                for (totals, results) in totals.chunks_mut(pitch).zip(results) {
                    totals[..offsets.len()]
                        .iter_mut()
                        .zip(results)
                        .for_each(|(total, sum)| *total += sum);
                }
            },
        );
        C
    }
}
