//! Softmax over all of a sample's values: `y = e^(x - max) / sum(e^(x - max))`.

use super::norm::plane_len;
use super::sum_vectors;
use crate::simd::{Simd, Vector, math};
use crate::{Backend, Result, size};

/// Writes `e^(x - max)`, and returns each lane's maximum and sum.
#[inline(always)]
pub(super) fn exponentials<S: Simd>(simd: S, input: &[f32], output: &mut [f32]) -> [S::Vector; 2] {
    let mut max = simd.splat(f32::NEG_INFINITY);
    for x in input.chunks_exact(S::LANES) {
        max = simd.read(x).max(max);
    }
    simd.update(
        output,
        [input],
        #[inline(always)]
        |_, [x]| math::exp_nonpositive(simd, x - max),
    );
    [
        max,
        sum_vectors(
            simd,
            [output],
            #[inline(always)]
            |[e]| e,
        ),
    ]
}

/// The softmax of each sample of a shard.
pub fn softmax(backend: Backend, input: &[f32], output: &mut [f32]) -> Result<()> {
    size::same("the output's length", plane_len(backend, 1, input.len())?, output.len())?;
    dispatch!(backend, simd => {
        let [_, sum] = exponentials(simd, input, output);
        simd.update(output, [], #[inline(always)] |e, []| e / sum);
    })
}

/// Turns `gradient`, taken at the softmax's `output`, into the gradient at its input.
pub fn softmax_backward(backend: Backend, output: &[f32], gradient: &mut [f32]) -> Result<()> {
    size::same("the gradient's length", plane_len(backend, 1, output.len())?, gradient.len())?;
    dispatch!(backend, simd => {
        let mean = sum_vectors(simd, [output, gradient], #[inline(always)] |[y, dy]| y * dy);
        simd.update(gradient, [output], #[inline(always)] |dy, [y]| (dy - mean) * y);
    })
}
