//! The settings of a convolution, and how they turn the shapes of arrays into a [`ConvShape`].

use crate::{Error, Padding, Result};
use convlane_kernels::Activation;
use convlane_kernels::conv::{Algorithm, Layout, Options};
use convlane_kernels::geometry::{Axis, ConvShape};

/// Lengths in the order of NCHW.
type Dims = [usize; 4];

/// Everything about a convolution but its arrays. The default is a plain correlation.
///
/// Pairs are `[rows, columns]`, and a 1-D convolution uses the second of each.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// The distance between neighbouring windows.
    pub stride: [usize; 2],
    /// The distance between neighbouring taps.
    pub dilation: [usize; 2],
    /// Independent groups of channels. As many as there are channels make it depthwise.
    pub groups: usize,
    /// The zeros around the input.
    pub padding: Padding,
    /// Extra positions at the end of a transposed convolution's output. Nothing else uses it.
    pub output_padding: [usize; 2],
    /// Whether a batch has its channels second or last. Weights have PyTorch's order in both.
    pub layout: Layout,
    /// How to compute it.
    pub algorithm: Algorithm,
    /// Reverses the kernel, which turns correlation into true convolution.
    pub flip: bool,
    /// Applied after the bias. Gradients and matrices leave it out.
    pub activation: Activation,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            stride: [1, 1],
            dilation: [1, 1],
            groups: 1,
            padding: Padding::Valid,
            output_padding: [0, 0],
            layout: Layout::Nchw,
            algorithm: Algorithm::Auto,
            flip: false,
            activation: Activation::Identity,
        }
    }
}

/// A checked convolution, with the shapes of its arrays.
#[derive(Clone, Debug)]
pub struct Geometry {
    /// The convolution as the core sees it.
    pub shape: ConvShape,
    /// The shape of its input array.
    pub input: Vec<usize>,
    /// The shape of its output array.
    pub output: Vec<usize>,
}

/// An array's images, channels, rows and columns; those that its rank lacks are 1.
pub(super) fn dims_of(shape: &[usize], layout: Layout) -> Result<[usize; 4]> {
    match (shape, layout) {
        (&[len], _) => Ok([1, 1, 1, len]),
        (&[rows, cols], _) => Ok([1, 1, rows, cols]),
        (&[batch, channels, len], Layout::Nchw) | (&[batch, len, channels], Layout::Nhwc) => {
            Ok([batch, channels, 1, len])
        }
        (&[batch, channels, rows, cols], Layout::Nchw)
        | (&[batch, rows, cols, channels], Layout::Nhwc) => Ok([batch, channels, rows, cols]),
        _ => Err(Error::Shape(format!("an array must have 1 to 4 axes, not {}", shape.len()))),
    }
}

/// Puts both shapes in front of an error about them.
pub(super) fn about(input: &[usize], weights: &[usize], cause: impl Into<Error>) -> Error {
    Error::Shape(format!("input {input:?} and kernel {weights:?}: {}", cause.into()))
}

impl Settings {
    /// The convolution of an input by weights of these shapes.
    pub fn geometry(&self, input: &[usize], weights: &[usize]) -> Result<Geometry> {
        let build = || {
            let ([batch, in_channels, rows, cols], [out_channels, per_group, ..], axis) =
                self.parse(input, weights)?;
            if self.groups > 0 && per_group.checked_mul(self.groups) != Some(in_channels) {
                let groups = if self.groups > 1 {
                    format!(" in each of {} groups", self.groups)
                } else {
                    String::new()
                };
                let cause = format!(
                    "the input has {in_channels} channels but the kernel takes {per_group}{groups}"
                );
                return Err(Error::Shape(cause));
            }
            let (rows, cols) = (axis(0, rows), axis(1, cols));
            self.checked(
                ConvShape { batch, in_channels, out_channels, groups: self.groups, rows, cols },
                input.len(),
            )
        };
        build().map_err(|cause| about(input, weights, cause))
    }

