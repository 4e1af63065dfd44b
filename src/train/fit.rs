//! The training loop: epochs of shuffled batches, each ending in a checkpoint.

use super::checkpoint::fingerprint;
use super::{Augmentation, Batch, Checkpoint, Epoch, Recipe, Rule, Settings, Trainer};
use super::{Validation, perceptron};
use crate::data::Dataset;
use crate::model::{Model, all_finite};
use crate::nn::Network;
use crate::{Engine, Error, Result};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use std::time::Instant;

/// Training samples whose outputs must be finite for an epoch to count.
const PROBES: usize = 16;

/// Standardises `data` and trains `network` on it. [`Run`] does the same an epoch at a time.
///
/// ```
/// use convlane::ndarray::{Array1, Array2};
/// use convlane::{Engine, data::Dataset, model::Builtin, train};
///
/// let points = Array2::from_shape_fn((200, 2), |(at, axis)| (at * (3 + 4 * axis) % 19) as f32);
/// let labels: Array1<u32> = points.rows().into_iter().map(|p| (p[0] > p[1]).into()).collect();
/// let (train, test) = Dataset::classification(points, labels)?.split(0.2, 0)?;
///
/// let (engine, kind) = (Engine::default(), Builtin::Mlp);
/// let model = train::fit(&engine, kind.network(&train, 0)?, &train, kind.recipe(&train))?;
/// assert!(model.evaluate(&engine, &test)?.score() > 0.9);
/// # Ok::<(), convlane::Error>(())
/// ```
pub fn fit(engine: &Engine, network: Network, data: &Dataset, recipe: Recipe) -> Result<Model> {
    Run::new(engine, network, data, recipe)?.finish()
}

/// Training in progress. It never sees test data.
pub struct Run {
    engine: Engine,
    train: Dataset,
    validation: Option<Dataset>,
    checkpoint: Checkpoint,
    /// Made from the checkpoint when needed, and dropped if an epoch fails.
    learner: Option<Learner>,
}

enum Learner {
    Gradient(Box<Trainer>),
    Perceptron(Network),
}

impl Run {
    /// Starts a run. The preprocessing is fitted on `data` without its validation split.
    pub fn new(engine: &Engine, network: Network, data: &Dataset, recipe: Recipe) -> Result<Self> {
        let model = Model::for_data(network, &split(data, &recipe)?.0)?;
        Self::from_model(engine, model, data, recipe)
    }

    /// Starts a run from a model's weights and preprocessing, with a fresh optimiser.
    pub fn from_model(
        engine: &Engine,
        model: Model,
        data: &Dataset,
        recipe: Recipe,
    ) -> Result<Self> {
        let loss = matches!(recipe.rule, Rule::Gradient(_))
            .then(|| recipe.loss.or(model.loss()).unwrap_or(model.usual_loss()));
        let zeros = |_| Network::zeros(model.network.architecture().clone());
        let state = recipe.rule.state_names().iter().map(zeros).collect::<Result<_>>()?;
        let (model, fingerprint) = (model.with_loss(loss), fingerprint(data));
        let checkpoint = Checkpoint {
            model,
            recipe,
            history: Vec::new(),
            kept: 0,
            latest: None,
            state,
            fingerprint,
        };
        Self::start(engine, checkpoint, data)
    }

    /// Goes on with a run, on the same data. On the same backend, with any number of threads, it
    /// ends in the same bits as if it had never stopped.
    pub fn resume(engine: &Engine, checkpoint: Checkpoint, data: &Dataset) -> Result<Self> {
        if checkpoint.fingerprint != fingerprint(data) {
            return Err(Error::invalid(
                "these are not the training samples that the run began with: resuming needs the \
                 same data and the same test split",
            ));
        }
        Self::start(engine, checkpoint, data)
    }

    fn start(engine: &Engine, checkpoint: Checkpoint, data: &Dataset) -> Result<Self> {
        let Checkpoint { model, recipe, .. } = &checkpoint;
        recipe.check()?;
        model.check_labelled(data)?;
        model.check_loss()?;
        if data.shape().len() == 1 && recipe.augmentation != Augmentation::default() {
            return Err(Error::invalid(
                "only images and signals can be shifted or flipped, and these samples are flat",
            ));
        }
        let (train, validation) = split(data, recipe)?;
        let mut run = Self { engine: engine.clone(), train, validation, checkpoint, learner: None };
        run.learner = Some(run.restore()?);
        Ok(run)
    }

    fn restore(&self) -> Result<Learner> {
        let Checkpoint { model, recipe, history, latest, state, .. } = &self.checkpoint;
        let network = latest.as_ref().unwrap_or(&model.network).clone();
        let Rule::Gradient(optimizer) = recipe.rule else {
            return perceptron::check(model).map(|()| Learner::Perceptron(network));
        };
        let settings = Settings {
            batch_size: self.train.len().div_ceil(self.steps_in_epoch()),
            loss: model.loss().unwrap_or(model.usual_loss()),
            optimizer,
            augmentation: recipe.augmentation,
            seed: recipe.seed,
        };
        let mut trainer = Trainer::new(&self.engine, network, settings)?;
        trainer.set_steps(history.len() as u64 * self.steps_in_epoch() as u64);
        for (name, saved) in optimizer.state_names().iter().zip(state) {
            for tensor in saved.architecture().tensors() {
                trainer.state_mut(&tensor.name, name)?.assign(&tensor.view(saved.values())?);
            }
        }
        Ok(Learner::Gradient(Box::new(trainer)))
    }

