//! The window of a convolution or pooling layer, before the size of its input is known.

use crate::Padding;
use crate::{Error, Result};
use convlane_kernels::geometry::Axis;

/// A sliding window. Each pair is rows, then columns; a 1-D layer uses the columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// Taps along each axis.
    pub kernel: [usize; 2],
    /// The distance between neighbouring windows.
    pub stride: [usize; 2],
    /// The distance between neighbouring taps.
    pub dilation: [usize; 2],
    /// What surrounds the input.
    pub padding: Padding,
}

impl Window {
    /// A square window with stride 1 and no padding.
    pub fn new(size: usize) -> Self {
        Self { kernel: [size; 2], stride: [1; 2], dilation: [1; 2], padding: Padding::Valid }
    }

    /// Sets the stride along each axis.
    pub fn stride(self, stride: usize) -> Self {
        Self { stride: [stride; 2], ..self }
    }

    /// Sets the dilation along each axis.
    pub fn dilation(self, dilation: usize) -> Self {
        Self { dilation: [dilation; 2], ..self }
    }

    /// Sets the same padding on every side.
    pub fn padding(self, padding: usize) -> Self {
        Self { padding: Padding::uniform(padding), ..self }
    }

    /// The rows and columns of the window over a sample with channels.
    pub(super) fn axes(&self, shape: &[usize]) -> Result<[Axis; 2]> {
        let axis = |index: usize, input| {
            let (stride, dilation) = (self.stride[index], self.dilation[index]);
            let axis = Axis { stride, dilation, ..Axis::new(input, self.kernel[index]) };
            Axis { padding: self.padding.along(index, &axis, false), ..axis }
        };
        match *shape {
            [_, rows, cols] => Ok([axis(0, rows), axis(1, cols)]),
            [_, length] if [1, self.kernel[1]].contains(&self.kernel[0]) => {
                Ok([Axis::UNIT, axis(1, length)])
            }
            [_, _] => {
                Err(Error::Shape(format!("a {:?} window needs rows and columns", self.kernel)))
            }
            _ => Err(Error::Shape("a window needs channels and one or two more axes".into())),
        }
    }
}
