//! One vector of each of eight rows.
//!
//! Loading the image again for each column of the kernel would make every load straddle two cache
//! lines. So a tile loads its input once, and moves the *sums* a lane to the right between one
//! column of the kernel and the next, as a filter in transposed form does:
//!
//! ```text
//! sum_j[x] = sum_(j-1)[x - 1] + sum_i kernel[i][j] * input[y + i][x]
//! ```
//!
//! The lane that comes in on the left is from the tile before, which left it in `carries`.

use crate::simd::{Simd, Vector};

/// Rows in a tile: enough independent sums for two multiply-add pipes.
pub(super) const ROWS: usize = 8;
/// The most rows of a whole kernel that one sweep takes.
pub(super) const MOST_KERNEL_ROWS: usize = 9;

pub(super) type Sums<S> = [<S as Simd>::Vector; ROWS];

/// Vectors of input, one below another.
#[derive(Clone, Copy)]
pub(super) struct Column {
    pub(super) top: *const f32,
    pub(super) pitch: usize,
}

impl Column {
    /// Loads the top vector, and moves down.
    #[inline(always)]
    unsafe fn next<S: Simd>(&mut self, simd: S) -> S::Vector {
        // SAFETY: the caller vouches for the vector.
        let vector = unsafe { simd.load(self.top) };
        self.top = self.top.wrapping_add(self.pitch);
        vector
    }
}

/// Correlates with `K` rows of `width` weights.
///
/// # Safety
/// The column must have `ROWS + K - 1` vectors, and `carries` `ROWS * (width - 1)`.
#[inline(always)]
pub(super) unsafe fn whole<S: Simd, const K: usize>(
    simd: S,
    mut column: Column,
    weights: *const f32,
    width: usize,
    carries: *mut f32,
) -> Sums<S> {
    let mut inputs = [simd.zero(); ROWS + MOST_KERNEL_ROWS - 1];
    // SAFETY: passed on from the caller.
    unsafe {
        for row in 0..ROWS + K - 1 {
            inputs[row] = column.next(simd);
        }
        across::<S, K>(simd, &inputs, weights, width, carries)
    }
}

/// Correlates with the outer product of `down` and `along`, neither of them empty.
///
/// # Safety
/// As for [`whole`], with `down.len()` for `K` and `along.len()` for `width`.
#[inline(always)]
pub(super) unsafe fn separable<S: Simd>(
    simd: S,
    mut column: Column,
    [down, along]: [&[f32]; 2],
    carries: *mut f32,
) -> Sums<S> {
    let (mut window, mut sums) = ([simd.zero(); ROWS], [simd.zero(); ROWS]);
    // SAFETY: each weight after the first few rows takes one more of the column.
    unsafe {
        for row in 0..ROWS - 1 {
            window[row] = column.next(simd);
        }
        // Unrolled by a whole turn of the window, which then needs no moves.
        let mut weights = down.iter();
        'taps: loop {
            for turn in 0..ROWS {
                let Some(&weight) = weights.next() else { break 'taps };
                window[(turn + ROWS - 1) % ROWS] = column.next(simd);
                for row in 0..ROWS {
                    sums[row] = window[(turn + row) % ROWS].mul_add(simd.splat(weight), sums[row]);
                }
            }
        }
        across::<S, 1>(simd, &sums, along.as_ptr(), along.len(), carries)
    }
}

#[inline(always)]
unsafe fn across<S: Simd, const K: usize>(
    simd: S,
    inputs: &[S::Vector],
    weights: *const f32,
    width: usize,
    mut carries: *mut f32,
) -> Sums<S> {
    let mut sums = [simd.zero(); ROWS];
    let mut tap = 0;
    // SAFETY: the caller vouches for the weights, and for a carry between each two of their columns.
    unsafe {
        loop {
            for k in 0..K {
                let weight = simd.splat(*weights.add(k * width + tap));
                for row in 0..ROWS {
                    sums[row] = inputs[row + k].mul_add(weight, sums[row]);
                }
            }
            tap += 1;
            if tap == width {
                return sums;
            }
            for row in 0..ROWS {
                let previous = simd.load(carries);
                sums[row].store(carries);
                sums[row] = sums[row].shift_in(previous);
                carries = carries.add(S::LANES);
            }
        }
    }
}
