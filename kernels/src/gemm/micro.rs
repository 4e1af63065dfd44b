//! The register tile that every matrix product in the crate is built on:
//!
//! ```text
//! sums[row][v] += a(step, row) * b(step, v)      ROWS scalars times VECTORS vectors a step
//! ```
//!
//! The caller's closures do the addressing, so one loop serves packed panels, strided matrices
//! and convolution windows. It needs `ROWS * VECTORS + VECTORS + 1` registers.

use crate::simd::{Simd, Vector};

/// The accumulators of a tile.
pub(crate) type Sums<S, const ROWS: usize, const VECTORS: usize> =
    [[<S as Simd>::Vector; VECTORS]; ROWS];

/// Adds `depth` outer products to `sums`, in order. Both closures must be `#[inline(always)]`.
#[inline(always)]
pub(crate) fn accumulate<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    sums: &mut Sums<S, ROWS, VECTORS>,
    depth: usize,
    mut a: impl FnMut(usize, usize) -> f32,
    mut b: impl FnMut(usize, usize) -> S::Vector,
) {
    for step in 0..depth {
        let mut vectors = [simd.zero(); VECTORS];
        for v in 0..VECTORS {
            vectors[v] = b(step, v);
        }
        for row in 0..ROWS {
            let scalar = simd.splat(a(step, row));
            for v in 0..VECTORS {
                sums[row][v] = scalar.mul_add(vectors[v], sums[row][v]);
            }
        }
    }
}
