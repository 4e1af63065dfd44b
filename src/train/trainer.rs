//! One step of training, whole or in three pieces.

use super::optimizer::State;
use super::{Augmentation, Batch, Loss, Optimizer};
use crate::buffer::zeros;
use crate::compile::{Feed, Gradients, Mode, Program, Runner};
use crate::nn::Network;
use crate::{Backend, Engine, Error, Result};
use ndarray::{ArrayViewD, ArrayViewMutD};

/// What a [`Trainer`] does in each step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// The most samples in a batch.
    pub batch_size: usize,
    /// What [`Trainer::train`] minimises. Cross-entropy takes logits, and so looks before a final
    /// softmax; binary cross-entropy likewise before a final sigmoid.
    pub loss: Loss,
    /// How gradients change weights.
    pub optimizer: Optimizer,
    /// Random changes to the samples.
    pub augmentation: Augmentation,
    /// With the step and the position in the batch, it decides dropout and augmentation.
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        let (loss, optimizer) = (Loss::CrossEntropy, Optimizer::sgd(0.02, 0.9));
        Self { batch_size: 64, loss, optimizer, augmentation: Augmentation::default(), seed: 0 }
    }
}

/// A network with all that training it needs.
///
/// [`train`](Self::train) takes a whole step, and is the fast way. [`forward`](Self::forward),
/// [`backward`](Self::backward) and [`step`](Self::step) take it in pieces, for a loss of your own
/// or to change the gradients. Inside [`Engine::install`], only the first step of each kind allocates.
///
/// ```
/// use convlane::train::{Batch, Loss, Optimizer, Settings, Trainer, loss_and_gradient};
/// use convlane::{Engine, nn::Network};
///
/// let network = Network::builder(&[1]).dense(1).build(0)?;
/// let settings = Settings { optimizer: Optimizer::sgd(0.1, 0.5), ..Settings::default() };
/// let mut trainer = Trainer::new(&Engine::default(), network, settings)?;
/// let (x, y, mut gradient) = ([0.0, 1.0, 2.0], [1.0, 3.0, 5.0], [0.0; 3]);
/// for _ in 0..200 {
///     let outputs = trainer.forward(&Batch::new(&x, &[1]))?;
///     loss_and_gradient(Loss::SquaredError, 3, outputs, &y, &mut gradient)?;
///     trainer.backward(&gradient)?;
///     trainer.step()?;
/// }
/// assert!((trainer.network().weights("0.weight")?[[0, 0]] - 2.0).abs() < 1e-3);
/// # Ok::<(), convlane::Error>(())
/// ```
pub struct Trainer {
    engine: Engine,
    network: Network,
    settings: Settings,
    state: State,
    gradients: Gradients,
    /// Each kind of step gets its memory when it is first taken.
    whole: Option<Runner>,
    pieces: Option<Runner>,
    outputs: Vec<f32>,
    /// The length and the step of a batch that awaits its backward pass.
    pending: Option<(usize, u64)>,
}

impl Trainer {
    /// The largest batch size.
    pub const MAX_BATCH_SIZE: usize = 1 << 24;

    /// Prepares to train the layers that are not frozen.
    pub fn new(engine: &Engine, network: Network, settings: Settings) -> Result<Self> {
        let (architecture, most) = (network.architecture(), Self::MAX_BATCH_SIZE);
        if !(1..=most).contains(&settings.batch_size) {
            return Err(Error::Invalid(format!(
                "the batch size must be 1 to {most}, not {}",
                settings.batch_size
            )));
        }
        settings.optimizer.check()?;
        let program = Program::new(architecture, engine.backend(), Mode::Training(settings.loss))?;
        let gradients = Gradients::new(&program, settings.batch_size, architecture.weights_len())?;
        let (engine, state) = (engine.clone(), State::new(architecture)?);
        Ok(Self {
            engine,
            network,
            settings,
            state,
            gradients,
            whole: None,
            pieces: None,
            outputs: Vec::new(),
            pending: None,
        })
    }

    /// Checks a batch, and takes out the runner for a kind of step.
    fn prepare(&mut self, batch: &Batch<'_>, mode: Mode) -> Result<()> {
        let (architecture, most) = (self.network.architecture(), self.settings.batch_size);
        batch.check_inputs(architecture.input_shape())?;
        if !(1..=most).contains(&batch.len()) {
            return Err(Error::Invalid(format!(
                "a batch must have 1 to {most} samples, not {}",
                batch.len()
            )));
        }
        let runner =
            if mode == Mode::ForwardThenBackward { &mut self.pieces } else { &mut self.whole };
        if runner.is_none() {
            let program = Program::new(architecture, self.engine.backend(), mode)?;
            *runner = Some(Runner::new(program, &self.engine, &self.gradients)?);
        }
        self.pending = None;
        Ok(())
    }

    /// Takes one step, and returns the batch's mean loss before it. If that is not finite, nothing
    /// changes.
    pub fn train(&mut self, batch: &Batch<'_>) -> Result<f64> {
        self.prepare(batch, Mode::Training(self.settings.loss))?;
        let Self { engine, network, settings, state, gradients, whole: Some(runner), .. } = self
        else {
            unreachable!()
        };
        batch.check_targets(runner.program.output_len())?;
        if settings.loss == Loss::CrossEntropy && runner.program.output_len() == 1 {
            return Err(Error::invalid(
                "cross-entropy needs two outputs; with one, use binary cross-entropy",
            ));
        }
        let loss = runner.start(
            engine,
            network.values(),
            &feed(batch, settings, state.steps),
            gradients,
        )?;
        if loss.is_finite() {
            runner.update_statistics(network.values_mut(), batch.len());
            let used = gradients.parts_for(batch.len());
            state.apply(
                engine,
                &mut gradients.parts[..used],
                Some(settings.optimizer),
                network.values_mut(),
            )?;
        }
        Ok(loss)
    }

