//! Batch norm of two shards, the second partly filled, and its gradients.

use super::lanes;
use crate::oracle::{gamma, largest};
use crate::{Draw, Expected, Family, Lab, Outcome, Values};
use alloc::{vec, vec::Vec};
use convlane_kernels::Activation;
use convlane_kernels::layers::norm::{self, Channel};
use convlane_kernels::reference::layers as loops;

const EPSILON: f32 = 1e-3;

/// A batch norm layer in training.
#[derive(Clone, Debug)]
pub struct NormLayer {
    /// Its planes.
    pub channels: usize,
    /// Pixels in a plane.
    pub plane: usize,
    /// The second shard's samples, or its lanes if they are fewer.
    pub live: usize,
    /// What follows it.
    pub activation: Activation,
}

impl Family for NormLayer {
    fn draw(draw: &mut Draw<'_>) -> Self {
        Self {
            channels: draw.int(1..=4),
            plane: draw.size(1..=30),
            live: draw.int(1..=16),
            activation: draw.pick(&[Activation::Identity, Activation::Relu, Activation::Relu6]),
        }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let Self { channels, plane, live, activation } = *self;
        let [weights, biases] = [(); 2].map(|()| lab.input_of(Values::Uniform, channels));
        lab.on_each_backend(|run| {
            let (backend, lanes) = (run.backend, lanes(run));
            let (lives, plane_len) = ([lanes, live.min(lanes)], plane * lanes);
            let [x, dy] = [(); 2].map(|()| [(); 2].map(|()| lab.input(channels * plane_len)));
            let (mut moments, mut sums) =
                (vec![[0.0; 2]; 2 * channels], vec![[0.0; 2]; 2 * channels]);
            let by_shard = |pairs: &[[f32; 2]], c| {
                [0, 1].map(|shard| (lives[shard] * plane, pairs[shard * channels + c])).into_iter()
            };
            for (shard, moments) in moments.chunks_mut(channels).enumerate() {
                norm::moments(backend, &x[shard], lives[shard], moments)?;
            }
            let mut state: Vec<_> = (0..channels)
                .map(|c| {
                    Channel::from_moments(by_shard(&moments, c), EPSILON, weights[c], biases[c])
                })
                .collect();
            let (mut y, mut dx) = (
                [0, 1].map(|_| lab.dirty(channels * plane_len)),
                [0, 1].map(|shard| lab.copy(&dy[shard])),
            );
            for (shard, sums) in sums.chunks_mut(channels).enumerate() {
                norm::normalise(backend, &state, activation, &x[shard], &mut y[shard])?;
                norm::gradient_sums(
                    backend,
                    &state,
                    activation,
                    &x[shard],
                    &dy[shard],
                    lives[shard],
                    sums,
                )?;
            }
            let learnt: Vec<_> =
                (0..channels).map(|c| state[c].add_gradient_sums(by_shard(&sums, c))).collect();
            for shard in 0..2 {
                norm::input_gradient(
                    backend,
                    &state,
                    activation,
                    &x[shard],
                    lives[shard],
                    &mut dx[shard],
                )?;
            }

            (0..channels).try_for_each(|c| {
                let places =
                    |shard: usize| (c * plane_len..(c + 1) * plane_len).map(move |at| (shard, at));
                let (used, idle): (Vec<_>, Vec<_>) =
                    places(0).chain(places(1)).partition(|&(shard, at)| at % lanes < lives[shard]);
                let pick =
                    |shards: &[crate::Buffer<'_>; 2], places: &[(usize, usize)]| -> Vec<f32> {
                        places.iter().map(|&(shard, at)| shards[shard][at]).collect()
                    };
                run.compare(
                    "idle dx",
                    &pick(&dx, &idle),
                    &vec![Expected::exactly(0.0); idle.len()],
                )?;
                // The checked outputs say where the activation cut the gradient.
                let cuts = |y: f32| {
                    activation != Activation::Identity
                        && (y == 0.0 || y == 6.0 && activation == Activation::Relu6)
                };
                let gated = pick(&y, &used).into_iter().zip(pick(&dy, &used));
                let gated: Vec<_> = gated.map(|(y, dy)| if cuts(y) { 0.0 } else { dy }).collect();
                let [outputs, gradients, parameters] =
                    expected(&pick(&x, &used), &gated, [weights[c], biases[c]], plane);
                let outputs: Vec<_> = outputs.into_iter().map(|y| y.activate(activation)).collect();
                run.compare("y", &pick(&y, &used), &outputs)?;
                run.compare("dx", &pick(&dx, &used), &gradients)?;
                run.compare("[dweight, dbias]", &learnt[c], &parameters)
            })
        })
    }
}

/// One channel's outputs, input gradients and parameter gradients.
///
/// The mean is off by roundings of the largest input, so each standardised value is off by that
/// over the deviation, and each result by that times the factors that follow.
fn expected(x: &[f32], dy: &[f32], parameters: [f32; 2], plane: usize) -> [Vec<Expected>; 3] {
    let ([weight, bias], count) = (parameters.map(f64::from), x.len() as f64);
    if x.iter().chain(dy).any(|value| value.is_nan() || value.abs() > 1e15) {
        // Squares overflow, and what remains to check is that memory is respected.
        return [x.len(), x.len(), 2].map(|len| vec![Expected::ANY; len]);
    }
    let [mean, variance] = loops::moments(x.iter().map(|&x| f64::from(x)));
    let deviation = libm::sqrt(variance + f64::from(EPSILON));
    let pairs =
        || x.iter().zip(dy).map(|(&x, &dy)| ((f64::from(x) - mean) / deviation, f64::from(dy)));
    let (plain, weighted) = pairs().fold((0.0, 0.0), |(a, b), (z, dy)| (a + dy, b + dy * z));
    let reach = 1.0 + pairs().fold(0.0, |max, (z, _)| z.abs().max(max));
    let error = gamma(2 * plane + 32) * (1.0 + largest(x) / deviation) * reach;
    let scale = largest(dy) + f64::from(f32::MIN_POSITIVE) * 1e6;
    let output = |(z, _)| Expected::within(z * weight + bias, error);
    let gradient = |(z, dy): (f64, f64)| {
        Expected::within(
            (dy - (plain + z * weighted) / count) * weight / deviation,
            error * scale * (reach / deviation + 1e-9),
        )
    };
    let parameters = [weighted, plain].map(|sum| Expected::within(sum, error * scale * count));
    [pairs().map(output).collect(), pairs().map(gradient).collect(), parameters.into()]
}
