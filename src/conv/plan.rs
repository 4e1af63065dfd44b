//! A convolution that is planned and packed once, and run many times.

use super::settings::{Geometry, Settings, about};
use super::{Algorithm, new_array};
use crate::buffer::{Aligned, with_scratch};
use crate::contiguous::{elements, expect_shape, overwrite};
use crate::{Engine, Error, Result};
use convlane_kernels::conv::{Conv, InputGradient};
use ndarray::{Array, ArrayView, ArrayViewMut, Dimension};

#[derive(Clone, Copy, Debug)]
#[expect(clippy::large_enum_variant, reason = "a box would allocate in each one-off call")]
enum Plan {
    Forward(Conv),
    Transposed(InputGradient),
}

macro_rules! either {
    ($plan:expr, $name:ident => $body:expr) => {
        match $plan {
            Plan::Forward($name) => $body,
            Plan::Transposed($name) => $body,
        }
    };
}

/// Which way a plan runs through its [`Geometry`].
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Forward,
    Transposed,
}

/// A convolution, or a transposed one, with its weights packed for inputs of one shape.
#[derive(Debug)]
pub struct Convolution {
    engine: Engine,
    plan: Plan,
    packed: Aligned,
    bias: Option<Vec<f32>>,
    input: Vec<usize>,
    output: Vec<usize>,
}

impl Convolution {
    /// Plans what [`conv`](super::conv) computes, for inputs of the shape `input`.
    pub fn new<D: Dimension>(
        engine: &Engine,
        input: &[usize],
        weights: ArrayView<'_, f32, D>,
        bias: Option<&[f32]>,
        settings: &Settings,
    ) -> Result<Self> {
        let geometry = settings.geometry(input, weights.shape())?;
        Self::build(engine, (Direction::Forward, geometry), weights, bias, settings, false)
    }

    /// Plans what [`conv_transpose`](super::conv_transpose) computes.
    pub fn transposed<D: Dimension>(
        engine: &Engine,
        input: &[usize],
        weights: ArrayView<'_, f32, D>,
        bias: Option<&[f32]>,
        settings: &Settings,
    ) -> Result<Self> {
        let geometry = settings.transposed_geometry(input, weights.shape())?;
        Self::build(engine, (Direction::Transposed, geometry), weights, bias, settings, false)
    }

    pub(super) fn build<D: Dimension>(
        engine: &Engine,
        (direction, Geometry { shape, input, output }): (Direction, Geometry),
        weights: ArrayView<'_, f32, D>,
        bias: Option<&[f32]>,
        settings: &Settings,
        single_use: bool,
    ) -> Result<Self> {
        let (backend, options) = (engine.backend(), settings.options(single_use));
        let (plan, channels, input, output) = match direction {
            Direction::Forward => (
                Conv::new(backend, shape, options).map(Plan::Forward),
                shape.out_channels,
                input,
                output,
            ),
            Direction::Transposed => (
                InputGradient::new(backend, shape, options).map(Plan::Transposed),
                shape.in_channels,
                output,
                input,
            ),
        };
        let plan = plan.map_err(|cause| about(&input, weights.shape(), cause))?;
        if let Some(len) = bias.map(<[f32]>::len).filter(|&len| len != channels) {
            return Err(Error::Shape(format!(
                "the bias has {len} values but the output has {channels} channels"
            )));
        }
        let mut packed = Aligned::zeros(either!(&plan, plan => plan.packed_len()))?;
        either!(&plan, plan => plan.pack(&elements(&weights)?, &mut packed))?;
        Ok(Self {
            engine: engine.clone(),
            plan,
            packed,
            bias: bias.map(<[f32]>::to_vec),
            input,
            output,
        })
    }

    /// The algorithm that the planner picked.
    pub fn algorithm(&self) -> Algorithm {
        either!(&self.plan, plan => plan.algorithm())
    }

    /// The shape of the output.
    pub fn output_shape(&self) -> &[usize] {
        &self.output
    }

    /// Computes the output for an input of the planned shape.
    pub fn run<D: Dimension>(&self, input: ArrayView<'_, f32, D>) -> Result<Array<f32, D>> {
        expect_shape("the input", input.shape(), &self.input)?;
        new_array(&self.output, |output| self.run_on(&elements(&input)?, output))
    }

    /// Computes the output into an array. It allocates nothing after the first call on a thread if
    /// both arrays are in standard layout.
    pub fn run_into<D: Dimension>(
        &self,
        input: ArrayView<'_, f32, D>,
        mut output: ArrayViewMut<'_, f32, D>,
    ) -> Result<()> {
        expect_shape("the input", input.shape(), &self.input)?;
        expect_shape("the output", output.shape(), &self.output)?;
        overwrite(&mut output, |output| self.run_on(&elements(&input)?, output))
    }

    fn run_on(&self, input: &[f32], output: &mut [f32]) -> Result<()> {
        let Self { engine, packed, bias, .. } = self;
        either!(&self.plan, plan => with_scratch(plan.scratch_len(engine.threads()), |scratch| {
            Ok(plan.run(input, packed, bias.as_deref(), output, scratch, engine)?)
        }))
    }
}
