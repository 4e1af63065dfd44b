//! The direct method: the longer operand in the lanes, the shorter one broadcast.
//!
//! Taps that are a whole vector apart read the same vectors of the signal, each for the next
//! accumulator. Taking them together divides the unaligned loads, which would otherwise halve the
//! rate of the multiply-adds.

use crate::simd::{Simd, Vector};
use crate::{Backend, Result, reference};
use core::ops::Range;

/// Outputs `first..first + output.len()` of the full convolution of `a` and `b`.
pub(super) fn convolve(
    backend: Backend,
    (a, b): (&[f32], &[f32]),
    first: usize,
    output: &mut [f32],
) -> Result<()> {
    let (taps, signal) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    dispatch!(
        backend,
        simd => convolve_with(simd, taps, signal, first, output),
        loops => reference::signal::convolve(taps, signal, first, output),
    )
}

/// The time of [`convolve`] for operands of these lengths, in vector multiply-adds.
pub(super) fn cost(backend: Backend, a: usize, b: usize, outputs: Range<usize>) -> u64 {
    let (taps, lanes) = (a.min(b), backend.target().lanes);
    let tiled = tiled(taps, a.max(b), outputs.clone(), lanes).len();
    let (vectors, dots) = (tiled.div_ceil(lanes) as u64, (outputs.len() - tiled) as u64);
    let per_vector = (taps + taps / 8 + taps.min(lanes)) as u64;
    let per_dot = (2 * taps / lanes + 30) as u64;
    vectors.saturating_mul(per_vector).saturating_add(dots.saturating_mul(per_dot))
}

/// Those of `outputs` that use every tap, if they fill a vector. The rest are dot products.
#[inline(always)]
fn tiled(taps: usize, signal: usize, outputs: Range<usize>, lanes: usize) -> Range<usize> {
    let inside = taps.saturating_sub(1).max(outputs.start)..signal.min(outputs.end);
    if taps > 0 && inside.len() >= lanes { inside } else { outputs.end..outputs.end }
}

#[inline(always)]
fn convolve_with<S: Simd>(simd: S, taps: &[f32], signal: &[f32], first: usize, output: &mut [f32]) {
    let end = first + output.len();
    let inside = tiled(taps.len(), signal.len(), first..end, S::LANES);
    for edge in [first..inside.start, inside.end..end] {
        for i in edge {
            let from = (i + 1).saturating_sub(signal.len()).min(taps.len());
            let to = taps.len().min(i + 1);
            output[i - first] = match from < to {
                true => reversed_dot(simd, &taps[from..to], &signal[i + 1 - to..=i - from]),
                false => 0.0,
            };
        }
    }
    if inside.is_empty() {
        return;
    }
    let mut signal = &signal[inside.start + 1 - taps.len()..inside.end];
    let mut output = &mut output[inside.start - first..inside.end - first];
    if const { S::REGISTERS >= 32 } {
        (signal, output) = sweep::<S, 8>(simd, taps, signal, output);
    }
    (signal, output) = sweep::<S, 4>(simd, taps, signal, output);
    sweep::<S, 1>(simd, taps, signal, output);
}

/// `sum_k a[k] b[len - 1 - k]` for slices of one length.
#[inline(always)]
fn reversed_dot<S: Simd>(simd: S, mut a: &[f32], mut b: &[f32]) -> f32 {
    let mut sums = [simd.zero(); 2];
    b = &b[..a.len()];
    while a.len() >= S::LANES {
        let last = b.len() - S::LANES;
        sums = [sums[1], simd.read(a).mul_add(simd.read(&b[last..]).reverse(), sums[0])];
        (a, b) = (&a[S::LANES..], &b[..last]);
    }
    let unused = S::LANES - b.len();
    // SAFETY: the named lanes are the rest of `b`.
    let rest = unsafe { simd.load_lanes(b.as_ptr().wrapping_sub(unused), unused..S::LANES) };
    (simd.read(a).mul_add(rest.reverse(), sums[0]) + sums[1]).sum()
}

