//! A run between two epochs. Its randomness depends only on the seed and the count of epochs, so
//! nothing else is needed to go on.

use super::{Recipe, Rule};
use crate::data::{Dataset, Samples, Targets};
use crate::model::Model;
use crate::nn::Network;

/// What happened in one pass over the data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Epoch {
    /// Counts from 1.
    pub number: usize,
    /// The mean loss of the training samples, each as its step met it.
    pub loss: f64,
    /// How the model then did on the validation split.
    pub validation: Option<Validation>,
    /// The time spent on shuffling and steps. Files leave it out, so it is 0 when read back.
    pub seconds: f64,
}

/// A model's result on the validation split.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Validation {
    /// The accuracy or the RMSE.
    pub score: f64,
    /// What early stopping watches.
    pub loss: f64,
}

/// A run's whole state after its last sound epoch.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    pub(crate) model: Model,
    pub(crate) recipe: Recipe,
    pub(crate) history: Vec<Epoch>,
    /// The epoch that `model` is from.
    pub(crate) kept: usize,
    /// The newest weights, if early stopping has kept older ones.
    pub(crate) latest: Option<Network>,
    /// For each of the rule's state names, values laid out like the weights.
    pub(crate) state: Vec<Network>,
    pub(crate) fingerprint: u32,
}

impl Checkpoint {
    /// The run's result so far: the latest model, or under early stopping the best.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The epoch that [`model`](Self::model) is from; 0 before the first.
    pub fn kept_epoch(&self) -> usize {
        self.kept
    }

    /// How the run trains.
    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// Makes the run longer or shorter. What is left of a cosine schedule follows the new length.
    pub fn set_epochs(&mut self, epochs: usize) {
        self.recipe.epochs = epochs;
    }

    /// The epochs so far.
    pub fn history(&self) -> &[Epoch] {
        &self.history
    }

    /// Whether the run has had all its epochs, has run out of patience, or has nothing to learn.
    pub fn is_finished(&self) -> bool {
        let is_faultless = matches!(self.recipe.rule, Rule::Perceptron { .. })
            && self.history.last().is_some_and(|epoch| epoch.loss == 0.0);
        let waited = self.history.len() - self.kept;
        self.history.len() >= self.recipe.epochs
            || self.recipe.patience.is_some_and(|patience| waited >= patience)
            || is_faultless
    }

    /// Records an epoch that ended with `model`.
    pub(super) fn advance(&mut self, epoch: Epoch, model: Model) {
        let loss = |epoch: &Epoch| epoch.validation.map_or(f64::INFINITY, |result| result.loss);
        let best = self.history[..self.kept].last().map_or(f64::INFINITY, loss);
        if self.recipe.patience.is_none() || loss(&epoch) < best {
            (self.model, self.kept, self.latest) = (model, epoch.number, None);
        } else {
            self.latest = Some(model.network);
        }
        self.history.push(epoch);
    }
}

/// A checksum of the samples and targets in their order, by which a run knows its data again.
pub(super) fn fingerprint(data: &Dataset) -> u32 {
    let samples: (&[u8], _) = match data.samples() {
        Samples::Bytes(bytes) => (bytes, data.sample_len()),
        Samples::Floats(floats) => (bytemuck::cast_slice(floats), 4 * data.sample_len()),
    };
    let targets: (&[u8], _) = match data.targets() {
        Targets::Classes(classes) => (bytemuck::cast_slice(classes), 4),
        Targets::Values(values) => (bytemuck::cast_slice(values), 4 * data.outputs()),
        Targets::None => (&[], 0),
    };
    let mut hasher = crc32fast::Hasher::new();
    for (store, len) in [samples, targets] {
        data.indices().iter().for_each(|&row| hasher.update(&store[row * len..][..len]));
    }
    hasher.finalize()
}
