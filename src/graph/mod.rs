//! Models for inference alone, as operators on typed NHWC tensors: quantised networks and TFLite
//! files.
//!
//! A [`Graph`] is data. A [`Program`] is a graph planned for one backend: a flat list of kernel
//! calls over one arena, for one sample at a time.

mod copy;
mod from_network;
mod kernel;
pub(crate) mod lower;
mod program;
mod quantize;

pub use program::Program;

#[cfg(feature = "files")]
pub(crate) use kernel::{Float, Kernel};

use crate::{Activation, Backend, Error, Result};
use convlane_kernels::geometry::Axis;
use convlane_kernels::int8::Quantization;
use serde::{Deserialize, Serialize};

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Plain numbers.
    F32,
    /// Quantised numbers.
    I8,
    /// Quantised numbers, only as a model's input or output.
    U8,
    /// The bias of a quantised layer.
    I32,
}

impl Kind {
    /// Bytes in an element.
    pub const fn size(self) -> usize {
        if matches!(self, Self::I8 | Self::U8) { 1 } else { 4 }
    }

    /// The name that NumPy has for it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::F32 => "float32",
            Self::I8 => "int8",
            Self::U8 => "uint8",
            Self::I32 => "int32",
        }
    }
}

/// A tensor: an input, a constant, or an operator's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Value {
    /// Its sides, with the batch first.
    pub shape: Vec<usize>,
    /// The type of its elements.
    pub kind: Kind,
    /// An element `q` stands for `scale * (q - zero_point)`. Weights may have a scale for each
    /// index of their first axis.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scales: Vec<f32>,
    /// The element that means 0.
    pub zero_point: i32,
    /// A constant's little-endian bytes.
    #[serde(skip)]
    pub data: Option<Vec<u8>>,
}

impl Value {
    /// A result or an input of plain numbers.
    pub fn float(shape: &[usize]) -> Self {
        Self { shape: shape.into(), kind: Kind::F32, scales: Vec::new(), zero_point: 0, data: None }
    }

    /// The number of elements, saturating.
    pub fn elements(&self) -> usize {
        self.shape.iter().fold(1, |len: usize, &side| len.saturating_mul(side))
    }

    /// Their size.
    pub fn bytes(&self) -> usize {
        self.elements().saturating_mul(self.kind.size())
    }

    /// The shape without its batch, if that is 1.
    pub fn sample_shape(&self) -> &[usize] {
        match &self.shape[..] {
            [1, rest @ ..] if !rest.is_empty() => rest,
            whole => whole,
        }
    }

    /// The number that an element stands for.
    pub fn real(&self, element: f32) -> f32 {
        self.scales.first().map_or(element, |scale| scale * (element - self.zero_point as f32))
    }

    fn with_data<T: bytemuck::Pod>(self, elements: &[T]) -> Self {
        Self { data: Some(bytemuck::cast_slice(elements).into()), ..self }
    }

    fn constant<T: bytemuck::Pod>(&self, kind: Kind) -> Result<Vec<T>> {
        match &self.data {
            Some(data) if self.kind == kind => Ok(bytemuck::pod_collect_to_vec(data)),
            Some(_) => Err(Error::Invalid(format!(
                "its constant is {} where {} is needed",
                self.kind.name(),
                kind.name()
            ))),
            None => Err(Error::invalid("its weights and bias must be constants")),
        }
    }

    /// The scale and zero point. Those of `u8` are given for its bytes less 128.
    pub(crate) fn quantization(&self) -> Result<Quantization> {
        let zero_point = i64::from(self.zero_point) - if self.kind == Kind::U8 { 128 } else { 0 };
        match (&self.scales[..], i8::try_from(zero_point)) {
            (&[scale], Ok(zero_point)) => Ok(Quantization { scale, zero_point }),
            _ => {
                Err(Error::invalid("a quantised tensor needs one scale, and a zero point in range"))
            }
        }
    }

