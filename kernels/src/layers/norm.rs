//! Batch normalisation of each channel: `y = (x - mean) / sqrt(variance + epsilon) * weight + bias`.
//!
//! Training needs sums over the whole batch, so each direction has three steps:
//!
//! | | each shard | once, in shard order | each shard |
//! |---|---|---|---|
//! | forward | [`moments`] | [`Channel::from_moments`] | [`normalise`] |
//! | backward | [`gradient_sums`] | [`Channel::add_gradient_sums`] | [`input_gradient`] |
//!
//! A ReLU or ReLU6 may follow. The backward steps work out again where it cut, which is cheaper
//! than reading its output from memory.

use super::{live_lanes, sum_each, sum_vectors};
use crate::activation::Clamp;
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
    /// The default, for a constant.
    pub const ZERO: Self = Self {
        mean: 0.0,
        variance: 0.0,
        scale: 0.0,
        bias: 0.0,
        inverse_deviation: 0.0,
        through_mean: 0.0,
        through_variance: 0.0,
    };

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

/// A channel and its activation, in every lane.
#[derive(Clone, Copy)]
struct Lanes<V> {
    mean: V,
    scale: V,
    bias: V,
    zero: V,
    clamp: Clamp<V>,
}

impl<V: Vector> Lanes<V> {
    #[inline(always)]
    fn new<S: Simd<Vector = V>>(simd: S, channel: &Channel, activation: Activation) -> Self {
        let (mean, scale, bias) =
            (simd.splat(channel.mean), simd.splat(channel.scale), simd.splat(channel.bias));
        Self { mean, scale, bias, zero: simd.zero(), clamp: activation.clamp(simd) }
    }

    #[inline(always)]
    fn before_activation(self, x: V) -> V {
        (x - self.mean).mul_add(self.scale, self.bias)
    }

    /// The gradient before the activation.
    #[inline(always)]
    fn gate(self, x: V, dy: V) -> V {
        self.clamp.gate(self.before_activation(x), dy, self.zero)
    }
}

/// Checks two shards of one shape, and gives the values in one channel.
fn check(
    backend: Backend,
    channels: &[Channel],
    activation: Activation,
    lens: [usize; 2],
) -> Result<usize> {
    if activation.after_clamp() != Activation::Identity {
        return Err(Error::NotApplicable {
            what: "the activation",
            reason: "batch norm fuses only ReLU and ReLU6",
        });
    }
    size::same("the second shard's length", lens[0], lens[1])?;
    plane_len(backend, channels.len(), lens[0])
}

/// Finds each channel's mean and sum of squared deviations, over the live lanes of a shard.
pub fn moments(
    backend: Backend,
    input: &[f32],
    live: usize,
    moments: &mut [[f32; 2]],
) -> Result<()> {
    size::positive("the number of live lanes", live)?;
    let planes = input.chunks_exact(plane_len(backend, moments.len(), input.len())?);
    dispatch!(backend, simd => for (values, moments) in planes.zip(moments) {
        *moments = plane_moments(simd, values, live);
    })
}

#[inline(always)]
fn plane_moments<S: Simd>(simd: S, values: &[f32], live: usize) -> [f32; 2] {
    let count = (values.len() / S::LANES * live.min(S::LANES)) as f32;
    // Summing distances from the first value keeps a large mean from swamping the spread.
    let origin = simd.splat(values[0]);
    let distances = sum_vectors(
        simd,
        [values],
        #[inline(always)]
        |[x]| x - origin,
    );
    let mean = values[0] + sum_live(simd, distances, live) / count;
    let centre = simd.splat(mean);
    let squares = sum_vectors(
        simd,
        [values],
        #[inline(always)]
        |[x]| (x - centre) * (x - centre),
    );
    [mean, sum_live(simd, squares, live)]
}

/// Normalises a shard and applies the activation.
pub fn normalise(
    backend: Backend,
    channels: &[Channel],
    activation: Activation,
    input: &[f32],
    output: &mut [f32],
) -> Result<()> {
    let plane = check(backend, channels, activation, [input.len(), output.len()])?;
    let planes = input.chunks_exact(plane).zip(output.chunks_exact_mut(plane));
    dispatch!(backend, simd => for ((x, y), channel) in planes.zip(channels) {
        let lanes = Lanes::new(simd, channel, activation);
        simd.update(y, [x], #[inline(always)] |_, [x]| {
            lanes.clamp.apply(lanes.before_activation(x))
        });
    })
}

/// Finds each channel's sums of `dy` and of `dy * (x - mean)` over the live lanes of a shard, where
/// `dy` is the gradient before the activation.
pub fn gradient_sums(
    backend: Backend,
    channels: &[Channel],
    activation: Activation,
    input: &[f32],
    output_gradient: &[f32],
    live: usize,
    sums: &mut [[f32; 2]],
) -> Result<()> {
    size::same("the number of sums", channels.len(), sums.len())?;
    let plane = check(backend, channels, activation, [input.len(), output_gradient.len()])?;
    let planes = input.chunks_exact(plane).zip(output_gradient.chunks_exact(plane));
    dispatch!(backend, simd => for (((x, dy), channel), sums) in planes.zip(channels).zip(sums) {
        let lanes = Lanes::new(simd, channel, activation);
        let [plain, weighted] = sum_each(simd, [x, dy], #[inline(always)] |[x, dy]| {
            let dy = lanes.gate(x, dy);
            [dy, dy * (x - lanes.mean)]
        });
        *sums = [sum_live(simd, plain, live), sum_live(simd, weighted, live)];
    })
}

/// Turns the gradient at the output into the gradient at the input, with 0 in the idle lanes.
pub fn input_gradient(
    backend: Backend,
    channels: &[Channel],
    activation: Activation,
    input: &[f32],
    live: usize,
    gradient: &mut [f32],
) -> Result<()> {
    let plane = check(backend, channels, activation, [input.len(), gradient.len()])?;
    let planes = input.chunks_exact(plane).zip(gradient.chunks_exact_mut(plane));
    dispatch!(backend, simd => for ((x, dy), channel) in planes.zip(channels) {
        let (lanes, live) = (Lanes::new(simd, channel, activation), live_lanes(simd, live));
        let through_mean = simd.splat(channel.through_mean);
        let through_variance = simd.splat(channel.through_variance);
        simd.update(dy, [x], #[inline(always)] |dy, [x]| {
            let dy = lanes.gate(x, dy) - through_mean;
            let dx = (x - lanes.mean).neg_mul_add(through_variance, dy) * lanes.scale;
            Vector::select(live, dx, lanes.zero)
        });
    })
}
