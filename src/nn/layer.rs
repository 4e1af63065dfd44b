//! The kinds of layer, and what each makes of the shapes that it is given.

use super::Window;
use crate::{Activation, Backend, Error, Result};
use convlane_kernels::geometry::{Axis, ConvShape};
use convlane_kernels::layers::{PoolKind, Pooling};

/// What a node of a network computes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Layer {
    /// `weight * x + bias` on a flat sample.
    Dense {
        /// Values in the result.
        outputs: usize,
        /// Whether there is a bias.
        bias: bool,
    },
    /// A 1-D or 2-D correlation.
    Conv(Conv),
    /// The largest value of each window. Padding never wins.
    MaxPool(Window),
    /// The mean of each window. Padding counts as zeros.
    AvgPool(Window),
    /// The largest value of each channel, as a flat sample.
    GlobalMaxPool,
    /// The mean of each channel, as a flat sample.
    GlobalAvgPool,
    /// The same values as a flat sample.
    Flatten,
    /// Standardises each channel: by the batch in training, and otherwise by running statistics.
    BatchNorm {
        /// Added to the variance.
        epsilon: f32,
        /// The share of each batch in the running statistics.
        momentum: f32,
    },
    /// In training, zeroes this share of the values and scales up the rest.
    Dropout(f32),
    /// The sum of its inputs, which have one shape.
    Add,
    /// Its inputs, joined along the channels.
    Concat,
    /// A function of each value.
    Activation(Activation),
    /// The softmax of a flat sample.
    Softmax,
}

/// The settings of a convolution layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conv {
    /// Channels of the result.
    pub channels: usize,
    /// The kernel and how it moves.
    pub window: Window,
    /// Independent groups of channels. A depthwise layer has one for each input channel.
    pub groups: usize,
    /// Whether there is a bias.
    pub bias: bool,
}

impl Conv {
    /// A layer with one group and a bias.
    pub fn new(channels: usize, window: Window) -> Self {
        Self { channels, window, groups: 1, bias: true }
    }
}

/// A layer fitted to its input: the few things that the compiler must know how to run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operation {
    Reshape,
    Conv(ConvShape),
    Pool { kind: PoolKind, channels: usize, axes: [Axis; 2] },
    Norm { channels: usize, epsilon: f32, momentum: f32 },
    Dropout(f32),
    Add,
    Concat,
    Activation(Activation),
    Softmax,
}

/// What a tensor is to its layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Weight,
    Bias,
    RunningMean,
    RunningVariance,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Weight => "weight",
            Self::Bias => "bias",
            Self::RunningMean => "running_mean",
            Self::RunningVariance => "running_var",
        }
    }
}

/// A layer with its shapes inferred.
pub(super) struct Fitted {
    pub operation: Operation,
    pub output: Vec<usize>,
    pub tensors: Vec<(Role, Vec<usize>)>,
}

fn require(condition: bool, complaint: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::Shape(complaint.into())) }
}

/// The shape of a windowed layer's output, which has as many axes as its input.
fn windowed(input: &[usize], channels: usize, [rows, cols]: [Axis; 2]) -> Vec<usize> {
    if input.len() == 3 {
        vec![channels, rows.output(), cols.output()]
    } else {
        vec![channels, cols.output()]
    }
}

impl Layer {
    /// Batch norm with PyTorch's defaults.
    pub const BATCH_NORM: Self = Self::BatchNorm { epsilon: 1e-5, momentum: 0.1 };

