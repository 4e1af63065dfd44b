//! From a classifier's outputs to a class and its probability.

use super::{Inference, Model, all_finite};
use crate::nn::Layer;
use crate::train::Loss;
use crate::{Activation, Error, Result};

/// A classifier's answer for one sample.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Guess {
    /// An index into the schema's classes.
    pub class: usize,
    /// The model's probability for that class, unless its scores are not probabilities or logits.
    pub probability: Option<f32>,
}

impl<N: Inference> Model<N> {
    /// Reads one sample's outputs: the first of the highest scores wins. A single output means
    /// class 1 if it is above 1/2 for a probability or a 0-or-1 target, and otherwise above 0.
    pub fn guess(&self, scores: &[f32]) -> Result<Guess> {
        if self.schema().classes().is_none() || scores.len() != self.output_len() {
            return Err(Error::invalid("these are not the scores of a classifier for one sample"));
        }
        if !all_finite(scores) {
            return Err(Error::invalid("the scores are not finite, so they name no class"));
        }
        let class = match *scores {
            [score] => usize::from(score > self.threshold()),
            _ => (0..scores.len())
                .fold(0, |best, at| if scores[at] > scores[best] { at } else { best }),
        };
        Ok(Guess {
            class,
            probability: self.surprise(scores, class).map(|nats| (-nats).exp() as f32),
        })
    }

    /// The score above which a single output means class 1.
    pub(crate) fn threshold(&self) -> f32 {
        match self.network.gives_probabilities() || self.loss == Some(Loss::SquaredError) {
            _ if self.schema().outputs() == 1 => f32::MAX,
            true => 0.5,
            false => 0.0,
        }
    }

    /// `-ln p(class)`, if the scores say what that is.
    pub(crate) fn surprise(&self, scores: &[f32], class: usize) -> Option<f64> {
        // `libm`, since early stopping compares these, and must do so alike on every system.
        let of_logit = |logit: f64| (-logit).max(0.0) + libm::log1p(libm::exp(-logit.abs()));
        let (score, is_other) = match *scores {
            [only] => (f64::from(only), class == 0),
            _ => (f64::from(scores[class]), false),
        };
        if self.network.gives_probabilities() {
            let probability = if is_other { 1.0 - score } else { score };
            return Some(-libm::log(probability.max(f32::MIN_POSITIVE.into())));
        }
        match self.loss? {
            Loss::BinaryCrossEntropy => Some(of_logit(if is_other { -score } else { score })),
            Loss::CrossEntropy => {
                let top = f64::from(scores.iter().copied().fold(f32::MIN, f32::max));
                let sum: f64 = scores.iter().map(|&score| libm::exp(f64::from(score) - top)).sum();
                Some(top - score + libm::log(sum))
            }
            _ => None,
        }
    }
}

impl Model {
    /// The loss that suits the targets and the last layer.
    pub(crate) fn usual_loss(&self) -> Loss {
        match self.schema().classes() {
            None => Loss::SquaredError,
            Some(_) if self.output_len() == 1 || self.last_layer() == SIGMOID => {
                Loss::BinaryCrossEntropy
            }
            Some(_) => Loss::CrossEntropy,
        }
    }

    /// Fails if training to minimise the model's loss could not make it right.
    pub(crate) fn check_loss(&self) -> Result<()> {
        let (last, has_values) = (self.last_layer(), self.schema().classes().is_none());
        Err(Error::invalid(match (self.loss, last) {
            _ if !has_values && self.schema().outputs() == 1 => {
                "all samples are of one class, so there is nothing to learn"
            }
            (Some(_), Layer::Activation(Activation::Sign)) => {
                "no gradient passes the final sign layer; use the perceptron rule"
            }
            (Some(_), Layer::Softmax) if self.output_len() == 1 => {
                "the softmax of a single output is always 1; end in a sigmoid or in no activation"
            }
            (Some(Loss::CrossEntropy), SIGMOID)
            | (Some(Loss::BinaryCrossEntropy), Layer::Softmax) => {
                "cross-entropy goes with a final softmax, and binary cross-entropy with a sigmoid"
            }
            (Some(Loss::CrossEntropy), Layer::Softmax)
            | (Some(Loss::BinaryCrossEntropy), SIGMOID)
            | (Some(Loss::SquaredError) | None, _) => return Ok(()),
            _ if has_values => {
                "cross-entropies need classes, or probabilities and a final softmax or sigmoid"
            }
            _ => return Ok(()),
        }))
    }
}

const SIGMOID: Layer = Layer::Activation(Activation::Sigmoid);
