//! The geometry of a sliding window, shared by convolution and pooling.
//!
//! Along one axis, tap `k` of output `o` reads input `o * stride + k * dilation - padding[0]`.
//! Positions outside the input are padding.

use crate::{Error, Result, size};
use core::ops::Range;

/// A window sliding along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The length of the input.
    pub input: usize,
    /// Taps in the window.
    pub kernel: usize,
    /// The distance between neighbouring windows.
    pub stride: usize,
    /// The distance between neighbouring taps.
    pub dilation: usize,
    /// Positions added before and after the input.
    pub padding: [usize; 2],
}

impl Axis {
    /// The absent axis of a 1-D operation.
    pub const UNIT: Self = Self::new(1, 1);

    /// A window with stride 1, no dilation and no padding.
    pub const fn new(input: usize, kernel: usize) -> Self {
        Self { input, kernel, stride: 1, dilation: 1, padding: [0, 0] }
    }

    /// Checks the axis and gives the length of the output. The methods below assume that it passed.
    pub const fn checked_output(&self) -> Result<usize> {
        tri!(size::positive("the kernel size", self.kernel));
        tri!(size::positive("the stride", self.stride));
        tri!(size::positive("the dilation", self.dilation));
        tri!(size::sum(&[self.stride]));
        let kernel = tri!(size::product(&[self.kernel - 1, self.dilation])) + 1;
        let input = tri!(size::sum(&[self.input, self.padding[0], self.padding[1]]));
        if kernel > input {
            return Err(Error::KernelTooLarge { kernel, input });
        }
        Ok(self.output())
    }

    /// The extent of the window, dilation included.
    #[inline]
    pub const fn span(&self) -> usize {
        (self.kernel - 1) * self.dilation + 1
    }

    /// The length of the input with its padding.
    #[inline]
    pub const fn padded(&self) -> usize {
        self.padding[0] + self.input + self.padding[1]
    }

    /// The length of the output.
    #[inline]
    pub const fn output(&self) -> usize {
        (self.padded() - self.span()) / self.stride + 1
    }

    /// The input position that a tap of an output reads, unless that is padding.
    #[inline]
    pub fn source(&self, output: usize, tap: usize) -> Option<usize> {
        let position = (output * self.stride + tap * self.dilation).checked_sub(self.padding[0]);
        position.filter(|&position| position < self.input)
    }

    /// The taps of an output that read the input and not its padding.
    #[inline]
    pub fn taps_inside(&self, output: usize) -> Range<usize> {
        self.inside(output * self.stride, self.dilation, self.kernel)
    }

    /// The outputs at which a tap reads the input and not its padding.
    #[inline]
    pub fn outputs_inside(&self, tap: usize) -> Range<usize> {
        self.inside(tap * self.dilation, self.stride, self.output())
    }

    /// The `i` below `count` for which padded position `first + i * step` is in the input.
    #[inline]
    fn inside(&self, first: usize, step: usize, count: usize) -> Range<usize> {
        let reaching = |edge: usize| edge.saturating_sub(first).div_ceil(step).min(count);
        reaching(self.padding[0])..reaching(self.padding[0] + self.input)
    }
}

/// The shape of a batched, grouped 2-D correlation. A 1-D one has [`Axis::UNIT`] for its rows.
///
/// Weights are `[out_channels][in_channels / groups][rows.kernel][cols.kernel]`, as in PyTorch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvShape {
    /// Images in the batch.
    pub batch: usize,
    /// Channels of the input, over all groups.
    pub in_channels: usize,
    /// Channels of the output, over all groups.
    pub out_channels: usize,
    /// Independent groups of channels.
    pub groups: usize,
    /// The vertical axis.
    pub rows: Axis,
    /// The horizontal axis.
    pub cols: Axis,
}

impl ConvShape {
    /// Checks the shape, and that its tensors fit in memory. The methods below assume that it passed.
    pub const fn check(&self) -> Result<()> {
        tri!(size::positive("the number of groups", self.groups));
        let Self { in_channels, out_channels, groups, .. } = *self;
        let channels = if in_channels % groups != 0 { in_channels } else { out_channels };
        if channels % groups != 0 {
            return Err(Error::UnevenGroups { channels, groups });
        }
        let (rows, cols) = (tri!(self.rows.checked_output()), tri!(self.cols.checked_output()));
        tri!(size::product(&[
            self.batch,
            self.in_channels,
            self.rows.padded(),
            self.cols.padded()
        ]));
        tri!(size::product(&[self.batch, self.out_channels, rows, cols]));
        tri!(size::product(&[
            self.out_channels,
            self.group_inputs(),
            self.rows.kernel,
            self.cols.kernel,
        ]));
        Ok(())
    }

    /// Input channels in one group.
    #[inline]
    pub const fn group_inputs(&self) -> usize {
        self.in_channels / self.groups
    }

    /// Output channels in one group.
    #[inline]
    pub const fn group_outputs(&self) -> usize {
        self.out_channels / self.groups
    }

    /// Products in the sum behind one output.
    #[inline]
    pub const fn patch_len(&self) -> usize {
        self.group_inputs() * self.rows.kernel * self.cols.kernel
    }

    /// Elements of the input.
    #[inline]
    pub const fn input_len(&self) -> usize {
        self.batch * self.in_channels * self.rows.input * self.cols.input
    }

    /// Elements of the weights.
    #[inline]
    pub const fn weights_len(&self) -> usize {
        self.out_channels * self.patch_len()
    }

    /// Elements of the output.
    #[inline]
    pub const fn output_len(&self) -> usize {
        self.batch * self.out_channels * self.rows.output() * self.cols.output()
    }

    /// Multiply-adds of the direct method.
    pub const fn multiply_adds(&self) -> u64 {
        (self.output_len() as u64).saturating_mul(self.patch_len() as u64)
    }
}
