//! Runs a program's calls on one shard.

use super::arena::{self, Place};
use super::augment::Augmentation;
use super::batch::{Batch, Store, Targets};
use super::program::{Kernel, OPERANDS, Program};
use crate::Result;
use crate::data::Scaling;
use convlane_kernels::layers::norm::{self, Channel};
use convlane_kernels::layers::{self, Samples};
use convlane_kernels::vector;
use std::ops::Range;

/// The most lanes that a backend has.
const MAX_LANES: usize = 16;

/// What goes into one pass over a batch.
#[derive(Clone, Copy)]
pub(crate) struct Feed<'a> {
    /// A backward pass alone has no samples.
    pub batch: Option<&'a Batch<'a>>,
    pub len: usize,
    /// The caller's gradient at the result.
    pub upstream: &'a [f32],
    pub augmentation: Augmentation,
    pub seed: u64,
    pub step: u64,
}

impl<'a> Feed<'a> {
    pub fn new(batch: &'a Batch<'a>) -> Self {
        Self {
            batch: Some(batch),
            len: batch.len(),
            upstream: &[],
            augmentation: Augmentation::default(),
            seed: 0,
            step: 0,
        }
    }

    fn key(&self, position: usize, purpose: usize) -> u64 {
        layers::sample_key(self.seed, self.step, position, purpose)
    }
}

/// One shard, with all that its calls read and write.
pub(super) struct Shard<'a> {
    pub program: &'a Program,
    pub weights: &'a [f32],
    pub channels: &'a [Channel],
    pub feed: &'a Feed<'a>,
    /// Its samples' positions in the batch.
    pub positions: Range<usize>,
    pub gradients: &'a mut [f32],
    pub store: layers::Store,
    pub outputs: &'a mut [f32],
    pub loss: &'a mut f64,
}

