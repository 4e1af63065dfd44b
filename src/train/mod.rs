//! Training and running networks.

mod optimizer;
mod predictor;
mod trainer;

pub use crate::compile::{Augmentation, Batch};
pub use convlane_kernels::layers::Loss;
pub use convlane_kernels::optim::{Adam, Sgd};
pub use optimizer::Optimizer;
pub use predictor::Predictor;
pub use trainer::{Settings, Trainer, loss_and_gradient};