    /// Runs a batch as in training, and returns its results one after another.
    pub fn forward(&mut self, batch: &Batch<'_>) -> Result<&[f32]> {
        self.prepare(batch, Mode::ForwardThenBackward)?;
        let Self { engine, network, settings, state, gradients, pieces: Some(runner), .. } = self
        else {
            unreachable!()
        };
        if self.outputs.is_empty() {
            self.outputs = zeros(settings.batch_size.saturating_mul(runner.program.output_len()))?;
        }
        runner.start(engine, network.values(), &feed(batch, settings, state.steps), gradients)?;
        runner.update_statistics(network.values_mut(), batch.len());
        let outputs = &mut self.outputs[..batch.len() * runner.program.output_len()];
        runner.outputs(outputs);
        self.pending = Some((batch.len(), state.steps));
        Ok(outputs)
    }

    /// Computes the weights' gradients from the gradient at the results of [`forward`](Self::forward).
    pub fn backward(&mut self, upstream: &[f32]) -> Result<()> {
        let Self {
            engine,
            network,
            settings,
            state,
            gradients,
            pieces: Some(runner),
            pending: Some((len, step)),
            ..
        } = self
        else {
            return Err(Error::invalid("each backward pass needs a forward pass before it"));
        };
        let (found, needed) = (upstream.len(), *len * runner.program.output_len());
        if found != needed {
            return Err(Error::Shape(format!(
                "the gradient has {found} values, but the results {needed}"
            )));
        }
        let feed = Feed {
            batch: None,
            len: *len,
            upstream,
            augmentation: settings.augmentation,
            seed: settings.seed,
            step: *step,
        };
        self.pending = None;
        runner.finish(engine, network.values(), &feed, gradients)?;
        let used = gradients.parts_for(feed.len);
        state.apply(engine, &mut gradients.parts[..used], None, network.values_mut())
    }

    /// Applies the gradients.
    pub fn step(&mut self) -> Result<()> {
        let optimizer = Some(self.settings.optimizer);
        self.state.apply(
            &self.engine,
            &mut self.gradients.parts[..1],
            optimizer,
            self.network.values_mut(),
        )
    }

    /// The latest gradient of the named weights.
    pub fn gradient(&self, name: &str) -> Result<ArrayViewD<'_, f32>> {
        self.network.architecture().tensor(name)?.view(&self.gradients.parts[0])
    }

    /// The same, to change before [`step`](Self::step).
    pub fn gradient_mut(&mut self, name: &str) -> Result<ArrayViewMutD<'_, f32>> {
        self.network.architecture().tensor(name)?.view_mut(&mut self.gradients.parts[0])
    }

    /// The network as it stands.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// The named weights, to change.
    pub fn weights_mut(&mut self, name: &str) -> Result<ArrayViewMutD<'_, f32>> {
        self.network.weights_mut(name)
    }

    /// Ends training.
    pub fn into_network(self) -> Network {
        self.network
    }

    /// The settings, with the current learning rate.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Sets the learning rate of the next steps.
    pub fn set_rate(&mut self, rate: f32) -> Result<()> {
        let optimizer = self.settings.optimizer.with_rate(rate);
        optimizer.check().map(|()| self.settings.optimizer = optimizer)
    }

    /// The steps taken so far.
    pub fn steps(&self) -> u64 {
        self.state.steps
    }

    /// Sets the count of steps, to go on from a checkpoint.
    pub fn set_steps(&mut self, steps: u64) {
        self.state.steps = steps;
    }

    /// One of [`Optimizer::state_names`] for the named weights.
    pub fn state(&self, weights: &str, state: &str) -> Result<ArrayViewD<'_, f32>> {
        self.network.architecture().tensor(weights)?.view(&self.state.moments[self.moment(state)?])
    }

    /// The same, to set from a checkpoint.
    pub fn state_mut(&mut self, weights: &str, state: &str) -> Result<ArrayViewMutD<'_, f32>> {
        let moment = self.moment(state)?;
        self.network.architecture().tensor(weights)?.view_mut(&mut self.state.moments[moment])
    }

    fn moment(&self, name: &str) -> Result<usize> {
        let position =
            self.settings.optimizer.state_names().iter().position(|&known| known == name);
        position.ok_or_else(|| Error::Invalid(format!("the optimiser has no state named {name:?}")))
    }
}

fn feed<'a>(batch: &'a Batch<'a>, settings: &Settings, step: u64) -> Feed<'a> {
    Feed { augmentation: settings.augmentation, seed: settings.seed, step, ..Feed::new(batch) }
}

/// The mean loss of `samples` results that lie one after another, with its gradient. The targets
/// have the results' shape, one-hot for classes. Both cross-entropies take logits.
pub fn loss_and_gradient(
    loss: Loss,
    samples: usize,
    outputs: &[f32],
    targets: &[f32],
    gradient: &mut [f32],
) -> Result<f64> {
    let lens = [outputs.len(), targets.len(), gradient.len()];
    let len = lens[0].checked_div(samples).unwrap_or(0);
    if len == 0 || lens != [len * samples; 3] {
        return Err(Error::Shape(format!(
            "outputs, targets and gradient of lengths {lens:?} are not {samples} equal samples"
        )));
    }
    let rows = outputs.chunks(len).zip(targets.chunks(len)).zip(gradient.chunks_mut(len));
    // A shard of one lane is a plain sample.
    let losses = rows.map(|((outputs, targets), gradient)| {
        loss.evaluate(Backend::Loops, outputs, targets, 1, 1.0 / samples as f32, gradient)
    });
    Ok(losses.sum::<Result<f64, _>>()? / samples as f64)
}
