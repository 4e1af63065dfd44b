//! The loops around the tiles, which keep each operand in the cache that suits it.
//!
//! ```text
//! for each slice of the sum                  fixed by the shape, so every split gives the same bits
//!   for each block of B's columns            packed, in half of the level 2 cache
//!     for each strip of A's rows             read where it lies if its rows are contiguous
//!       for each panel of the block          one tile
//! ```

use super::pack::pack;
use super::product::{Panels, Product, even_piece, pieces};
use super::tile::{self, ROWS};
use crate::Target;
use crate::simd::Simd;
use crate::workers::LINE;

/// The most rows of A that are packed at once.
const PACKED_ROWS: usize = 172 * ROWS;
/// Steps in a slice when B is read only once: few enough rows for the prefetcher to follow.
const STREAMED_DEPTH: usize = 16;

/// A product with no side above this is one block on any backend, and too quick for the divisions
/// that would find that out.
const SINGLE_BLOCK: usize = 128;

/// The sizes of the blocks.
#[derive(Clone, Copy)]
pub(super) struct Blocks {
    pub rows: usize,
    pub cols: usize,
    pub depth: usize,
    /// Whether B is packed along its rows beforehand, and not by the first strip of tiles.
    packs_ahead: bool,
}

impl Blocks {
    /// `by_rows` says that B lies unpacked, with contiguous rows.
    #[inline]
    pub fn new(target: Target, [rows, cols, depth]: [usize; 3], by_rows: bool) -> Self {
        let (budget, width) = (target.l2_bytes / 2 / size_of::<f32>(), tile::width(target));
        if rows.max(cols).max(depth) <= SINGLE_BLOCK {
            let (rows, cols) = (rows.next_multiple_of(ROWS), (cols + width - 1) & !(width - 1));
            return Self { rows, cols, depth, packs_ahead: false };
        }
        // From beyond the level 2 cache, B comes fastest in long pieces of few rows. That costs
        // more passes over C, which is cheap only while C has few rows.
        let distant = by_rows && cols.saturating_mul(depth) > 4 * budget && cols >= 8 * width;
        let most_depth = match rows {
            ..=128 if distant => (2 * rows).clamp(32, 128),
            _ if target.lanes >= 16 => 512,
            _ => 256,
        };
        let depth = even_piece(depth, most_depth, 1);
        let most_cols = (budget / depth).min(1024) / width * width;
        Self {
            rows: even_piece(rows, PACKED_ROWS, ROWS),
            cols: even_piece(cols, most_cols, tile::panel_width(target, cols)),
            depth,
            packs_ahead: distant && rows > 4 * ROWS,
        }
    }

    fn packed_b_len(self) -> usize {
        (self.cols * self.depth).next_multiple_of(LINE)
    }

    pub fn scratch_len(self) -> usize {
        self.packed_b_len() + self.rows * self.depth
    }
}

/// Whether B is read once, from beyond the level 2 cache, by a single strip of tiles.
pub(super) fn streams(target: Target, product: &Product) -> bool {
    let large = product.cols * product.depth > target.l2_bytes / 2 / size_of::<f32>();
    let in_place = product.b.lines_adjoin() && !product.b.packed && product.c.col_stride == 1;
    large && in_place && product.rows <= ROWS && product.cols > 2 * tile::width(target)
}

/// Computes a product that [`streams`], or a block of one, along the rows of B.
#[inline(always)]
pub(super) unsafe fn run_streamed<S: Simd>(simd: S, product: &Product) {
    for steps in pieces(product.depth, STREAMED_DEPTH) {
        // SAFETY: the slice lies in the product, which the caller vouches for.
        unsafe { tile::strips(simd, &product.slice(steps), 0) };
    }
}

/// Computes the product that `blocks` were made for, or a block of it.
#[inline(always)]
pub(super) unsafe fn run<S: Simd>(simd: S, product: &Product, blocks: Blocks, scratch: &mut [f32]) {
    let (packed_b, packed_a) = scratch[..blocks.scratch_len()].split_at_mut(blocks.packed_b_len());
    let cached = S::BACKEND.target().l1_bytes / size_of::<f32>();
    let a_span = product.a.grid.col_stride.unsigned_abs().saturating_mul(blocks.depth);
    let packs_a = !product.a.packed && a_span > cached;
    for rows in pieces(product.rows, if packs_a { blocks.rows } else { product.rows }) {
        for steps in pieces(product.depth, blocks.depth) {
            let mut slice = product.block(rows.clone(), 0..product.cols).slice(steps);
            // SAFETY: every block lies in the product, and its packed form fits its scratch.
            unsafe {
                if packs_a {
                    let shape = [slice.rows, slice.depth];
                    slice.a = pack(simd, slice.a.grid, shape, ROWS, packed_a.as_mut_ptr());
                }
                for cols in pieces(slice.cols, blocks.cols) {
                    let block = slice.block(0..slice.rows, cols);
                    run_block(simd, block, blocks.packs_ahead, packed_b.as_mut_ptr());
                }
            }
        }
    }
}

/// Computes one block, with B packed to `scratch` if that pays. `scratch` must hold B's columns,
/// rounded up to whole panels.
#[inline(always)]
pub(super) unsafe fn run_block<S: Simd>(
    simd: S,
    mut block: Product,
    packs_ahead: bool,
    scratch: *mut f32,
) {
    let target = S::BACKEND.target();
    let width = tile::panel_width(target, block.cols);
    let b_span = block.b.grid.col_stride.unsigned_abs().saturating_mul(block.depth);
    let reused =
        !block.b.packed && block.rows > 2 * ROWS && b_span > target.l1_bytes / size_of::<f32>();
    let mut done = 0;
    // SAFETY: the caller vouches for the block and the scratch.
    unsafe {
        if !block.b.lines_adjoin() || (reused && (packs_ahead || block.c.col_stride != 1)) {
            block.b = pack(simd, block.b.grid, [block.cols, block.depth], width, scratch);
        } else if reused {
            let packed = Panels::packed(scratch, width, block.depth);
            tile::packing_strip(simd, &block, packed);
            (block.b, done) = (packed, ROWS);
        }
        tile::strips(simd, &block, done);
    }
}