impl Shard<'_> {
    pub fn run(
        &mut self,
        calls: &[(Kernel, [Place; OPERANDS])],
        local: &mut [f32],
        kept: &mut [f32],
    ) -> Result<()> {
        calls
            .iter()
            .try_for_each(|(kernel, places)| self.call(kernel, arena::borrow(places, local, kept)))
    }

    fn call(&mut self, kernel: &Kernel, [a, b, c, d, e]: [&mut [f32]; OPERANDS]) -> Result<()> {
        let (backend, live) = (self.program.backend, self.positions.len());
        let weights = |range: &Range<usize>| &self.weights[range.clone()];
        let norm =
            |index: &usize| self.program.norms[*index].on_shard(backend, self.channels, live);
        match kernel {
            Kernel::Input => self.input(a, b)?,
            Kernel::Output => {
                let len = self.program.output_len();
                layers::scatter(backend, a, len, live, self.outputs, len)?;
            }
            Kernel::Upstream => {
                let len = self.program.output_len();
                let rows = self.each_lane(|position| &self.feed.upstream[position * len..]);
                layers::gather(backend, Samples::Floats(&rows[..live]), len, a)?;
            }
            Kernel::Loss(loss) => {
                self.targets(b)?;
                *self.loss += loss.evaluate(backend, a, b, live, 1.0 / self.feed.len as f32, c)?;
            }
            &Kernel::Copy { from, to, len } => b[to..][..len].copy_from_slice(&a[from..][..len]),
            Kernel::Add => vector::axpy(backend, 1.0, a, b)?,
            Kernel::Activate(activation) => activation.apply(backend, a)?,
            Kernel::ActivateBackward(activation) => activation.backward(backend, a, b)?,
            &Kernel::Dropout { rate, layer } => {
                layers::dropout(
                    backend,
                    rate,
                    &self.each_lane(|position| self.feed.key(position, layer + 1)),
                    a,
                )?;
            }
            Kernel::Softmax => layers::softmax(backend, a, b)?,
            Kernel::SoftmaxBackward => layers::softmax_backward(backend, a, b)?,
            Kernel::Conv(layer, activation) => {
                layer.plan.forward(
                    a,
                    weights(&layer.weights),
                    layer.bias.as_ref().map(weights),
                    *activation,
                    b,
                    c,
                )?;
            }
            Kernel::ConvInputGradient(layer) => {
                layer.plan.input_gradient(a, weights(&layer.weights), b, c)?
            }
            Kernel::ConvWeightGradient(layer) => {
                if let Some(bias) = &layer.bias {
                    layer.plan.bias_gradient(b, &mut self.gradients[bias.clone()], self.store)?;
                }
                layer.plan.weight_gradient(
                    a,
                    b,
                    &mut self.gradients[layer.weights.clone()],
                    self.store,
                    c,
                )?;
            }
            Kernel::Pool(plan) => plan.forward(a, b, c)?,
            Kernel::PoolBackward(plan) => plan.backward(a, b, c)?,
            Kernel::Moments => norm::moments(backend, a, live, b.as_chunks_mut().0)?,
            Kernel::Normalise(index) => norm(index).forward(a, b, c, d)?,
            Kernel::NormSums(index) => norm(index).sums(a, b, c, d, e.as_chunks_mut().0)?,
            Kernel::NormBackward(index) => norm(index).backward(a, b, c, d)?,
        }
        Ok(())
    }

    /// `of` each lane's position. Idle lanes repeat the last sample, so they are finite whenever
    /// it is, and their zero gradients stay zero.
    fn each_lane<T>(&self, mut of: impl FnMut(usize) -> T) -> [T; MAX_LANES] {
        std::array::from_fn(|lane| of((self.positions.start + lane).min(self.positions.end - 1)))
    }

    fn input(&self, shard: &mut [f32], scratch: &mut [f32]) -> Result<()> {
        let Some(batch) = self.feed.batch else { return Ok(()) };
        let (backend, lanes) = (self.program.backend, self.program.shard_size());
        let len = shard.len() / lanes;
        match batch.store {
            Store::Bytes(bytes) => {
                let samples = self.samples(batch, bytes, len, bytemuck::cast_slice_mut(scratch));
                layers::gather(backend, Samples::Bytes(&samples[..lanes]), len, shard)?;
            }
            Store::Floats(floats) => {
                let samples = self.samples(batch, floats, len, scratch);
                layers::gather(backend, Samples::Floats(&samples[..lanes]), len, shard)?;
            }
        }
        self.scale(batch.preprocessing.map(|preprocessing| &preprocessing.inputs), shard)
    }

    /// Each lane's sample: where it lies, or its augmented copy in `scratch`.
    fn samples<'a, T: Copy + Default>(
        &self,
        batch: &Batch<'_>,
        store: &'a [T],
        len: usize,
        scratch: &'a mut [T],
    ) -> [&'a [T]; MAX_LANES] {
        let (augmentation, shape) = (self.feed.augmentation, self.program.input_shape());
        let sample = |position| &store[batch.row(position) * len..][..len];
        if augmentation == Augmentation::default() || shape.len() == 1 {
            return self.each_lane(sample);
        }
        for (position, changed) in self.positions.clone().zip(scratch.chunks_exact_mut(len)) {
            augmentation.apply(self.feed.key(position, 0), shape, sample(position), changed);
        }
        let scratch = &*scratch;
        self.each_lane(|position| &scratch[(position - self.positions.start) * len..][..len])
    }

    fn targets(&self, shard: &mut [f32]) -> Result<()> {
        let Some(batch) = self.feed.batch else { return Ok(()) };
        let (lanes, len) = (self.program.shard_size(), self.program.output_len());
        if let Targets::Values(values) = batch.targets {
            let rows = self.each_lane(|position| &values[batch.row(position) * len..]);
            layers::gather(self.program.backend, Samples::Floats(&rows[..lanes]), len, shard)?;
            return self
                .scale(batch.preprocessing.map(|preprocessing| &preprocessing.targets), shard);
        }
        shard.fill(0.0);
        if let Targets::Classes(classes) = batch.targets {
            for (lane, position) in self.positions.clone().enumerate() {
                match (classes[batch.row(position)], len) {
                    (class, 1) => shard[lane] = class as f32,
                    (class, _) => shard[class as usize * lanes + lane] = 1.0,
                }
            }
        }
        Ok(())
    }

    fn scale(&self, scaling: Option<&Scaling>, shard: &mut [f32]) -> Result<()> {
        let Some(Scaling { scale, offset }) = scaling else { return Ok(()) };
        Ok(layers::Scaling { scale, offset }.apply(self.program.backend, shard)?)
    }
}
