//! Batch normalisation: `y = (x - mean) / sqrt(variance + epsilon) * weight + bias` for each channel.
//!
//! Training needs sums over the whole batch, so each direction has three steps:
//!
//! | | each shard | once, in shard order | each shard |
//! |---|---|---|---|
//! | forward | [`moments`] | [`Channel::from_moments`] | [`normalise`] |
//! | backward | [`gradient_sums`] | [`Channel::add_gradient_sums`] | [`input_gradient`] |

use super::{live_lanes, sum_vectors};
use crate::simd::{Simd, Vector};
use crate::{Activation, Backend, Error, Result, size};

/// What one channel's normalisation knows about the batch.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Channel {
    /// The mean.
    pub mean: f32,
    /// The variance, without Bessel's correction.
    pub variance: f32,
    scale: f32,
    bias: f32,
    inverse_deviation: f32,
    /// The parts of the input gradient that come through the batch's mean and variance.
    through_mean: f32,
    through_variance: f32,
}

impl Channel {
    /// A channel with known statistics, as in inference.
    pub fn new(mean: f32, variance: f32, epsilon: f32, weight: f32, bias: f32) -> Self {
        let inverse_deviation = (1.0 / libm::sqrt(f64::from(variance) + f64::from(epsilon))) as f32;
        let scale = weight * inverse_deviation;
        Self { mean, variance, scale, bias, inverse_deviation, ..Self::default() }
    }

    /// Merges each shard's number of values and [`moments`].
    pub fn from_moments(
        shards: impl Iterator<Item = (usize, [f32; 2])>,
        epsilon: f32,
        weight: f32,
        bias: f32,
    ) -> Self {
        let (mut total, mut mean, mut squares) = (0.0, 0.0, 0.0);
        for (count, [shard_mean, shard_squares]) in shards {
            let (count, shift) = (count as f64, f64::from(shard_mean) - mean);
            squares += f64::from(shard_squares) + shift * shift * total * count / (total + count);
            total += count;
            mean += shift * count / total;
        }
        Self::new(mean as f32, (squares / total) as f32, epsilon, weight, bias)
    }

    /// Merges each shard's number of values and [`gradient_sums`], and returns the gradients of
    /// the weight and the bias. Without this step the statistics count as constants.
    pub fn add_gradient_sums(
        &mut self,
        shards: impl Iterator<Item = (usize, [f32; 2])>,
    ) -> [f32; 2] {
        let (mut total, mut plain, mut weighted) = (0.0, 0.0, 0.0);
        for (count, sums) in shards {
            total += count as f64;
            plain += f64::from(sums[0]);
            weighted += f64::from(sums[1]);
        }
        let inverse_deviation = f64::from(self.inverse_deviation);
        self.through_mean = (plain / total) as f32;
        self.through_variance = (weighted / total * inverse_deviation * inverse_deviation) as f32;
        [(weighted * inverse_deviation) as f32, plain as f32]
    }
}

/// Values in one channel of a shard of `len`, which must be whole, non-empty planes of vectors.
pub(super) fn plane_len(backend: Backend, channels: usize, len: usize) -> Result<usize> {
    let unit = size::product(&[channels, backend.target().lanes])?;
    if len == 0 || !len.is_multiple_of(unit) {
        let reason = "its length is not a positive multiple of the channels times the lanes";
        return Err(Error::NotApplicable { what: "the shard", reason });
    }
    Ok(len / channels)
}

#[inline(always)]
fn sum_live<S: Simd>(simd: S, lanes: S::Vector, live: usize) -> f32 {
    Vector::select(live_lanes(simd, live), lanes, simd.zero()).sum()
}

/// Finds each channel's mean and sum of squared deviations, over the live lanes of a shard.
pub fn moments(
    backend: Backend,
    input: &[f32],
    live: usize,
    moments: &mut [[f32; 2]],
) -> Result<()> {
    size::positive("the number of live lanes", live)?;
    let plane = plane_len(backend, moments.len(), input.len())?;
    let lanes = backend.target().lanes;
    let count = (plane / lanes * live.min(lanes)) as f32;
    dispatch!(backend, simd => {
        for (values, moments) in input.chunks_exact(plane).zip(moments) {
            // Summing distances from the first value keeps a large mean from swamping the spread.
            let origin = simd.splat(values[0]);
            let distances = sum_vectors(simd, [values], #[inline(always)] |[x]| x - origin);
            let mean = values[0] + sum_live(simd, distances, live) / count;
            let centre = simd.splat(mean);
            let squares = sum_vectors(simd, [values], #[inline(always)] |[x]| (x - centre) * (x - centre));
            *moments = [mean, sum_live(simd, squares, live)];
        }
    })
}

/// Normalises a shard and applies an activation.
pub fn normalise(
    backend: Backend,
    channels: &[Channel],
    activation: Activation,
    input: &[f32],
    output: &mut [f32],
) -> Result<()> {
    size::same("the output's length", input.len(), output.len())?;
    let plane = plane_len(backend, channels.len(), input.len())?;
    dispatch!(backend, simd => {
        let clamp = activation.clamp(simd);
        for ((x, y), channel) in input.chunks_exact(plane).zip(output.chunks_exact_mut(plane)).zip(channels) {
            let (mean, scale, bias) = (simd.splat(channel.mean), simd.splat(channel.scale), simd.splat(channel.bias));
            simd.update(y, [x], #[inline(always)] |_, [x]| clamp.apply((x - mean).mul_add(scale, bias)));
            activation.after_clamp().apply_with(simd, y);
        }
    })
}

/// Finds each channel's sums of `dy` and of `dy * (x - mean)`, over the live lanes of a shard.
pub fn gradient_sums(
    backend: Backend,
    channels: &[Channel],
    input: &[f32],
    output_gradient: &[f32],
    live: usize,
    sums: &mut [[f32; 2]],
) -> Result<()> {
    size::same("the gradient's length", input.len(), output_gradient.len())?;
    size::same("the number of sums", channels.len(), sums.len())?;
    let plane = plane_len(backend, channels.len(), input.len())?;
    dispatch!(backend, simd => {
        for (index, (x, dy)) in input.chunks_exact(plane).zip(output_gradient.chunks_exact(plane)).enumerate() {
            let mean = simd.splat(channels[index].mean);
            let weighted = sum_vectors(simd, [x, dy], #[inline(always)] |[x, dy]| dy * (x - mean));
            let plain = sum_vectors(simd, [dy], #[inline(always)] |[dy]| dy);
            sums[index] = [sum_live(simd, plain, live), sum_live(simd, weighted, live)];
        }
    })
}

/// Turns the gradient at the output into the gradient at the input, with 0 in the idle lanes.
pub fn input_gradient(
    backend: Backend,
    channels: &[Channel],
    input: &[f32],
    live: usize,
    gradient: &mut [f32],
) -> Result<()> {
    size::same("the gradient's length", input.len(), gradient.len())?;
    let plane = plane_len(backend, channels.len(), input.len())?;
    dispatch!(backend, simd => {
        let live = live_lanes(simd, live);
        for ((x, dy), channel) in input.chunks_exact(plane).zip(gradient.chunks_exact_mut(plane)).zip(channels) {
            let (mean, scale) = (simd.splat(channel.mean), simd.splat(channel.scale));
            let (through_mean, through_variance) = (simd.splat(channel.through_mean), simd.splat(channel.through_variance));
            simd.update(dy, [x], #[inline(always)] |dy, [x]| {
                let dx = (x - mean).neg_mul_add(through_variance, dy - through_mean) * scale;
                Vector::select(live, dx, simd.zero())
            });
        }
    })
}
