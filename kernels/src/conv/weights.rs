//! A strided view of a convolution's weights. Flipping the kernel, exchanging inputs and outputs
//! and taking every n-th tap are all changes of stride, so one packer serves every pass.

use crate::geometry::ConvShape;
use core::ops::Range;

/// Weights indexed by group, output channel, input channel, kernel row and kernel column.
#[derive(Clone, Copy)]
pub(super) struct Weights<'a> {
    values: &'a [f32],
    origin: usize,
    /// A negative stride is stored wrapped.
    strides: [usize; 5],
}

/// Taps along one axis: `first`, then each `step` on (wrapped, if negative).
#[derive(Clone, Copy)]
pub(super) struct Taps {
    pub first: usize,
    pub step: usize,
}

impl Taps {
    /// `count` taps that are `step` apart and end at `last`, from the highest down.
    pub fn descending(last: usize, count: usize, step: usize) -> Self {
        Self { first: last + (count - 1) * step, step: step.wrapping_neg() }
    }
}

impl<'a> Weights<'a> {
    /// Weights in PyTorch's order.
    pub fn new(values: &'a [f32], shape: &ConvShape, flip: bool) -> Self {
        let (rows, cols, patch) = (shape.rows.kernel, shape.cols.kernel, shape.patch_len());
        let strides = [shape.group_outputs() * patch, patch, rows * cols, cols, 1];
        let weights = Self { values, origin: 0, strides };
        if flip {
            weights.taps([rows, cols].map(|len| Taps::descending(0, len, 1)))
        } else {
            weights
        }
    }

    /// The kernel made of some rows and columns of this one.
    pub fn taps(mut self, [rows, cols]: [Taps; 2]) -> Self {
        self.origin = self.index([0, 0, 0, rows.first, cols.first]);
        self.strides[3] = self.strides[3].wrapping_mul(rows.step);
        self.strides[4] = self.strides[4].wrapping_mul(cols.step);
        self
    }

    /// Exchanges output and input channels.
    pub fn transposed(mut self) -> Self {
        self.strides.swap(1, 2);
        self
    }

    #[inline(always)]
    fn index(&self, index: [usize; 5]) -> usize {
        let term = |axis: usize| index[axis].wrapping_mul(self.strides[axis]);
        (0..5).fold(self.origin, |sum, axis| sum.wrapping_add(term(axis)))
    }

    #[inline(always)]
    pub fn get(&self, index: [usize; 5]) -> f32 {
        self.values[self.index(index)]
    }

    /// Writes a row of `width` for each element of a patch: the weights of the output channels
    /// `outputs` of a group, and then zeros.
    pub fn interleave(
        &self,
        shape: &ConvShape,
        group: usize,
        outputs: Range<usize>,
        width: usize,
        target: &mut [f32],
    ) {
        let mut lines = target.chunks_exact_mut(width);
        for input in 0..shape.group_inputs() {
            for row in 0..shape.rows.kernel {
                for (col, line) in (0..shape.cols.kernel).zip(&mut lines) {
                    for (slot, output) in line.iter_mut().zip(outputs.start..) {
                        let index = [group, output, input, row, col];
                        *slot = if output < outputs.end { self.get(index) } else { 0.0 };
                    }
                }
            }
        }
    }

    /// Writes the weights in PyTorch's order.
    pub fn copy_to(&self, shape: &ConvShape, target: &mut [f32]) {
        let target = &mut target[..shape.weights_len()];
        if self.origin == 0 && self.strides == Self::new(&[], shape, false).strides {
            return target.copy_from_slice(&self.values[..target.len()]);
        }
        for (channel, patch) in target.chunks_exact_mut(shape.patch_len()).enumerate() {
            let (group, output) =
                (channel / shape.group_outputs(), channel % shape.group_outputs());
            self.interleave(shape, group, output..output + 1, 1, patch);
        }
    }
}
