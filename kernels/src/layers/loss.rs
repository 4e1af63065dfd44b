//! Losses and their gradients. Targets are a shard of the outputs' shape, one-hot for classes.

use super::norm::plane_len;
use super::softmax::exponentials;
use super::{live_lanes, sum_vectors};
use crate::simd::{Simd, Vector, math};
use crate::{Backend, Result, size};

/// What training minimises. Each is averaged over the samples of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Loss {
    /// `(y - t)^2 / 2`, averaged over the outputs.
    SquaredError,
    /// `-sum(t * ln softmax(y))`: the outputs are logits.
    CrossEntropy,
    /// `-t * ln sigmoid(y) - (1 - t) * ln sigmoid(-y)`, averaged over the outputs.
    BinaryCrossEntropy,
}

impl Loss {
    /// Returns the sum of the live samples' losses, and writes `weight` times its gradient, which
    /// is 0 in the idle lanes.
    pub fn evaluate(
        self,
        backend: Backend,
        outputs: &[f32],
        targets: &[f32],
        live: usize,
        weight: f32,
        gradient: &mut [f32],
    ) -> Result<f64> {
        let len = plane_len(backend, 1, outputs.len())?;
        size::same("the targets' length", len, targets.len())?;
        size::same("the gradient's length", len, gradient.len())?;
        let operands = [outputs, targets];
        dispatch!(backend, simd => self.evaluate_with(simd, operands, live, weight, gradient))
    }

    #[inline(always)]
    fn evaluate_with<S: Simd>(
        self,
        simd: S,
        operands: [&[f32]; 2],
        live: usize,
        weight: f32,
        gradient: &mut [f32],
    ) -> f64 {
        let (zero, mut share) = (simd.zero(), 1.0 / (gradient.len() / S::LANES) as f32);
        let losses = match self {
            Self::SquaredError => {
                simd.update(
                    gradient,
                    operands,
                    #[inline(always)]
                    |_, [y, t]| y - t,
                );
                sum_vectors(
                    simd,
                    [gradient],
                    #[inline(always)]
                    |[error]| error * error,
                ) * simd.splat(0.5)
            }
            Self::BinaryCrossEntropy => {
                simd.update(
                    gradient,
                    operands,
                    #[inline(always)]
                    |_, [y, t]| math::sigmoid(simd, y) - t,
                );
                sum_vectors(
                    simd,
                    operands,
                    #[inline(always)]
                    |[y, t]| {
                        y.neg_mul_add(t, zero.max(y))
                            + math::ln_1p_unit(simd, math::exp_nonpositive(simd, -y.abs()))
                    },
                )
            }
            Self::CrossEntropy => {
                share = 1.0;
                let [outputs, targets] = operands;
                let [max, sum] = exponentials(simd, outputs, gradient);
                let mass = sum_vectors(
                    simd,
                    [targets],
                    #[inline(always)]
                    |[t]| t,
                );
                let factor = mass / sum;
                simd.update(
                    gradient,
                    [targets],
                    #[inline(always)]
                    |e, [t]| e.mul_add(factor, -t),
                );
                let mut logs = sum.to_array();
                logs[..S::LANES].iter_mut().for_each(|sum| *sum = libm::logf(*sum));
                // The gaps are added apart from the logarithm, which large logits would swallow.
                let gaps = sum_vectors(
                    simd,
                    operands,
                    #[inline(always)]
                    |[y, t]| Vector::select(t.eq(zero), zero, (max - y) * t),
                );
                simd.read(&logs).mul_add(mass, gaps)
            }
        };
        let (mask, factor) = (live_lanes(simd, live), simd.splat(weight * share));
        simd.update(
            gradient,
            [],
            #[inline(always)]
            |dy, []| Vector::select(mask, dy * factor, zero),
        );
        let losses = losses.to_array();
        losses[..live.min(S::LANES)].iter().map(|&loss| f64::from(loss)).sum::<f64>()
            * f64::from(share)
    }
}
