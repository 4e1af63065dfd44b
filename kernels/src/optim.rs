//! Optimiser updates, as PyTorch defines them.
//!
//! State that decays into the subnormal range becomes 0. Otherwise a unit that has stopped
//! learning would leave a subnormal there for ever, which many CPUs compute with slowly.

use crate::simd::{Simd, Vector};
use crate::{Backend, Result, size};

/// Stochastic gradient descent: `v = momentum * v + g + weight_decay * w`, then `w -= rate * v`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sgd {
    /// The learning rate.
    pub rate: f32,
    /// How much of the velocity is kept.
    pub momentum: f32,
    /// The L2 penalty.
    pub weight_decay: f32,
}

/// Adam, or AdamW if the weight decay is decoupled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Adam {
    /// The learning rate.
    pub rate: f32,
    /// How much of the mean gradient, and of the mean squared gradient, is kept.
    pub betas: [f64; 2],
    /// Added to the denominator.
    pub epsilon: f32,
    /// The L2 penalty.
    pub weight_decay: f32,
    /// Whether the decay shrinks the weights directly and stays out of the gradient.
    pub decoupled: bool,
}

#[inline(always)]
fn flush<S: Simd>(simd: S, x: S::Vector) -> S::Vector {
    Vector::select(x.abs().lt(simd.splat(f32::MIN_POSITIVE)), simd.zero(), x)
}

impl Sgd {
    /// Takes one step. The velocity starts as zeros.
    pub fn step(
        &self,
        backend: Backend,
        gradient: &[f32],
        velocity: &mut [f32],
        weights: &mut [f32],
    ) -> Result<()> {
        size::same("the gradient's length", weights.len(), gradient.len())?;
        size::same("the velocity's length", weights.len(), velocity.len())?;
        dispatch!(backend, simd => {
            let (rate, momentum) = (simd.splat(self.rate), simd.splat(self.momentum));
            let decay = simd.splat(self.weight_decay);
            simd.update(velocity, [gradient, weights], #[inline(always)] |v, [g, w]| {
                flush(simd, v.mul_add(momentum, w.mul_add(decay, g)))
            });
            simd.update(weights, [velocity], #[inline(always)] |w, [v]| v.neg_mul_add(rate, w));
        })
    }
}

impl Adam {
    /// Takes the step that follows `steps_taken` others. Both moments start as zeros.
    pub fn step(
        &self,
        backend: Backend,
        steps_taken: u64,
        gradient: &[f32],
        [means, squares]: [&mut [f32]; 2],
        weights: &mut [f32],
    ) -> Result<()> {
        size::same("the gradient's length", weights.len(), gradient.len())?;
        size::same("the first moment's length", weights.len(), means.len())?;
        size::same("the second moment's length", weights.len(), squares.len())?;
        let corrections = self.betas.map(|beta| 1.0 - libm::pow(beta, steps_taken as f64 + 1.0));
        let (penalty, kept) = match self.decoupled {
            true => (0.0, 1.0 - self.rate * self.weight_decay),
            false => (self.weight_decay, 1.0),
        };
        dispatch!(backend, simd => {
            let (penalty, kept) = (simd.splat(penalty), simd.splat(kept));
            let epsilon = simd.splat(self.epsilon);
            let old_square = simd.splat(self.betas[1] as f32);
            let fresh_mean = simd.splat((1.0 - self.betas[0]) as f32);
            let fresh_square = simd.splat((1.0 - self.betas[1]) as f32);
            simd.update(means, [gradient, weights], #[inline(always)] |mean, [g, w]| {
                flush(simd, (w.mul_add(penalty, g) - mean).mul_add(fresh_mean, mean))
            });
            simd.update(squares, [gradient, weights], #[inline(always)] |square, [g, w]| {
                let g = w.mul_add(penalty, g);
                flush(simd, (g * fresh_square).mul_add(g, square * old_square))
            });
            let rate = simd.splat((f64::from(self.rate) / corrections[0]) as f32);
            let unbias = simd.splat((1.0 / libm::sqrt(corrections[1])) as f32);
            simd.update(weights, [means, squares], #[inline(always)] |w, [mean, square]| {
                (mean / square.sqrt().mul_add(unbias, epsilon)).neg_mul_add(rate, w * kept)
            });
        })
    }
}
