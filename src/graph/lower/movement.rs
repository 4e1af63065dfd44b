//! The operators that only move elements.

use super::{Lowering, require};
use crate::Result;
use crate::graph::copy::{Strided, strides};
use crate::graph::kernel::Kernel;

impl Lowering<'_> {
    /// A copy of `shape`, from these strides to the output's, at an offset in the output.
    fn copy(&self, shape: &[usize], source: &[usize], start: usize) -> Kernel {
        let target = strides(&self.output.shape);
        Kernel::Copy(Strided::new(shape, [source, &target], start, self.output.kind.size()))
    }

    /// A buffer with an input in the output's shape.
    pub(super) fn broadcast(&mut self, input: usize) -> Result<usize> {
        let (shape, whole) = (&self.inputs[input].shape, &self.output.shape);
        let mut sides = shape.iter().rev().zip(whole.iter().rev());
        let fits =
            shape.len() <= whole.len() && sides.all(|(&side, &wanted)| side == 1 || side == wanted);
        require(fits, &format!("{shape:?} does not broadcast to {whole:?}"))?;
        if self.inputs[input].elements() == self.output.elements() {
            return Ok(self.buffer(input));
        }
        let mut source = vec![0; whole.len() - shape.len()];
        source.extend(
            shape.iter().zip(strides(shape)).map(|(&side, step)| if side > 1 { step } else { 0 }),
        );
        let spread = self.done.bytes.len();
        self.done.bytes.push(self.output.bytes());
        self.call(self.copy(whole, &source, 0), [self.buffer(input); 2], spread);
        Ok(spread)
    }

    pub(super) fn reshape(self) -> Result<()> {
        self.expect_elements(self.inputs[0].elements())?;
        self.expect_same_scale()?;
        self.done.buffers[self.node.output] = self.buffer(0);
        Ok(())
    }

    pub(super) fn transpose(self, order: &[usize]) -> Result<()> {
        let shape = &self.inputs[0].shape;
        let is_order =
            order.len() == shape.len() && (0..shape.len()).all(|axis| order.contains(&axis));
        require(is_order, "it must name each axis once")?;
        let reorder = |items: &[usize]| Vec::from_iter(order.iter().map(|&axis| items[axis]));
        self.expect_shape(&reorder(shape))?;
        self.expect_same_scale()?;
        let kernel = self.copy(&self.output.shape, &reorder(&strides(shape)), 0);
        self.finish(kernel)
    }

    pub(super) fn pad(mut self, sides: &[[usize; 2]]) -> Result<()> {
        let shape = &self.inputs[0].shape;
        require(sides.len() == shape.len(), "it needs two amounts for each axis")?;
        let padded = shape
            .iter()
            .zip(sides)
            .map(|(side, [a, b])| side.saturating_add(*a).saturating_add(*b));
        self.expect_shape(&Vec::from_iter(padded))?;
        self.expect_same_scale()?;
        let zero = if self.is_float() { 0 } else { self.output.quantization()?.zero_point };
        self.call(Kernel::Fill(zero as u8), [self.buffer(0); 2], self.node.output);
        let start = sides
            .iter()
            .zip(strides(&self.output.shape))
            .map(|([before, _], step)| before * step)
            .sum();
        let kernel = self.copy(shape, &strides(shape), start);
        self.finish(kernel)
    }

    pub(super) fn concat(mut self, axis: usize) -> Result<()> {
        let mut joined = self.output.shape.clone();
        require(axis < joined.len(), "its output has no such axis")?;
        self.expect_same_scale()?;
        let (step, mut filled) = (strides(&joined)[axis], 0);
        for input in 0..self.inputs.len() {
            let shape = &self.inputs[input].shape;
            joined[axis] = shape.get(axis).copied().unwrap_or(0);
            let fits = *shape == joined && filled + joined[axis] <= self.output.shape[axis];
            require(fits, "its inputs do not fit its output")?;
            let kernel = self.copy(shape, &strides(shape), filled * step);
            self.call(kernel, [self.buffer(input); 2], self.node.output);
            filled += joined[axis];
        }
        joined[axis] = filled;
        self.expect_shape(&joined)
    }
}