    fn check(&self) -> Result<()> {
        let most = if self.data.is_some() { Graph::MAX_WEIGHTS } else { Graph::MAX_ELEMENTS };
        if self.shape.len() > Graph::MAX_RANK || !(1..=most).contains(&self.elements()) {
            let (shape, rank) = (&self.shape[..self.shape.len().min(16)], Graph::MAX_RANK);
            return Err(Error::Limit(format!(
                "a tensor {shape:?} must have 1 to {most} elements, on at most {rank} axes"
            )));
        }
        if self.data.as_ref().is_some_and(|data| data.len() != self.bytes()) {
            return Err(Error::Shape(format!(
                "a constant does not fill its shape {:?}",
                self.shape
            )));
        }
        match self.scales.iter().find(|scale| !(scale.is_finite() && **scale > 0.0)) {
            Some(scale) => {
                Err(Error::Invalid(format!("a scale is {scale}, not a positive number")))
            }
            None => Ok(()),
        }
    }
}

/// A window over rows and columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    /// Its taps.
    pub kernel: [usize; 2],
    /// The distance between neighbouring windows.
    pub stride: [usize; 2],
    /// The distance between neighbouring taps.
    pub dilation: [usize; 2],
    /// `[[top, bottom], [left, right]]`.
    pub padding: [[usize; 2]; 2],
}

impl Window {
    pub(crate) fn of(axes: [Axis; 2]) -> Self {
        Self {
            kernel: axes.map(|axis| axis.kernel),
            stride: axes.map(|axis| axis.stride),
            dilation: axes.map(|axis| axis.dilation),
            padding: axes.map(|axis| axis.padding),
        }
    }

    pub(crate) fn over(self, input: [usize; 2]) -> [Axis; 2] {
        [0, 1].map(|at| Axis {
            input: input[at],
            kernel: self.kernel[at],
            stride: self.stride[at],
            dilation: self.dilation[at],
            padding: self.padding[at],
        })
    }
}

/// What a node computes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Op {
    /// Reads an input, weights `[outputs, rows, columns, inputs / groups]`, and perhaps a bias.
    Conv(Window),
    /// Reads an input, weights `[outputs, inputs]`, and perhaps a bias.
    Dense,
    /// The largest of each window.
    MaxPool(Window),
    /// The mean of each window, in which padding does not count.
    AvgPool(Window),
    /// The sum of two tensors, which broadcast.
    Add,
    /// The product of two tensors, which broadcast.
    Mul,
    /// The mean over these axes, which must be neighbours.
    Mean(Vec<usize>),
    /// The softmax of this factor times the input, along the last axis.
    Softmax(f32),
    /// Only the node's activation.
    Activation,
    /// The same numbers in the output's type and scale.
    Convert,
    /// The same elements in the output's shape.
    Reshape,
    /// The input's axes in this order.
    Transpose(Vec<usize>),
    /// So many zeros before and after each axis.
    Pad(Vec<[usize; 2]>),
    /// The inputs, joined along this axis.
    Concat(usize),
}

impl Op {
    /// The name of the kind, such as `max_pool`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Conv(_) => "conv",
            Self::Dense => "dense",
            Self::MaxPool(_) => "max_pool",
            Self::AvgPool(_) => "avg_pool",
            Self::Add => "add",
            Self::Mul => "mul",
            Self::Mean(_) => "mean",
            Self::Softmax(_) => "softmax",
            Self::Activation => "activation",
            Self::Convert => "convert",
            Self::Reshape => "reshape",
            Self::Transpose(_) => "transpose",
            Self::Pad(_) => "pad",
            Self::Concat(_) => "concat",
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Activation", rename_all = "snake_case")]
enum SavedActivation {
    Identity,
    Relu,
    Relu6,
    LeakyRelu(f32),
    Sigmoid,
    Tanh,
    Sign,
}

/// An operator, with the positions of its values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// What it computes.
    pub op: Op,
    /// Applied to the result: any for [`Op::Activation`], and a ReLU for convolution, dense layers,
    /// pooling, sums and products.
    #[serde(with = "SavedActivation")]
    pub activation: Activation,
    /// What it reads.
    pub inputs: Vec<usize>,
    /// What it writes.
    pub output: usize,
}

/// A graph that is being built.
#[derive(Default)]
pub(crate) struct Draft {
    pub values: Vec<Value>,
    pub nodes: Vec<Node>,
}

impl Draft {
    /// Adds a value, and gives its position.
    pub fn value(&mut self, value: Value) -> usize {
        self.values.push(value);
        self.values.len() - 1
    }
}

