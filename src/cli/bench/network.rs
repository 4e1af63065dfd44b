//! `bench model` and `bench train`: a whole network on a batch, from and to plain buffers.

use super::inputs::{self, flat};
use super::{Bench, Case, Contender};
use crate::cli::models::{self, Choice};
use convlane::compile::{Mode, Program};
use convlane::graph::{Graph, Kind};
use convlane::ndarray::ArrayD;
use convlane::nn::Network;
use convlane::train::{Batch, Loss, Optimizer, Predictor, Settings, Trainer};
use convlane::{Engine, Error, Result};
use std::path::{Path, PathBuf};

/// Inference with a network
#[derive(clap::Args)]
pub(super) struct ModelArgs {
    /// A saved or TFLite model, a TOML architecture, or a built-in model's name
    model: PathBuf,
    /// Quantise an f32 model first, with ranges from random inputs
    #[arg(long)]
    int8: bool,
    /// Samples in a call [default: 1]
    #[arg(long, value_name = "N", value_parser = inputs::size)]
    batch_size: Option<usize>,
}

/// One training step: forward, backward, and an update by SGD with momentum
#[derive(clap::Args)]
pub(super) struct TrainArgs {
    /// A saved model, a TOML architecture, or a built-in model's name
    model: PathBuf,
    /// Samples in a step [default: 64]
    #[arg(long, value_name = "N", value_parser = inputs::size)]
    batch_size: Option<usize>,
}

impl ModelArgs {
    /// The graph to time, unless the model runs as a network.
    fn graph(&self, engine: &Engine) -> Result<Option<Graph>> {
        let graph = match models::quantized(&self.model)? {
            Some(model) => model.graph().clone(),
            None if self.int8 => Graph::from_network(&Choice::network(&self.model)?.0)?,
            None => return Ok(None),
        };
        if !self.int8 || graph.values().iter().any(|value| value.kind != Kind::F32) {
            return Ok(Some(graph));
        }
        graph.quantize(engine, flat(&inputs::random(graph.input().elements(), 1)?)).map(Some)
    }

    pub(super) fn run(self, bench: &mut Bench<'_>) -> Result<()> {
        if let Some(graph) = self.graph(&bench.engine)? {
            let name = self.model.file_name().unwrap_or_default().to_string_lossy();
            let sizes = batch_sizes(bench, self.batch_size, 1)?;
            return sizes.into_iter().try_for_each(|len| {
                bench.engine.clone().install(|| super::int8::graph(bench, &name, &graph, len))
            });
        }
        for_each_size(bench, &self.model, self.batch_size, 1, |bench, work| {
            let outputs = inputs::elements(&[work.len, work.output_len()])?;
            let mut contenders = Vec::new();
            for engine in bench.engines()? {
                let predictor = Predictor::new(&engine, work.network)?;
                let mut outputs = inputs::zeros(outputs)?;
                contenders.push(Contender::new(
                    &engine,
                    algorithms(predictor.program()),
                    move |_| {
                        predictor
                            .run_into(&work.batch(), outputs.as_slice_mut().unwrap_or_default())
                    },
                ));
            }
            let products = work.network.architecture().multiply_adds().sum();
            bench.compare(work.case("model", products), contenders)
        })
    }
}

impl TrainArgs {
    pub(super) fn run(self, bench: &mut Bench<'_>) -> Result<()> {
        for_each_size(bench, &self.model, self.batch_size, 64, |bench, work| {
            let (len, width) = (work.len, work.output_len());
            let classes: Vec<u32> = (0..len).map(|at| (at % width.max(2)) as u32).collect();
            let (batch, loss) = (
                work.batch().with_classes(&classes),
                if width > 1 { Loss::CrossEntropy } else { Loss::SquaredError },
            );
            // So small a rate keeps the one batch from being learnt, and its gradients from vanishing.
            let optimizer = Optimizer::sgd(1e-7, 0.9);
            let settings = Settings { batch_size: len, loss, optimizer, ..Settings::default() };
            let mut contenders = Vec::new();
            for engine in bench.engines()? {
                let mut trainer = Trainer::new(&engine, work.network.clone(), settings)?;
                let program = Program::new(
                    work.network.architecture(),
                    engine.backend(),
                    Mode::Training(loss),
                )?;
                contenders.push(Contender::new(&engine, algorithms(&program), move |_| {
                    let is_finite = trainer.train(&batch)?.is_finite();
                    is_finite.then_some(()).ok_or_else(|| Error::invalid("the loss is not finite"))
                }));
            }
            // Each layer has three products, but the first needs no input gradient.
            let products = || work.network.architecture().multiply_adds();
            let first = products().find(|&count| count > 0).unwrap_or(0);
            bench.compare(work.case("train", 3 * products().sum::<u64>() - first), contenders)
        })
    }
}

/// A network and a batch of random inputs.
struct Work<'a> {
    name: &'a str,
    network: &'a Network,
    len: usize,
    inputs: ArrayD<f32>,
}

impl Work<'_> {
    fn batch(&self) -> Batch<'_> {
        Batch::new(flat(&self.inputs), self.network.architecture().input_shape())
    }

    fn output_len(&self) -> usize {
        self.network.architecture().output_shape().iter().product()
    }

    fn case(&self, operation: &'static str, products: u64) -> Case {
        let flops = 2.0 * products as f64 * self.len as f64;
        Case::new(operation, format!("{}, batch {}", self.name, self.len), flops)
    }
}

fn batch_sizes(bench: &Bench<'_>, given: Option<usize>, usual: usize) -> Result<Vec<usize>> {
    let given = given.or((!bench.sweep).then_some(usual));
    bench.sizes(given, [1, 4, 16, 64, 256, 1024], |size, given| size < given)
}

fn for_each_size(
    bench: &mut Bench<'_>,
    model: &Path,
    given: Option<usize>,
    usual: usize,
    compare: impl Fn(&mut Bench<'_>, &Work<'_>) -> Result<()> + Sync,
) -> Result<()> {
    let (network, name) =
        (&Choice::network(model)?.0, &model.file_name().unwrap_or_default().to_string_lossy());
    for len in batch_sizes(bench, given, usual)? {
        let inputs = inputs::random([&[len], network.architecture().input_shape()].concat(), 1)?;
        // As in a loop of such calls, the pool is entered only once.
        bench.engine.clone().install(|| compare(bench, &Work { name, network, len, inputs }))?;
    }
    Ok(())
}

fn algorithms(program: &Program) -> String {
    distinct(program.algorithms().iter().flatten().copied())
}

pub(super) fn distinct(names: impl Iterator<Item = &'static str>) -> String {
    let mut names: Vec<_> = names.collect();
    names.sort_unstable();
    names.dedup();
    names.join(", ")
}
