//! A program with its memory, run on threads.
//!
//! In training, a batch is cut into *parts* of whole shards by its shape alone. Each part sums its
//! own gradients, and the parts are added in order, so no bit depends on the number of threads.

use super::arena::Place;
use super::program::{Barrier, Mode, Program, Stage};
use super::shard::{Feed, Shard};
use crate::buffer::{Aligned, with_scratch, zeros};
use crate::{Engine, Error, Result};
use convlane_kernels::layers::Store;
use convlane_kernels::layers::norm::Channel;

/// Vector operations that repay handing work to another thread, and its gradients back.
const PART_COST: u64 = 200_000;
const MAX_PARTS: usize = 16;
/// The most values in all the parts' gradients together, unless one part alone has more.
const MAX_GRADIENTS: usize = 1 << 26;

struct Part {
    kept: Aligned,
    /// Empty if the program has a loss.
    outputs: Vec<f32>,
    loss: f64,
}

/// Each part's gradients, laid out like the weights.
pub(crate) struct Gradients {
    pub parts: Vec<Aligned>,
    /// Samples in a part.
    part_size: usize,
}

impl Gradients {
    pub fn new(program: &Program, batch_size: usize, weights_len: usize) -> Result<Self> {
        let shards = batch_size.div_ceil(program.shard_size());
        let worthwhile = program.cost.saturating_mul(shards as u64) / PART_COST;
        let most = (MAX_GRADIENTS / weights_len.max(1))
            .min(MAX_PARTS)
            .min(worthwhile.min(shards as u64) as usize);
        // A power of two divides evenly among the usual numbers of threads.
        let part_size = shards.div_ceil(1 << most.max(1).ilog2()) * program.shard_size();
        let parts = (0..batch_size.div_ceil(part_size)).map(|_| Aligned::zeros(weights_len));
        Ok(Self { parts: parts.collect::<Result<_>>()?, part_size })
    }

    /// The parts that a batch of this length fills.
    pub fn parts_for(&self, len: usize) -> usize {
        len.div_ceil(self.part_size)
    }
}

/// A training program and the memory that it runs in.
pub(crate) struct Runner {
    pub program: Program,
    /// An arena for each thread.
    local: Aligned,
    parts: Vec<Part>,
    channels: Vec<Channel>,
}

impl Program {
    /// Every batch norm channel, as its running statistics make it.
    pub(crate) fn channels(&self, weights: &[f32]) -> Vec<Channel> {
        let mut channels = vec![Channel::default(); self.channel_count()];
        self.norms.iter().for_each(|norm| norm.use_running_statistics(weights, &mut channels));
        channels
    }

    pub(crate) fn channel_count(&self) -> usize {
        self.norms.last().map_or(0, |norm| norm.channels.end)
    }

    /// Runs an inference program on any number of samples.
    pub(crate) fn infer(
        &self,
        engine: &Engine,
        weights: &[f32],
        channels: &[Channel],
        feed: &Feed<'_>,
        outputs: &mut [f32],
    ) -> Result<()> {
        let (lanes, len) = (self.shard_size(), self.output_len());
        let shards = outputs.chunks_mut(lanes * len).enumerate();
        let worthwhile = self.cost.saturating_mul(shards.len() as u64) / PART_COST;
        let threads = (engine.threads().min(shards.len()) as u64).min(worthwhile).max(1) as usize;
        with_scratch(self.sizes.local.saturating_mul(threads), |local| {
            engine.for_each(shards, threads, local, |(index, outputs), local| {
                let positions = index * lanes..index * lanes + outputs.len() / len;
                let (gradients, store, loss) = (&mut [][..], Store::Overwrite, &mut 0.0);
                let mut shard = Shard {
                    program: self,
                    weights,
                    channels,
                    feed,
                    positions,
                    gradients,
                    store,
                    outputs,
                    loss,
                };
                shard.run(&self.stages[0].calls, local, &mut [])
            })
        })
    }
}

impl Runner {
    pub fn new(program: Program, engine: &Engine, gradients: &Gradients) -> Result<Self> {
        let kept_len =
            program.sizes.kept.saturating_mul(gradients.part_size / program.shard_size());
        let has_outputs = program.mode == Mode::ForwardThenBackward;
        let outputs_len =
            if has_outputs { program.output_len().saturating_mul(gradients.part_size) } else { 0 };
        let parts = gradients.parts.iter().map(|_| {
            Ok(Part { kept: Aligned::zeros(kept_len)?, outputs: zeros(outputs_len)?, loss: 0.0 })
        });
        let local_len =
            program.sizes.local.saturating_mul(engine.threads().min(gradients.parts.len()));
        let (local, parts) = (Aligned::zeros(local_len)?, parts.collect::<Result<_>>()?);
        Ok(Self {
            local,
            parts,
            channels: vec![Channel::default(); program.channel_count()],
            program,
        })
    }

