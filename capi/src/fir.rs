//! An FIR filter for a stream.

use crate::block::{self, Plan};
use crate::status::{Result, input_and_output, status, values};
use convlane_kernels::Backend;
use convlane_kernels::fir::{Algorithm, Stream};
use core::ffi::{c_int, c_void};

impl Plan for Stream {
    const TAG: u32 = u32::from_le_bytes(*b"fir ");

    fn lens(&self) -> [usize; 3] {
        [self.block_plan().packed_len(), self.state_len(), self.scratch_len()]
    }
}

fn plan(tap_count: usize, block: usize) -> Result<Stream> {
    Ok(Stream::new(Backend::detect(), tap_count, block, Algorithm::Auto)?)
}

/// Writes the size of the block of memory for a filter that is tuned to calls of `block` samples.
///
/// # Safety
/// `bytes` must be writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn convlane_fir_bytes(
    tap_count: usize,
    block: usize,
    bytes: *mut usize,
) -> c_int {
    // SAFETY: the caller vouches for it.
    status(|| unsafe { block::write_bytes(&plan(tap_count, block)?, bytes) })
}

/// Makes a filter at rest in `bytes` bytes of `memory`, which needs no alignment but must not move.
///
/// # Safety
/// `taps` must hold `tap_count` values, and lie outside `memory`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn convlane_fir_init(
    taps: *const f32,
    tap_count: usize,
    block: usize,
    memory: *mut c_void,
    bytes: usize,
) -> c_int {
    // SAFETY: the caller vouches for both.
    status(|| unsafe {
        let (plan, taps) = (plan(tap_count, block)?, values(taps, tap_count)?);
        let [packed, ..] = block::create(memory, bytes, plan)?;
        Ok(plan.block_plan().pack(taps, packed)?)
    })
}

/// Filters the next `len` samples, which may be any number, into as many outputs.
///
/// # Safety
/// `memory` must be from `convlane_fir_init`, and both arrays hold `len` values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn convlane_fir_run(
    memory: *mut c_void,
    input: *const f32,
    output: *mut f32,
    len: usize,
) -> c_int {
    // SAFETY: the caller vouches for all three.
    status(|| unsafe {
        let (plan, [packed, state, scratch]) = block::open::<Stream>(memory)?;
        let (input, output) = input_and_output((input, len), (output, len))?;
        Ok(plan.process(packed, state, input, output, scratch)?)
    })
}