    /// The samples that the weights learn from.
    pub fn training_data(&self) -> &Dataset {
        &self.train
    }

    /// The steps in each epoch.
    pub fn steps_in_epoch(&self) -> usize {
        self.train.len().div_ceil(self.checkpoint.recipe.batch_size)
    }

    /// The state after the last epoch that ended well, with its model.
    pub fn checkpoint(&self) -> &Checkpoint {
        &self.checkpoint
    }

    /// Runs the remaining epochs.
    pub fn finish(mut self) -> Result<Model> {
        while self.next_epoch(|| ())?.is_some() {}
        Ok(self.checkpoint.model)
    }

    /// Trains for one epoch, unless the run is over, and calls `on_step` after each step.
    ///
    /// A loss, weight or output that is no longer finite is an error. After any error the
    /// [`checkpoint`](Self::checkpoint) is as it was.
    pub fn next_epoch(&mut self, mut on_step: impl FnMut() + Send) -> Result<Option<Epoch>> {
        if self.checkpoint.is_finished() {
            return Ok(None);
        }
        let mut learner = self.learner.take().map_or_else(|| self.restore(), Ok)?;
        let began = Instant::now();
        let loss = self.engine.install(|| self.pass(&mut learner, &mut on_step))?;
        let seconds = began.elapsed().as_secs_f64();

        let (model, state) = self.snapshot(&learner)?;
        let metrics = self.validation.as_ref().map(|data| model.evaluate(&self.engine, data));
        let validation = metrics
            .transpose()?
            .map(|found| Validation { score: found.score(), loss: found.loss() });
        let epoch = Epoch { number: self.checkpoint.history.len() + 1, loss, validation, seconds };
        self.checkpoint.advance(epoch, model);
        (self.checkpoint.state, self.learner) = (state, Some(learner));
        Ok(Some(epoch))
    }

    /// Takes an epoch's steps, and returns the mean loss.
    fn pass(&self, learner: &mut Learner, on_step: &mut dyn FnMut()) -> Result<f64> {
        let Checkpoint { model, recipe, history, .. } = &self.checkpoint;
        let (epoch, steps, len) = (history.len(), self.steps_in_epoch(), self.train.len());
        let mut order: Vec<usize> = (0..len).collect();
        if steps > 1 || matches!(learner, Learner::Perceptron(_)) {
            let key = recipe.seed ^ (epoch as u64 + 1).wrapping_mul(0xd1b5_4a32_d192_ed03);
            order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(key));
        }
        let shuffled = self.train.select(order)?;
        let (all, mut total) = (Batch::of(&shuffled, model.preprocessing()), 0.0);
        let boundary = |step: usize| step * (len / steps) + step.min(len % steps);
        for step in 0..steps {
            let (span, rate) =
                (boundary(step)..boundary(step + 1), recipe.rate(epoch, step, steps));
            let loss = match learner {
                Learner::Gradient(trainer) => {
                    trainer.set_rate(rate)?;
                    trainer.train(&all.rows(&shuffled.indices()[span.clone()]))?
                }
                Learner::Perceptron(network) => {
                    let (backend, samples) =
                        (self.engine.backend(), shuffled.select(span.clone())?);
                    perceptron::present(backend, network, &samples, model.preprocessing(), rate)?
                }
            };
            if !loss.is_finite() {
                return Err(self.diverged("the loss"));
            }
            total += loss * span.len() as f64;
            on_step();
        }
        Ok(total / len as f64)
    }

    /// Copies the learner's model and its optimiser's state, if they are sound.
    fn snapshot(&self, learner: &Learner) -> Result<(Model, Vec<Network>)> {
        let (network, state) = match learner {
            Learner::Perceptron(network) => (network, Vec::new()),
            Learner::Gradient(trainer) => {
                let names = trainer.settings().optimizer.state_names().iter();
                (
                    trainer.network(),
                    names.map(|name| state_of(trainer, name)).collect::<Result<_>>()?,
                )
            }
        };
        if !state.iter().chain([network]).all(|each| all_finite(each.values())) {
            return Err(self.diverged("a weight or its momentum"));
        }
        let kept = &self.checkpoint.model;
        let model =
            Model::new(network.clone(), kept.preprocessing().clone())?.with_loss(kept.loss());
        // The last step may leave weights that are finite but so large that their products are not.
        let outputs =
            model.outputs(&self.engine, &self.train.select(0..PROBES.min(self.train.len()))?)?;
        match all_finite(outputs.as_slice().unwrap_or_default()) {
            true => Ok((model, state)),
            false => Err(self.diverged("an output")),
        }
    }

    fn diverged(&self, what: &str) -> Error {
        Error::Invalid(format!(
            "training diverged in epoch {}: {what} is no longer finite; try a learning rate below {}",
            self.checkpoint.history.len() + 1,
            self.checkpoint.recipe.rule.rate()
        ))
    }
}

fn state_of(trainer: &Trainer, name: &str) -> Result<Network> {
    let architecture = trainer.network().architecture();
    let mut copy = Network::zeros(architecture.clone())?;
    for tensor in architecture.tensors() {
        tensor.view_mut(copy.values_mut())?.assign(&trainer.state(&tensor.name, name)?);
    }
    Ok(copy)
}

/// The part to learn from, and the validation split.
fn split(data: &Dataset, recipe: &Recipe) -> Result<(Dataset, Option<Dataset>)> {
    match recipe.validation {
        Some(share) => data.split(share, recipe.seed).map(|(rest, held)| (rest, Some(held))),
        None => Ok((data.clone(), None)),
    }
}