/// A checked model with one input and one output.
#[derive(Clone, Debug, PartialEq)]
pub struct Graph {
    values: Vec<Value>,
    nodes: Vec<Node>,
    ends: [usize; 2],
}

impl Graph {
    /// The most nodes, and the most inputs of one.
    pub const MAX_NODES: usize = 1 << 14;
    /// The most axes of a tensor.
    pub const MAX_RANK: usize = 8;
    /// The most elements of an input or a result.
    pub const MAX_ELEMENTS: usize = crate::nn::Architecture::MAX_VALUES;
    /// The most elements of all constants, counting each time that one is read.
    pub const MAX_WEIGHTS: usize = crate::nn::Architecture::MAX_WEIGHTS;

    /// Connects `nodes`, which are in the order that they run, from the value `input` to `output`.
    /// An error names the node that does not fit.
    pub fn new(values: Vec<Value>, nodes: Vec<Node>, [input, output]: [usize; 2]) -> Result<Self> {
        if nodes.len() > Self::MAX_NODES
            || nodes.iter().any(|node| node.inputs.len() > Self::MAX_NODES)
        {
            return Err(Error::Limit(format!("a model has at most {} operators", Self::MAX_NODES)));
        }
        values.iter().try_for_each(Value::check)?;
        let mut known: Vec<bool> = values.iter().map(|value| value.data.is_some()).collect();
        let define = |known: &mut [bool], value: usize| {
            known.get_mut(value).is_some_and(|known| !std::mem::replace(known, true))
        };
        let is_connected = define(&mut known, input)
            && nodes.iter().all(|node| {
                node.inputs.iter().all(|&value| known.get(value) == Some(&true))
                    && define(&mut known, node.output)
            });
        if !is_connected || known.get(output) != Some(&true) || values[output].data.is_some() {
            return Err(Error::invalid("a tensor is read before it is written, or written twice"));
        }
        let graph = Self { values, nodes, ends: [input, output] };
        let read = graph.nodes.iter().flat_map(|node| graph.constants_of(node));
        if read.fold(0, |sum: usize, value| sum.saturating_add(value.elements()))
            > Self::MAX_WEIGHTS
        {
            return Err(Error::Limit(format!("a model has at most {} weights", Self::MAX_WEIGHTS)));
        }
        if [graph.input(), graph.output()].iter().any(|end| end.kind == Kind::I32) {
            return Err(Error::invalid("a model's input and output cannot be int32"));
        }
        lower::steps(&graph, Backend::Loops.into())?;
        Ok(graph)
    }

    /// Every tensor.
    pub fn values(&self) -> &[Value] {
        &self.values
    }

    /// The operators, in the order that they run.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The positions of the input and the output among the values.
    pub fn ends(&self) -> [usize; 2] {
        self.ends
    }

    /// The model's input.
    pub fn input(&self) -> &Value {
        &self.values[self.ends[0]]
    }

    /// The model's output.
    pub fn output(&self) -> &Value {
        &self.values[self.ends[1]]
    }

    /// How often each value is read. The output counts as read.
    pub(crate) fn readers(&self) -> Vec<usize> {
        let mut readers = vec![0; self.values.len()];
        let read = self.nodes.iter().flat_map(|node| &node.inputs).chain([&self.ends[1]]);
        read.for_each(|&value| readers[value] += 1);
        readers
    }

    /// The constants that one of the graph's nodes reads.
    pub fn constants_of<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Value> {
        node.inputs.iter().map(|&value| &self.values[value]).filter(|value| value.data.is_some())
    }

    /// The multiply-adds of one of the graph's nodes, by the direct method.
    pub fn multiply_adds(&self, node: &Node) -> u64 {
        if !matches!(node.op, Op::Conv(_) | Op::Dense) {
            return 0;
        }
        let weights = &self.values[node.inputs[1]];
        self.values[node.output].elements() as u64 * (weights.elements() / weights.shape[0]) as u64
    }

    /// The size of all constants, with the scales of each.
    pub fn weight_bytes(&self) -> usize {
        let constants = self.values.iter().filter(|value| value.data.is_some());
        constants.map(|value| value.bytes() + size_of_val(&value.scales[..])).sum()
    }
}
