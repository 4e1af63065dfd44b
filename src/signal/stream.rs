//! A FIR filter that keeps its state between blocks.

use super::Algorithm;
use crate::buffer::Aligned;
use crate::contiguous::{elements, expect_shape, overwrite, zeroed};
use crate::{Engine, Result};
use convlane_kernels::fir::Stream;
use ndarray::{Array1, ArrayView1, ArrayViewMut1};

/// Filters a signal that arrives in blocks of any lengths, on the calling thread. Each block's
/// outputs come at once, and together they are the causal convolution of the whole.
#[derive(Debug)]
pub struct FirStream {
    stream: Stream,
    packed: Aligned,
    state: Aligned,
    scratch: Aligned,
}

impl FirStream {
    /// A filter at rest, tuned to blocks of `block` samples.
    pub fn new(engine: &Engine, taps: ArrayView1<f32>, block: usize) -> Result<Self> {
        Self::with_algorithm(engine, taps, block, Algorithm::Auto)
    }

    /// The same, by a given algorithm.
    pub fn with_algorithm(
        engine: &Engine,
        taps: ArrayView1<f32>,
        block: usize,
        algorithm: Algorithm,
    ) -> Result<Self> {
        let stream = Stream::new(engine.backend(), taps.len(), block, algorithm)?;
        let mut packed = Aligned::zeros(stream.block_plan().packed_len())?;
        stream.block_plan().pack(&elements(&taps)?, &mut packed)?;
        let state = Aligned::zeros(stream.state_len())?;
        Ok(Self { stream, packed, state, scratch: Aligned::zeros(stream.scratch_len())? })
    }

    /// Filters the next block.
    pub fn process(&mut self, block: ArrayView1<f32>) -> Result<Array1<f32>> {
        let mut output = zeroed(block.raw_dim())?;
        self.process_into(block, output.view_mut()).map(|()| output)
    }

    /// Filters the next block into an array of its length. If both are contiguous, this allocates
    /// nothing.
    pub fn process_into(
        &mut self,
        block: ArrayView1<f32>,
        mut output: ArrayViewMut1<f32>,
    ) -> Result<()> {
        expect_shape("the output", output.shape(), block.shape())?;
        let Self { stream, packed, state, scratch } = self;
        overwrite(&mut output, |output| {
            Ok(stream.process(packed, state, &elements(&block)?, output, scratch)?)
        })
    }

    /// Forgets the samples so far.
    pub fn reset(&mut self) {
        self.state.fill(0.0);
    }
}
