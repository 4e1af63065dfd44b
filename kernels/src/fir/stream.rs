//! A filter for a signal that arrives in blocks, with no delay beyond the filter's own.
//!
//! ```text
//! state: | the last taps - 1 samples | room for one block |
//! ```

use super::{Algorithm, Plan, Shape, direct};
use crate::{Backend, Result, Serial, size};

/// A plan to filter a stream. All that changes between calls is the caller's `state`, which is all
/// zeros for a filter at rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    plan: Plan,
}

impl Stream {
    /// Plans for blocks of any length, tuned to those of `block` samples.
    pub fn new(backend: Backend, taps: usize, block: usize, algorithm: Algorithm) -> Result<Self> {
        size::positive("the number of taps", taps)?;
        size::positive("the block length", block)?;
        let signal = size::sum(&[taps - 1, block])?;
        let shape = Shape { taps, signal, first: taps - 1, outputs: block };
        Ok(Self { plan: Plan::new(backend, shape, algorithm)? })
    }

    /// The plan for one whole block, which states the packed length and packs the taps.
    pub fn block_plan(&self) -> &Plan {
        &self.plan
    }

    /// Floats of state.
    pub fn state_len(&self) -> usize {
        self.plan.shape.signal
    }

    /// Floats of scratch: none for the direct method.
    pub fn scratch_len(&self) -> usize {
        self.plan.scratch_len(1)
    }

    /// Filters the next samples into as many outputs.
    pub fn process(
        &self,
        packed: &[f32],
        state: &mut [f32],
        input: &[f32],
        output: &mut [f32],
        scratch: &mut [f32],
    ) -> Result<()> {
        let Plan { backend, shape, .. } = self.plan;
        let packed = size::take("the packed taps", packed, self.plan.packed_len())?;
        let state = size::take_mut("the state", state, self.state_len())?;
        let output = size::take_mut("the output", output, input.len())?;
        let scratch = size::take_mut("scratch", scratch, self.scratch_len())?;
        backend.require()?;
        let (history, taps) = (shape.first, &packed[self.plan.tables_len()..]);
        for (input, output) in input.chunks(shape.outputs).zip(output.chunks_mut(shape.outputs)) {
            let end = history + input.len();
            state[history..end].copy_from_slice(input);
            let directly = || direct::cost(backend, shape.taps, end, history..end);
            if self.plan.blocks.is_none() || (self.plan.repairs && directly() < self.plan.cost) {
                direct::convolve(backend, (taps, &state[..end]), history, output)?;
            } else {
                let shape = Shape { signal: end, outputs: input.len(), ..shape };
                Plan { shape, ..self.plan }.run(packed, state, output, scratch, &Serial)?;
            }
            state.copy_within(input.len()..end, 0);
        }
        Ok(())
    }
}
