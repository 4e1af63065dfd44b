//! A network together with its preprocessing: raw samples in, classes or values out.
//!
//! [`train::fit`](crate::train::fit) makes one, and `formats::model` saves it.

mod builtin;
mod inference;
mod linear;
mod metrics;
mod scores;

pub use builtin::Builtin;
pub use inference::Inference;
pub use linear::Coefficients;
pub use metrics::{ClassMetrics, Classification, Metrics, Regression};
pub use scores::Guess;

use crate::buffer::zeros;
use crate::data::{Dataset, Preprocessing, Schema, Target};
use crate::graph::Graph;
use crate::nn::{Layer, Network};
use crate::train::{Batch, Loss};
use crate::{Activation, Engine, Error, Result};
use ndarray::ArrayD;

/// Outputs that are held at once when only a summary of them is wanted.
const BLOCK: usize = 1 << 20;

/// A network, and how raw data gets into and out of it. A `Model<Graph>` is a quantised one.
#[derive(Clone, Debug, PartialEq)]
pub struct Model<N = Network> {
    pub(crate) network: N,
    preprocessing: Preprocessing,
    loss: Option<Loss>,
}

impl Model {
    /// Joins a network to the standardisation of `train`. Target values stay as they are if the
    /// last layer confines its outputs, since it could not reach standardised ones.
    pub fn for_data(network: Network, train: &Dataset) -> Result<Self> {
        let mut model = Self::new(network, Preprocessing::fit(train)?)?;
        let is_free = match model.last_layer() {
            Layer::Activation(last) => {
                matches!(last, Activation::Identity | Activation::LeakyRelu(_))
            }
            last => last != Layer::Softmax,
        };
        if !is_free {
            model.preprocessing.targets = Preprocessing::identity(train.schema()).targets;
        }
        Ok(model)
    }

    /// Freezes or thaws the layer with this name.
    pub fn set_frozen(&mut self, layer: &str, frozen: bool) -> Result<()> {
        self.network.set_frozen(layer, frozen)
    }

    /// The same model with a fresh last layer for the classes or values of `train`. Inputs are
    /// scaled as before, since the other layers have learnt to expect that.
    pub fn with_new_head(&self, train: &Dataset, seed: u64) -> Result<Self> {
        self.check_inputs(train)?;
        let mut inputs = self.preprocessing.inputs.clone();
        if let (Some(old), Some(new), 3) =
            (self.schema().white, train.schema().white, train.shape().len())
        {
            inputs.scale.iter_mut().for_each(|scale| *scale *= old / new);
        }
        let stays_binary =
            self.output_len() == 1 && train.schema().classes().map(<[_]>::len) == Some(2);
        let outputs = if stays_binary { 1 } else { train.outputs() };
        let mut model = Self::for_data(self.network.with_new_head(outputs, seed)?, train)?;
        model.preprocessing.inputs = inputs;
        Ok(model)
    }

    pub(crate) fn last_layer(&self) -> Layer {
        let nodes = self.network.architecture().nodes();
        nodes[nodes.len() - 1].layer
    }

    /// The model in int8, with ranges that are measured on all of `data`. About a thousand
    /// samples of the training data do.
    pub fn quantize(&self, engine: &Engine, data: &Dataset) -> Result<Model<Graph>> {
        self.check_inputs(data)?;
        let mut samples = zeros(data.len().saturating_mul(data.sample_len()))?;
        Batch::of(data, &self.preprocessing).write_inputs(0, &mut samples);
        let graph = Graph::from_network(&self.network)?.quantize(engine, &samples)?;
        Ok(Model::new(graph, self.preprocessing.clone())?.with_loss(self.loss))
    }
}

impl<N: Inference> Model<N> {
    /// Joins a network to data that it fits. Two classes may share a single output.
    pub fn new(network: N, preprocessing: Preprocessing) -> Result<Self> {
        preprocessing.check()?;
        let schema = &preprocessing.schema;
        if network.input_shape() != schema.shape {
            return Err(Error::Shape(format!(
                "the network takes samples {:?}, but the data's are {:?}",
                network.input_shape(),
                schema.shape
            )));
        }
        let model = Self { network, preprocessing, loss: None };
        let (given, needed) = (model.output_len(), model.schema().outputs());
        let wanted = match model.schema().target {
            Target::Classes { .. } if given != needed && (given, needed) != (1, 2) => "classes",
            Target::Values { .. } if given != needed => "target values",
            _ => return Ok(model),
        };
        Err(Error::Shape(format!(
            "{} gives {given} outputs, but the data has {needed} {wanted}",
            model.network.last_name()
        )))
    }

    /// Records what the network was trained to minimise, which says how to read its scores.
    pub fn with_loss(self, loss: Option<Loss>) -> Self {
        Self { loss, ..self }
    }

    /// The layers and weights.
    pub fn network(&self) -> &N {
        &self.network
    }

    /// How raw values are scaled.
    pub fn preprocessing(&self) -> &Preprocessing {
        &self.preprocessing
    }

