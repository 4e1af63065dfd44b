//! What a model needs of the thing that computes its outputs.

use crate::buffer::zeros;
use crate::graph::{Graph, Op, Program};
use crate::nn::{Layer, Network};
use crate::train::{Batch, Predictor};
use crate::{Activation, Engine, Result};

/// Inputs that are scaled at once for a graph.
const BLOCK: usize = 1 << 20;

/// A [`Network`], which can be trained, or a [`Graph`], which may be quantised.
pub trait Inference {
    /// The shape of a sample.
    fn input_shape(&self) -> &[usize];
    /// The shape of a sample's result.
    fn output_shape(&self) -> &[usize];
    /// What gives the result, for a message.
    fn last_name(&self) -> String;
    /// Whether it ends in a softmax or a sigmoid.
    fn gives_probabilities(&self) -> bool;
    /// A function that writes a batch's results one after another, as plain numbers.
    fn compile(&self, engine: &Engine) -> Result<impl Fn(&Batch<'_>, &mut [f32]) -> Result<()>>;
}

impl Inference for Network {
    fn input_shape(&self) -> &[usize] {
        self.architecture().input_shape()
    }

    fn output_shape(&self) -> &[usize] {
        self.architecture().output_shape()
    }

    fn last_name(&self) -> String {
        self.architecture().nodes().last().map(ToString::to_string).unwrap_or_default()
    }

    fn gives_probabilities(&self) -> bool {
        let last = self.architecture().nodes().last().map(|node| node.layer);
        matches!(last, Some(Layer::Softmax | Layer::Activation(Activation::Sigmoid)))
    }

    fn compile(&self, engine: &Engine) -> Result<impl Fn(&Batch<'_>, &mut [f32]) -> Result<()>> {
        let predictor = Predictor::new(engine, self)?;
        Ok(move |batch: &Batch<'_>, outputs: &mut [f32]| predictor.run_into(batch, outputs))
    }
}

impl Inference for Graph {
    fn input_shape(&self) -> &[usize] {
        self.input().sample_shape()
    }

    fn output_shape(&self) -> &[usize] {
        self.output().sample_shape()
    }

    fn last_name(&self) -> String {
        "the model".into()
    }

    fn gives_probabilities(&self) -> bool {
        let last = self.nodes().iter().rfind(|node| !matches!(node.op, Op::Convert | Op::Reshape));
        last.is_some_and(|node| {
            matches!(node.op, Op::Softmax(_)) || node.activation == Activation::Sigmoid
        })
    }

    fn compile(&self, engine: &Engine) -> Result<impl Fn(&Batch<'_>, &mut [f32]) -> Result<()>> {
        let program = Program::new(engine, self)?;
        let [input_len, output_len] = [self.input(), self.output()].map(|end| end.elements());
        Ok(move |batch: &Batch<'_>, outputs: &mut [f32]| {
            batch.check_inputs(self.input_shape())?;
            batch.check_outputs(outputs.len(), output_len)?;
            let block = BLOCK.div_ceil(input_len).min(batch.len()).max(1);
            let mut inputs = zeros(block * input_len)?;
            for (index, outputs) in outputs.chunks_mut(block * output_len).enumerate() {
                let inputs = &mut inputs[..outputs.len() / output_len * input_len];
                batch.write_inputs(index * block, inputs);
                program.run_elements(inputs, outputs)?;
            }
            outputs.iter_mut().for_each(|element| *element = self.output().real(*element));
            Ok(())
        })
    }
}
