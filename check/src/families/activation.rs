//! Activations and their gradients.

use crate::{Draw, Expected, Family, Lab, Outcome, refused};
use alloc::vec::Vec;
use convlane_kernels::Activation;

/// An activation of `len` values, and its gradient.
#[derive(Clone, Debug)]
pub struct Activate {
    /// The number of values.
    pub len: usize,
    /// The function.
    pub activation: Activation,
}

impl Activate {
    /// The gradient at the input, from the output `y` and the gradient `dy` there.
    fn gradient(&self, y: f64, dy: f64) -> Expected {
        match self.activation {
            Activation::Relu | Activation::Relu6 if y <= 0.0 => Expected::exactly(0.0),
            Activation::Relu6 if y >= 6.0 => Expected::exactly(0.0),
            Activation::Sign => Expected::exactly(0.0),
            Activation::LeakyRelu(slope) if y <= 0.0 || y.is_nan() => {
                Expected::rounded(dy * f64::from(slope), 1)
            }
            Activation::Sigmoid => Expected::rounded(dy * (1.0 - y) * y, 3),
            Activation::Tanh if dy.is_finite() => Expected::sum(dy * (1.0 - y * y), dy.abs(), 3),
            Activation::Tanh => Expected::exactly(dy * (1.0 - y * y)),
            _ => Expected::exactly(dy),
        }
    }
}

impl Family for Activate {
    fn draw(draw: &mut Draw<'_>) -> Self {
        Self { len: draw.size(0..=300), activation: draw.activation() }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        let Self { len, activation } = *self;
        let (x, dy) = (lab.input(len), lab.input(len));
        let outputs: Vec<_> =
            x.iter().map(|&x| Expected::exactly(x).activate(activation)).collect();
        lab.on_each_backend(|run| {
            let (mut y, mut dx) = (lab.copy(&x), lab.copy(&dy));
            activation.apply(run.backend, &mut y)?;
            run.compare("y", &y, &outputs)?;

            let too_long = activation.backward(run.backend, &y, &mut lab.dirty(len + 1));
            refused("a gradient of another length", too_long)?;
            activation.backward(run.backend, &y, &mut dx)?;
            let gradient = |at: usize| self.gradient(y[at].into(), dy[at].into());
            run.compare("dx", &dx, &(0..len).map(gradient).collect::<Vec<_>>())
        })
    }
}
