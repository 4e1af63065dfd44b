//! Batch norm in a program: what each shard does, and what happens once for the batch.
//!
//! Its passes are bound by memory. So pooling that follows it runs a plane at a time, and neither
//! the unpooled output nor its gradient is kept.

use super::Pooling;
use super::norm::{self, Channel};
use crate::{Activation, Backend, Result};
use core::ops::Range;

/// A batch norm layer, with the places of its parts in a program's arrays.
///
/// # Panics
/// Its methods panic if a place is not in its array.
#[derive(Clone, Debug)]
pub struct BatchNorm {
    /// Its channels among those of all such layers.
    pub channels: Range<usize>,
    /// Values in one channel of one sample.
    pub plane: usize,
    /// Added to the variance.
    pub epsilon: f32,
    /// How far a batch moves the running statistics.
    pub momentum: f32,
    /// Where its weight, bias, running mean and running variance start.
    pub tensors: [usize; 4],
    /// Whether it takes its statistics from the batch, as a layer that trains does.
    pub uses_batch: bool,
    /// A ReLU, ReLU6 or none.
    pub activation: Activation,
    /// The pooling of one plane.
    pub pool: Option<Pooling>,
}

impl BatchNorm {
    /// Its own of all the `channels`, each with the places of its four weights.
    fn each<'a>(
        &self,
        channels: &'a mut [Channel],
    ) -> impl Iterator<Item = (&'a mut Channel, [usize; 4])> {
        let channels = channels[self.channels.clone()].iter_mut().enumerate();
        channels.map(|(index, channel)| (channel, self.tensors.map(|start| start + index)))
    }

    /// Sets its channels as in inference.
    pub fn use_running_statistics(&self, weights: &[f32], channels: &mut [Channel]) {
        for (channel, places) in self.each(channels) {
            let [weight, bias, mean, variance] = places.map(|at| weights[at]);
            *channel = Channel::new(mean, variance, self.epsilon, weight, bias);
        }
    }

    /// Sets its channels from each shard's number of samples and its moments, in order.
    pub fn use_batch_statistics<'a>(
        &self,
        shards: impl Iterator<Item = (usize, &'a [f32])> + Clone,
        weights: &[f32],
        channels: &mut [Channel],
    ) {
        for (index, (channel, [weight, bias, ..])) in self.each(channels).enumerate() {
            let moments = self.of_channel(shards.clone(), index);
            *channel = Channel::from_moments(moments, self.epsilon, weights[weight], weights[bias]);
        }
    }

    /// Writes its gradients from each shard's number of samples and its sums, in order.
    pub fn add_gradient_sums<'a>(
        &self,
        shards: impl Iterator<Item = (usize, &'a [f32])> + Clone,
        channels: &mut [Channel],
        gradients: &mut [f32],
    ) {
        for (index, (channel, [weight, bias, ..])) in self.each(channels).enumerate() {
            [gradients[weight], gradients[bias]] =
                channel.add_gradient_sums(self.of_channel(shards.clone(), index));
        }
    }

    fn of_channel<'a>(
        &self,
        shards: impl Iterator<Item = (usize, &'a [f32])>,
        index: usize,
    ) -> impl Iterator<Item = (usize, [f32; 2])> {
        shards.map(move |(samples, pairs)| (samples * self.plane, pairs.as_chunks().0[index]))
    }

    /// Moves the running statistics towards those of a batch of `samples`.
    pub fn update_running_statistics(
        &self,
        samples: usize,
        channels: &mut [Channel],
        weights: &mut [f32],
    ) {
        let count = (samples * self.plane) as f64;
        for (channel, [.., mean, variance]) in self.each(channels) {
            let unbiased = (f64::from(channel.variance) * count / (count - 1.0)) as f32;
            weights[mean] += self.momentum * (channel.mean - weights[mean]);
            weights[variance] += self.momentum * (unbiased - weights[variance]);
        }
    }

    /// The layer on a shard with `live` samples.
    pub fn on_shard<'a>(
        &'a self,
        backend: Backend,
        channels: &'a [Channel],
        live: usize,
    ) -> ShardNorm<'a> {
        ShardNorm {
            backend,
            channels: &channels[self.channels.clone()],
            activation: self.activation,
            pool: self.pool.as_ref(),
            live,
        }
    }
}

/// A batch norm layer on one shard. Without pooling, `choices`, `plane` and `pooled` are empty.
pub struct ShardNorm<'a> {
    backend: Backend,
    channels: &'a [Channel],
    activation: Activation,
    pool: Option<&'a Pooling>,
    live: usize,
}

/// Each channel as a list of one, and where it starts in the unpooled shard, the choices and the
/// pooled shard.
fn planes<'a>(
    channels: &'a [Channel],
    pool: &Pooling,
) -> impl Iterator<Item = (&'a [Channel], [usize; 3])> {
    let lens = [pool.input_len(), pool.choices_len(), pool.output_len()];
    channels
        .chunks(1)
        .enumerate()
        .map(move |(index, channel)| (channel, lens.map(|len| index * len)))
}

impl ShardNorm<'_> {
    /// Normalises, activates and pools. `plane` is scratch.
    pub fn forward(
        self,
        input: &[f32],
        choices: &mut [f32],
        plane: &mut [f32],
        output: &mut [f32],
    ) -> Result<()> {
        let Self { backend, channels, activation, pool, .. } = self;
        let Some(pool) = pool else {
            return norm::normalise(backend, channels, activation, input, output);
        };
        planes(channels, pool).try_for_each(|(channel, [x, choice, y])| {
            norm::normalise(backend, channel, activation, &input[x..][..plane.len()], plane)?;
            pool.forward(plane, &mut output[y..], &mut choices[choice..])
        })
    }

    /// The shard's share of the sums that the gradients need.
    pub fn sums(
        self,
        input: &[f32],
        choices: &[f32],
        plane: &mut [f32],
        upstream: &[f32],
        sums: &mut [[f32; 2]],
    ) -> Result<()> {
        let Self { backend, channels, activation, pool, live } = self;
        let Some(pool) = pool else {
            return norm::gradient_sums(backend, channels, activation, input, upstream, live, sums);
        };
        planes(channels, pool).zip(sums.chunks_mut(1)).try_for_each(
            |((channel, [x, choice, y]), sums)| {
                pool.backward(&upstream[y..], &choices[choice..], plane)?;
                norm::gradient_sums(
                    backend,
                    channel,
                    activation,
                    &input[x..][..plane.len()],
                    plane,
                    live,
                    sums,
                )
            },
        )
    }

    /// The gradient at the input: from `pooled`, or without pooling in place.
    pub fn backward(
        self,
        input: &[f32],
        choices: &[f32],
        pooled: &[f32],
        gradient: &mut [f32],
    ) -> Result<()> {
        let Self { backend, channels, activation, pool, live } = self;
        let Some(pool) = pool else {
            return norm::input_gradient(backend, channels, activation, input, live, gradient);
        };
        planes(channels, pool).try_for_each(|(channel, [x, choice, y])| {
            let plane = x..x + pool.input_len();
            pool.backward(&pooled[y..], &choices[choice..], &mut gradient[plane.clone()])?;
            norm::input_gradient(
                backend,
                channel,
                activation,
                &input[plane.clone()],
                live,
                &mut gradient[plane],
            )
        })
    }
}
