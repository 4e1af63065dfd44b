//! The direct weight gradient: each weight is the dot product of a plane of the output gradient
//! with a shifted plane of the input.
//!
//! A tile holds the lane-wise sums of a few output channels and taps, and adds up their lanes at
//! the end of each band of rows. A band of the output gradient stays in the level 1 cache while
//! all the taps pass over it.

use super::Store;
use crate::geometry::ConvShape;
use crate::simd::{Simd, Vector};
use core::ops::Range;

/// The most sums in a tile.
const MAX_SUMS: usize = 24;
/// With fewer pixels in a band, adding up the lanes would cost more than the cache saves.
const BAND_PIXELS: usize = 100;

fn is_padded(shape: &ConvShape) -> bool {
    shape.rows.padding != [0, 0] || shape.cols.padding != [0, 0]
}

/// Room for a padded copy of one group's input.
pub(super) fn scratch_len(shape: &ConvShape) -> usize {
    let plane = shape.rows.padded() * shape.cols.padded() * shape.batch;
    if is_padded(shape) { shape.group_inputs() * plane } else { 0 }
}

/// # Safety
/// The shape must be checked, with the lanes as its batch, and each slice as long as it states.
#[inline(always)]
pub(super) unsafe fn weight_gradient<S: Simd>(
    simd: S,
    shape: &ConvShape,
    input: &[f32],
    upstream: &[f32],
    gradient: &mut [f32],
    store: Store,
    scratch: &mut [f32],
) {
    if store == Store::Overwrite {
        gradient.fill(0.0);
    }
    if gradient.is_empty() {
        return;
    }
    let padded = &mut scratch[..scratch_len(shape)];
    padded.fill(0.0);
    let (input_len, upstream_len) = (input.len() / shape.groups, upstream.len() / shape.groups);
    for (group, gradient) in
        gradient.chunks_exact_mut(shape.weights_len() / shape.groups).enumerate()
    {
        let mut input = &input[group * input_len..][..input_len];
        if is_padded(shape) {
            copy_inside(shape, input, padded);
            input = padded;
        }
        let operands = [input, &upstream[group * upstream_len..][..upstream_len]];
        // SAFETY: these are one group's padded input, output gradient and weights.
        unsafe { group_gradient(simd, shape, operands, gradient) };
    }
}

fn copy_inside(shape: &ConvShape, input: &[f32], padded: &mut [f32]) {
    let ConvShape { rows, cols, batch: lanes, .. } = *shape;
    let row_len = cols.input * lanes;
    for channel in 0..shape.group_inputs() {
        for y in 0..rows.input {
            let row = channel * rows.padded() + rows.padding[0] + y;
            let target = &mut padded[(row * cols.padded() + cols.padding[0]) * lanes..][..row_len];
            target.copy_from_slice(&input[(channel * rows.input + y) * row_len..][..row_len]);
        }
    }
}

#[inline(always)]
unsafe fn group_gradient<S: Simd>(
    simd: S,
    shape: &ConvShape,
    operands: [&[f32]; 2],
    gradient: &mut [f32],
) {
    let sums = [shape.group_outputs(), shape.patch_len()];
    // SAFETY: the caller vouches for the group.
    unsafe {
        if const { S::REGISTERS >= 32 } {
            with_best_tile!(tiles(simd, shape, operands, gradient), sums, (4, 6), (3, 5), (1, 9));
        } else {
            with_best_tile!(tiles(simd, shape, operands, gradient), sums, (3, 4), (2, 5), (1, 9));
        }
    }
}

