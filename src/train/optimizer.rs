//! Optimisers, and the pass that adds up the parts' gradients and applies them.

use super::{Adam, Sgd};
use crate::buffer::Aligned;
use crate::nn::Architecture;
use crate::{Backend, Engine, Error, Result};
use convlane_kernels::vector;
use std::ops::Range;

/// Weights that are summed and updated while they are in the level 1 cache.
const CHUNK: usize = 2048;
/// Chunks that repay handing work to another thread.
const THREAD_CHUNKS: usize = 8;

/// How gradients change weights.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Optimizer {
    /// Gradient descent with momentum.
    Sgd(Sgd),
    /// Adam or AdamW.
    Adam(Adam),
}

impl Optimizer {
    /// Gradient descent with no weight decay.
    pub fn sgd(rate: f32, momentum: f32) -> Self {
        Self::Sgd(Sgd { rate, momentum, weight_decay: 0.0 })
    }

    /// Adam with PyTorch's defaults.
    pub fn adam(rate: f32) -> Self {
        Self::Adam(Adam { decoupled: false, ..Self::decoupled(rate, 0.0) })
    }

    /// AdamW with PyTorch's betas and epsilon.
    pub fn adamw(rate: f32, weight_decay: f32) -> Self {
        Self::Adam(Self::decoupled(rate, weight_decay))
    }

    fn decoupled(rate: f32, weight_decay: f32) -> Adam {
        Adam { rate, betas: [0.9, 0.999], epsilon: 1e-8, weight_decay, decoupled: true }
    }

    /// The same optimiser with this weight decay.
    pub fn with_weight_decay(self, weight_decay: f32) -> Self {
        match self {
            Self::Sgd(sgd) => Self::Sgd(Sgd { weight_decay, ..sgd }),
            Self::Adam(adam) => Self::Adam(Adam { weight_decay, ..adam }),
        }
    }

    /// The same optimiser with this learning rate.
    pub fn with_rate(self, rate: f32) -> Self {
        match self {
            Self::Sgd(sgd) => Self::Sgd(Sgd { rate, ..sgd }),
            Self::Adam(adam) => Self::Adam(Adam { rate, ..adam }),
        }
    }

    /// The learning rate.
    pub fn rate(&self) -> f32 {
        let (Self::Sgd(Sgd { rate, .. }) | Self::Adam(Adam { rate, .. })) = *self;
        rate
    }

    /// PyTorch's names for what the optimiser remembers about each weight.
    pub fn state_names(&self) -> &'static [&'static str] {
        match self {
            Self::Sgd(_) => &["momentum_buffer"],
            Self::Adam(_) => &["exp_avg", "exp_avg_sq"],
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        let check = |name: &str, value: f64, below: f64| match (0.0..below).contains(&value) {
            true => Ok(()),
            false => Err(Error::Invalid(format!(
                "{name} must be at least 0 and below {below}, not {}",
                value as f32
            ))),
        };
        let (Self::Sgd(Sgd { weight_decay, .. }) | Self::Adam(Adam { weight_decay, .. })) = *self;
        check("the learning rate", self.rate().into(), f64::INFINITY)?;
        check("the weight decay", weight_decay.into(), f64::INFINITY)?;
        match *self {
            Self::Sgd(sgd) => check("the momentum", sgd.momentum.into(), 1.0),
            Self::Adam(adam) if adam.epsilon > 0.0 => {
                adam.betas.iter().try_for_each(|&beta| check("a beta", beta, 1.0))
            }
            Self::Adam(_) => Err(Error::invalid("epsilon must be positive")),
        }
    }
}

/// What an optimiser remembers, laid out like the weights.
pub(super) struct State {
    /// Gradient descent never touches the second, so it takes no pages.
    pub moments: [Aligned; 2],
    pub steps: u64,
    /// The weights that train, as few ranges.
    trained: Vec<Range<usize>>,
}

impl State {
    pub fn new(architecture: &Architecture) -> Result<Self> {
        let (mut trained, mut joins) = (Vec::<Range<usize>>::new(), false);
        for tensor in architecture.tensors() {
            let trains = tensor.is_parameter() && !architecture.nodes()[tensor.layer].frozen;
            match trained.last_mut() {
                // The gap between neighbours holds zeros, which stay zeros.
                Some(last) if trains && joins => last.end = tensor.range.end,
                _ => trained.extend(trains.then(|| tensor.range.clone())),
            }
            joins = trains;
        }
        if trained.is_empty() {
            return Err(Error::invalid("the network has no weights that are not frozen"));
        }
        let moment = || Aligned::zeros(architecture.weights_len());
        Ok(Self { moments: [moment()?, moment()?], steps: 0, trained })
    }

    /// Adds the later parts' gradients to the first's, in order, and steps if there is an optimiser.
    pub fn apply(
        &mut self,
        engine: &Engine,
        parts: &mut [Aligned],
        optimizer: Option<Optimizer>,
        weights: &mut [f32],
    ) -> Result<()> {
        let Self { moments: [first, second], steps, trained } = self;
        let Some((sum, others)) = parts.split_first_mut() else { return Ok(()) };
        let moments = first.chunks_mut(CHUNK).zip(second.chunks_mut(CHUNK));
        let chunks = sum.chunks_mut(CHUNK).zip(weights.chunks_mut(CHUNK)).zip(moments).enumerate();
        // With one part, one core holds all of this in its cache.
        let threads =
            if others.is_empty() { 1 } else { engine.threads().min(chunks.len() / THREAD_CHUNKS) };
        let (backend, taken, others): (Backend, _, &[Aligned]) = (engine.backend(), *steps, others);
        engine.for_each(
            chunks,
            threads,
            &mut [],
            |(index, ((sum, weights), (first, second))), _| {
                let chunk = index * CHUNK..index * CHUNK + sum.len();
                let later = &trained[trained.partition_point(|range| range.end <= chunk.start)..];
                for range in later.iter().take_while(|range| range.start < chunk.end) {
                    let whole = range.start.max(chunk.start)..range.end.min(chunk.end);
                    let at = || whole.start - chunk.start..whole.end - chunk.start;
                    let (sum, weights) = (&mut sum[at()], &mut weights[at()]);
                    others.iter().try_for_each(|other| {
                        vector::axpy(backend, 1.0, &other[whole.clone()], sum)
                    })?;
                    match optimizer {
                        Some(Optimizer::Sgd(sgd)) => {
                            sgd.step(backend, sum, &mut first[at()], weights)?
                        }
                        Some(Optimizer::Adam(adam)) => adam.step(
                            backend,
                            taken,
                            sum,
                            [&mut first[at()], &mut second[at()]],
                            weights,
                        )?,
                        None => {}
                    }
                }
                Ok::<(), Error>(())
            },
        )?;
        *steps = taken.saturating_add(optimizer.is_some().into());
        Ok(())
    }
}
