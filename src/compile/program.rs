//! What a compiled network is made of.

use super::arena::{Place, Sizes};
use super::emit;
use crate::nn::Architecture;
use crate::{Activation, Backend, Result};
use convlane_kernels::layers::{BatchNorm, Convolution, Loss, Pooling};
use std::ops::Range;

/// What a program computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// The network's result.
    Inference,
    /// The output of the layer at this position.
    InferenceUpTo(usize),
    /// A loss and the gradients of all weights that are not frozen.
    Training(Loss),
    /// The result in training, and then, from the caller's gradient there, the weights' gradients.
    ForwardThenBackward,
}

/// A convolution or dense layer, with the places of its weights.
#[derive(Clone, Debug)]
pub(crate) struct ConvLayer {
    pub plan: Convolution,
    pub weights: Range<usize>,
    pub bias: Option<Range<usize>>,
}

/// The most buffers that one call has.
pub(crate) const OPERANDS: usize = 5;

/// A kernel call. The comments name its buffers.
#[derive(Clone, Debug)]
pub(crate) enum Kernel {
    /// The batch's samples: result, scratch.
    Input,
    /// Gives the caller the result: result.
    Output,
    /// The caller's gradient at the result: gradient.
    Upstream,
    /// Outputs, targets, gradient.
    Loss(Loss),
    /// Source, target.
    Copy { from: usize, to: usize, len: usize },
    /// Source, target.
    Add,
    /// Values.
    Activate(Activation),
    /// Output, gradient.
    ActivateBackward(Activation),
    /// Values.
    Dropout { rate: f32, layer: usize },
    /// Input, output.
    Softmax,
    /// Output, gradient.
    SoftmaxBackward,
    /// Input, output, scratch.
    Conv(ConvLayer, Activation),
    /// Output gradient, input gradient, scratch.
    ConvInputGradient(ConvLayer),
    /// Input, output gradient, scratch.
    ConvWeightGradient(ConvLayer),
    /// Input, output, choices.
    Pool(Pooling),
    /// Output gradient, choices, input gradient.
    PoolBackward(Pooling),
    /// Input, moments.
    Moments,
    /// For the batch norm layer with this number: input, choices, plane, output.
    Normalise(usize),
    /// Input, choices, plane, output gradient, sums.
    NormSums(usize),
    /// Input, choices, pooled gradient, gradient.
    NormBackward(usize),
}

/// What happens once all shards have finished a stage. `Buffer` is a number, and then a place.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Barrier<Buffer> {
    /// The shards' moments become a batch norm layer's statistics.
    Statistics(usize, Buffer),
    /// The shards' sums become a batch norm layer's gradients.
    NormGradients(usize, Buffer),
    /// The caller takes over.
    Return,
}

#[derive(Clone, Debug)]
pub(crate) struct Stage<Buffer = Place> {
    pub calls: Vec<(Kernel, [Buffer; OPERANDS])>,
    pub barrier: Barrier<Buffer>,
}

/// A network compiled for a backend, which need not be one that this CPU has.
#[derive(Clone, Debug)]
pub struct Program {
    pub(super) backend: Backend,
    pub(super) mode: Mode,
    pub(crate) stages: Vec<Stage>,
    pub(crate) norms: Vec<BatchNorm>,
    pub(super) norm_labels: Vec<String>,
    pub(crate) sizes: Sizes,
    pub(super) input_shape: Vec<usize>,
    pub(super) output_shape: Vec<usize>,
    /// Roughly, the vector operations that a shard takes.
    pub(super) cost: u64,
    pub(super) algorithms: Vec<Option<&'static str>>,
}

impl Program {
    /// Compiles an architecture.
    pub fn new(architecture: &Architecture, backend: Backend, mode: Mode) -> Result<Self> {
        emit::compile(architecture, backend, mode)
    }

    /// The samples that run together, one in each vector lane.
    pub fn shard_size(&self) -> usize {
        self.backend.target().lanes
    }

    /// The bytes of each thread's arena.
    pub fn arena_bytes(&self) -> usize {
        self.sizes.local * size_of::<f32>()
    }

    /// The bytes that each shard of a batch keeps from one stage to the next. Inference keeps none.
    pub fn kept_bytes(&self) -> usize {
        self.sizes.kept * size_of::<f32>()
    }

    /// For each dense or convolution layer `direct` or `winograd`, and for the others nothing.
    pub fn algorithms(&self) -> &[Option<&'static str>] {
        &self.algorithms
    }

    /// The shape of one sample's result.
    pub fn output_shape(&self) -> &[usize] {
        &self.output_shape
    }

    pub(crate) fn input_shape(&self) -> &[usize] {
        &self.input_shape
    }

    pub(crate) fn output_len(&self) -> usize {
        self.output_shape.iter().product()
    }
}
