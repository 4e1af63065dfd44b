//! Covers a block of a product with tiles, and picks the kernel of each one's size.
//!
//! A tile is 6 rows by 4 vectors with 32 registers and by 2 with 16. Narrower ones may have 8
//! rows, which keeps enough sums in flight. Edges get a smaller tile and a masked last vector.

use super::kernel::{self, Mode};
use super::matrix::Grid;
use super::product::{Product, pieces};
use crate::simd::{MAX_LANES, Simd};
use crate::workers::LINE;
use crate::{Activation, Target};
use core::mem::MaybeUninit;

/// The rows of a full-width tile, and of a panel of packed A.
pub(super) const ROWS: usize = 6;
pub(super) const MAX_ROWS: usize = 8;
const MAX_WIDTH: usize = 4 * MAX_LANES;

/// The columns of a full-width tile.
pub(super) const fn width(target: Target) -> usize {
    target.registers / 8 * target.lanes
}

/// The columns of a panel of packed B.
#[inline(always)]
pub(super) fn panel_width(target: Target, cols: usize) -> usize {
    cols.clamp(1, width(target)).next_multiple_of(target.lanes)
}

/// How many rows the next strip of tiles takes, of the `left` that remain.
#[inline(always)]
pub(super) fn strip_rows<S: Simd>(product: &Product, left: usize) -> usize {
    if product.a.packed {
        return left.min(ROWS);
    }
    let narrow = product.cols <= width(S::BACKEND.target()) - S::LANES;
    let most = if narrow { MAX_ROWS } else { ROWS };
    // Two middling strips are faster than a full one and a sliver.
    match left {
        _ if left <= most => left,
        _ if left < most + 4 => left.div_ceil(2),
        _ => most,
    }
}

/// Computes the rows from `first` on, strip by strip. The lines of B must adjoin.
#[inline(always)]
pub(super) unsafe fn strips<S: Simd>(simd: S, product: &Product, mut first: usize) {
    let cached = S::BACKEND.target().l2_bytes / 4 / size_of::<f32>();
    let distant = product.rows * product.depth > cached;
    while first < product.rows {
        let rows = strip_rows::<S>(product, product.rows - first);
        // SAFETY: the strip lies in the product, which the caller vouches for.
        unsafe {
            if product.c.col_stride == 1 {
                for cols in pieces(product.cols, width(S::BACKEND.target())) {
                    let (origin, full) =
                        ([first, cols.start], cols.len() == width(S::BACKEND.target()));
                    // Only the widest tiles take long enough to hide prefetches in each one.
                    if distant && full && rows == ROWS && (cols.start == 0 || S::LANES >= LINE) {
                        prefetching_tile(simd, product, origin);
                    } else {
                        tile(simd, product, origin, [rows, cols.len()]);
                    }
                }
                activate(simd, product, first, rows);
            } else {
                scattered_strip(simd, &product.block(first..first + rows, 0..product.cols));
            }
        }
        first += rows;
    }
}

/// Applies what the tiles' clamp left of the activation, to contiguous rows.
#[inline(always)]
pub(super) unsafe fn activate<S: Simd>(simd: S, product: &Product, first: usize, rows: usize) {
    let rest = product.activation.after_clamp();
    if !matches!(rest, Activation::Identity) {
        for row in first..first + rows {
            // SAFETY: the caller vouches for these rows.
            let row =
                unsafe { core::slice::from_raw_parts_mut(product.c.at(row, 0), product.cols) };
            rest.apply_with(simd, row);
        }
    }
}

/// Computes one strip whose rows are not contiguous, through a tile on the stack.
#[inline(never)]
unsafe fn scattered_strip<S: Simd>(simd: S, strip: &Product) {
    let mut buffer = MaybeUninit::<[f32; MAX_ROWS * MAX_WIDTH]>::uninit();
    let near = Grid::new(buffer.as_mut_ptr().cast(), MAX_WIDTH as isize, 1);
    for cols in pieces(strip.cols, width(S::BACKEND.target())) {
        let block = strip.block(0..strip.rows, cols);
        let buffered = Product { c: near, ..block };
        // SAFETY: the buffer holds any tile, and is read only where it has been written.
        unsafe {
            let copy = |from: Grid, to: Grid| {
                for row in 0..block.rows {
                    for col in 0..block.cols {
                        *to.at(row, col) = *from.at(row, col);
                    }
                }
            };
            if block.beta != 0.0 {
                copy(block.c, near);
            }
            tile(simd, &buffered, [0, 0], [block.rows, block.cols]);
            activate(simd, &buffered, 0, block.rows);
            copy(near, block.c);
        }
    }
}

