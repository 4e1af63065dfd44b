//! Network layers on plain samples, by PyTorch's definitions.

use super::Real;
use crate::geometry::Axis;
use crate::layers::{Loss, PoolKind};
use crate::optim::{Adam, Sgd};

fn count<T: Real>(count: usize) -> T {
    (count as f32).into()
}

fn sum<T: Real>(terms: impl Iterator<Item = T>) -> T {
    terms.fold(T::zero(), |sum, term| sum + term)
}

/// Calls `term(output, input, share)` for each input that counts towards an output.
fn for_each_pooled<T: Real>(
    kind: PoolKind,
    [rows, cols]: [Axis; 2],
    input: &[T],
    mut term: impl FnMut(usize, usize, T),
) {
    let outputs = rows.output() * cols.output();
    for output in 0..input.len() / (rows.input * cols.input) * outputs {
        let (plane, y, x) =
            (output / outputs, output % outputs / cols.output(), output % cols.output());
        let window = (0..rows.kernel * cols.kernel).filter_map(|tap| {
            let (y, x) =
                rows.source(y, tap / cols.kernel).zip(cols.source(x, tap % cols.kernel))?;
            Some((plane * rows.input + y) * cols.input + x)
        });
        if kind == PoolKind::Average {
            window.for_each(|at| term(output, at, count::<T>(rows.kernel * cols.kernel).recip()));
        } else if let Some(best) =
            window.reduce(
                |best, at| if input[at] > input[best] || input[at].is_nan() { at } else { best },
            )
        {
            term(output, best, T::one());
        }
    }
}

/// Pools each plane of `input`.
pub fn pool<T: Real>(kind: PoolKind, axes: [Axis; 2], input: &[T], output: &mut [T]) {
    output.fill(T::zero());
    for_each_pooled(kind, axes, input, |o, i, share| output[o] += input[i] * share);
}

/// The gradient at a pooling layer's input.
pub fn pool_gradient<T: Real>(
    kind: PoolKind,
    axes: [Axis; 2],
    input: &[T],
    upstream: &[T],
    gradient: &mut [T],
) {
    gradient.fill(T::zero());
    for_each_pooled(kind, axes, input, |o, i, share| gradient[i] += upstream[o] * share);
}

/// The mean, and the variance without Bessel's correction.
pub fn moments<T: Real>(values: impl Iterator<Item = T> + Clone) -> [T; 2] {
    let len: T = count(values.clone().count());
    let mean = sum(values.clone()) / len;
    [mean, sum(values.map(|x| (x - mean) * (x - mean))) / len]
}

/// The logarithm of the softmax of one sample.
pub fn log_softmax<T: Real>(logits: &[T]) -> impl Iterator<Item = T> {
    let max = logits.iter().fold(T::neg_infinity(), |max, &x| max.max(x));
    let log_sum = sum(logits.iter().map(|&x| (x - max).exp())).ln();
    logits.iter().map(move |&x| x - max - log_sum)
}

/// The loss of one sample, and its gradient.
pub fn loss<T: Real>(loss: Loss, outputs: &[T], targets: &[T], gradient: &mut [T]) -> T {
    let (len, mass): (T, T) = (count(outputs.len()), sum(targets.iter().copied()));
    let terms = outputs.iter().zip(targets).zip(log_softmax(outputs)).zip(gradient);
    sum(terms.map(|(((&y, &t), log_p), dy)| {
        let value;
        (value, *dy) = match loss {
            Loss::SquaredError => ((y - t) * (y - t) / (len + len), (y - t) / len),
            Loss::CrossEntropy => {
                (if t.is_zero() { t } else { -t * log_p }, log_p.exp() * mass - t)
            }
            Loss::BinaryCrossEntropy => {
                let softplus = if y < T::zero() { y.exp().ln_1p() } else { y + (-y).exp().ln_1p() };
                ((softplus - y * t) / len, ((T::one() + (-y).exp()).recip() - t) / len)
            }
        };
        value
    }))
}

/// The velocity and the weight after one step.
pub fn sgd<T: Real>(sgd: &Sgd, gradient: T, velocity: T, weight: T) -> [T; 2] {
    let velocity = velocity * sgd.momentum.into() + gradient + weight * sgd.weight_decay.into();
    [velocity, weight - velocity * sgd.rate.into()]
}

/// Both moments and the weight after the step that follows `steps_taken` others.
pub fn adam(
    adam: &Adam,
    steps_taken: u64,
    gradient: f64,
    [mean, square]: [f64; 2],
    weight: f64,
) -> [f64; 3] {
    let (rate, decay, [first, second]) =
        (f64::from(adam.rate), f64::from(adam.weight_decay), adam.betas);
    let (gradient, weight) = if adam.decoupled {
        (gradient, weight * (1.0 - rate * decay))
    } else {
        (gradient + decay * weight, weight)
    };
    let mean = first * mean + (1.0 - first) * gradient;
    let square = second * square + (1.0 - second) * gradient * gradient;
    let unbiased = |moment: f64, beta| moment / (1.0 - libm::pow(beta, steps_taken as f64 + 1.0));
    let step =
        unbiased(mean, first) / (libm::sqrt(unbiased(square, second)) + f64::from(adam.epsilon));
    [mean, square, weight - rate * step]
}
