//! Training and running networks.
//!
//! Three levels, each built on the next: [`fit`] turns data into a model, a [`Run`] goes an epoch at
//! a time and can be saved and resumed, and a [`Trainer`] takes single steps.

mod checkpoint;
mod fit;
mod optimizer;
mod perceptron;
mod predictor;
mod recipe;
mod trainer;

pub use crate::compile::{Augmentation, Batch};
pub use checkpoint::{Checkpoint, Epoch, Validation};
pub use convlane_kernels::layers::Loss;
pub use convlane_kernels::optim::{Adam, Sgd};
pub use fit::{Run, fit};
pub use optimizer::Optimizer;
pub use predictor::Predictor;
pub use recipe::{Recipe, Rule, Schedule};
pub use trainer::{Settings, Trainer, loss_and_gradient};
