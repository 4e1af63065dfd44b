//! Convolution of ndarray views: 1-D and 2-D, its transpose and gradients, and its [`matrices`].
//!
//! | axes | input and output | weights |
//! |---|---|---|
//! | 1 | a signal | `[taps]` |
//! | 2 | an image | `[rows, columns]` |
//! | 3 | NCL or NLC | `[outputs, inputs / groups, taps]` |
//! | 4 | NCHW or NHWC | `[outputs, inputs / groups, rows, columns]` |
//!
//! As in PyTorch, "convolution" is correlation unless [`Settings::flip`] is set. Views may have
//! any strides; one that is not in standard layout is copied first.
//!
//! ```
//! use convlane::conv::{Padding, Settings, conv};
//! use convlane::{Engine, ndarray::array};
//!
//! let settings = Settings { padding: Padding::Full, flip: true, ..Settings::default() };
//! let (a, b) = (array![1.0, 2.0, 3.0], array![4.0, 5.0, 6.0]);
//! let product = conv(&Engine::default(), a.view(), b.view(), None, &settings)?;
//! assert_eq!(product, array![4.0, 13.0, 28.0, 27.0, 18.0]);
//! # Ok::<(), convlane::Error>(())
//! ```

pub mod matrices;
mod plan;
mod settings;

pub use crate::Padding;
pub use convlane_kernels::conv::{Algorithm, Layout};
pub use plan::Convolution;
pub use settings::{Geometry, Settings};

use crate::buffer::{with_scratch, zeros};
use crate::contiguous::{elements, expect_shape};
use crate::{Activation, Engine, Error, Result};
use convlane_kernels::conv::WeightGradient;
use convlane_kernels::geometry::{Axis, ConvShape};
use ndarray::{Array, Array1, ArrayView, Dimension};
use plan::Direction;

/// `activation(correlate(input, weights) + bias)`, with one bias for each output channel.
///
/// To use the same weights again, make a [`Convolution`].
pub fn conv<D: Dimension>(
    engine: &Engine,
    input: ArrayView<'_, f32, D>,
    weights: ArrayView<'_, f32, D>,
    bias: Option<&[f32]>,
    settings: &Settings,
) -> Result<Array<f32, D>> {
    let geometry = settings.geometry(input.shape(), weights.shape())?;
    Convolution::build(engine, (Direction::Forward, geometry), weights, bias, settings, true)?
        .run(input)
}

/// The transposed convolution, as PyTorch's `conv_transpose2d`: the weights are
/// `[inputs, outputs / groups, ..]`, and the padding is cut from the output.
pub fn conv_transpose<D: Dimension>(
    engine: &Engine,
    input: ArrayView<'_, f32, D>,
    weights: ArrayView<'_, f32, D>,
    bias: Option<&[f32]>,
    settings: &Settings,
) -> Result<Array<f32, D>> {
    let geometry = settings.transposed_geometry(input.shape(), weights.shape())?;
    Convolution::build(engine, (Direction::Transposed, geometry), weights, bias, settings, true)?
        .run(input)
}

/// The gradient at an input of the shape `input`, given the gradient before the activation.
pub fn input_gradient<D: Dimension>(
    engine: &Engine,
    input: &[usize],
    weights: ArrayView<'_, f32, D>,
    output_gradient: ArrayView<'_, f32, D>,
    settings: &Settings,
) -> Result<Array<f32, D>> {
    let geometry = settings.geometry(input, weights.shape())?;
    expect_shape("the output gradient", output_gradient.shape(), &geometry.output)?;
    let settings = Settings { activation: Activation::Identity, ..*settings };
    Convolution::build(engine, (Direction::Transposed, geometry), weights, None, &settings, true)?
        .run(output_gradient)
}

/// The gradient at weights of the shape `weights`, given the gradient before the activation.
pub fn weight_gradient<D: Dimension>(
    engine: &Engine,
    input: ArrayView<'_, f32, D>,
    weights: &[usize],
    output_gradient: ArrayView<'_, f32, D>,
    settings: &Settings,
) -> Result<Array<f32, D>> {
    let geometry = settings.geometry(input.shape(), weights)?;
    expect_shape("the output gradient", output_gradient.shape(), &geometry.output)?;
    let plan = WeightGradient::new(engine.backend(), geometry.shape, settings.options(true))?;
    let (input, upstream) = (elements(&input)?, elements(&output_gradient)?);
    new_array(weights, |gradient| {
        with_scratch(plan.scratch_len(engine.threads()), |scratch| {
            Ok(plan.run(&input, &upstream, gradient, scratch, engine)?)
        })
    })
}

/// The gradient at the bias: the sum of each channel of the gradient before the activation.
pub fn bias_gradient<D: Dimension>(
    engine: &Engine,
    output_gradient: ArrayView<'_, f32, D>,
    layout: Layout,
) -> Result<Array1<f32>> {
    let [batch, channels, rows, cols] = settings::dims_of(output_gradient.shape(), layout)?;
    let (rows, cols) = (Axis::new(rows, 1), Axis::new(cols, 1));
    let shape = ConvShape { batch, in_channels: 1, out_channels: channels, groups: 1, rows, cols };
    let upstream = elements(&output_gradient)?;
    new_array(&[channels], |gradient| {
        Ok(convlane_kernels::conv::bias_gradient(
            engine.backend(),
            &shape,
            layout,
            &upstream,
            gradient,
        )?)
    })
}

/// An array that `fill` computes, starting from zeros.
fn new_array<D: Dimension>(
    shape: &[usize],
    fill: impl FnOnce(&mut [f32]) -> Result<()>,
) -> Result<Array<f32, D>> {
    let mut values = zeros(shape.iter().fold(1, |len: usize, &side| len.saturating_mul(side)))?;
    fill(&mut values)?;
    Array::from_shape_vec(shape, values)
        .and_then(Array::into_dimensionality)
        .map_err(Error::invalid)
}
