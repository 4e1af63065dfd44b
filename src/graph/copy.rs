//! Plans a strided copy with as few axes as it can have.

use convlane_kernels::tensor::{self, Dim};

#[derive(Debug)]
pub(crate) struct Strided {
    pub dims: Vec<Dim>,
    pub target_start: usize,
    element_size: usize,
}

/// The strides of a row-major tensor.
pub(super) fn strides(shape: &[usize]) -> Vec<usize> {
    (1..=shape.len()).map(|axis| shape[axis..].iter().product()).collect()
}

impl Strided {
    pub fn new(
        shape: &[usize],
        [source, target]: [&[usize]; 2],
        target_start: usize,
        element_size: usize,
    ) -> Self {
        let axes = (0..shape.len()).filter(|&axis| shape[axis] > 1);
        let mut dims: Vec<Dim> =
            axes.map(|axis| [shape[axis], source[axis], target[axis]]).collect();
        dims.dedup_by(|&mut [len, from, to], outer| {
            let adjoin = outer[1..] == [len * from, len * to];
            if adjoin {
                *outer = [outer[0] * len, from, to];
            }
            adjoin
        });
        Self { dims, target_start, element_size }
    }

    pub fn run(&self, source: &[u8], target: &mut [u8]) -> convlane_kernels::Result<()> {
        let target = &mut target[self.target_start * self.element_size..];
        match self.element_size {
            1 => tensor::copy(&self.dims, source, target),
            _ => tensor::copy(&self.dims, source.as_chunks::<4>().0, target.as_chunks_mut().0),
        }
    }
}
