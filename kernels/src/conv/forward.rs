//! The public plan of a convolution.

use super::job::{Job, Problem, fill_with_bias};
use super::method::Planned;
use super::view::Images;
use super::weights::Weights;
use super::{Algorithm, Options};
use crate::geometry::ConvShape;
use crate::workers::Scratch;
use crate::{Backend, Result, Workers, size};

/// A plan for `output = activation(correlate(input, weights) + bias)`.
#[derive(Clone, Copy, Debug)]
pub struct Conv {
    backend: Backend,
    shape: ConvShape,
    options: Options,
    /// `None` when there is nothing to multiply.
    planned: Option<Planned>,
    scratch: Scratch,
}

impl Conv {
    /// Checks the shape and picks the algorithm. A named one that does not apply is an error.
    pub fn new(backend: Backend, shape: ConvShape, options: Options) -> Result<Self> {
        shape.check()?;
        options.algorithm.check(&shape)?;
        let problem = Problem::simplified(backend, shape, options.layout);
        let planned = problem.map(|problem| Planned::new(problem, &options)).transpose()?;
        let scratch = planned.map(|planned| planned.needs).unwrap_or_default().scratch()?;
        Ok(Self { backend, shape, options, planned, scratch })
    }

    /// The shape that was planned for.
    pub fn shape(&self) -> &ConvShape {
        &self.shape
    }

    /// The algorithm that was picked: one of [`Algorithm::CONCRETE`].
    pub fn algorithm(&self) -> Algorithm {
        self.planned.map_or(Algorithm::Direct, |planned| planned.algorithm())
    }

    /// The length of the packed weights.
    pub fn packed_len(&self) -> usize {
        self.planned.map_or(0, |planned| planned.needs.packed)
    }

    /// The length of the scratch that [`run`](Self::run) needs with that many workers.
    pub fn scratch_len(&self, workers: usize) -> usize {
        self.scratch.len(workers)
    }

    /// Packs weights that are in PyTorch's order. They run fastest from a 64-byte boundary.
    ///
    /// Any host can pack for any backend, except that the FFT needs its backend to be available.
    pub fn pack(&self, weights: &[f32], packed: &mut [f32]) -> Result<()> {
        let weights = size::take("the weights", weights, self.shape.weights_len())?;
        let packed = size::take_mut("the packed weights", packed, self.packed_len())?;
        let weights = Weights::new(weights, &self.shape, self.options.flip);
        self.planned.map_or(Ok(()), |planned| planned.pack(weights, packed))
    }

    /// Computes the output. `bias` has one value for each output channel.
    pub fn run(
        &self,
        input: &[f32],
        packed: &[f32],
        bias: Option<&[f32]>,
        output: &mut [f32],
        scratch: &mut [f32],
        workers: &dyn Workers,
    ) -> Result<()> {
        let (shape, Options { layout, activation, .. }) = (&self.shape, self.options);
        self.backend.require()?;
        let input = size::take("the input", input, shape.input_len())?;
        let packed = size::take("the packed weights", packed, self.packed_len())?;
        let bias = bias.map(|bias| size::take("the bias", bias, shape.out_channels)).transpose()?;
        let output = size::take_mut("the output", output, shape.output_len())?;
        let (shared, mut team) = self.scratch.split(scratch, workers)?;
        let Some(planned @ Planned { problem, .. }) = &self.planned else {
            let dims = [shape.out_channels, shape.rows.output(), shape.cols.output()];
            return fill_with_bias(self.backend, (layout, dims), bias, activation, output);
        };
        let input = Images::new(input.as_ptr(), problem.layout, problem.input_dims());
        let output = Images::new(output.as_mut_ptr(), problem.layout, problem.output_dims());
        // SAFETY: every buffer was checked against the plan, and the output is borrowed mutably.
        unsafe {
            planned.run(
                &Job { problem, input, output, packed, bias, activation },
                shared,
                &mut team,
            )
        }
    }
}
