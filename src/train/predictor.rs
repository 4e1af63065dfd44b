//! Inference.

use super::Batch;
use crate::buffer::zeros;
use crate::compile::{Feed, Mode, Program};
use crate::nn::Network;
use crate::{Engine, Error, Result};
use convlane_kernels::layers::norm::Channel;
use ndarray::{ArrayD, ArrayRef, Dimension};

/// A network compiled for inference. Threads may share one.
///
/// It runs as many samples at once as the backend has lanes, so a smaller batch is no quicker.
#[derive(Debug)]
pub struct Predictor<'a> {
    engine: Engine,
    network: &'a Network,
    program: Program,
    channels: Vec<Channel>,
}

impl<'a> Predictor<'a> {
    /// Compiles a whole network.
    pub fn new(engine: &Engine, network: &'a Network) -> Result<Self> {
        Self::compile(engine, network, Mode::Inference)
    }

    /// Compiles a network as far as the named layer, to see its output.
    pub fn up_to(engine: &Engine, network: &'a Network, layer: &str) -> Result<Self> {
        Self::compile(engine, network, Mode::InferenceUpTo(network.architecture().position(layer)?))
    }

    fn compile(engine: &Engine, network: &'a Network, mode: Mode) -> Result<Self> {
        let program = Program::new(network.architecture(), engine.backend(), mode)?;
        Ok(Self {
            engine: engine.clone(),
            network,
            channels: program.channels(network.values()),
            program,
        })
    }

    /// The program that runs.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The results for an array of inputs, whose first axis counts the samples.
    pub fn predict(&self, inputs: &ArrayRef<f32, impl Dimension>) -> Result<ArrayD<f32>> {
        let inputs = inputs.as_standard_layout();
        self.run(&Batch::new(
            inputs.as_slice().unwrap_or_default(),
            inputs.shape().get(1..).unwrap_or_default(),
        ))
    }

    /// The results for a batch, with a first axis that counts the samples.
    pub fn run(&self, batch: &Batch<'_>) -> Result<ArrayD<f32>> {
        batch.check_inputs(self.program.input_shape())?;
        let mut outputs = zeros(batch.len().saturating_mul(self.program.output_len()))?;
        self.run_into(batch, &mut outputs)?;
        ArrayD::from_shape_vec([&[batch.len()], self.program.output_shape()].concat(), outputs)
            .map_err(Error::invalid)
    }

    /// Writes the results for a batch one after another. Only a thread's first call allocates.
    pub fn run_into(&self, batch: &Batch<'_>, outputs: &mut [f32]) -> Result<()> {
        batch.check_inputs(self.program.input_shape())?;
        batch.check_outputs(outputs.len(), self.program.output_len())?;
        self.program.infer(
            &self.engine,
            self.network.values(),
            &self.channels,
            &Feed::new(batch),
            outputs,
        )
    }
}
