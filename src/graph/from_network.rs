//! A trained network as an `f32` graph, with batch norm folded into the layer before it.
//!
//! The graph's input and output keep the network's layout. Between them every value is NHWC, with
//! sides of 1 for the axes that it lacks.

use super::{Draft, Graph, Kind, Node, Op, Value, Window};
use crate::nn::{Layer, Network, Operation};
use crate::{Activation, Result};
use convlane_kernels::geometry::Axis;
use convlane_kernels::layers::PoolKind;
use ndarray::ArrayView3;

/// The channels, rows and columns of a sample.
fn sides(shape: &[usize]) -> [usize; 3] {
    match *shape {
        [channels, len] => [channels, 1, len],
        [channels, rows, cols] => [channels, rows, cols],
        _ => [shape.iter().product(), 1, 1],
    }
}

fn nhwc(shape: &[usize]) -> [usize; 4] {
    let [channels, rows, cols] = sides(shape);
    [1, rows, cols, channels]
}

impl Draft {
    fn node(&mut self, op: Op, inputs: &[usize], shape: &[usize]) -> usize {
        let output = self.value(Value::float(shape));
        self.nodes.push(Node {
            op,
            activation: Activation::Identity,
            inputs: inputs.into(),
            output,
        });
        output
    }

    fn reshape(&mut self, value: usize, shape: &[usize]) -> usize {
        if self.values[value].shape == shape {
            value
        } else {
            self.node(Op::Reshape, &[value], shape)
        }
    }

    /// The same elements as `shape`, in the network's order: the channels first.
    fn channels_first(&mut self, mut value: usize, shape: &[usize]) -> usize {
        if let [_, rows, cols, channels] = self.values[value].shape[..]
            && channels > 1
            && rows * cols > 1
        {
            value =
                self.node(Op::Transpose(vec![0, 3, 1, 2]), &[value], &[1, channels, rows, cols]);
        }
        self.reshape(value, shape)
    }

    fn channels_last(&mut self, value: usize, shape: &[usize]) -> usize {
        let [channels, rows, cols] = sides(shape);
        if channels == 1 || rows * cols == 1 {
            return self.reshape(value, &nhwc(shape));
        }
        let value = self.reshape(value, &[1, channels, rows, cols]);
        self.node(Op::Transpose(vec![0, 2, 3, 1]), &[value], &nhwc(shape))
    }

    fn product(
        &mut self,
        op: Op,
        input: usize,
        weights: Value,
        bias: Option<&[f32]>,
        shape: &[usize],
    ) -> usize {
        let zeros = vec![0.0; weights.shape[0]];
        let bias = Value::float(&[zeros.len()]).with_data(bias.unwrap_or(&zeros));
        let inputs = [input, self.value(weights), self.value(bias)];
        self.node(op, &inputs, shape)
    }

    fn pool(
        &mut self,
        kind: PoolKind,
        mut axes: [Axis; 2],
        mut input: usize,
        shape: &[usize],
    ) -> usize {
        let [rows, cols] = axes;
        if kind == PoolKind::Max {
            return self.node(Op::MaxPool(Window::of(axes)), &[input], shape);
        }
        if [rows.padding, cols.padding] != [[0; 2]; 2] {
            // The network counts its padding as zeros, and the operator would leave it out.
            let sides = vec![[0; 2], rows.padding, cols.padding, [0; 2]];
            input =
                self.node(Op::Pad(sides), &[input], &[1, rows.padded(), cols.padded(), shape[3]]);
            axes = axes.map(|axis| Axis { input: axis.padded(), padding: [0; 2], ..axis });
        }
        // Unlike a pool, a mean has a scale of its own, which can be finer.
        let is_global = axes.iter().all(|axis| axis.kernel == axis.input);
        self.node(
            if is_global { Op::Mean(vec![1, 2]) } else { Op::AvgPool(Window::of(axes)) },
            &[input],
            shape,
        )
    }

    /// Multiplies each channel of a product's result, and adds to it.
    fn fold(&mut self, node: usize, affine: &[[f64; 2]]) -> Result<()> {
        for (operand, shifts) in [(1, 0.0), (2, 1.0)] {
            let value = &mut self.values[self.nodes[node].inputs[operand]];
            let mut elements: Vec<f32> = value.constant(Kind::F32)?;
            let each = elements.len() / affine.len();
            for (channel, [factor, shift]) in elements.chunks_mut(each).zip(affine) {
                channel
                    .iter_mut()
                    .for_each(|x| *x = (f64::from(*x) * factor + shift * shifts) as f32);
            }
            *value = Value::float(&value.shape).with_data(&elements);
        }
        Ok(())
    }
}

