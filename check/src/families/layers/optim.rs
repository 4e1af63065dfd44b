//! One step of each optimiser.

use crate::oracle::gamma;
use crate::{Draw, Expected, Family, Lab, Outcome};
use alloc::vec::Vec;
use convlane_kernels::optim::{Adam, Sgd};
use convlane_kernels::reference::layers as loops;

/// A step of SGD and of Adam on `len` weights.
#[derive(Clone, Debug)]
pub struct Update {
    /// The number of weights.
    pub len: usize,
    /// The weight decay.
    pub weight_decay: f32,
    /// Whether Adam is AdamW.
    pub decoupled: bool,
    /// The steps before this one.
    pub steps_taken: u64,
}

/// `value`, whose terms add up to `magnitude`. Subnormal state becomes 0.
fn close(value: f64, magnitude: f64) -> Expected {
    match magnitude < 1e36 {
        true => Expected::within(value, gamma(12) * magnitude + 2.0 * f64::from(f32::MIN_POSITIVE)),
        false => Expected::ANY,
    }
}

impl Family for Update {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let (len, weight_decay) = (draw.size(0..=200), draw.pick(&[0.0, 0.01]));
        Self {
            len,
            weight_decay,
            decoupled: draw.flag(),
            steps_taken: draw.pick(&[0, 7, 100_000, u64::MAX]),
        }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let Self { len, weight_decay, decoupled, steps_taken } = *self;
        let sgd = Sgd { rate: 0.1, momentum: 0.9, weight_decay };
        let adam = Adam { rate: 0.1, betas: [0.9, 0.999], epsilon: 1e-8, weight_decay, decoupled };
        let [g, w, m, mut s] = [(); 4].map(|()| lab.input(len));
        s.iter_mut().for_each(|square| *square = square.abs());
        let mut expected: [Vec<Expected>; 5] = Default::default();
        for at in 0..len {
            let [g, w, m, s] = [&g, &w, &m, &s].map(|values| f64::from(values[at]));
            let ([velocity, after_sgd], [mean, square, after_adam]) =
                (loops::sgd(&sgd, g, m, w), loops::adam(&adam, steps_taken, g, [m, s], w));
            let terms = g.abs() + m.abs() + w.abs();
            let squares = s + terms * terms;
            // The step's size if nothing in the mean cancelled, and how much of the square did.
            let reach = 10.0 * (terms + 1e-31) / (libm::sqrt(square) + 1e-8)
                * (1.0 + 1e-3 * terms * libm::sqrt(square) / (square + 1e-30));
            let values = [
                (velocity, terms),
                (after_sgd, terms),
                (mean, terms),
                (square, squares),
                (after_adam, terms + reach + squares * 1e-2),
            ];
            expected
                .iter_mut()
                .zip(values)
                .for_each(|(list, (value, magnitude))| list.push(close(value, magnitude)));
        }
        lab.on_each_backend(|run| {
            let mut found = [&m, &w, &m, &s, &w].map(|values| lab.copy(values));
            let [velocity, sgd_weights, mean, square, adam_weights] = &mut found;
            sgd.step(run.backend, &g, velocity, sgd_weights)?;
            adam.step(run.backend, steps_taken, &g, [mean, square], adam_weights)?;
            let names =
                ["the velocity", "SGD's weights", "the mean", "the square", "Adam's weights"];
            (0..5).try_for_each(|index| run.compare(names[index], &found[index], &expected[index]))
        })
    }
}
