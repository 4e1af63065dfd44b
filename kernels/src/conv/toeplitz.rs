//! Convolution as products with the banded Toeplitz matrices of the kernel's rows.
//!
//! ```text
//! | y0 |   | w0 w1 w2  .  . |   | x0 |
//! | y1 | = |  . w0 w1 w2  . | * | .. |
//! | y2 |   |  .  . w0 w1 w2 |   | x4 |
//! ```
//!
//! The band repeats down the diagonal, so one piece of it, zeros included, serves every `HEIGHT`
//! outputs. The pieces for all channels and kernel rows form one dense matrix. That is the weights
//! of a *wide* convolution with `HEIGHT` times the channels and the stride, which [`Im2col`] runs.

use super::blocks::spread;
use super::im2col::{Im2col, Outputs};
use super::job::{Job, Needs, Problem};
use super::view::{Images, View, copy};
use super::weights::Weights;
use super::{Algorithm, Layout};
use crate::geometry::Axis;
use crate::simd::Simd;
use crate::workers::Team;
use crate::{Result, size};

/// The most rows in a piece of the band.
const HEIGHT: usize = 16;
const MAX_PACKED: usize = 1 << 27;

#[derive(Clone, Copy, Debug)]
pub(super) struct Toeplitz {
    height: usize,
    wide: Problem,
    product: Im2col,
}

impl Toeplitz {
    pub fn plan(problem: &Problem) -> Result<(Self, Needs)> {
        let (cols, mut wide) = (problem.shape.cols, *problem);
        let height = cols.output().min(HEIGHT);
        let spare =
            size::product(&[cols.output().next_multiple_of(height) - cols.output(), cols.stride])?;
        wide.shape.out_channels = size::product(&[problem.shape.out_channels, height])?;
        wide.shape.cols = Axis {
            input: cols.input,
            kernel: (height - 1) * cols.stride + cols.span(),
            stride: size::product(&[height, cols.stride])?,
            dilation: 1,
            padding: [cols.padding[0], cols.padding[1] + spare],
        };
        if wide.shape.check().is_err() || wide.shape.weights_len() > MAX_PACKED {
            return Err(Algorithm::Toeplitz.refuse("its matrices would take more than 512 MB"));
        }
        let (product, mut needs) = Im2col::plan(&wide)?;
        needs.shared = size::sum(&[wide.shape.output_len(), wide.shape.out_channels])?;
        needs.cycles += 0.7 * wide.shape.output_len() as f32;
        Ok((Self { height, wide, product }, needs))
    }

    pub fn pack(&self, problem: &Problem, weights: Weights<'_>, packed: &mut [f32]) {
        let (shape, wide) = (&problem.shape, &self.wide.shape);
        let matrix = &mut packed[..wide.weights_len()];
        matrix.fill(0.0);
        for (index, patch) in matrix.chunks_exact_mut(wide.patch_len()).enumerate() {
            let (channel, shift) = (index / self.height, index % self.height * shape.cols.stride);
            let (group, output) =
                (channel / shape.group_outputs(), channel % shape.group_outputs());
            for (index, line) in patch.chunks_exact_mut(wide.cols.kernel).enumerate() {
                let (input, row) = (index / shape.rows.kernel, index % shape.rows.kernel);
                for col in 0..shape.cols.kernel {
                    line[shift + col * shape.cols.dilation] =
                        weights.get([group, output, input, row, col]);
                }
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
        let (Self { height, wide, product }, shape) = (self, &job.problem.shape);
        let (sums, bias) = shared.split_at_mut(wide.shape.output_len());
        for (channel, bias) in bias[..wide.shape.out_channels].chunks_exact_mut(*height).enumerate()
        {
            bias.fill(job.bias_of(channel));
        }
        let sums = Images::new(sums.as_mut_ptr(), Layout::Nchw, wide.output_dims());
        let wide_job = Job { problem: wide, output: sums, bias: Some(bias), ..*job };
        // SAFETY: the wide problem has the same input, and the scratch holds its output.
        unsafe { product.run(simd, &wide_job, Outputs::All, team) };

        let (rows, whole, rest) =
            (shape.rows.output(), shape.cols.output() / height, shape.cols.output() % height);
        spread(team, shape.batch * shape.out_channels, &|plane, _| {
            let (image, channel) = (plane / shape.out_channels, plane % shape.out_channels);
            let from = sums.view(image, [channel * height, 0, 0]);
            let View { start, strides: [_, row, col] } = job.output.view(image, [channel, 0, 0]);
            let to = View::new(start, [col, row, col * height]);
            // SAFETY: row `i` of piece `j` is output column `j * height + i`, in this plane.
            unsafe {
                copy(simd, from, to, [*height, rows, whole]);
                copy(simd, from.from([0, 0, whole]), to.from([0, 0, whole]), [rest, rows, 1]);
            }
        });
    }
}
