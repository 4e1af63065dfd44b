//! Writes the kernel calls of a graph, and then those of its derivative, on numbered buffers.

mod backward;
mod forward;

use super::arena;
use super::graph::{Graph, Step};
use super::program::{Barrier, ConvLayer, Kernel, Mode, OPERANDS, Program, Stage};
use crate::nn::{Architecture, Layer, Operation};
use crate::{Activation, Backend, Error, Result};
use convlane_kernels::layers::{BatchNorm, Loss, Pooling};

/// The empty buffer, which fills a call's unused places.
const NONE: usize = 0;

/// What a step's forward calls leave for its backward ones.
#[expect(clippy::large_enum_variant, reason = "there is one for each layer, while compiling")]
enum Record {
    Conv(ConvLayer),
    Pool { plan: Pooling, choices: usize },
    Norm { index: usize, choices: usize },
    Nothing,
}

struct Emitter<'a> {
    architecture: &'a Architecture,
    graph: &'a Graph,
    backend: Backend,
    training: bool,
    lens: Vec<usize>,
    stages: Vec<Stage<usize>>,
    calls: Vec<(Kernel, [usize; OPERANDS])>,
    norms: Vec<BatchNorm>,
    /// For each value: its buffer, whether its step's derivative reads that buffer, whether any
    /// weight that trains lies before it, and the buffer of its gradient so far.
    values: Vec<usize>,
    pinned: Vec<bool>,
    needs_gradient: Vec<bool>,
    gradients: Vec<Option<usize>>,
}

/// The value that the program ends in. A loss that includes the network's last layer takes that
/// layer's input, where the sum is stable.
fn result(architecture: &Architecture, mode: Mode) -> Result<usize> {
    let layers = architecture.nodes().len();
    Ok(match (mode, architecture.nodes()[layers - 1].layer) {
        (Mode::InferenceUpTo(layer), _) if layer < layers => layer + 1,
        (Mode::InferenceUpTo(layer), _) => {
            return Err(Error::Invalid(format!(
                "the network has {layers} layers, so none is at {layer}"
            )));
        }
        (Mode::Training(Loss::CrossEntropy), Layer::Softmax)
        | (Mode::Training(Loss::BinaryCrossEntropy), Layer::Activation(Activation::Sigmoid)) => {
            architecture.operations()[layers - 1].1[0]
        }
        _ => layers,
    })
}

pub(super) fn compile(
    architecture: &Architecture,
    backend: Backend,
    mode: Mode,
) -> Result<Program> {
    let result = result(architecture, mode)?;
    let training = matches!(mode, Mode::Training(_) | Mode::ForwardThenBackward);
    let graph = Graph::new(architecture, result, training);
    let mut emitter = Emitter {
        architecture,
        graph: &graph,
        backend,
        training,
        lens: vec![0],
        stages: Vec::new(),
        calls: Vec::new(),
        norms: Vec::new(),
        values: vec![NONE; result + 1],
        pinned: vec![false; result + 1],
        needs_gradient: vec![false; result + 1],
        gradients: vec![None; result + 1],
    };
    emitter.input();
    let records =
        graph.steps.iter().map(|step| emitter.forward(step)).collect::<Result<Vec<_>>>()?;
    emitter.turn(mode);
    let mut algorithms = vec![None; architecture.nodes().len()];
    for (step, record) in graph.steps.iter().zip(records).rev() {
        if let Record::Conv(layer) = &record {
            algorithms[step.layer] =
                Some(if layer.plan.uses_winograd() { "winograd" } else { "direct" });
        }
        emitter.backward(step, record);
    }
    emitter.end_stage(Barrier::Return);

    let traffic = emitter.lens.iter().map(|&len| (len / backend.target().lanes) as u64);
    let products = architecture
        .multiply_adds()
        .take(result)
        .map(|count| count.saturating_mul(if training { 3 } else { 1 }));
    let cost = traffic.chain(products).fold(0, u64::saturating_add);
    let (stages, sizes) = arena::place(emitter.stages, &emitter.lens)?;
    let input_shape = architecture.input_shape().to_vec();
    let output_shape =
        result.checked_sub(1).map_or(&input_shape, |layer| &architecture.shapes()[layer]).clone();
    let norm_steps =
        graph.steps.iter().filter(|step| matches!(step.operation, Operation::Norm { .. }));
    Ok(Program {
        backend,
        mode,
        stages,
        norms: emitter.norms,
        norm_labels: norm_steps.map(|step| architecture.nodes()[step.layer].to_string()).collect(),
        sizes,
        input_shape,
        output_shape,
        cost,
        algorithms,
    })
}

impl Emitter<'_> {
    fn buffer(&mut self, len: usize) -> usize {
        self.lens.push(len);
        self.lens.len() - 1
    }

    fn buffer_like(&mut self, buffer: usize) -> usize {
        self.buffer(self.lens[buffer])
    }

    fn call<const N: usize>(&mut self, kernel: Kernel, buffers: [usize; N]) {
        self.calls.push((
            kernel,
            std::array::from_fn(|index| buffers.get(index).copied().unwrap_or(NONE)),
        ));
    }

    fn end_stage(&mut self, barrier: Barrier<usize>) {
        self.stages.push(Stage { calls: std::mem::take(&mut self.calls), barrier });
    }

    /// A new buffer with the part of `source` that starts at `from` and is as long as `like`.
    fn copy(&mut self, source: usize, from: usize, like: usize) -> usize {
        let copy = self.buffer_like(like);
        self.call(Kernel::Copy { from, to: 0, len: self.lens[copy] }, [source, copy]);
        copy
    }

    fn trains(&self, step: &Step) -> bool {
        self.training
            && !self.architecture.nodes()[step.layer].frozen
            && !self.architecture.tensors_of(step.layer).is_empty()
    }
}
