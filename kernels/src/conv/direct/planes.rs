//! One-channel and depthwise convolution of NCHW tensors at stride 1: [`Threes`] or a
//! [`Stencil`] on each plane.

use crate::conv::Layout;
use crate::conv::blocks::{Blocks, even_piece, spread};
use crate::conv::job::{Job, Needs, Problem, count};
use crate::conv::stencil::{ROWS, Stencil};
use crate::filter::Border;
use crate::simd::Simd;
use crate::threes::Threes;
use crate::workers::Team;

/// The outputs in a block.
const PIXELS: usize = 1 << 15;

#[derive(Clone, Copy, Debug)]
pub(in crate::conv) struct Planes {
    blocks: Blocks,
}

impl Planes {
    pub fn plan(problem: &Problem) -> Option<(Self, Needs)> {
        let (shape, lanes) = (&problem.shape, problem.target().lanes);
        let dense =
            [shape.rows, shape.cols].iter().all(|axis| axis.stride == 1 && axis.dilation == 1);
        if !dense || shape.group_inputs() > 1 || problem.layout == Layout::Nhwc {
            return None;
        }
        let grid @ [images, rows, cols] = problem.grid();
        let width = even_piece(cols, PIXELS / ROWS, 4 * lanes);
        let blocks =
            Blocks::new(grid, [1, even_piece(rows, (PIXELS / width).max(ROWS), ROWS), width]);

        let (planes, vectors) = (count([images, shape.out_channels]), cols.div_ceil(lanes));
        let loads = shape.rows.kernel + shape.rows.kernel.div_ceil(3) * (ROWS - 1);
        let per_tap_col = (1.2 * loads as f32).max(0.6 * count([ROWS, shape.rows.kernel]));
        let edges = count([12, shape.rows.kernel.div_ceil(3), vectors.min(4)]);
        let per_band =
            (vectors as f32 * per_tap_col + edges) * shape.cols.kernel as f32 + count([8, vectors]);
        let per_plane = if is_three_by_three(problem) {
            let tall = Threes::rows(problem.target());
            count([rows.next_multiple_of(tall), vectors + 1, 7])
        } else {
            rows.div_ceil(ROWS) as f32 * per_band
        };
        let cycles = planes * (100.0 + per_plane);
        Some((Self { blocks }, Needs { packed: shape.weights_len(), cycles, ..Needs::default() }))
    }

    pub unsafe fn run<S: Simd>(&self, simd: S, job: &Job<'_>, team: &mut Team<'_>) {
        let shape = &job.problem.shape;
        let (taps, channels, multiplier) =
            (shape.patch_len(), shape.out_channels, shape.group_outputs());
        let pitches = [shape.cols.input, shape.cols.output()];
        spread(team, self.blocks.count() * channels, &|item, _| {
            let (block, channel) = (self.blocks.get(item / channels), item % channels);
            let (taps, bias) = (&job.packed[channel * taps..][..taps], job.bias_of(channel));
            let input = job.input.view(block.image, [channel / multiplier, 0, 0]).start;
            let output = job.output.view(block.image, [channel, 0, 0]).start;
            let rectangle = [block.row..block.row + block.rows, block.col..block.col + block.cols];
            let (rows, cols, activation) = (shape.rows, shape.cols, job.activation);
            // SAFETY: the caller vouches for the job, and each item has outputs of its own.
            unsafe {
                if is_three_by_three(job.problem) {
                    let threes = Threes {
                        taps,
                        bias,
                        activation,
                        input: [rows.input, cols.input],
                        reach: [rows.padding[0], cols.padding[0]],
                        border: Border::Zero,
                        output_width: pitches[1],
                    };
                    threes.run(simd, (input, output), rectangle);
                } else {
                    let [own_rows, own_cols] = rectangle;
                    let stencil = Stencil { taps, rows, cols, bias, activation, pitches };
                    stencil.run(simd, input, output, own_rows, own_cols);
                }
                job.finish(simd, &block, channel..channel + 1);
            }
        });
    }
}

fn is_three_by_three(problem: &Problem) -> bool {
    [problem.shape.rows.kernel, problem.shape.cols.kernel] == [3, 3]
}