impl Graph {
    /// The `f32` graph that computes what a network does in inference.
    pub fn from_network(network: &Network) -> Result<Self> {
        let (architecture, mut graph) = (network.architecture(), Draft::default());
        let mut readers = vec![0; architecture.nodes().len() + 1];
        architecture
            .operations()
            .iter()
            .flat_map(|(_, inputs)| inputs)
            .for_each(|&value| readers[value] += 1);
        let input = graph.value(Value::float(&[&[1], architecture.input_shape()].concat()));
        // For each of the network's values: the graph's, and the node that later work may join.
        let mut results = vec![(graph.channels_last(input, architecture.input_shape()), None)];
        for (layer, (operation, sources)) in architecture.operations().iter().enumerate() {
            let inputs: Vec<usize> = sources.iter().map(|&value| results[value].0).collect();
            let (first, shape) = (inputs[0], nhwc(&architecture.shapes()[layer]));
            let open = results[sources[0]].1.filter(|_| readers[sources[0]] == 1);
            let tensors = architecture.tensors_of(layer).iter();
            let tensors: Vec<_> =
                tensors.map(|tensor| &network.values()[tensor.range.clone()]).collect();
            let newest = |graph: &Draft, value| (value, Some(graph.nodes.len() - 1));
            results.push(match *operation {
                Operation::Reshape | Operation::Dropout(_)
                    if graph.values[first].shape == shape =>
                {
                    (first, open)
                }
                Operation::Reshape | Operation::Dropout(_) => {
                    (graph.channels_first(first, &shape), None)
                }
                Operation::Conv(conv) => {
                    let (outputs, inputs) = (conv.out_channels, conv.group_inputs());
                    let taps = conv.rows.kernel * conv.cols.kernel;
                    let weights = ArrayView3::from_shape((outputs, inputs, taps), tensors[0]);
                    let weights = weights.map_err(crate::Error::invalid)?.permuted_axes([0, 2, 1]);
                    let (op, sides) = match architecture.nodes()[layer].layer {
                        Layer::Dense { .. } => (Op::Dense, vec![outputs, inputs]),
                        _ => (
                            Op::Conv(Window::of([conv.rows, conv.cols])),
                            vec![outputs, conv.rows.kernel, conv.cols.kernel, inputs],
                        ),
                    };
                    let weights =
                        Value::float(&sides).with_data(&Vec::from_iter(weights.iter().copied()));
                    let value = graph.product(op, first, weights, tensors.get(1).copied(), &shape);
                    newest(&graph, value)
                }
                Operation::Norm { channels, epsilon, .. } => {
                    let affine = Vec::from_iter((0..channels).map(|channel| {
                        let [gain, bias, mean, variance] =
                            [0, 1, 2, 3].map(|role| f64::from(tensors[role][channel]));
                        let factor = gain / (variance + f64::from(epsilon)).sqrt();
                        [factor, bias - mean * factor]
                    }));
                    let (value, node) = match open.filter(|&node| graph.nodes[node].op != Op::Add) {
                        Some(node) => (first, node),
                        None => {
                            let ones =
                                Value::float(&[channels, 1, 1, 1]).with_data(&vec![1f32; channels]);
                            let op = Op::Conv(Window::of([Axis::UNIT; 2]));
                            (graph.product(op, first, ones, None, &shape), graph.nodes.len() - 1)
                        }
                    };
                    graph.fold(node, &affine)?;
                    (value, Some(node))
                }
                Operation::Activation(activation) => {
                    let fuses = matches!(activation, Activation::Relu | Activation::Relu6);
                    let (value, node) = match open.filter(|_| fuses) {
                        Some(node) => (first, node),
                        None => {
                            (graph.node(Op::Activation, &[first], &shape), graph.nodes.len() - 1)
                        }
                    };
                    graph.nodes[node].activation = activation;
                    (value, None)
                }
                Operation::Pool { kind, axes, .. } => (graph.pool(kind, axes, first, &shape), None),
                Operation::Add => {
                    let sum = inputs[1..]
                        .iter()
                        .fold(first, |sum, &term| graph.node(Op::Add, &[sum, term], &shape));
                    newest(&graph, sum)
                }
                Operation::Concat => (graph.node(Op::Concat(3), &inputs, &shape), None),
                Operation::Softmax => (graph.node(Op::Softmax(1.0), &[first], &shape), None),
            });
        }
        let shape = [&[1], architecture.output_shape()].concat();
        let output = graph.channels_first(results[results.len() - 1].0, &shape);
        Self::new(graph.values, graph.nodes, [input, output])
    }
}
