//! Networks written as a chain of calls.

use super::{Architecture, Conv, Layer, Network, Node, Window};
use crate::{Activation, Result};

/// Layers in the making. Each reads the one before, unless [`from`](Self::from) says otherwise.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    input: Vec<usize>,
    nodes: Vec<Node>,
    /// What the next layer reads, if not the one before.
    branch: Option<String>,
}

impl Builder {
    pub(super) fn new(input: &[usize]) -> Self {
        Self { input: input.into(), nodes: Vec::new(), branch: None }
    }

    /// Appends any layer.
    pub fn layer(mut self, layer: Layer) -> Self {
        let inputs = self.branch.take().into_iter().collect();
        self.nodes.push(Node { inputs, name: self.nodes.len().to_string(), ..layer.into() });
        self
    }

    /// Names the last layer, so that later ones can read it.
    pub fn named(mut self, name: &str) -> Self {
        if let Some(node) = self.nodes.last_mut() {
            node.name = name.into();
        }
        self
    }

    /// Starts a branch: the next layer reads the named one, or [`Architecture::INPUT`].
    pub fn from(self, name: &str) -> Self {
        Self { branch: Some(name.into()), ..self }
    }

    /// Appends a dense layer with a bias.
    pub fn dense(self, outputs: usize) -> Self {
        self.layer(Layer::Dense { outputs, bias: true })
    }

    /// Appends a convolution with a bias. [`Conv`] has the other settings.
    pub fn conv(self, channels: usize, window: Window) -> Self {
        self.layer(Layer::Conv(Conv::new(channels, window)))
    }

    /// Appends max pooling over windows that do not overlap.
    pub fn max_pool(self, size: usize) -> Self {
        self.layer(Layer::MaxPool(Window::new(size).stride(size)))
    }

    /// Appends average pooling over windows that do not overlap.
    pub fn avg_pool(self, size: usize) -> Self {
        self.layer(Layer::AvgPool(Window::new(size).stride(size)))
    }

    /// Appends [`Layer::Flatten`].
    pub fn flatten(self) -> Self {
        self.layer(Layer::Flatten)
    }

    /// Appends [`Layer::BATCH_NORM`].
    pub fn batch_norm(self) -> Self {
        self.layer(Layer::BATCH_NORM)
    }

    /// Appends [`Layer::Dropout`].
    pub fn dropout(self, rate: f32) -> Self {
        self.layer(Layer::Dropout(rate))
    }

    /// Appends any activation.
    pub fn activation(self, activation: Activation) -> Self {
        self.layer(Layer::Activation(activation))
    }

    /// Appends a ReLU.
    pub fn relu(self) -> Self {
        self.activation(Activation::Relu)
    }

    /// Adds a named layer's output to the last one's.
    #[expect(clippy::should_implement_trait, reason = "it is named after the layer")]
    pub fn add(self, other: &str) -> Self {
        self.join(Layer::Add, &[other])
    }

    /// Appends the channels of named layers' outputs to the last one's.
    pub fn concat(self, others: &[&str]) -> Self {
        self.join(Layer::Concat, others)
    }

    fn join(mut self, layer: Layer, others: &[&str]) -> Self {
        let last = self.nodes.last().map_or(Architecture::INPUT, |node| &node.name);
        let first = self.branch.take().unwrap_or_else(|| last.into());
        let inputs = [first].into_iter().chain(others.iter().map(|&name| name.into())).collect();
        self.nodes.push(Node { inputs, name: self.nodes.len().to_string(), ..layer.into() });
        self
    }

    /// Infers the shapes. An error names the layer that does not fit.
    pub fn architecture(self) -> Result<Architecture> {
        Architecture::new(&self.input, self.nodes)
    }

    /// Infers the shapes and draws the first weights.
    pub fn build(self, seed: u64) -> Result<Network> {
        Network::new(self.architecture()?, seed)
    }
}