/// Calls the kernel that is `rows` by `cols`, at `origin`. The rows of C must be contiguous.
#[inline(always)]
unsafe fn tile<S: Simd>(simd: S, product: &Product, origin: [usize; 2], [rows, cols]: [usize; 2]) {
    macro_rules! by_rows {
        ($vectors:literal, $masked:literal: $($rows:literal)+) => {
            match rows {
                $($rows if const { $rows * $vectors * 4 <= S::REGISTERS * 3 } => simd.enter(
                    #[inline(always)]
                    // SAFETY: the kernel has the size that the caller vouches for.
                    move || unsafe {
                        kernel::run::<S, $rows, $vectors, $masked>(simd, product, origin, cols, Mode::Plain)
                    },
                ),)+
                _ => unreachable!(),
            }
        };
    }
    let full = cols == width(S::BACKEND.target());
    match cols.div_ceil(S::LANES) {
        1 => by_rows!(1, true: 1 2 3 4 5 6 7 8),
        2 if const { S::REGISTERS < 32 } && full => by_rows!(2, false: 1 2 3 4 5 6),
        2 => by_rows!(2, true: 1 2 3 4 5 6 7 8),
        3 if const { S::REGISTERS >= 32 } => by_rows!(3, true: 1 2 3 4 5 6 7 8),
        4 if const { S::REGISTERS >= 32 } && full => by_rows!(4, false: 1 2 3 4 5 6),
        4 if const { S::REGISTERS >= 32 } => by_rows!(4, true: 1 2 3 4 5 6),
        _ => unreachable!(),
    }
}

/// Computes a tile of the full size, and fetches what comes next meanwhile.
#[inline(always)]
unsafe fn prefetching_tile<S: Simd>(simd: S, product: &Product, origin: [usize; 2]) {
    simd.enter(
        #[inline(always)]
        // SAFETY: the kernel has the size that the caller vouches for.
        move || unsafe {
            if const { S::REGISTERS >= 32 } {
                kernel::run::<S, ROWS, 4, false>(
                    simd,
                    product,
                    origin,
                    4 * S::LANES,
                    Mode::Prefetch,
                );
            } else {
                kernel::run::<S, ROWS, 2, false>(
                    simd,
                    product,
                    origin,
                    2 * S::LANES,
                    Mode::Prefetch,
                );
            }
        },
    );
}

/// Computes the first [`ROWS`] rows from B where it lies, and packs B to `packed` on the way, which
/// hides the copy behind the multiplications. The rows of B and of C must be contiguous.
#[inline(always)]
pub(super) unsafe fn packing_strip<S: Simd>(
    simd: S,
    product: &Product,
    packed: super::product::Panels,
) {
    for cols in pieces(product.cols, width(S::BACKEND.target())) {
        let (origin, copy, cols) = ([0, cols.start], packed.panel(cols.start), cols.len());
        macro_rules! call {
            ($vectors:literal) => {
                simd.enter(
                    #[inline(always)]
                    // SAFETY: the kernel has the size that the caller vouches for.
                    move || unsafe {
                        kernel::run::<S, ROWS, $vectors, true>(
                            simd,
                            product,
                            origin,
                            cols,
                            Mode::Pack(copy),
                        )
                    },
                )
            };
        }
        match cols.div_ceil(S::LANES) {
            1 => call!(1),
            2 => call!(2),
            3 if const { S::REGISTERS >= 32 } => call!(3),
            4 if const { S::REGISTERS >= 32 } => call!(4),
            _ => unreachable!(),
        }
    }
    // SAFETY: the caller vouches for the strip.
    unsafe { activate(simd, product, 0, ROWS) }
}
