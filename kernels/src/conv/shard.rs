//! Puts the batch in the lanes, for many small images with few channels. Each vector's worth of
//! images is transposed into a *shard*, `[channel][row][column][lane]`, and its result back.

use super::Layout;
use super::blocks::spread;
use super::job::{Job, Needs, Problem, count};
use super::view::{Dims, Images, View, copy};
use crate::simd::Simd;
use crate::size;
use crate::workers::{LINE, Team};

/// The room and the time for the transpositions, if a shard has at most `most` values. `per_shard`
/// is the time between them.
pub(super) fn needs(problem: &Problem, most: usize, per_shard: f32) -> Option<Needs> {
    let (shape, lanes) = (&problem.shape, problem.target().lanes);
    let pixels = shape.input_len() / shape.batch + shape.output_len() / shape.batch;
    let len = size::product(&[pixels, lanes]).ok().filter(|&len| len <= most)?;
    let channels = shape.in_channels.max(shape.out_channels).min(lanes);
    let per_pixel =
        if problem.layout == Layout::Nchw { 6.0 } else { count([6, lanes]) / channels as f32 };
    let cycles =
        shape.batch.div_ceil(lanes) as f32 * (per_shard + per_pixel * pixels as f32 + 500.0);
    Some(Needs { packed: 0, shared: 0, per_worker: len + 2 * LINE, cycles })
}

/// Calls `compute(input, output, spare scratch)` for each shard.
pub(super) unsafe fn for_each<S: Simd>(
    simd: S,
    job: &Job<'_>,
    team: &mut Team<'_>,
    compute: impl Fn(&[f32], &mut [f32], &mut [f32]) + Sync,
) {
    let (problem, batch) = (job.problem, job.problem.shape.batch);
    let [inputs, outputs] = [job.input, job.output].map(|images| images.image_len * S::LANES);
    spread(team, batch.div_ceil(S::LANES), &|shard, scratch| {
        let images = [shard * S::LANES, S::LANES.min(batch - shard * S::LANES)];
        let (input, scratch) = scratch.split_at_mut(inputs.next_multiple_of(LINE));
        let (output, spare) = scratch.split_at_mut(outputs.next_multiple_of(LINE));
        let (input, output) = (&mut input[..inputs], &mut output[..outputs]);
        if images[1] < S::LANES {
            input.fill(0.0);
        }
        // SAFETY: the caller vouches for the job, and each shard has images of its own.
        unsafe {
            let (from, to, dims) =
                boxes(problem.layout, (job.input, problem.input_dims()), images, input);
            copy(simd, from, to, dims);
            compute(input, output, spare);
            let (to, from, dims) =
                boxes(problem.layout, (job.output, problem.output_dims()), images, output);
            copy(simd, from, to, dims);
        }
    });
}

/// `count` images from `first` on, and a shard of them, as boxes of the same size.
fn boxes(
    layout: Layout,
    (images, [channels, rows, cols]): (Images, Dims),
    [first, count]: [usize; 2],
    shard: &mut [f32],
) -> (View, View, Dims) {
    let (start, lanes, plane) =
        (images.view(first, [0; 3]).start, shard.len() / images.image_len, rows * cols);
    let (outer, inner, strides) = match layout {
        Layout::Nhwc if channels > 1 => (plane, channels, [1, lanes, plane * lanes]),
        _ => (1, images.image_len, [1, 0, lanes]),
    };
    (
        View::new(start, [images.image_len, inner, 1]),
        View::new(shard.as_mut_ptr(), strides),
        [count, outer, inner],
    )
}