    /// What the samples and targets mean.
    pub fn schema(&self) -> &Schema {
        &self.preprocessing.schema
    }

    /// What the network was trained to minimise, if that is known.
    pub fn loss(&self) -> Option<Loss> {
        self.loss
    }

    /// The outputs for raw samples, `[N, ...]`: a score for each class, or values in the targets'
    /// own units.
    pub fn outputs(&self, engine: &Engine, data: &Dataset) -> Result<ArrayD<f32>> {
        self.check_inputs(data)?;
        self.run(engine, &Batch::of(data, &self.preprocessing))
    }

    /// As [`outputs`](Self::outputs), for the network's own input tensor, which is not scaled again.
    pub fn outputs_of_tensor(&self, engine: &Engine, inputs: &ArrayD<f32>) -> Result<ArrayD<f32>> {
        let inputs = inputs.as_standard_layout();
        let shape = inputs.shape().get(1..).unwrap_or_default();
        self.run(engine, &Batch::new(inputs.as_slice().unwrap_or_default(), shape))
    }

    fn run(&self, engine: &Engine, batch: &Batch<'_>) -> Result<ArrayD<f32>> {
        batch.check_inputs(self.network.input_shape())?;
        let mut outputs = zeros(batch.len().saturating_mul(self.output_len()))?;
        self.network.compile(engine)?(batch, &mut outputs)?;
        self.preprocessing.restore(&mut outputs);
        let shape = [&[batch.len()], self.network.output_shape()].concat();
        ArrayD::from_shape_vec(shape, outputs).map_err(Error::invalid)
    }

    /// The class of each raw sample.
    pub fn classify(&self, engine: &Engine, data: &Dataset) -> Result<Vec<Guess>> {
        let mut guesses = Vec::with_capacity(data.len());
        self.for_each_output(engine, data, |_, scores| {
            guesses.push(self.guess(scores)?);
            Ok(())
        })?;
        Ok(guesses)
    }

    /// Calls `visit` with each sample's row in the store and its outputs, which are finite.
    pub(crate) fn for_each_output(
        &self,
        engine: &Engine,
        data: &Dataset,
        mut visit: impl FnMut(usize, &[f32]) -> Result<()>,
    ) -> Result<()> {
        self.check_inputs(data)?;
        let (run, len) = (self.network.compile(engine)?, self.output_len());
        let block = BLOCK.div_ceil(len).min(data.len());
        let mut outputs = zeros(block * len)?;
        for rows in data.indices().chunks(block) {
            let outputs = &mut outputs[..rows.len() * len];
            run(&Batch::of(data, &self.preprocessing).rows(rows), outputs)?;
            self.preprocessing.restore(outputs);
            for (&row, outputs) in rows.iter().zip(outputs.chunks(len)) {
                if !all_finite(outputs) {
                    let sample = row + 1;
                    return Err(Error::Invalid(format!(
                        "the outputs for sample {sample} overflow"
                    )));
                }
                visit(row, outputs)?;
            }
        }
        Ok(())
    }

    pub(crate) fn output_len(&self) -> usize {
        self.network.output_shape().iter().product()
    }

    fn check_inputs(&self, data: &Dataset) -> Result<()> {
        let (ours, theirs) = (self.schema(), data.schema());
        if ours.shape != theirs.shape {
            return Err(Error::Shape(format!(
                "the model takes samples {:?}, not {:?}",
                ours.shape, theirs.shape
            )));
        }
        match ours.features.iter().zip(&theirs.features).find(|(ours, theirs)| ours != theirs) {
            Some((ours, theirs)) => Err(Error::Invalid(format!(
                "the data's column {:?} is not the model's {:?} with the same categories",
                theirs.name, ours.name
            ))),
            None => Ok(()),
        }
    }

    /// Fails unless the data's inputs and targets mean what the model's do.
    pub(crate) fn check_labelled(&self, data: &Dataset) -> Result<()> {
        self.check_inputs(data)?;
        let agree = match (&self.schema().target, &data.schema().target) {
            (Target::Classes { names: ours, .. }, Target::Classes { names: theirs, .. }) => {
                let unnamed =
                    |names: &[String]| (0..).zip(names).all(|(at, name)| name.parse() == Ok(at));
                theirs.len() <= ours.len()
                    && (ours.starts_with(theirs) || unnamed(ours) || unnamed(theirs))
            }
            (Target::Values { count: ours, .. }, Target::Values { count: theirs, .. }) => {
                ours == theirs
            }
            (_, Target::None) => return Err(Error::invalid("the data has no labels")),
            _ => false,
        };
        agree.then_some(()).ok_or_else(|| {
            Error::invalid("the data's labels are not the classes or values that the model gives")
        })
    }
}

/// Has no early exit, so that it vectorises.
pub(crate) fn all_finite(values: &[f32]) -> bool {
    values.iter().fold(true, |finite, value| finite & value.is_finite())
}
