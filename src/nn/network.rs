//! An architecture with its weights.

use super::{Architecture, Builder, Layer, Operation, Role, Tensor};
use crate::buffer::Aligned;
use crate::{Error, Result};
use ndarray::{ArrayViewD, ArrayViewMutD};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// An architecture with its weights.
#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    architecture: Architecture,
    values: Aligned,
}

impl Tensor {
    /// This array's part of a buffer that is laid out like the weights.
    pub(crate) fn view<'a>(&self, values: &'a [f32]) -> Result<ArrayViewD<'a, f32>> {
        ArrayViewD::from_shape(&*self.shape, &values[self.range.clone()]).map_err(Error::invalid)
    }

    pub(crate) fn view_mut<'a>(&self, values: &'a mut [f32]) -> Result<ArrayViewMutD<'a, f32>> {
        ArrayViewMutD::from_shape(&*self.shape, &mut values[self.range.clone()])
            .map_err(Error::invalid)
    }
}

impl Network {
    /// Starts a network for samples of this shape.
    pub fn builder(input: &[usize]) -> Builder {
        Builder::new(input)
    }

    /// Draws weights and biases uniformly within `1 / sqrt(inputs of a unit)`, as PyTorch does.
    pub fn new(architecture: Architecture, seed: u64) -> Result<Self> {
        let mut network = Self::zeros(architecture)?;
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        for tensor in network.architecture.tensors() {
            let values = &mut network.values[tensor.range.clone()];
            match (network.architecture.operations()[tensor.layer].0, tensor.role) {
                (Operation::Conv(shape), _) => {
                    let bound = (shape.patch_len() as f32).sqrt().recip();
                    values.fill_with(|| (2.0 * random.random::<f32>() - 1.0) * bound);
                }
                (_, Role::Weight | Role::RunningVariance) => values.fill(1.0),
                _ => {}
            }
        }
        Ok(network)
    }

    /// A network whose weights are all 0, to be set by the caller.
    pub fn zeros(architecture: Architecture) -> Result<Self> {
        Ok(Self { values: Aligned::zeros(architecture.weights_len())?, architecture })
    }

    /// The layers and their shapes.
    pub fn architecture(&self) -> &Architecture {
        &self.architecture
    }

    /// The array with this name, such as `0.weight`.
    pub fn weights(&self, name: &str) -> Result<ArrayViewD<'_, f32>> {
        self.architecture.tensor(name)?.view(&self.values)
    }

    /// The array with this name, to change.
    pub fn weights_mut(&mut self, name: &str) -> Result<ArrayViewMutD<'_, f32>> {
        self.architecture.tensor(name)?.view_mut(&mut self.values)
    }

    /// Every array, with its values in row-major order.
    pub fn tensors(&self) -> impl Iterator<Item = (&Tensor, &[f32])> {
        self.architecture
            .tensors()
            .iter()
            .map(|tensor| (tensor, &self.values[tensor.range.clone()]))
    }

    /// Freezes or thaws the layer with this name.
    pub fn set_frozen(&mut self, layer: &str, frozen: bool) -> Result<()> {
        self.architecture.set_frozen(self.architecture.position(layer)?, frozen);
        Ok(())
    }

    /// The same network with a fresh, unfrozen last dense or convolution layer of `outputs` units.
    pub fn with_new_head(&self, outputs: usize, seed: u64) -> Result<Self> {
        let mut nodes = self.architecture.nodes().to_vec();
        let head = nodes.iter_mut().rposition(|node| match &mut node.layer {
            Layer::Dense { outputs: count, .. }
            | Layer::Conv(super::Conv { channels: count, .. }) => {
                *count = outputs;
                true
            }
            _ => false,
        });
        let head =
            head.ok_or_else(|| Error::invalid("the network has no dense or convolution layer"))?;
        nodes[head..].iter_mut().for_each(|node| node.frozen = false);
        let mut network =
            Self::new(Architecture::new(self.architecture.input_shape(), nodes)?, seed)?;
        let body = self.architecture.tensors_of(head)[0].range.start;
        network.values[..body].copy_from_slice(&self.values[..body]);
        Ok(network)
    }

    pub(crate) fn values(&self) -> &[f32] {
        &self.values
    }

    pub(crate) fn values_mut(&mut self) -> &mut [f32] {
        &mut self.values
    }
}
