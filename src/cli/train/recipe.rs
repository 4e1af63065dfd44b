//! The flags that change a recipe.

use convlane::train::{Adam, Loss, Optimizer, Recipe, Rule, Schedule, Sgd};
use convlane::{Error, Result};

#[derive(clap::Args)]
#[command(next_help_heading = "Training")]
pub(super) struct RecipeArgs {
    /// Passes over the data [default: 10; more for a small data set]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub epochs: Option<u32>,
    /// The most samples in a step [default: 64; linear: all]
    #[arg(long, value_name = "N")]
    pub batch_size: Option<usize>,
    /// [default: sgd]
    #[arg(long)]
    optimizer: Option<OptimizerName>,
    /// The learning rate [default: sgd 0.02, adam and adamw 0.001; some models have their own]
    #[arg(long, value_name = "RATE")]
    lr: Option<f32>,
    /// For sgd [default: 0.9]
    #[arg(long)]
    momentum: Option<f32>,
    /// [default: 0; adamw: 0.01]
    #[arg(long, value_name = "DECAY")]
    weight_decay: Option<f32>,
    /// How the learning rate falls [default: constant; some models have their own]
    #[arg(long)]
    schedule: Option<ScheduleName>,
    /// Epochs between the steps of the step schedule [default: a third of all]
    #[arg(long, value_name = "N")]
    step_every: Option<usize>,
    /// What each of those steps multiplies the rate by [default: 0.1]
    #[arg(long, value_name = "FACTOR")]
    step_factor: Option<f64>,
    /// [default: what suits the labels and the last layer]
    #[arg(long)]
    loss: Option<LossName>,
    /// Move each image at random by up to this many pixels
    #[arg(long, value_name = "PIXELS")]
    shift: Option<usize>,
    /// Mirror half of the images left to right
    #[arg(long)]
    flip: bool,
    /// Set this share of the training data aside, and score it after each epoch
    #[arg(long, value_name = "SHARE")]
    validation: Option<f64>,
    /// Stop after this many epochs without a lower validation loss, and keep the best model
    /// [implies --validation 0.1]
    #[arg(long, value_name = "EPOCHS")]
    patience: Option<usize>,
    /// Decides the first weights and everything random in training [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum OptimizerName {
    Sgd,
    Adam,
    Adamw,
    Perceptron,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ScheduleName {
    Constant,
    Step,
    Cosine,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LossName {
    SquaredError,
    CrossEntropy,
    BinaryCrossEntropy,
}

impl RecipeArgs {
    /// `base`, with what the flags say in place of what it says.
    pub fn apply(&self, base: Recipe) -> Result<Recipe> {
        let epochs = self.epochs.map_or(base.epochs, |epochs| epochs as usize);
        let mut augmentation = base.augmentation;
        augmentation.shift = self.shift.unwrap_or(augmentation.shift);
        augmentation.flip |= self.flip;
        let loss = self.loss.map(|name| match name {
            LossName::SquaredError => Loss::SquaredError,
            LossName::CrossEntropy => Loss::CrossEntropy,
            LossName::BinaryCrossEntropy => Loss::BinaryCrossEntropy,
        });
        let recipe = Recipe {
            epochs,
            batch_size: self.batch_size.unwrap_or(base.batch_size),
            rule: self.rule(base.rule)?,
            schedule: self.schedule(base.schedule, epochs)?,
            loss: loss.or(base.loss),
            augmentation,
            validation: self.validation.or(base.validation).or(self.patience.map(|_| 0.1)),
            patience: self.patience.or(base.patience),
            seed: self.seed.unwrap_or(base.seed),
        };
        recipe.check().map(|()| recipe)
    }

    fn rule(&self, base: Rule) -> Result<Rule> {
        let base_name = match base {
            Rule::Perceptron { .. } => OptimizerName::Perceptron,
            Rule::Gradient(Optimizer::Adam(Adam { decoupled: true, .. })) => OptimizerName::Adamw,
            Rule::Gradient(Optimizer::Adam(_)) => OptimizerName::Adam,
            Rule::Gradient(_) => OptimizerName::Sgd,
        };
        let chosen = match self.optimizer.filter(|&name| name != base_name) {
            None => base,
            Some(OptimizerName::Sgd) => Recipe::default().rule,
            Some(OptimizerName::Adam) => Optimizer::adam(1e-3).into(),
            Some(OptimizerName::Adamw) => Optimizer::adamw(1e-3, 0.01).into(),
            Some(OptimizerName::Perceptron) => Rule::Perceptron { rate: 1.0 },
        };
        let rate = self.lr.unwrap_or(chosen.rate());
        let optimizer = match (chosen, self.momentum, self.weight_decay) {
            (Rule::Gradient(Optimizer::Sgd(sgd)), Some(momentum), _) => {
                Optimizer::Sgd(Sgd { momentum, ..sgd })
            }
            (_, Some(_), _) => return Err(Error::invalid("--momentum goes with --optimizer sgd")),
            (Rule::Gradient(optimizer), ..) => optimizer,
            (_, _, Some(_)) => {
                return Err(Error::invalid("the perceptron rule has no --weight-decay"));
            }
            (Rule::Perceptron { .. }, ..) => return Ok(Rule::Perceptron { rate }),
        };
        let optimizer =
            self.weight_decay.map_or(optimizer, |decay| optimizer.with_weight_decay(decay));
        Ok(optimizer.with_rate(rate).into())
    }

    fn schedule(&self, base: Schedule, epochs: usize) -> Result<Schedule> {
        let chosen = match (self.schedule, base) {
            (None, _) | (Some(ScheduleName::Step), Schedule::Step { .. }) => base,
            (Some(ScheduleName::Step), _) => {
                Schedule::Step { every: epochs.div_ceil(3), factor: 0.1 }
            }
            (Some(ScheduleName::Constant), _) => Schedule::Constant,
            (Some(ScheduleName::Cosine), _) => Schedule::Cosine,
        };
        match chosen {
            Schedule::Step { every, factor } => Ok(Schedule::Step {
                every: self.step_every.unwrap_or(every),
                factor: self.step_factor.unwrap_or(factor),
            }),
            _ if self.step_every.is_none() && self.step_factor.is_none() => Ok(chosen),
            _ => Err(Error::invalid("--step-every and --step-factor go with --schedule step")),
        }
    }
}
