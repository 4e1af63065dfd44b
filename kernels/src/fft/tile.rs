//! The innermost levels, which split the lanes of a vector.
//!
//! A tile is `LANES` complex vectors. Transposed, each lane holds one residue, so the butterflies
//! work on whole vectors again. A spectrum stays in that order, and a product takes a tile down to
//! single values, multiplies, and comes back up without leaving the cache or reordering anything.

use super::butterfly::{Lanes, merge_level, split_level};
use super::twiddles::{NODE_LEN, broadcast};
use super::{Complex, Direction};
use crate::simd::{MAX_LANES, Simd};

/// Consecutive tiles, with what they need from the table of twiddles.
#[derive(Clone, Copy)]
pub(super) struct Tiles {
    pub(super) data: *mut f32,
    /// The same tiles of the spectrum to multiply by, read only by a product.
    pub(super) factor: *const f32,
    pub(super) lane_twiddles: *const f32,
    pub(super) tile_twiddles: *const f32,
    pub(super) count: usize,
}

impl Tiles {
    /// # Safety
    /// The pointers must cover `count` tiles of a transform for `S`.
    #[inline(always)]
    pub(super) unsafe fn run<S: Simd>(self, simd: S, direction: Direction) {
        // SAFETY: passed on from the caller.
        unsafe {
            match direction {
                Direction::Forward => self.each::<S, true, false>(simd),
                Direction::Inverse => self.each::<S, false, true>(simd),
                Direction::Product => self.each::<S, true, true>(simd),
            }
        }
    }

    #[inline(always)]
    unsafe fn each<S: Simd, const SPLIT: bool, const MERGE: bool>(self, simd: S) {
        simd.enter(
            #[inline(always)]
            move || {
                for index in 0..self.count {
                    // SAFETY: the caller vouches for `count` tiles.
                    unsafe { self.one::<S, SPLIT, MERGE>(simd, index) }
                }
            },
        );
    }

    #[inline(always)]
    unsafe fn one<S: Simd, const SPLIT: bool, const MERGE: bool>(self, simd: S, index: usize) {
        let first = index * S::LANES;
        let mut storage = [Complex::splat(simd, [0.0; 2]); MAX_LANES];
        let values = &mut storage[..S::LANES];
        // SAFETY: the caller vouches for this tile in each array, and for the lanes' twiddles.
        unsafe {
            let scales = broadcast(simd, self.tile_twiddles.add(index * NODE_LEN));
            let twiddle = {
                #[inline(always)]
                |level: u32, index| {
                    Complex::load(simd, self.lane_twiddles, index).times(scales[level as usize])
                }
            };
            for row in 0..S::LANES {
                values[row] = Complex::load(simd, self.data, first + row);
            }
            if SPLIT {
                transpose(simd, values);
                if const { S::LANES > 1 } {
                    split_level(simd, values, 0, 0..1, &twiddle);
                }
            }
            // A half at a time, which fits in the registers.
            let factor = self.factor.wrapping_add(2 * S::LANES * first);
            finish_half::<S, SPLIT, MERGE>(simd, values, 0, factor, &twiddle);
            finish_half::<S, SPLIT, MERGE>(simd, values, 1, factor, &twiddle);
            if MERGE {
                if const { S::LANES > 1 } {
                    merge_level::<S>(values, 0, 0..1, &twiddle);
                }
                transpose(simd, values);
            }
            for row in 0..S::LANES {
                values[row].store(self.data, first + row);
            }
        }
    }
}

/// Everything below level 0 for one half of a tile. A product reads a tile at `factor`.
#[inline(always)]
unsafe fn finish_half<S: Simd, const SPLIT: bool, const MERGE: bool>(
    simd: S,
    values: &mut [Lanes<S>],
    half: usize,
    factor: *const f32,
    twiddle: &impl Fn(u32, usize) -> Lanes<S>,
) {
    if const { SPLIT && S::LANES > 2 } {
        split_level(simd, values, 1, half..half + 1, twiddle);
    }
    if const { SPLIT && S::LANES > 4 } {
        split_level(simd, values, 2, 2 * half..2 * half + 2, twiddle);
    }
    if const { SPLIT && S::LANES > 8 } {
        split_level(simd, values, 3, 4 * half..4 * half + 4, twiddle);
    }
    if const { SPLIT && MERGE } {
        for row in half * S::LANES / 2..(half + 1) * S::LANES / 2 {
            // SAFETY: the caller vouches for the tile.
            values[row] = values[row].times(unsafe { Complex::load(simd, factor, row) });
        }
    }
    if const { MERGE && S::LANES > 8 } {
        merge_level::<S>(values, 3, 4 * half..4 * half + 4, twiddle);
    }
    if const { MERGE && S::LANES > 4 } {
        merge_level::<S>(values, 2, 2 * half..2 * half + 2, twiddle);
    }
    if const { MERGE && S::LANES > 2 } {
        merge_level::<S>(values, 1, half..half + 1, twiddle);
    }
}

#[inline(always)]
fn transpose<S: Simd>(simd: S, values: &mut [Lanes<S>]) {
    let (mut re, mut im) = ([simd.zero(); MAX_LANES], [simd.zero(); MAX_LANES]);
    for row in 0..S::LANES {
        (re[row], im[row]) = (values[row].re, values[row].im);
    }
    simd.transpose(&mut re);
    simd.transpose(&mut im);
    for row in 0..S::LANES {
        values[row] = Complex { re: re[row], im: im[row] };
    }
}