    /// The name of the kind, such as `max_pool`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Dense { .. } => "dense",
            Self::Conv(_) => "conv",
            Self::MaxPool(_) => "max_pool",
            Self::AvgPool(_) => "avg_pool",
            Self::GlobalMaxPool => "global_max_pool",
            Self::GlobalAvgPool => "global_avg_pool",
            Self::Flatten => "flatten",
            Self::BatchNorm { .. } => "batch_norm",
            Self::Dropout(_) => "dropout",
            Self::Add => "add",
            Self::Concat => "concat",
            Self::Activation(activation) => activation.name(),
            Self::Softmax => "softmax",
        }
    }

    pub(super) fn fit(&self, inputs: &[&[usize]]) -> Result<Fitted> {
        let joins = matches!(self, Self::Add | Self::Concat);
        require(!joins || inputs.len() > 1, "it needs at least two inputs")?;
        require(joins || inputs.len() == 1, "it takes one input")?;
        let (input, channels) = (inputs[0], inputs[0][0]);
        let require_flat = || require(input.len() == 1, "it needs a flat input; flatten it first");
        let plain = |operation, output: &[usize]| Fitted {
            operation,
            output: output.into(),
            tensors: Vec::new(),
        };
        let conv = |out_channels, groups, [rows, cols]: [Axis; 2], bias: bool| -> Result<Fitted> {
            require(out_channels > 0, "it needs at least one output")?;
            let shape =
                ConvShape { batch: 1, in_channels: channels, out_channels, groups, rows, cols };
            shape.check()?;
            let kernel = &[rows.kernel, cols.kernel][3 - input.len()..];
            let mut tensors =
                vec![(Role::Weight, [&[out_channels, shape.group_inputs()], kernel].concat())];
            tensors.extend(bias.then(|| (Role::Bias, vec![out_channels])));
            let mut output = windowed(input, out_channels, [rows, cols]);
            output.truncate(input.len());
            Ok(Fitted { operation: Operation::Conv(shape), output, tensors })
        };
        let pool = |window: Window| -> Result<Fitted> {
            let is_max = matches!(self, Self::MaxPool(_) | Self::GlobalMaxPool);
            let (kind, axes) =
                (if is_max { PoolKind::Max } else { PoolKind::Average }, window.axes(input)?);
            Pooling::new(Backend::Loops, kind, channels, axes[0], axes[1])?;
            Ok(plain(Operation::Pool { kind, channels, axes }, &windowed(input, channels, axes)))
        };
        Ok(match *self {
            Self::Dense { outputs, bias } => {
                require_flat()?;
                conv(outputs, 1, [Axis::UNIT; 2], bias)?
            }
            Self::Conv(Conv { channels, window, groups, bias }) => {
                conv(channels, groups, window.axes(input)?, bias)?
            }
            Self::MaxPool(window) | Self::AvgPool(window) => pool(window)?,
            Self::GlobalMaxPool | Self::GlobalAvgPool => {
                let kernel = [if input.len() == 3 { input[1] } else { 1 }, input[input.len() - 1]];
                Fitted { output: vec![channels], ..pool(Window { kernel, ..Window::new(1) })? }
            }
            Self::Flatten => plain(Operation::Reshape, &[input.iter().product()]),
            Self::BatchNorm { epsilon, momentum } => {
                require(epsilon > 0.0 && epsilon.is_finite(), "epsilon must be positive")?;
                require((0.0..=1.0).contains(&momentum), "the momentum must be from 0 to 1")?;
                let roles = [Role::Weight, Role::Bias, Role::RunningMean, Role::RunningVariance];
                let tensors = roles.map(|role| (role, vec![channels])).into();
                Fitted { tensors, ..plain(Operation::Norm { channels, epsilon, momentum }, input) }
            }
            Self::Dropout(rate) => {
                require((0.0..1.0).contains(&rate), "the rate must be at least 0 and below 1")?;
                plain(Operation::Dropout(rate), input)
            }
            Self::Add => {
                require(
                    inputs.iter().all(|other| *other == input),
                    "its inputs must have one shape",
                )?;
                plain(Operation::Add, input)
            }
            Self::Concat => {
                let agree = inputs.iter().all(|other| other[1..] == input[1..]);
                require(agree, "its inputs may differ only in their channels")?;
                let channels =
                    inputs.iter().fold(0, |sum: usize, other| sum.saturating_add(other[0]));
                plain(Operation::Concat, &[&[channels], &input[1..]].concat())
            }
            Self::Activation(Activation::Identity) => plain(Operation::Reshape, input),
            Self::Activation(activation) => {
                if let Activation::LeakyRelu(slope) = activation {
                    require(slope >= 0.0 && slope.is_finite(), "the slope must not be negative")?;
                }
                plain(Operation::Activation(activation), input)
            }
            Self::Softmax => {
                require_flat()?;
                plain(Operation::Softmax, input)
            }
        })
    }
}