#[inline(always)]
unsafe fn tiles<S: Simd, const CHANNELS: usize, const TAPS: usize>(
    simd: S,
    shape: &ConvShape,
    [input, upstream]: [&[f32]; 2],
    gradient: &mut [f32],
) {
    simd.enter(
        #[inline(always)]
        move || {
            let ConvShape { rows, cols, .. } = *shape;
            let (channels, taps) = (shape.group_outputs(), shape.patch_len());
            let (height, plane) = (rows.output(), rows.output() * cols.output() * S::LANES);
            let band_rows = BAND_PIXELS.div_ceil(cols.output());
            for first_row in (0..height).step_by(band_rows) {
                let band = first_row..height.min(first_row + band_rows);
                for first_channel in (0..channels).step_by(CHANNELS) {
                    let mut planes = [upstream.as_ptr(); CHANNELS];
                    for c in 0..CHANNELS {
                        planes[c] =
                            upstream[(first_channel + c).min(channels - 1) * plane..].as_ptr();
                    }
                    let mut offsets = tap_offsets(shape);
                    for first_tap in (0..taps).step_by(TAPS) {
                        let mut shifted = [input.as_ptr(); TAPS];
                        for t in 0..TAPS {
                            shifted[t] = input[offsets.next().unwrap_or(0)..].as_ptr();
                        }
                        // SAFETY: each tap of each output lies in the padded input.
                        let sums = unsafe { tile(simd, shape, band.clone(), planes, shifted) };
                        for (c, sums) in sums
                            .chunks(TAPS)
                            .take(CHANNELS.min(channels - first_channel))
                            .enumerate()
                        {
                            let weights =
                                &mut gradient[(first_channel + c) * taps..][first_tap..taps];
                            Store::Accumulate.put_all(weights, sums);
                        }
                    }
                }
            }
        },
    );
}

/// Where each tap of the first output lies in a group's padded input.
#[inline(always)]
fn tap_offsets(shape: &ConvShape) -> impl Iterator<Item = usize> + use<> {
    let (ConvShape { rows, cols, batch: lanes, .. }, channels) = (*shape, shape.group_inputs());
    let (mut channel, mut y, mut x) = (0, 0, 0);
    core::iter::from_fn(move || {
        if channel == channels {
            return None;
        }
        let row = channel * rows.padded() + y * rows.dilation;
        let offset = (row * cols.padded() + x * cols.dilation) * lanes;
        x += 1;
        if x == cols.kernel {
            (y, x) = (y + 1, 0);
        }
        if y == rows.kernel {
            (channel, y) = (channel + 1, 0);
        }
        Some(offset)
    })
}

/// The dot products over a band, `[channel][tap]`.
#[inline(always)]
unsafe fn tile<S: Simd, const CHANNELS: usize, const TAPS: usize>(
    simd: S,
    shape: &ConvShape,
    band: Range<usize>,
    planes: [*const f32; CHANNELS],
    shifted: [*const f32; TAPS],
) -> [f32; MAX_SUMS] {
    let ConvShape { rows, cols, .. } = *shape;
    let width = cols.output();
    let mut sums = [simd.zero(); MAX_SUMS];
    for y in band {
        for x in 0..width {
            let output = (y * width + x) * S::LANES;
            let input = (y * rows.stride * cols.padded() + x * cols.stride) * S::LANES;
            let mut dy = [simd.zero(); CHANNELS];
            // SAFETY: the caller vouches for every pixel of the band.
            unsafe {
                for c in 0..CHANNELS {
                    dy[c] = simd.load(planes[c].add(output));
                }
                for t in 0..TAPS {
                    let x = simd.load(shifted[t].add(input));
                    for c in 0..CHANNELS {
                        sums[c * TAPS + t] = dy[c].mul_add(x, sums[c * TAPS + t]);
                    }
                }
            }
        }
    }
    lane_sums(simd, sums)
}

/// The sum of each vector's lanes. Each round halves the vectors and the lanes left for each sum.
#[inline(always)]
fn lane_sums<S: Simd>(simd: S, mut vectors: [S::Vector; MAX_SUMS]) -> [f32; MAX_SUMS] {
    macro_rules! round {
        ($($merged:literal),+) => {$(
            if S::LANES > $merged {
                let count = MAX_SUMS.div_ceil($merged);
                for i in 0..count.div_ceil(2) {
                    let (even, odd) = vectors[2 * i].unzip(vectors[(2 * i + 1).min(count - 1)]);
                    vectors[i] = even + odd;
                }
            }
        )+};
    }
    round!(1, 2, 4, 8);
    let mut sums = [0.0; MAX_SUMS];
    for i in 0..MAX_SUMS.div_ceil(S::LANES) {
        simd.write(&mut sums[i * S::LANES..], vectors[i]);
    }
    sums
}
