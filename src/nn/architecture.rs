//! A checked graph of layers with every shape inferred. It holds no weights, so it is cheap to
//! make from a file that has not yet earned any trust.

use super::{Layer, Operation, Role};
use crate::buffer::LINE;
use crate::{Error, Result};
use std::collections::HashMap;
use std::ops::Range;

/// A layer and its place in a network.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// The prefix of its weights' names. An empty one becomes its position, as in PyTorch's
    /// `nn.Sequential`.
    pub name: String,
    /// What it computes.
    pub layer: Layer,
    /// The earlier layers that it reads, or [`Architecture::INPUT`]. None means the previous layer.
    pub inputs: Vec<String>,
    /// Whether training leaves it as it is. Frozen batch norm uses its running statistics.
    pub frozen: bool,
}

impl From<Layer> for Node {
    fn from(layer: Layer) -> Self {
        Self { name: String::new(), layer, inputs: Vec::new(), frozen: false }
    }
}

/// One array of a network's weights.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    /// The layer's name, a dot, and `weight`, `bias`, `running_mean` or `running_var`.
    pub name: String,
    /// PyTorch's shape for it.
    pub shape: Vec<usize>,
    /// The position of its layer.
    pub layer: usize,
    pub(crate) role: Role,
    /// Its place among all the network's weights.
    pub(crate) range: Range<usize>,
}

impl Tensor {
    /// Whether gradients change it, as they do not change running statistics.
    pub fn is_parameter(&self) -> bool {
        matches!(self.role, Role::Weight | Role::Bias)
    }
}

/// The layers of a network, in the order that they run. The last gives the result.
#[derive(Clone, Debug, PartialEq)]
pub struct Architecture {
    nodes: Vec<Node>,
    /// Value 0 is the input, and value `i + 1` the output of layer `i`.
    shapes: Vec<Vec<usize>>,
    /// Each layer's operation and the values that it reads.
    operations: Vec<(Operation, Vec<usize>)>,
    tensors: Vec<Tensor>,
}

fn checked_len(what: &str, shape: &[usize], limit: usize) -> Result<usize> {
    let len = shape.iter().try_fold(1, |len: usize, &side| len.checked_mul(side));
    let complaint = || Error::Limit(format!("{what} {shape:?} has more than {limit} values"));
    len.filter(|&len| len <= limit).ok_or_else(complaint)
}

impl Architecture {
    /// The name by which a layer reads the network's input.
    pub const INPUT: &str = "input";
    /// The most layers in a network, and the most inputs of one.
    pub const MAX_LAYERS: usize = 4096;
    /// The most values that one sample has at any layer.
    pub const MAX_VALUES: usize = 1 << 26;
    /// The most weights in a network.
    pub const MAX_WEIGHTS: usize = 1 << 30;

    /// Connects layers for samples of shape `input`. An error names the layer that does not fit.
    pub fn new(input: &[usize], nodes: impl IntoIterator<Item: Into<Node>>) -> Result<Self> {
        if !(1..=3).contains(&input.len()) || input.contains(&0) {
            return Err(Error::Shape(format!(
                "a sample needs one to three axes, none empty, not {input:?}"
            )));
        }
        checked_len("the input", input, Self::MAX_VALUES)?;
        let shapes = vec![input.to_vec()];
        let mut architecture =
            Self { nodes: Vec::new(), shapes, operations: Vec::new(), tensors: Vec::new() };
        let mut values = HashMap::from([(Self::INPUT.to_owned(), 0)]);
        for (index, node) in nodes.into_iter().enumerate() {
            let mut node: Node = node.into();
            if index == Self::MAX_LAYERS || node.inputs.len() > Self::MAX_LAYERS {
                return Err(Error::Limit(format!(
                    "a network has at most {} layers",
                    Self::MAX_LAYERS
                )));
            }
            if node.name.is_empty() {
                node.name = index.to_string();
            }
            architecture.connect(&node, &values)?;
            if values.insert(node.name.clone(), index + 1).is_some() {
                return Err(Error::Invalid(format!("{node}: that name is taken")));
            }
            architecture.nodes.push(node);
        }
        architecture.check_all_used()?;
        Ok(architecture)
    }

