//! Chooses how a product is computed, from its shape and strides alone, and splits it into parts.

use super::blocked::{self, Blocks};
use super::product::{Product, even_piece};
use super::{dots, tile};
use crate::simd::Simd;
use crate::workers::{Scratch, Team};
use crate::{Result, Target};
use core::mem::MaybeUninit;

/// A product with no side longer than this needs no scratch and no threads.
pub(super) const SMALL_SIDE: usize = 32;
/// The vector operations that make waking another thread worth while.
const WORK_PER_THREAD: usize = 1 << 18;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Tiles,
    Streamed,
    Dots,
}

/// The scratch that serves every route for this shape.
pub(super) fn scratch(target: Target, [m, n, k]: [usize; 3]) -> Result<Scratch> {
    let blocks = |shape, by_rows| Blocks::new(target, shape, by_rows).scratch_len();
    let tiles = |shape| blocks(shape, true).max(blocks(shape, false));
    let len = tiles([m, n, k]).max(tiles([n, m, k])).max(dots::scratch_len(m.min(n), k));
    // A thin product is bound by memory, as if it had a few more rows.
    let work = m.max(4).saturating_mul(n.max(4)).saturating_mul(k) / target.lanes;
    Scratch::new(0, len, work / WORK_PER_THREAD)
}

/// The vector operations that tiles take, with the copies that the strides force.
fn tile_cost(target: Target, product: &Product) -> f32 {
    let [m, n, k] = [product.rows, product.cols, product.depth].map(|side| side as f32);
    let vectors = product.cols.div_ceil(target.lanes) as f32;
    let pack_a = if product.a.steps_adjoin() { 0.0 } else { 0.5 * m * k };
    let pack_b = match (product.b.lines_adjoin(), product.b.steps_adjoin()) {
        (true, _) => 0.0,
        (false, true) => 8.0 * vectors * k,
        (false, false) => 3.0 * n * k,
    };
    let scatter = if product.c.col_stride == 1 { 0.0 } else { 4.0 * m * n };
    m * vectors.max(1.2) * k + pack_a + pack_b + scatter
}

/// The cheapest form, and the product or its transpose to go with it.
fn choose(target: Target, product: &Product) -> (Form, Product) {
    let mut best = (tile_cost(target, product), Form::Tiles, *product);
    if !product.a.packed && !product.b.packed {
        let turned = product.transposed();
        let thin = if product.cols <= product.rows { product } else { &turned };
        let cost = tile_cost(target, &turned);
        if cost < best.0 {
            best = (cost, Form::Tiles, turned);
        }
        if thin.cols <= dots::MAX_COLS && thin.a.steps_adjoin() {
            let rows = thin.rows.next_multiple_of(4) as f32;
            if rows * dots::cost_per_row(target, thin) < best.0 {
                return (Form::Dots, *thin);
            }
        }
    }
    (if blocked::streams(target, &best.2) { Form::Streamed } else { best.1 }, best.2)
}

/// Computes a product with no side above [`SMALL_SIDE`], or one with no steps.
#[inline(always)]
pub(super) unsafe fn run_small<S: Simd>(simd: S, product: &Product) {
    // SAFETY: the caller vouches for the product.
    unsafe {
        if product.b.lines_adjoin() && product.c.col_stride == 1 {
            tile::strips(simd, product, 0);
        } else {
            run_small_strided(simd, product);
        }
    }
}

#[inline(never)]
unsafe fn run_small_strided<S: Simd>(simd: S, product: &Product) {
    let packed = product.a.packed || product.b.packed;
    let turn = !packed && product.c.col_stride != 1 && product.c.row_stride == 1;
    let product = if turn { product.transposed() } else { *product };
    let mut scratch = MaybeUninit::<[f32; SMALL_SIDE * SMALL_SIDE]>::uninit();
    // SAFETY: a small side is a multiple of any panel's width, so the scratch holds B.
    unsafe { blocked::run_block(simd, product, false, scratch.as_mut_ptr().cast()) }
}

/// Computes a product that is not empty, with the [`scratch`] of its shape.
#[inline(always)]
pub(super) unsafe fn run<S: Simd>(simd: S, product: &Product, team: &mut Team<'_>) {
    let target = S::BACKEND.target();
    let (form, product) = choose(target, product);
    let by_rows = product.b.lines_adjoin() && !product.b.packed;
    let blocks = Blocks::new(target, [product.rows, product.cols, product.depth], by_rows);
    let [rows, cols] = match team.count() {
        1 => [product.rows, product.cols],
        workers => part_shape(target, form, &product, workers),
    };
    let across = product.cols.div_ceil(cols);
    team.run(product.rows.div_ceil(rows) * across, &|index, scratch| {
        let (row, col) = (index / across * rows, index % across * cols);
        let part =
            product.block(row..product.rows.min(row + rows), col..product.cols.min(col + cols));
        // SAFETY: the parts are disjoint blocks of the product, which the caller vouches for.
        unsafe {
            match form {
                Form::Tiles => blocked::run(simd, &part, blocks, scratch),
                Form::Streamed => blocked::run_streamed(simd, &part),
                Form::Dots => dots::run(simd, &part, scratch),
            }
        }
    });
}

/// The rows and columns of a part. Each part reads its share of both operands, so they are about
/// square, and there are more parts than workers only when each is still large.
fn part_shape(target: Target, form: Form, product: &Product, workers: usize) -> [usize; 2] {
    const LARGE_AREA: usize = 256 * 512;
    let (rows, cols, width) = (product.rows, product.cols, tile::width(target));
    let parts = workers * (rows * cols / LARGE_AREA / workers).clamp(1, 8);
    let shape = |across: usize| {
        let down = parts / across;
        [
            even_piece(rows, rows.div_ceil(down), tile::ROWS),
            even_piece(cols, cols.div_ceil(across), width),
        ]
    };
    let cost = |&[part_rows, part_cols]: &[usize; 2]| {
        (part_rows.min(rows) as u64 + 16) * (part_cols.min(cols) as u64 + 8)
    };
    let most_across = if form == Form::Dots { 1 } else { parts };
    let shapes = (1..=most_across).filter(|&across| parts.is_multiple_of(across)).map(shape);
    let [part_rows, part_cols] = shapes.min_by_key(cost).unwrap_or([rows, cols]);
    [part_rows, part_cols]
}
