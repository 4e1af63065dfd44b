//! The products of F(4x4, 3x3) from weights that are transformed in registers, as they are used.
//!
//! Transformed weights are four times as large, and with few tiles each is used only a few times,
//! so a deep layer on a small image would wait for memory. Here four tiles take 204 operations
//! for each line, where stored transforms take 144 and the definition 576.

use crate::simd::{Simd, Vector};
use crate::winograd::MAX_SIDE as SIDE;
use crate::winograd::scaled::{self, POINT_SCALES, POINTS};

/// Tiles that share a transform: with a row of points each, they fill the registers.
pub(super) const TILES: usize = 4;
/// The time for that many tiles, one line and one vector of channels.
pub(super) const CYCLES: f32 = 122.0;
/// Lines whose weights stay in the level 1 cache while every tile and row uses them.
const CHUNK: usize = 32;

/// One row of points of [`TILES`] tiles, over a chunk of lines.
struct Row {
    row: usize,
    weights: *const f32,
    lines: usize,
    factors: *const f32,
    slab: usize,
    products: *mut f32,
    is_first: bool,
    is_last: bool,
    /// Weights to prefetch, and the bytes from one prefetch to the next.
    ahead: (*const f32, usize),
}

/// Multiplies factors, `[lines][tile][point][lane]` with `slab` values for each vector of lines,
/// by one vector of channels, `[line][tap][lane]`, into `[tile][point][lane]`.
pub(super) fn multiply<S: Simd>(
    simd: S,
    tiles: usize,
    weights: &[f32],
    (factors, slab): (&[f32], usize),
    products: &mut [f32],
) {
    let (per_line, per_tile) = (9 * S::LANES, SIDE * SIDE * S::LANES);
    let (lines, passes) = (weights.len() / per_line, tiles.div_ceil(TILES) * SIDE);
    let used = tiles.next_multiple_of(TILES) * per_tile;
    assert!(used <= slab.min(products.len()) && lines.div_ceil(S::LANES) * slab <= factors.len());
    let pace = (per_line * size_of::<f32>()).div_ceil(2 * passes);
    for (index, weights) in weights.chunks(CHUNK * per_line).enumerate() {
        let (first, count) = (index * CHUNK, weights.len() / per_line);
        for pass in 0..passes {
            let at = pass / SIDE * TILES * per_tile + pass % SIDE * SIDE * S::LANES;
            let row = &Row {
                row: pass % SIDE,
                weights: weights.as_ptr(),
                lines: count,
                factors: factors.as_ptr().wrapping_add(first / S::LANES * slab + at),
                slab,
                products: products.as_mut_ptr().wrapping_add(at),
                is_first: first == 0,
                is_last: first + count == lines,
                ahead: (
                    weights.as_ptr_range().end.wrapping_byte_add(2 * pace * pass * count),
                    pace,
                ),
            };
            // SAFETY: the lengths were checked above.
            unsafe {
                match row.row {
                    1..=4 => row.run::<S, true>(simd),
                    _ => row.run::<S, false>(simd),
                }
            }
        }
    }
}

impl Row {
    /// The first and the last row of points take a row of taps as it is; the others mix all three.
    #[inline(always)]
    unsafe fn run<S: Simd, const MIXES: bool>(&self, simd: S) {
        let place = |tile: usize, point: usize| (tile * SIDE * SIDE + point) * S::LANES;
        simd.enter(
            #[inline(always)]
            // SAFETY: the caller vouches for the lines of weights, and for this row of the tiles.
            move || unsafe {
                let mut sums = [[simd.zero(); SIDE]; TILES];
                if !self.is_first {
                    for tile in 0..TILES {
                        for point in 0..SIDE {
                            sums[tile][point] = simd.load(self.products.add(place(tile, point)));
                        }
                    }
                }
                let at = simd.splat(POINTS[self.row % POINTS.len()]);
                let mut taps =
                    self.weights.add(if self.row == SIDE - 1 { 6 * S::LANES } else { 0 });
                let (mut ahead, pace) = self.ahead;
                for first in (0..self.lines).step_by(S::LANES) {
                    let mut factors = self.factors.add(first / S::LANES * self.slab);
                    for _ in 0..S::LANES.min(self.lines - first) {
                        for _ in 0..2 {
                            simd.prefetch_far(ahead);
                            ahead = ahead.wrapping_byte_add(pace);
                        }
                        let mut g = [simd.zero(); 3];
                        for col in 0..3 {
                            g[col] = simd.load(taps.add(col * S::LANES));
                            if MIXES {
                                let last = simd.load(taps.add((6 + col) * S::LANES));
                                g[col] = last
                                    .mul_add(at, simd.load(taps.add((3 + col) * S::LANES)))
                                    .mul_add(at, g[col]);
                            }
                        }
                        taps = taps.wrapping_add(9 * S::LANES);
                        scaled::filter(
                            simd,
                            g,
                            #[inline(always)]
                            |point, weight| {
                                for tile in 0..TILES {
                                    let factor = simd.splat(*factors.add(place(tile, point)));
                                    sums[tile][point] = factor.mul_add(weight, sums[tile][point]);
                                }
                            },
                        );
                        factors = simd.opaque(factors.wrapping_add(1));
                    }
                }
                for point in 0..SIDE {
                    if self.is_last {
                        let scale = simd.splat(POINT_SCALES[self.row] * POINT_SCALES[point]);
                        for tile in 0..TILES {
                            sums[tile][point] = sums[tile][point] * scale;
                        }
                    }
                    for tile in 0..TILES {
                        sums[tile][point].store(self.products.add(place(tile, point)));
                    }
                }
            },
        );
    }
}
