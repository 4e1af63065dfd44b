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
//! The lane that comes in on the left is from the tile before, which left it in the [`Carries`].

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

/// What the tile before left behind: a vector for each row, for each shift in turn.
pub(super) struct Carries(pub(super) *mut f32);

impl Carries {
    /// Moves each vector `count` lanes to the right, and leaves it for the next tile.
    #[inline(always)]
    unsafe fn shift<S: Simd>(&mut self, simd: S, vectors: &mut Sums<S>, count: usize) {
        for vector in vectors {
            // SAFETY: the caller vouches for one more shift.
            unsafe {
                let previous = simd.load(self.0);
                vector.store(self.0);
                *vector = vector.shift_in(previous, count);
                self.0 = self.0.add(S::LANES);
            }
        }
    }
}

/// Correlates with `K` rows of `width` weights.
///
/// # Safety
/// The column must have `ROWS + K - 1` vectors, and the carries room for `width` shifts.
#[inline(always)]
pub(super) unsafe fn whole<S: Simd, const K: usize>(
    simd: S,
    mut column: Column,
    weights: *const f32,
    width: usize,
    mut carries: Carries,
) -> Sums<S> {
    let mut inputs = [simd.zero(); ROWS + MOST_KERNEL_ROWS - 1];
    let (mut sums, mut tap) = ([simd.zero(); ROWS], 0);
    // SAFETY: passed on from the caller.
    unsafe {
        for row in 0..ROWS + K - 1 {
            inputs[row] = column.next(simd);
        }
        loop {
            for k in 0..K {
                add_products(simd, &mut sums, &inputs[k..], *weights.add(k * width + tap));
            }
            tap += 1;
            if tap == width {
                return sums;
            }
            carries.shift(simd, &mut sums, 1);
        }
    }
}

/// Correlates with the outer product of `down` and `along`.
///
/// # Safety
/// As for [`whole`], with `down.len()` for `K` and `along.len()` for `width`.
#[inline(always)]
pub(super) unsafe fn separable<S: Simd>(
    simd: S,
    mut column: Column,
    [down, along]: [&[f32]; 2],
    mut carries: Carries,
) -> Sums<S> {
    let [mut window, mut columns, mut sums] = [[simd.zero(); ROWS]; 3];
    // SAFETY: each weight of `down` takes one more of the column, and each shift has a weight of
    // `along` to itself.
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
                    let input = window[(turn + row) % ROWS];
                    columns[row] = input.mul_add(simd.splat(weight), columns[row]);
                }
            }
        }
        // A shift costs more than one product, so the weights go in pairs.
        let mut to_the_left = columns;
        carries.shift(simd, &mut to_the_left, 1);
        let (odd, pairs) = along.as_rchunks::<2>();
        if let [weight] = *odd {
            add_products(simd, &mut sums, &columns, weight);
        }
        for (index, &[left, right]) in pairs.iter().enumerate() {
            if index + odd.len() > 0 {
                carries.shift(simd, &mut sums, 2);
            }
            add_products(simd, &mut sums, &to_the_left, left);
            add_products(simd, &mut sums, &columns, right);
        }
    }
    sums
}

#[inline(always)]
fn add_products<S: Simd>(simd: S, sums: &mut Sums<S>, inputs: &[S::Vector], weight: f32) {
    for row in 0..ROWS {
        sums[row] = inputs[row].mul_add(simd.splat(weight), sums[row]);
    }
}