/// Computes a valid convolution in tiles of `VECTORS`, and returns what is left for smaller tiles:
/// nothing, or at least one vector. A last tile overlaps the one before it.
#[inline(always)]
fn sweep<'a, S: Simd, const VECTORS: usize>(
    simd: S,
    taps: &[f32],
    signal: &'a [f32],
    output: &'a mut [f32],
) -> (&'a [f32], &'a mut [f32]) {
    let (len, width) = (output.len(), VECTORS * S::LANES);
    if len < width {
        return (signal, output);
    }
    assert!(!taps.is_empty() && signal.len() == len + taps.len() - 1);
    let rest = len % width;
    let done = if VECTORS == 1 || rest > width / 2 { len } else { len - rest };
    let (newest, target) = (signal[taps.len() - 1..].as_ptr(), output.as_mut_ptr());
    simd.enter(
        #[inline(always)]
        move || {
            for index in 0..done.div_ceil(width) {
                let at = (index * width).min(len - width);
                // SAFETY: the tile lies in the output, and the signal has `taps - 1` more values.
                unsafe { tile::<S, VECTORS>(simd, taps, newest.add(at), target.add(at)) }
            }
        },
    );
    let next = if done == len { len } else { done.min(len - S::LANES) };
    (&signal[next..], &mut output[next..])
}

/// `output[i] = sum_k taps[k] newest[i - k]` for `VECTORS` vectors of outputs.
#[inline(always)]
unsafe fn tile<S: Simd, const VECTORS: usize>(
    simd: S,
    taps: &[f32],
    newest: *const f32,
    output: *mut f32,
) {
    // Two sets of sums keep the pipes busy in narrow tiles. Every tile adds in the same order.
    let mut sums = [[simd.zero(); VECTORS]; 2];
    let (len, taps) = (taps.len(), taps.as_ptr());
    // SAFETY: each group's taps are below `len`, and the caller vouches for what they read.
    unsafe {
        let mut start = 0;
        while len - start >= 4 * S::LANES {
            for k in start..start + S::LANES {
                add_taps::<S, VECTORS, 4>(simd, &mut sums, taps.add(k), newest.sub(k));
            }
            start += 4 * S::LANES;
        }
        // The first `extra` lanes have one tap more than the others.
        let (whole, extra) = ((len - start) / S::LANES, (len - start) % S::LANES);
        let taking = |count: usize| match count.wrapping_sub(whole) {
            0 => start + extra..start + S::LANES,
            1 => start..start + extra,
            _ => 0..0,
        };
        for k in taking(4) {
            add_taps::<S, VECTORS, 4>(simd, &mut sums, taps.add(k), newest.sub(k));
        }
        for k in taking(3) {
            add_taps::<S, VECTORS, 3>(simd, &mut sums, taps.add(k), newest.sub(k));
        }
        for k in taking(2) {
            add_taps::<S, VECTORS, 2>(simd, &mut sums, taps.add(k), newest.sub(k));
        }
        for k in taking(1) {
            add_taps::<S, VECTORS, 1>(simd, &mut sums, taps.add(k), newest.sub(k));
        }
        for vector in 0..VECTORS {
            (sums[0][vector] + sums[1][vector]).store(output.add(vector * S::LANES));
        }
    }
}

/// Adds the products of `TAPS` taps that are a vector apart.
#[inline(always)]
unsafe fn add_taps<S: Simd, const VECTORS: usize, const TAPS: usize>(
    simd: S,
    sums: &mut [[S::Vector; VECTORS]; 2],
    taps: *const f32,
    newest: *const f32,
) {
    for tap in 0..TAPS {
        // SAFETY: the caller vouches for the taps and what they read.
        unsafe {
            let (weight, start) =
                (simd.splat(*taps.add(tap * S::LANES)), newest.sub(tap * S::LANES));
            for vector in 0..VECTORS {
                // The compiler merges the loads that neighbouring taps have in common.
                let values = simd.load(start.add(vector * S::LANES));
                sums[tap % 2][vector] = values.mul_add(weight, sums[tap % 2][vector]);
            }
        }
    }
}
