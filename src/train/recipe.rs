//! Everything that decides the course of a training run, apart from the network and the data.

use super::{Augmentation, Loss, Optimizer, Settings};
use crate::data::Dataset;
use crate::{Error, Result};
use std::f64::consts::PI;

/// How to train.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recipe {
    /// The most passes over the data.
    pub epochs: usize,
    /// The most samples in a step. An epoch's samples are shared evenly among its steps, so the
    /// last is never much smaller than the others.
    pub batch_size: usize,
    /// How the weights change.
    pub rule: Rule,
    /// How the learning rate changes.
    pub schedule: Schedule,
    /// What is minimised. By default the targets and the last layer decide.
    pub loss: Option<Loss>,
    /// Random changes to the samples.
    pub augmentation: Augmentation,
    /// The share of the data that is set aside, and scored after each epoch.
    pub validation: Option<f64>,
    /// Stops after this many epochs without a new lowest validation loss, and keeps the model that
    /// had it.
    pub patience: Option<usize>,
    /// Decides the validation split, the order of the samples, dropout and augmentation.
    pub seed: u64,
}

impl Default for Recipe {
    fn default() -> Self {
        let Settings { batch_size, optimizer, augmentation, seed, .. } = Settings::default();
        Self {
            epochs: 10,
            batch_size,
            rule: optimizer.into(),
            schedule: Schedule::Constant,
            loss: None,
            augmentation,
            validation: None,
            patience: None,
            seed,
        }
    }
}

impl Recipe {
    /// The default, with more epochs for a small data set: enough for 1,000 steps, up to 500.
    pub fn for_data(data: &Dataset) -> Self {
        let usual = Self::default();
        let epochs = 1000_usize.div_ceil(data.len().div_ceil(usual.batch_size));
        Self { epochs: epochs.clamp(usual.epochs, 500), ..usual }
    }

    /// Fails if a setting is out of range.
    pub fn check(&self) -> Result<()> {
        let require = |holds: bool, rule| holds.then_some(()).ok_or_else(|| Error::invalid(rule));
        require(self.batch_size > 0, "the batch size must be at least 1")?;
        require(self.patience != Some(0), "the patience must be at least 1")?;
        require(
            self.patience.is_none() || self.validation.is_some(),
            "early stopping needs a validation split",
        )?;
        if let Schedule::Step { every, factor } = self.schedule {
            require(every > 0, "a step schedule needs at least 1 epoch between steps")?;
            require(
                factor > 0.0 && factor <= 1.0,
                "a step's factor must be above 0 and at most 1",
            )?;
        }
        match self.rule {
            Rule::Gradient(optimizer) => optimizer.check(),
            Rule::Perceptron { rate } => {
                require(rate > 0.0 && rate.is_finite(), "the learning rate must be positive")?;
                require(
                    self.loss.is_none() && self.augmentation == Augmentation::default(),
                    "the perceptron rule takes no loss and no augmentation",
                )
            }
        }
    }

    /// The learning rate of a step of an epoch, both counted from 0.
    pub fn rate(&self, epoch: usize, step: usize, steps_in_epoch: usize) -> f32 {
        let factor = match self.schedule {
            Schedule::Constant => 1.0,
            Schedule::Step { every, factor } => libm::pow(factor, (epoch / every.max(1)) as f64),
            Schedule::Cosine => {
                let done =
                    (epoch as f64 + step as f64 / steps_in_epoch as f64) / self.epochs as f64;
                0.5 + 0.5 * libm::cos(PI * done)
            }
        };
        (f64::from(self.rule.rate()) * factor) as f32
    }
}

/// How the weights change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// Backpropagation and an optimiser.
    Gradient(Optimizer),
    /// Rosenblatt's rule, one sample at a time, for a classifier of one dense layer. Its loss is
    /// the share of mistakes, and it stops after an epoch without one.
    Perceptron {
        /// The multiple of a misjudged sample that is added to the weights.
        rate: f32,
    },
}

impl Rule {
    /// The learning rate, before any schedule.
    pub fn rate(&self) -> f32 {
        match self {
            Self::Gradient(optimizer) => optimizer.rate(),
            Self::Perceptron { rate } => *rate,
        }
    }

    /// What it remembers about each weight.
    pub(crate) fn state_names(&self) -> &'static [&'static str] {
        match self {
            Self::Gradient(optimizer) => optimizer.state_names(),
            Self::Perceptron { .. } => &[],
        }
    }
}

impl From<Optimizer> for Rule {
    fn from(optimizer: Optimizer) -> Self {
        Self::Gradient(optimizer)
    }
}

/// How the learning rate changes during a run.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Schedule {
    /// It does not.
    Constant,
    /// PyTorch's `StepLR`.
    Step {
        /// Epochs between changes.
        every: usize,
        /// What each change multiplies the rate by.
        factor: f64,
    },
    /// Half a cosine wave down to 0 over the whole run: `CosineAnnealingLR`, after every step.
    Cosine,
}
