//! A single dense layer as a formula on raw values.
//!
//! ```text
//! y = (sum(w * (x * scale + offset)) + b - target offset) / target scale
//! ```

use super::Model;
use crate::Activation;
use crate::nn::{Architecture, Layer};

/// `output = sum(slopes * raw inputs) + intercept`, in the data's own units.
#[derive(Clone, Debug, PartialEq)]
pub struct Coefficients {
    /// One for each of the schema's `feature_names`.
    pub slopes: Vec<f64>,
    /// The output when all inputs are 0.
    pub intercept: f64,
}

impl Architecture {
    /// The position of the dense layer, if there is nothing else but flattening and a final sign.
    pub(crate) fn sole_dense(&self) -> Option<usize> {
        let dense = self.nodes().iter().position(|node| node.layer != Layer::Flatten)?;
        let ends = match &self.nodes()[dense + 1..] {
            [last] => last.layer == Layer::Activation(Activation::Sign),
            rest => rest.is_empty(),
        };
        (ends && matches!(self.nodes()[dense].layer, Layer::Dense { .. })).then_some(dense)
    }
}

impl Model {
    /// For a linear model or a perceptron, the formula of each output, before any sign.
    pub fn coefficients(&self) -> Option<Vec<Coefficients>> {
        self.network.architecture().sole_dense()?;
        let mut tensors = self.network.tensors().map(|(_, values)| values);
        let (weights, biases) = (tensors.next()?, tensors.next().unwrap_or_default());
        let (inputs, targets) = (&self.preprocessing.inputs, &self.preprocessing.targets);
        let len = self.schema().sample_len();
        let plane = len / inputs.scale.len();
        let entry = |values: &[f32], at: usize, absent| {
            values.get(at).map_or(absent, |&value| f64::from(value))
        };
        let formula = |(output, weights): (usize, &[f32])| {
            let unit = entry(&targets.scale, output, 1.0);
            let times = |factors: &[f32]| -> Vec<f64> {
                let term =
                    |(at, &weight)| f64::from(weight) * f64::from(factors[at / plane]) / unit;
                weights.iter().enumerate().map(term).collect()
            };
            let constant =
                (entry(biases, output, 0.0) - entry(&targets.offset, output, 0.0)) / unit;
            let intercept = constant + times(&inputs.offset).iter().sum::<f64>();
            Coefficients { slopes: times(&inputs.scale), intercept }
        };
        Some(weights.chunks(len).enumerate().map(formula).collect())
    }
}
