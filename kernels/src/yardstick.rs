//! What the kernels are measured against: the compiler's own vectors, and the arithmetic peak.

use crate::simd::{Simd, Vector};
use crate::{Backend, Result};
use core::hint::black_box;

/// Calls `work` in a function compiled with the backend's CPU features, so that the compiler may
/// vectorise it with them. That reaches only code inlined into the call: mark the closure, and
/// what it calls, `#[inline(always)]`.
#[inline]
pub fn with_features<R>(backend: Backend, work: impl FnOnce() -> R) -> Result<R> {
    dispatch!(backend, _simd => work())
}

/// Runs `rounds` rounds of independent multiply-adds that never leave the registers, and returns
/// how many floating-point operations that was. Timing it gives one core's peak.
pub fn saturate(backend: Backend, rounds: u32) -> Result<u64> {
    dispatch!(backend, simd => multiply_adds(simd, rounds))
}

#[inline(always)]
fn multiply_adds<S: Simd>(simd: S, rounds: u32) -> u64 {
    /// Enough for three pipes with a latency of four, and few enough for 16 registers.
    const CHAINS: usize = 12;
    /// Enough for the four pipes of the wider Arm cores.
    const SETS: usize = 2;
    let (half, sets) = (simd.splat(black_box(0.5)), if S::REGISTERS >= 32 { SETS } else { 1 });
    let mut sums = [[half; CHAINS]; SETS];
    for sum in sums.as_flattened_mut() {
        *sum = simd.splat(black_box(0.0));
    }
    for _ in 0..rounds {
        for set in 0..sets {
            for chain in 0..CHAINS {
                sums[set][chain] = sums[set][chain].mul_add(half, half);
            }
        }
    }
    let mut total = simd.zero();
    for set in 0..sets {
        for chain in 0..CHAINS {
            total = total + sums[set][chain];
        }
    }
    black_box(total);
    u64::from(rounds) * (2 * sets * CHAINS * S::LANES) as u64
}
