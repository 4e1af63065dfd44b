//! Writes the kernel calls of a graph, and then those of its derivative, on numbered buffers.

use super::arena;
use super::graph::{Graph, Step};
use super::program::{Barrier, ConvLayer, Kernel, Mode, NormLayer, Program, Stage};
use crate::nn::{Architecture, Layer, Operation};
use crate::{Activation, Backend, Error, Result};
use convlane_kernels::layers::{Convolution, Loss, Pooling};

/// The empty buffer, which fills a call's unused places.
const NONE: usize = 0;

/// What a step's forward calls leave for its backward ones.
enum Record {
    Conv(ConvLayer),
    Pool { plan: Pooling, choices: usize },
    Norm(usize),
    Nothing,
}

struct Emitter<'a> {
    architecture: &'a Architecture,
    graph: &'a Graph,
    backend: Backend,
    training: bool,
    lens: Vec<usize>,
    stages: Vec<Stage<usize>>,
    calls: Vec<(Kernel, [usize; 3])>,
    norms: Vec<NormLayer>,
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
    let (result, training) = (
        result(architecture, mode)?,
        matches!(mode, Mode::Training(_) | Mode::ForwardThenBackward),
    );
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
    Ok(Program {
        backend,
        mode,
        stages,
        norms: emitter.norms,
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

    /// A buffer that holds a value and may be overwritten: its own, if nothing else needs that.
    fn writable(&mut self, value: usize) -> usize {
        let buffer = self.values[value];
        if self.graph.readers[value] == 1 && !self.pinned[value] {
            buffer
        } else {
            self.copy(buffer, 0, buffer)
        }
    }

    fn trains(&self, step: &Step) -> bool {
        self.training
            && !self.architecture.nodes()[step.layer].frozen
            && !self.architecture.tensors_of(step.layer).is_empty()
    }

    fn input(&mut self) {
        let len = self.architecture.value_len(0) * self.backend.target().lanes;
        let (input, scratch) = (self.buffer(len), self.buffer(if self.training { len } else { 0 }));
        self.values[0] = input;
        self.call(Kernel::Input, [input, scratch]);
    }

    fn forward(&mut self, step: &Step) -> Result<Record> {
        let (first, tensors) = (step.inputs[0], self.architecture.tensors_of(step.layer));
        let input = self.values[first];
        let (output, record) = match step.operation {
            Operation::Conv(shape) => {
                let (plan, bias) = (
                    Convolution::new(self.backend, shape)?,
                    tensors.get(1).map(|bias| bias.range.clone()),
                );
                let layer = ConvLayer { plan, weights: tensors[0].range.clone(), bias };
                let (output, scratch) = (
                    self.buffer(plan.shape().output_len()),
                    self.buffer(plan.forward_scratch_len()),
                );
                self.call(Kernel::Conv(layer.clone(), step.activation), [input, output, scratch]);
                (output, Record::Conv(layer))
            }
            Operation::Pool { kind, channels, axes: [rows, cols] } => {
                let plan = Pooling::new(self.backend, kind, channels, rows, cols)?;
                let (output, choices) =
                    (self.buffer(plan.output_len()), self.buffer(plan.choices_len()));
                self.call(Kernel::Pool(plan), [input, output, choices]);
                (output, Record::Pool { plan, choices })
            }
            Operation::Norm { channels, epsilon, momentum } => {
                let start = self.norms.last().map_or(0, |norm| norm.channels.end);
                let norm = NormLayer {
                    label: self.architecture.nodes()[step.layer].to_string(),
                    channels: start..start + channels,
                    plane: self.lens[input] / self.backend.target().lanes / channels,
                    epsilon,
                    momentum,
                    tensors: std::array::from_fn(|index| tensors[index].range.start),
                    uses_batch: self.trains(step),
                };
                if norm.uses_batch {
                    let moments = self.buffer(2 * channels);
                    self.call(Kernel::Moments, [input, moments]);
                    self.end_stage(Barrier::Statistics(self.norms.len(), moments));
                }
                let output = self.buffer_like(input);
                self.call(
                    Kernel::Normalise(norm.channels.clone(), step.activation),
                    [input, output],
                );
                self.norms.push(norm);
                (output, Record::Norm(self.norms.len() - 1))
            }
            _ => (self.forward_without_record(step), Record::Nothing),
        };
        let needs_gradient =
            self.trains(step) || step.inputs.iter().any(|&value| self.needs_gradient[value]);
        let derivative_reads_output = step.activation != Activation::Identity
            || matches!(step.operation, Operation::Activation(_) | Operation::Softmax);
        self.values[step.output] = output;
        self.needs_gradient[step.output] = needs_gradient;
        self.pinned[step.output] = needs_gradient && derivative_reads_output;
        Ok(record)
    }

    fn forward_without_record(&mut self, step: &Step) -> usize {
        let first = step.inputs[0];
        let inputs: Vec<usize> = step.inputs.iter().map(|&value| self.values[value]).collect();
        let output = match step.operation {
            Operation::Softmax => self.buffer_like(inputs[0]),
            Operation::Concat => self.buffer(inputs.iter().map(|&input| self.lens[input]).sum()),
            _ => self.writable(first),
        };
        match step.operation {
            Operation::Activation(activation) => self.call(Kernel::Activate(activation), [output]),
            Operation::Dropout(rate) => {
                self.call(Kernel::Dropout { rate, layer: step.layer }, [output])
            }
            Operation::Softmax => self.call(Kernel::Softmax, [inputs[0], output]),
            Operation::Add => {
                inputs[1..].iter().for_each(|&input| self.call(Kernel::Add, [input, output]))
            }
            Operation::Concat => {
                let mut to = 0;
                for input in inputs {
                    self.call(Kernel::Copy { from: 0, to, len: self.lens[input] }, [input, output]);
                    to += self.lens[input];
                }
            }
            _ => {}
        }
        output
    }

    /// What lies between the forward pass and the backward pass.
    fn turn(&mut self, mode: Mode) {
        let (result, output) = (self.graph.result, self.values[self.graph.result]);
        if !matches!(mode, Mode::Training(_)) {
            self.call(Kernel::Output, [output]);
        }
        if !self.training {
            return;
        }
        let gradient = self.buffer_like(output);
        if let Mode::Training(loss) = mode {
            let targets = self.buffer_like(output);
            self.call(Kernel::Loss(loss), [output, targets, gradient]);
        } else {
            self.end_stage(Barrier::Return);
            self.call(Kernel::Upstream, [gradient]);
        }
        self.contribute(result, |_| gradient);
    }

    /// Adds the buffer that `share` fills to a value's gradient, if anything needs that.
    fn contribute(&mut self, value: usize, share: impl FnOnce(&mut Self) -> usize) {
        if self.needs_gradient[value] {
            let share = share(self);
            match self.gradients[value] {
                Some(sum) => self.call(Kernel::Add, [share, sum]),
                None => self.gradients[value] = Some(share),
            }
        }
    }

    /// Contributes the step's own gradient buffer, after `kernel` has rewritten it.
    fn pass_on<const N: usize>(&mut self, value: usize, kernel: Kernel, buffers: [usize; N]) {
        self.contribute(value, |emitter| {
            emitter.call(kernel, buffers);
            buffers[N - 1]
        });
    }

    fn backward(&mut self, step: &Step, record: Record) {
        let Some(gradient) = self.gradients[step.output] else { return };
        let first = step.inputs[0];
        let (input, output) = (self.values[first], self.values[step.output]);
        if step.activation != Activation::Identity {
            self.call(Kernel::ActivateBackward(step.activation), [output, gradient]);
        }
        match (record, step.operation) {
            (Record::Conv(layer), _) => {
                if self.trains(step) {
                    let scratch = self.buffer(layer.plan.scratch_len());
                    self.call(
                        Kernel::ConvWeightGradient(layer.clone()),
                        [input, gradient, scratch],
                    );
                }
                self.contribute(first, |emitter| {
                    let (share, scratch) = (
                        emitter.buffer_like(input),
                        emitter.buffer(layer.plan.forward_scratch_len()),
                    );
                    emitter.call(Kernel::ConvInputGradient(layer), [gradient, share, scratch]);
                    share
                });
            }
            (Record::Pool { plan, choices }, _) => {
                let share = self.buffer_like(input);
                self.pass_on(first, Kernel::PoolBackward(plan), [gradient, choices, share]);
            }
            (Record::Norm(norm), _) => {
                let channels = self.norms[norm].channels.clone();
                if self.trains(step) {
                    let sums = self.buffer(2 * channels.len());
                    self.call(Kernel::NormSums(channels.clone()), [input, gradient, sums]);
                    self.end_stage(Barrier::NormGradients(norm, sums));
                }
                self.pass_on(first, Kernel::NormBackward(channels), [input, gradient]);
            }
            (_, Operation::Activation(activation)) => {
                self.pass_on(first, Kernel::ActivateBackward(activation), [output, gradient])
            }
            (_, Operation::Dropout(rate)) => {
                self.pass_on(first, Kernel::Dropout { rate, layer: step.layer }, [gradient])
            }
            (_, Operation::Softmax) => {
                self.pass_on(first, Kernel::SoftmaxBackward, [output, gradient])
            }
            (_, Operation::Add) => {
                for &value in &step.inputs[1..] {
                    self.contribute(value, |emitter| emitter.copy(gradient, 0, gradient));
                }
                self.contribute(first, |_| gradient);
            }
            (_, Operation::Concat) => {
                let mut from = 0;
                for &value in &step.inputs {
                    self.contribute(value, |emitter| {
                        emitter.copy(gradient, from, emitter.values[value])
                    });
                    from += self.lens[self.values[value]];
                }
            }
            _ => {}
        }
    }
}
