//! Each kind of layer as files spell it. Settings that are left out take PyTorch's defaults.

use crate::nn::{Conv, Layer, Window};
use crate::{Activation, Error, Padding, Result};
use serde::{Deserialize, Serialize};

/// Variants have braces even when empty, since only then is an unknown key refused.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Kind {
    Dense {
        outputs: Option<usize>,
        bias: Option<bool>,
    },
    Conv {
        channels: Option<usize>,
        kernel: Pair,
        stride: Option<Pair>,
        dilation: Option<Pair>,
        padding: Option<Zeros>,
        groups: Option<usize>,
        bias: Option<bool>,
    },
    MaxPool(Sliding),
    AvgPool(Sliding),
    GlobalMaxPool {},
    GlobalAvgPool {},
    Flatten {},
    BatchNorm {
        epsilon: Option<f32>,
        momentum: Option<f32>,
    },
    Dropout {
        rate: Option<f32>,
    },
    Add {},
    Concat {},
    Identity {},
    Relu {},
    Relu6 {},
    LeakyRelu {
        slope: Option<f32>,
    },
    Sigmoid {},
    Tanh {},
    Sign {},
    Softmax {},
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Sliding {
    kernel: Pair,
    stride: Option<Pair>,
    dilation: Option<Pair>,
    padding: Option<Zeros>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "a kernel, stride or dilation must be N or [rows, columns]")]
pub(super) enum Pair {
    Both(usize),
    Each([usize; 2]),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "padding must be a name, N, [rows, columns] or four sides")]
pub(super) enum Zeros {
    Named(String),
    Even(Pair),
    Sides([usize; 4]),
}

impl Pair {
    fn sides(self) -> [usize; 2] {
        match self {
            Self::Both(side) => [side; 2],
            Self::Each(sides) => sides,
        }
    }
}

impl Sliding {
    fn window(&self, usual_stride: Pair) -> Result<Window> {
        Ok(Window {
            kernel: self.kernel.sides(),
            stride: self.stride.unwrap_or(usual_stride).sides(),
            dilation: self.dilation.map_or([1; 2], Pair::sides),
            padding: match self.padding {
                None => Padding::Valid,
                Some(Zeros::Named(ref name)) => name.parse()?,
                Some(Zeros::Even(pair)) => Padding::Explicit(pair.sides().map(|zeros| [zeros; 2])),
                Some(Zeros::Sides([top, bottom, left, right])) => {
                    Padding::Explicit([[top, bottom], [left, right]])
                }
            },
        })
    }

    fn of(Window { kernel, stride, dilation, padding }: Window) -> Self {
        let padding = match padding {
            Padding::Valid => Zeros::Named("valid".into()),
            Padding::Same => Zeros::Named("same".into()),
            Padding::Full => Zeros::Named("full".into()),
            Padding::Causal => Zeros::Named("causal".into()),
            Padding::Explicit([[top, bottom], [left, right]]) => {
                Zeros::Sides([top, bottom, left, right])
            }
        };
        let [kernel, stride, dilation] = [kernel, stride, dilation].map(Pair::Each);
        Self { kernel, stride: Some(stride), dilation: Some(dilation), padding: Some(padding) }
    }
}

impl Kind {
    /// `from_data` is the size of a layer that may leave its own out.
    pub(super) fn layer(&self, from_data: Option<usize>) -> Result<Layer> {
        let size = |given: Option<usize>, key| {
            let missing = || {
                Error::Invalid(format!(
                    "`{key}` is missing; only the last layer with weights may leave it out"
                ))
            };
            given.or(from_data).ok_or_else(missing)
        };
        Ok(match self.clone() {
            Self::Dense { outputs, bias } => {
                Layer::Dense { outputs: size(outputs, "outputs")?, bias: bias.unwrap_or(true) }
            }
            Self::Conv { channels, kernel, stride, dilation, padding, groups, bias } => {
                Layer::Conv(Conv {
                    channels: size(channels, "channels")?,
                    window: Sliding { kernel, stride, dilation, padding }.window(Pair::Both(1))?,
                    groups: groups.unwrap_or(1),
                    bias: bias.unwrap_or(true),
                })
            }
            Self::MaxPool(sliding) => Layer::MaxPool(sliding.window(sliding.kernel)?),
            Self::AvgPool(sliding) => Layer::AvgPool(sliding.window(sliding.kernel)?),
            Self::GlobalMaxPool {} => Layer::GlobalMaxPool,
            Self::GlobalAvgPool {} => Layer::GlobalAvgPool,
            Self::Flatten {} => Layer::Flatten,
            Self::BatchNorm { epsilon, momentum } => Layer::BatchNorm {
                epsilon: epsilon.unwrap_or(1e-5),
                momentum: momentum.unwrap_or(0.1),
            },
            Self::Dropout { rate } => Layer::Dropout(rate.unwrap_or(0.5)),
            Self::Add {} => Layer::Add,
            Self::Concat {} => Layer::Concat,
            Self::Identity {} => Layer::Activation(Activation::Identity),
            Self::Relu {} => Layer::Activation(Activation::Relu),
            Self::Relu6 {} => Layer::Activation(Activation::Relu6),
            Self::LeakyRelu { slope } => {
                Layer::Activation(Activation::LeakyRelu(slope.unwrap_or(0.01)))
            }
            Self::Sigmoid {} => Layer::Activation(Activation::Sigmoid),
            Self::Tanh {} => Layer::Activation(Activation::Tanh),
            Self::Sign {} => Layer::Activation(Activation::Sign),
            Self::Softmax {} => Layer::Softmax,
        })
    }

    /// Spells out every setting.
    pub(super) fn of(layer: Layer) -> Result<Self> {
        Ok(match layer {
            Layer::Dense { outputs, bias } => {
                Self::Dense { outputs: Some(outputs), bias: Some(bias) }
            }
            Layer::Conv(Conv { channels, window, groups, bias }) => {
                let Sliding { kernel, stride, dilation, padding } = Sliding::of(window);
                let (channels, groups, bias) = (Some(channels), Some(groups), Some(bias));
                Self::Conv { channels, kernel, stride, dilation, padding, groups, bias }
            }
            Layer::MaxPool(window) => Self::MaxPool(Sliding::of(window)),
            Layer::AvgPool(window) => Self::AvgPool(Sliding::of(window)),
            Layer::GlobalMaxPool => Self::GlobalMaxPool {},
            Layer::GlobalAvgPool => Self::GlobalAvgPool {},
            Layer::Flatten => Self::Flatten {},
            Layer::BatchNorm { epsilon, momentum } => {
                Self::BatchNorm { epsilon: Some(epsilon), momentum: Some(momentum) }
            }
            Layer::Dropout(rate) => Self::Dropout { rate: Some(rate) },
            Layer::Add => Self::Add {},
            Layer::Concat => Self::Concat {},
            Layer::Softmax => Self::Softmax {},
            Layer::Activation(activation) => match activation {
                Activation::Identity => Self::Identity {},
                Activation::Relu => Self::Relu {},
                Activation::Relu6 => Self::Relu6 {},
                Activation::LeakyRelu(slope) => Self::LeakyRelu { slope: Some(slope) },
                Activation::Sigmoid => Self::Sigmoid {},
                Activation::Tanh => Self::Tanh {},
                Activation::Sign => Self::Sign {},
            },
        })
    }
}