    /// Runs the stages before the caller's first turn, and returns the mean loss if there is one.
    pub fn start(
        &mut self,
        engine: &Engine,
        weights: &[f32],
        feed: &Feed<'_>,
        gradients: &mut Gradients,
    ) -> Result<f64> {
        if let Some(norm) =
            self.program.norms.iter().position(|norm| norm.uses_batch && norm.plane * feed.len == 1)
        {
            return Err(Error::Invalid(format!(
                "{}: training needs more than one value in each channel, so more than one sample",
                self.program.norm_labels[norm]
            )));
        }
        for norm in self.program.norms.iter().filter(|norm| !norm.uses_batch) {
            norm.use_running_statistics(weights, &mut self.channels);
        }
        self.parts.iter_mut().for_each(|part| part.loss = 0.0);
        self.run(0, engine, weights, feed, gradients)?;
        Ok(self.parts.iter().map(|part| part.loss).sum::<f64>() / feed.len as f64)
    }

    /// Runs the stages after the caller's first turn.
    pub fn finish(
        &mut self,
        engine: &Engine,
        weights: &[f32],
        feed: &Feed<'_>,
        gradients: &mut Gradients,
    ) -> Result<()> {
        let before = self
            .program
            .stages
            .iter()
            .take_while(|stage| !matches!(stage.barrier, Barrier::Return));
        self.run(before.count() + 1, engine, weights, feed, gradients)
    }

    fn run(
        &mut self,
        first: usize,
        engine: &Engine,
        weights: &[f32],
        feed: &Feed<'_>,
        gradients: &mut Gradients,
    ) -> Result<()> {
        for index in first..self.program.stages.len() {
            self.run_stage(index, engine, weights, feed, gradients)?;
            let Self { program, parts, channels, .. } = self;
            let shards = |place| kept_by_shards(program, parts, feed.len, place);
            match &program.stages[index].barrier {
                Barrier::Statistics(norm, moments) => {
                    program.norms[*norm].use_batch_statistics(shards(moments), weights, channels)
                }
                Barrier::NormGradients(norm, sums) => program.norms[*norm].add_gradient_sums(
                    shards(sums),
                    channels,
                    &mut gradients.parts[0],
                ),
                Barrier::Return => break,
            }
        }
        Ok(())
    }

    fn run_stage(
        &mut self,
        index: usize,
        engine: &Engine,
        weights: &[f32],
        feed: &Feed<'_>,
        gradients: &mut Gradients,
    ) -> Result<()> {
        let Self { program, local, parts, channels } = self;
        let (program, channels, Stage { calls, .. }) =
            (&*program, &**channels, &program.stages[index]);
        let (lanes, kept_len, part_size) =
            (program.shard_size(), program.sizes.kept, gradients.part_size);
        let used = gradients.parts_for(feed.len);
        let threads = engine.threads().min(used).min(local.len() / program.sizes.local).max(1);
        let parts = parts[..used].iter_mut().zip(&mut gradients.parts[..used]).enumerate();
        engine.for_each(
            parts,
            threads,
            &mut local[..threads * program.sizes.local],
            |(index, (part, gradients)), local| {
                let samples = index * part_size..feed.len.min((index + 1) * part_size);
                for (shard, start) in samples.clone().step_by(lanes).enumerate() {
                    let positions = start..samples.end.min(start + lanes);
                    let store = if shard == 0 { Store::Overwrite } else { Store::Accumulate };
                    let outputs = part
                        .outputs
                        .get_mut(shard * lanes * program.output_len()..)
                        .unwrap_or_default();
                    let kept = &mut part.kept[shard * kept_len..][..kept_len];
                    Shard {
                        program,
                        weights,
                        channels,
                        feed,
                        positions,
                        gradients,
                        store,
                        outputs,
                        loss: &mut part.loss,
                    }
                    .run(calls, local, kept)?;
                }
                Ok(())
            },
        )
    }

    /// Copies out the results of the last batch, as many as fit.
    pub fn outputs(&self, outputs: &mut [f32]) {
        for (outputs, part) in outputs.chunks_mut(self.parts[0].outputs.len()).zip(&self.parts) {
            outputs.copy_from_slice(&part.outputs[..outputs.len()]);
        }
    }

    /// Moves the running statistics towards those of the last batch, which had `len` samples.
    pub fn update_statistics(&mut self, weights: &mut [f32], len: usize) {
        for norm in self.program.norms.iter().filter(|norm| norm.uses_batch) {
            norm.update_running_statistics(len, &mut self.channels, weights);
        }
    }
}

/// What each shard of a batch of `len` samples keeps at a place.
fn kept_by_shards<'a>(
    program: &Program,
    parts: &'a [Part],
    len: usize,
    place: &'a Place,
) -> impl Iterator<Item = (usize, &'a [f32])> + Clone + use<'a> {
    let (lanes, kept_len) = (program.shard_size(), program.sizes.kept);
    let arenas = parts.iter().flat_map(move |part| part.kept.chunks_exact(kept_len));
    let live = (0..len).step_by(lanes).map(move |start| lanes.min(len - start));
    live.zip(arenas.map(|kept| &kept[place.range.clone()]))
}
