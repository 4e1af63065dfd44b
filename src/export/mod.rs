//! Writes a model as a `no_std` crate, for Rust or C firmware.
//!
//! The crate is the model's program for another target, printed as direct calls into the core.
//!
//! ```text
//! graph -> calls -> places in one arena -> Rust source, and weights for flash
//!        graph::lower    memory.rs         calls.rs, steps.rs, package.rs
//! ```

mod c;
mod calls;
mod interface;
mod memory;
mod package;
mod steps;
mod target;
mod training;

pub use memory::Layer;
pub use package::Core;
pub use target::Target;
pub use training::Training;

use crate::data::Preprocessing;
use crate::graph::{Graph, Kind, Node, Op};
use crate::model::Model;
use crate::{Error, Result};
use memory::Memory;
use std::path::Path;

/// What can be exported.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// A trained network.
    Float(&'a Model),
    /// A quantised one.
    Quantized(&'a Model<Graph>),
    /// A graph without labels or normalisation, such as a TFLite file's.
    Graph(&'a Graph),
}

/// Who calls the crate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// Rust, which has it as a dependency.
    Rust,
    /// C, through a header and a static library; or JavaScript, on WebAssembly.
    C,
}

/// What a model is planned for.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The chip. The default is the kind that this program runs on.
    pub target: Target,
    /// The most bytes of the arena, and of the trainer. Slower kernels are chosen if they then fit.
    pub max_ram: Option<usize>,
    /// The most bytes of weights.
    pub max_flash: Option<usize>,
    /// Also writes a training step, for a [`Source::Float`].
    pub training: Option<Training>,
}

/// A model that is planned for a target, and ready to write.
pub struct Firmware {
    target: Target,
    graph: Graph,
    preprocessing: Option<Preprocessing>,
    /// The score above which a single output means class 1.
    threshold: f32,
    memory: Memory,
    trainer: Option<training::Trainer>,
}

impl Firmware {
    /// The most kernel calls in a crate.
    pub const MAX_CALLS: usize = 4096;

    /// Plans a model. One that is over a budget is refused, with the layer that is to blame.
    pub fn new(source: Source<'_>, settings: &Settings) -> Result<Self> {
        let (graph, preprocessing, threshold) = match source {
            Source::Float(model) => (
                &Graph::from_network(model.network())?,
                Some(model.preprocessing()),
                model.threshold(),
            ),
            Source::Quantized(model) => {
                (model.network(), Some(model.preprocessing()), model.threshold())
            }
            Source::Graph(graph) => (graph, None, 0.5),
        };
        let graph = without_float_ends(graph)?;
        let memory = Memory::plan(&graph, settings)?;
        let trainer = match (settings.training, source) {
            (None, _) => None,
            (Some(training), Source::Float(model)) => {
                Some(training::Trainer::plan(model, training, settings, memory.weight_bytes())?)
            }
            _ => {
                return Err(Error::invalid("only an f32 network of convlane's own can be trained"));
            }
        };
        let (target, preprocessing) = (settings.target.clone(), preprocessing.cloned());
        Ok(Self { target, graph, preprocessing, threshold, memory, trainer })
    }

    /// The operators that the crate runs. An int8 model's conversions from and to `f32` are not
    /// among them, since a device's data is mostly bytes already.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// What each of the graph's operators takes.
    pub fn layers(&self) -> Vec<Layer> {
        self.memory.layers(&self.graph)
    }

    /// The exact size of the crate's `Arena`.
    pub fn arena_bytes(&self) -> usize {
        self.memory.arena_len * size_of::<f32>()
    }

    /// The exact size of its packed weights.
    pub fn weight_bytes(&self) -> usize {
        self.memory.weight_bytes()
    }

    /// The exact size of its `Trainer`, and of the weights that this starts from.
    pub fn trainer_bytes(&self) -> Option<[usize; 2]> {
        self.trainer.as_ref().map(|trainer| [trainer.bytes, trainer.flash.len()])
    }

    /// Writes the crate, which is named after `folder`. That must be empty, or an earlier export.
    /// Gives the path of the library that `cargo build --release` makes there for C.
    pub fn write(
        &self,
        folder: impl AsRef<Path>,
        language: Language,
        core: &Core,
    ) -> Result<Option<std::path::PathBuf>> {
        let folder = folder.as_ref();
        package::write(self, folder, language, core).map_err(|cause| cause.in_file(folder))
    }
}

fn without_float_ends(graph: &Graph) -> Result<Graph> {
    let (mut nodes, [mut input, mut output]) = (graph.nodes(), graph.ends());
    let readers = graph.readers();
    let converts = |node: &Node, end: usize| {
        node.op == Op::Convert && graph.values()[end].kind == Kind::F32 && readers[end] == 1
    };
    if let [first, rest @ ..] = nodes
        && first.inputs == [input]
        && converts(first, input)
    {
        (input, nodes) = (first.output, rest);
    }
    if let [rest @ .., last] = nodes
        && last.output == output
        && converts(last, output)
    {
        (output, nodes) = (last.inputs[0], rest);
    }
    Graph::new(graph.values().into(), nodes.into(), [input, output])
}
