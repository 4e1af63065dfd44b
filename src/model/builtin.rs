//! The models that have a name. Their layers are numbered as in PyTorch's `nn.Sequential`.

use crate::data::Dataset;
use crate::nn::{Architecture, Builder, Conv, Layer, Network, Window};
use crate::train::{Optimizer, Recipe, Rule, Schedule, Trainer};
use crate::{Activation, Error, Result};

/// A model that adapts to the data's shape and classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Builtin {
    /// Convolutions of 6 and 16 channels with ReLU and max pooling; dense layers of 120 and 84.
    Lenet5,
    /// The same with tanh and average pooling.
    Lenet5Classic,
    /// One hidden layer of 25 sigmoids.
    Mlp,
    /// 3x3 convolutions of 32, 32, 64 and 64 channels with batch norm; a dense layer of 128.
    VggSmall,
    /// One dense layer: linear regression, or softmax regression for classes.
    Linear,
    /// The sign of one weighted sum, or for more than two classes the largest of several.
    Perceptron,
}

impl Builtin {
    /// All of them.
    pub const ALL: [Self; 6] = [
        Self::Lenet5,
        Self::Lenet5Classic,
        Self::Mlp,
        Self::VggSmall,
        Self::Linear,
        Self::Perceptron,
    ];

    /// The name on the command line.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Lenet5 => "lenet5",
            Self::Lenet5Classic => "lenet5-classic",
            Self::Mlp => "mlp",
            Self::VggSmall => "vgg-small",
            Self::Linear => "linear",
            Self::Perceptron => "perceptron",
        }
    }

    /// The layers for samples of shape `input`, and so many classes or target values.
    pub fn architecture(self, input: &[usize], outputs: usize) -> Result<Architecture> {
        let start = Network::builder(input);
        let flat = || if input.len() > 1 { start.clone().flatten() } else { start.clone() };
        let layers = match self {
            Self::Mlp => flat().dense(25).activation(Activation::Sigmoid).dense(outputs),
            Self::Linear => flat().dense(outputs),
            Self::Perceptron if outputs == 2 => flat().dense(1).activation(Activation::Sign),
            Self::Perceptron => flat().dense(outputs),
            _ if input.len() < 2 => {
                return Err(Error::Shape(format!(
                    "{} needs images or signals, not flat samples {input:?}; give them a shape \
                     such as 1x28x28, or choose mlp",
                    self.name()
                )));
            }
            Self::Lenet5 => lenet(input, Activation::Relu, Builder::max_pool).dense(outputs),
            Self::Lenet5Classic => lenet(input, Activation::Tanh, Builder::avg_pool).dense(outputs),
            Self::VggSmall => {
                let stage = |layers: Builder, channels| {
                    let conv = Conv::new(channels, Window::new(3).padding(1));
                    let block = |layers: Builder| {
                        layers.layer(Layer::Conv(Conv { bias: false, ..conv })).batch_norm().relu()
                    };
                    block(block(layers)).max_pool(2)
                };
                stage(stage(start, 32), 64).flatten().dense(128).relu().dense(outputs)
            }
        };
        layers.architecture()
    }

    /// An untrained network for `data`. The two that have no hidden layer start from zeros.
    pub fn network(self, data: &Dataset, seed: u64) -> Result<Network> {
        let architecture = self.architecture(data.shape(), data.outputs())?;
        match self {
            Self::Linear | Self::Perceptron => Network::zeros(architecture),
            _ => Network::new(architecture, seed),
        }
    }

    /// A way to train it on `data` that needs no tuning.
    pub fn recipe(self, data: &Dataset) -> Recipe {
        let all = data.len().min(Trainer::MAX_BATCH_SIZE);
        self.recipe_in_batches(
            data,
            if self.is_least_squares(data) { all } else { Recipe::default().batch_size },
        )
    }

    fn is_least_squares(self, data: &Dataset) -> bool {
        self == Self::Linear && data.schema().classes().is_none()
    }

    /// As [`recipe`](Self::recipe), for a batch size of the caller's choice.
    pub fn recipe_in_batches(self, data: &Dataset, batch_size: usize) -> Recipe {
        let usual = Recipe { batch_size, ..Recipe::for_data(data) };
        // On standardised inputs the curvature of least squares is at most their number, so with
        // all the data in each batch this rate always converges.
        let safe_rate = 2.0 / (data.sample_len() + 1) as f32;
        match self {
            _ if self.is_least_squares(data) && batch_size >= data.len() => {
                Recipe { epochs: 500, rule: Optimizer::sgd(safe_rate, 0.95).into(), ..usual }
            }
            // Smaller batches are noisy, so they need a rate that is lower and then falls.
            _ if self.is_least_squares(data) => {
                let rate = safe_rate * (batch_size as f32 / 256.0).min(1.0);
                Recipe {
                    rule: Optimizer::sgd(rate, 0.95).into(),
                    schedule: Schedule::Cosine,
                    ..usual
                }
            }
            Self::Linear => Recipe { schedule: Schedule::Cosine, ..usual },
            // A falling rate settles the weights when no plane separates the classes.
            Self::Perceptron => {
                Recipe { rule: Rule::Perceptron { rate: 1.0 }, schedule: Schedule::Cosine, ..usual }
            }
            Self::VggSmall => Recipe { rule: Optimizer::sgd(0.01, 0.9).into(), ..usual },
            _ => usual,
        }
    }
}

/// All but the last layer. The design is for 32x32; smaller images get padding.
fn lenet(input: &[usize], activation: Activation, pool: fn(Builder, usize) -> Builder) -> Builder {
    let side = input[1..].iter().copied().min().unwrap_or(0);
    let stage = |layers: Builder, channels, unpadded_from| {
        let window = Window::new(5).padding(if side < unpadded_from { 2 } else { 0 });
        pool(layers.conv(channels, window).activation(activation), 2)
    };
    let features = stage(stage(Network::builder(input), 6, 32), 16, 12).flatten();
    features.dense(120).activation(activation).dense(84).activation(activation)
}
