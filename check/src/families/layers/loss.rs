//! Softmax and the losses, with their gradients.

use super::{SAMPLES, interleave, lanes};
use crate::oracle::{self, gamma, largest};
use crate::{Draw, Expected, Family, Lab, Outcome, Values};
use alloc::{vec, vec::Vec};
use convlane_kernels::layers::{self, Loss};
use convlane_kernels::reference::layers as loops;

pub use convlane_kernels::layers::Loss::*;

/// A softmax and a loss, of the same outputs.
#[derive(Clone, Debug)]
pub struct LossLayer {
    /// The loss.
    pub loss: Loss,
    /// Outputs in a sample.
    pub len: usize,
    /// The shard's samples, or its lanes if they are fewer.
    pub live: usize,
    /// Whether the targets are one-hot.
    pub classes: bool,
}

impl LossLayer {
    fn softmax(&self, lab: &Lab<'_>, logits: &[f32]) -> Outcome {
        let (len, wide, upstream) = (self.len, oracle::widen(logits), lab.input(logits.len()));
        // A rounding of the exponent is a relative error of the result.
        let probability = |log: f64| {
            Expected::rounded(libm::exp(log), 2 * len + 16 + log.abs().min(200.0) as usize)
        };
        let expected: Vec<_> =
            wide.chunks(len).flat_map(loops::log_softmax).map(probability).collect();
        let y: Vec<f32> = expected.iter().map(|y| y.value as f32).collect();
        let mut dx = Vec::new();
        for (y, dy) in y.chunks(len).zip(upstream.chunks(len)) {
            let mean: f64 = y.iter().zip(dy).map(|(&y, &dy)| f64::from(y) * f64::from(dy)).sum();
            let gradient = |(&y, &at): (&f32, &f32)| {
                Expected::sum((f64::from(at) - mean) * f64::from(y), 2.0 * largest(dy), len + 3)
            };
            dx.extend(y.iter().zip(dy).map(gradient));
        }
        lab.on_each_backend(|run| {
            let [input, y, mut gradient] =
                [logits, &y, &upstream].map(|samples| lab.copy(&interleave(run, samples)));
            let mut output = lab.dirty(input.len());
            layers::softmax(run.backend, &input, &mut output)?;
            run.compare("softmax", &output, &interleave(run, &expected))?;
            layers::softmax_backward(run.backend, &y, &mut gradient)?;
            run.compare("softmax's gradient", &gradient, &interleave(run, &dx))
        })
    }
}

impl Family for LossLayer {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let loss = draw.pick(&[Loss::SquaredError, Loss::CrossEntropy, Loss::BinaryCrossEntropy]);
        Self { loss, len: draw.size(1..=100), live: draw.int(1..=16), classes: draw.flag() }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let Self { loss, len, live, classes } = *self;
        let (y, mut t) = (lab.input(SAMPLES * len), lab.input_of(Values::Uniform, SAMPLES * len));
        self.softmax(lab, &y)?;
        for t in t.chunks_mut(len) {
            let class = (t[0].abs() * len as f32) as usize % len;
            t.iter_mut().enumerate().for_each(|(at, t)| {
                *t = if classes { f32::from(u8::from(at == class)) } else { t.abs() }
            });
        }
        let (mut losses, mut gradients) = (Vec::new(), Vec::new());
        for (y, t) in y.chunks(len).zip(t.chunks(len)) {
            let (mut gradient, mass) = (vec![0.0; len], t.iter().sum::<f32>());
            let value = loops::loss(loss, &oracle::widen(y), &oracle::widen(t), &mut gradient);
            let (error, is_tame) = (gamma(2 * len + 24), y.iter().all(|y| y.abs() < 1e18));
            let within = |value: f64, scale: f64| {
                if is_tame {
                    Expected::within(value, error * (value.abs() + scale))
                } else {
                    Expected::ANY
                }
            };
            let cancelling = if loss == Loss::BinaryCrossEntropy { largest(y) } else { 0.0 };
            losses.push(match y.iter().any(|y| y.is_nan()) {
                true => Expected::exactly(f64::NAN),
                false => within(value, 1.0 + cancelling + f64::from(mass)),
            });
            gradients.extend(gradient.iter().map(|dy| within(0.5 * dy, 1.0 + f64::from(mass))));
        }
        lab.on_each_backend(|run| {
            let (lanes, live) = (lanes(run), live.min(lanes(run)));
            let [outputs, targets] = [&y, &t].map(|samples| lab.copy(&interleave(run, samples)));
            let (mut gradient, mut expected) =
                (lab.dirty(outputs.len()), interleave(run, &gradients));
            let found = loss.evaluate(run.backend, &outputs, &targets, live, 0.5, &mut gradient)?;
            expected.chunks_mut(lanes).for_each(|lanes| lanes[live..].fill(Expected::exactly(0.0)));
            run.compare("the gradient", &gradient, &expected)?;
            let terms = (0..live).map(|lane| losses[lane % SAMPLES]);
            let total = terms.fold(Expected::exactly(0.0), |sum, term| {
                Expected::within(sum.value + term.value, sum.bound + term.bound)
            });
            run.compare("the loss", &[found as f32], &[total])
        })
    }
}
