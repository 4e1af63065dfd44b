//! A product as dot products, with the sum in the lanes: for a matrix with contiguous rows times a
//! vector, or times so few columns that a tile would leave lanes empty.

use super::kernel::load_some;
use super::matrix::Grid;
use super::pack::pack;
use super::product::{Panels, Product, even_piece, pieces};
use crate::Target;
use crate::simd::{MAX_LANES, Simd, Vector};

/// The most columns that are computed this way.
pub(super) const MAX_COLS: usize = 40;
/// The rows of a tile.
const ROWS: usize = 4;
/// The most steps in a slice of the sum.
const DEPTH: usize = 2048;

/// The scratch for a product with that many columns and steps.
pub(super) fn scratch_len(cols: usize, depth: usize) -> usize {
    cols.min(MAX_COLS) * even_piece(depth, DEPTH, MAX_LANES)
}

/// The vector operations that each row of the result takes.
pub(super) fn cost_per_row(target: Target, product: &Product) -> f32 {
    product.cols as f32 * (product.depth.div_ceil(target.lanes) as f32 * 1.1 + 6.0)
}

/// Computes a product whose operands are not packed, and whose A has contiguous rows.
#[inline(always)]
pub(super) unsafe fn run<S: Simd>(simd: S, product: &Product, scratch: &mut [f32]) {
    let depth = even_piece(product.depth, DEPTH, MAX_LANES);
    let columns = scratch[..product.cols * depth].as_mut_ptr();
    let tile_cols = even_piece(product.cols, S::REGISTERS * 3 / 4 / ROWS, 1);
    for steps in pieces(product.depth, depth) {
        let mut slice = product.slice(steps);
        // SAFETY: every block lies in the product, and the scratch holds `depth` steps a column.
        unsafe {
            if !slice.b.steps_adjoin() {
                pack(simd, slice.b.grid.transposed(), [slice.depth, slice.cols], depth, columns);
                slice.b = Panels::plain(Grid::new(columns, depth as isize, 1));
            }
            simd.enter(
                #[inline(always)]
                || {
                    for rows in pieces(slice.rows, 4 * ROWS) {
                        band(simd, &slice.block(rows, 0..slice.cols), tile_cols);
                    }
                },
            );
        }
    }
}

/// Computes at most `4 * ROWS` rows.
#[inline(always)]
unsafe fn band<S: Simd>(simd: S, band: &Product, tile_cols: usize) {
    // Column by column, with room for the whole vectors that the last tile stores.
    let mut sums = core::mem::MaybeUninit::<[f32; 4 * (ROWS * MAX_COLS + MAX_LANES)]>::uninit();
    let mut results = core::mem::MaybeUninit::<[f32; 4 * ROWS * MAX_COLS]>::uninit();
    let (sums, results) = (sums.as_mut_ptr().cast::<f32>(), results.as_mut_ptr().cast::<f32>());
    // SAFETY: the tiles lie in the band, and each buffer is read only where it has been written.
    unsafe {
        for rows in pieces(band.rows, ROWS) {
            for cols in pieces(band.cols, tile_cols) {
                let target = sums.add(rows.start * band.cols + cols.start * ROWS);
                let (a, b) = (band.a.panel(rows.start), band.b.panel(cols.start));
                let (count, depth) = (rows.len(), band.depth);
                macro_rules! by_cols {
                    ($($cols:literal)+) => {
                        match cols.len() {
                            $($cols if const { $cols * ROWS * 4 <= S::REGISTERS * 3 } => simd.enter(
                                #[inline(always)]
                                move || tile::<S, $cols>(simd, a, b, count, depth, target),
                            ),)+
                            _ => unreachable!(),
                        }
                    };
                }
                by_cols!(1 2 3 4 5 6);
            }
        }
        let activates = band.activation != crate::Activation::Identity;
        let out = if activates { Grid::new(results, band.cols as isize, 1) } else { band.c };
        for row in 0..band.rows {
            let sums = sums.add(row / ROWS * ROWS * band.cols + row % ROWS);
            for col in 0..band.cols {
                let mut value = band.alpha * *sums.add(col * ROWS);
                if band.beta != 0.0 {
                    value += band.beta * *band.c.at(row, col);
                }
                *out.at(row, col) = band.bias.map_or(value, |bias| value + *bias.at(row, col));
            }
        }
        if activates {
            let values = core::slice::from_raw_parts_mut(results, band.rows * band.cols);
            band.activation.apply_with(simd, values);
            for row in 0..band.rows {
                for col in 0..band.cols {
                    *band.c.at(row, col) = *out.at(row, col);
                }
            }
        }
    }
}

/// Stores `ROWS * COLS` dot products, column by column and rounded up to whole vectors. Rows past
/// the first `rows` repeat the last of those.
#[inline(always)]
unsafe fn tile<S: Simd, const COLS: usize>(
    simd: S,
    a: Grid,
    b: Grid,
    rows: usize,
    depth: usize,
    target: *mut f32,
) {
    let mut sums = [simd.zero(); 6 * ROWS + 1];
    macro_rules! step {
        ($at:expr, |$source:ident| $load:expr) => {
            let mut left = [simd.zero(); ROWS];
            for row in 0..ROWS {
                let $source = a.at(row.min(rows - 1), 0).add($at);
                left[row] = $load;
            }
            for col in 0..COLS {
                let $source = b.at(col, 0).add($at);
                let right = $load;
                for row in 0..ROWS {
                    sums[col * ROWS + row] = left[row].mul_add(right, sums[col * ROWS + row]);
                }
            }
        };
    }
    let whole = depth / S::LANES;
    // SAFETY: loads stay within `depth` steps of the tile's lines; the caller vouches for `target`.
    unsafe {
        for index in 0..whole {
            step!(index * S::LANES, |source| simd.load(source));
        }
        if whole * S::LANES < depth {
            step!(whole * S::LANES, |source| load_some(simd, source, depth % S::LANES));
        }
        // Each round adds neighbouring lanes and halves the number of vectors.
        macro_rules! rounds {
            ($($before:literal)+) => {$(
                if $before < S::LANES {
                    for i in 0..(ROWS * COLS).div_ceil(2 * $before) {
                        let (even, odd) = sums[2 * i].unzip(sums[2 * i + 1]);
                        sums[i] = even + odd;
                    }
                }
            )+};
        }
        rounds!(1 2 4 8);
        for i in 0..(ROWS * COLS).div_ceil(S::LANES) {
            sums[i].store(target.add(i * S::LANES));
        }
    }
}