    fn connect(&mut self, node: &Node, values: &HashMap<String, usize>) -> Result<()> {
        let layer = self.nodes.len();
        let find = |name| {
            let unknown = || Error::Invalid(format!("{node}: no earlier layer is named {name:?}"));
            values.get(name).copied().ok_or_else(unknown)
        };
        let sources = if node.inputs.is_empty() {
            vec![layer]
        } else {
            node.inputs.iter().map(find).collect::<Result<_>>()?
        };
        let inputs: Vec<&[usize]> = sources.iter().map(|&value| &self.shapes[value][..]).collect();
        let fitted = node.layer.fit(&inputs).map_err(|cause| {
            let shapes: Vec<_> = inputs.iter().map(|shape| format!("{shape:?}")).collect();
            Error::Shape(format!("{node}, given {}: {cause}", shapes.join(" and ")))
        })?;
        checked_len(&format!("{node}: its output"), &fitted.output, Self::MAX_VALUES)?;
        for (role, shape) in fitted.tensors {
            let start = self.weights_len();
            let range = start..start.saturating_add(shape.iter().product());
            if range.end > Self::MAX_WEIGHTS {
                return Err(Error::Limit(format!(
                    "{node}: a network has at most {} weights",
                    Self::MAX_WEIGHTS
                )));
            }
            self.tensors.push(Tensor {
                name: format!("{}.{}", node.name, role.name()),
                shape,
                layer,
                role,
                range,
            });
        }
        self.shapes.push(fitted.output);
        self.operations.push((fitted.operation, sources));
        Ok(())
    }

    fn check_all_used(&self) -> Result<()> {
        let Some((_, inner)) = self.nodes.split_last() else {
            return Err(Error::invalid("a network needs at least one layer"));
        };
        let mut used = vec![false; self.shapes.len()];
        self.operations
            .iter()
            .flat_map(|(_, sources)| sources)
            .for_each(|&value| used[value] = true);
        match inner.iter().zip(&used[1..]).find(|(_, used)| !**used) {
            Some((node, _)) => {
                Err(Error::Invalid(format!("{node}: no later layer reads its output")))
            }
            None => Ok(()),
        }
    }

    /// The layers, each with its name.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The position of the layer with this name.
    pub fn position(&self, name: &str) -> Result<usize> {
        let position = self.nodes.iter().position(|node| node.name == name);
        position.ok_or_else(|| Error::Invalid(format!("no layer is named {name:?}")))
    }

    /// The shape of a sample.
    pub fn input_shape(&self) -> &[usize] {
        &self.shapes[0]
    }

    /// The shape of a sample's result.
    pub fn output_shape(&self) -> &[usize] {
        &self.shapes[self.nodes.len()]
    }

    /// The shape of each layer's output.
    pub fn shapes(&self) -> &[Vec<usize>] {
        &self.shapes[1..]
    }

    /// Every array of weights, in the layers' order.
    pub fn tensors(&self) -> &[Tensor] {
        &self.tensors
    }

    /// The arrays of weights of the layer at a position.
    pub fn tensors_of(&self, layer: usize) -> &[Tensor] {
        let before = |layer| self.tensors.partition_point(|tensor| tensor.layer < layer);
        &self.tensors[before(layer)..before(layer.saturating_add(1))]
    }

    /// The array of weights with this name.
    pub fn tensor(&self, name: &str) -> Result<&Tensor> {
        let tensor = self.tensors.iter().find(|tensor| tensor.name == name);
        tensor.ok_or_else(|| Error::Invalid(format!("no weights are named {name:?}")))
    }

    /// How many weights and biases each layer has.
    pub fn parameters(&self) -> impl Iterator<Item = usize> {
        let learnt = |layer| self.tensors_of(layer).iter().filter(|tensor| tensor.is_parameter());
        (0..self.nodes.len()).map(move |layer| learnt(layer).map(|tensor| tensor.range.len()).sum())
    }

    /// The multiply-adds that each dense or convolution layer spends on a sample, by the direct
    /// method; 0 for the others.
    pub fn multiply_adds(&self) -> impl Iterator<Item = u64> {
        self.operations.iter().map(|(operation, _)| match operation {
            Operation::Conv(shape) => shape.multiply_adds(),
            _ => 0,
        })
    }

    /// The length of one buffer for all weights, in which each array starts on a cache line.
    pub(crate) fn weights_len(&self) -> usize {
        self.tensors.last().map_or(0, |tensor| tensor.range.end.next_multiple_of(LINE))
    }

    pub(crate) fn operations(&self) -> &[(Operation, Vec<usize>)] {
        &self.operations
    }

    /// How many numbers a sample has at a value.
    pub(crate) fn value_len(&self, value: usize) -> usize {
        self.shapes[value].iter().product()
    }

    pub(super) fn set_frozen(&mut self, layer: usize, frozen: bool) {
        self.nodes[layer].frozen = frozen;
    }
}

impl std::fmt::Display for Node {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "layer {:?} ({})", self.name, self.layer.kind())
    }
}