    /// The convolution whose transpose takes an input of this shape, with weights in PyTorch's
    /// order for it: `[input channels, output channels / groups, ..]`.
    pub fn transposed_geometry(&self, input: &[usize], weights: &[usize]) -> Result<Geometry> {
        let build = || {
            let ([batch, out_channels, rows, cols], [taken, per_group, ..], axis) =
                self.parse(input, weights)?;
            if taken != out_channels {
                return Err(Error::Shape(format!(
                    "the input has {out_channels} channels but the kernel takes {taken}"
                )));
            }
            let untransposed = |index: usize, outputs: usize| match index {
                0 if input.len() % 2 == 1 => Ok(Axis::UNIT),
                _ => {
                    let axis = axis(index, outputs.saturating_mul(self.stride[index]));
                    self.with_outputs(axis, outputs, self.output_padding[index])
                }
            };
            let (in_channels, groups) = (per_group.saturating_mul(self.groups), self.groups);
            let (rows, cols) = (untransposed(0, rows)?, untransposed(1, cols)?);
            self.checked(
                ConvShape { batch, in_channels, out_channels, groups, rows, cols },
                input.len(),
            )
        };
        build().map_err(|cause| about(input, weights, cause))
    }

    /// Sizes the input of an axis so that it has `outputs` outputs and `extra` unused positions.
    fn with_outputs(&self, mut axis: Axis, outputs: usize, extra: usize) -> Result<Axis> {
        let is_same = self.padding == Padding::Same;
        if !is_same {
            let reach = axis.kernel.saturating_sub(1).saturating_mul(axis.dilation);
            let last = outputs.saturating_sub(1).saturating_mul(axis.stride).saturating_add(reach);
            let padding = axis.padding[0].saturating_add(axis.padding[1]);
            axis.input = last.saturating_add(extra).saturating_add(1).saturating_sub(padding);
            axis.padding[1] = axis.padding[1].saturating_sub(extra);
        }
        let found = axis.checked_output()?;
        if outputs == 0 || axis.input == 0 {
            Err(Error::invalid("the output would be empty"))
        } else if found != outputs || (extra > 0 && is_same) {
            Err(Error::invalid("output padding must be less than the stride, and 0 with `same`"))
        } else {
            Ok(axis)
        }
    }

    /// The dimensions of both arrays, and what makes an axis from its index and its input's length.
    fn parse(
        &self,
        input: &[usize],
        weights: &[usize],
    ) -> Result<(Dims, Dims, impl Fn(usize, usize) -> Axis)> {
        let rank = input.len();
        if weights.len() != rank {
            return Err(Error::invalid("they must have the same number of axes"));
        }
        let (input, weights) = (dims_of(input, self.layout)?, dims_of(weights, Layout::Nchw)?);
        let axis = move |index: usize, input: usize| {
            if index == 0 && rank % 2 == 1 {
                return Axis::UNIT;
            }
            let (stride, dilation) = (self.stride[index], self.dilation[index]);
            let axis = Axis { stride, dilation, ..Axis::new(input, weights[2 + index]) };
            Axis { padding: self.padding.along(index, &axis, rank <= 2), ..axis }
        };
        Ok((input, weights, axis))
    }

    fn checked(&self, shape: ConvShape, rank: usize) -> Result<Geometry> {
        shape.check()?;
        let array = |channels: usize, rows: usize, cols: usize| {
            let mut dims = if rank % 2 == 1 { vec![cols] } else { vec![rows, cols] };
            if rank > 2 {
                dims.insert(if self.layout == Layout::Nchw { 0 } else { dims.len() }, channels);
                dims.insert(0, shape.batch);
            }
            dims
        };
        let input = array(shape.in_channels, shape.rows.input, shape.cols.input);
        let output = array(shape.out_channels, shape.rows.output(), shape.cols.output());
        Ok(Geometry { shape, input, output })
    }

    pub(super) fn options(&self, single_use: bool) -> Options {
        let Self { layout, algorithm, flip, activation, .. } = *self;
        Options { layout, algorithm, flip, activation, single_use }
    }
}
