//! The passes below the root: depth first until a residue fits in L1, then level by level.

use super::butterfly::{merge, split};
use super::tile::Tiles;
use super::twiddles::{NODE_LEN, broadcast};
use super::{Complex, Direction, Transform};
use crate::simd::Simd;
use core::ops::Range;

/// The most floats that are taken level by level. With as many of the factor they fit in L1.
const CACHED_LEN: usize = 4096;

/// The arrays of one transform.
#[derive(Clone, Copy)]
pub(super) struct Tree<'a> {
    pub(super) transform: &'a Transform,
    pub(super) direction: Direction,
    pub(super) twiddles: &'a [f32],
    pub(super) factor: &'a [f32],
    pub(super) data: *mut f32,
}

/// The nodes of one pass.
#[derive(Clone, Copy)]
struct Pass {
    /// Complex vectors in each node.
    size: usize,
    /// How many nodes the pass has.
    nodes: usize,
    /// Where they start in the table of twiddles.
    offset: usize,
}

impl Tree<'_> {
    /// Transforms some of the root's residues.
    ///
    /// # Safety
    /// The arrays must have the transform's lengths (`factor` only for a product), `S` must be its
    /// backend, and nothing else may use these residues of `data`.
    #[inline(always)]
    pub(super) unsafe fn run<S: Simd>(self, simd: S, branches: Range<usize>) {
        let Transform { vectors, root_radix, .. } = *self.transform;
        let offset = self.transform.root_offset() + NODE_LEN;
        let pass = Pass { size: vectors / root_radix, nodes: root_radix, offset };
        // SAFETY: passed on from the caller.
        unsafe { self.descend(simd, pass, branches) }
    }

    /// Transforms `nodes` of a pass and all below them.
    unsafe fn descend<S: Simd>(self, simd: S, pass: Pass, nodes: Range<usize>) {
        let vectors = nodes.start * pass.size..nodes.end * pass.size;
        // SAFETY: each call stays within the nodes that the caller vouches for.
        unsafe {
            let cached = vectors.len() * 2 * S::LANES <= CACHED_LEN;
            if !cached && nodes.len() > 1 && pass.size >= S::LANES {
                return nodes.for_each(|node| self.descend(simd, pass, node..node + 1));
            }
            if pass.size == 1 {
                return self.tiles(simd, vectors);
            }
            let radix = self.transform.radix(pass.size);
            if self.direction != Direction::Inverse {
                self.pass::<S, true>(simd, pass, radix, nodes.clone());
            }
            let below = Pass {
                size: pass.size >> radix.ilog2(),
                nodes: pass.nodes * radix,
                offset: pass.offset + pass.nodes * NODE_LEN,
            };
            self.descend(simd, below, nodes.start * radix..nodes.end * radix);
            if self.direction != Direction::Forward {
                self.pass::<S, false>(simd, pass, radix, nodes);
            }
        }
    }

    #[inline(always)]
    unsafe fn tiles<S: Simd>(self, simd: S, vectors: Range<usize>) {
        let start = vectors.start * 2 * S::LANES;
        let entry = self.transform.tiles_offset() + vectors.start / S::LANES * NODE_LEN;
        let tiles = Tiles {
            data: self.data.wrapping_add(start),
            factor: self.factor.as_ptr().wrapping_add(start),
            lane_twiddles: self.twiddles.as_ptr(),
            tile_twiddles: self.twiddles[entry..].as_ptr(),
            count: vectors.len() / S::LANES,
        };
        // SAFETY: the descent divides its range only at whole tiles.
        unsafe { tiles.run(simd, self.direction) }
    }

    #[inline(always)]
    unsafe fn pass<S: Simd, const SPLIT: bool>(
        self,
        simd: S,
        pass: Pass,
        radix: usize,
        nodes: Range<usize>,
    ) {
        let data = self.data.wrapping_add(nodes.start * pass.size * 2 * S::LANES);
        let twiddles = &self.twiddles[pass.offset..][nodes.start * NODE_LEN..nodes.end * NODE_LEN];
        // SAFETY: the caller vouches for the nodes.
        unsafe {
            if S::REGISTERS >= 32 && radix == 8 {
                butterflies::<S, 8, SPLIT>(simd, data, pass.size / 8, twiddles);
            } else {
                butterflies::<S, 4, SPLIT>(simd, data, pass.size / 4, twiddles);
            }
        }
    }
}

/// Splits or merges one node of `RADIX * stride` complex vectors for each entry of `twiddles`.
#[inline(always)]
unsafe fn butterflies<S: Simd, const RADIX: usize, const SPLIT: bool>(
    simd: S,
    mut data: *mut f32,
    stride: usize,
    twiddles: &[f32],
) {
    simd.enter(
        #[inline(always)]
        move || {
            let mut values = [Complex::splat(simd, [0.0; 2]); RADIX];
            for node in twiddles.as_chunks::<NODE_LEN>().0 {
                // SAFETY: the caller vouches for the nodes.
                unsafe {
                    let twiddles = broadcast(simd, node.as_ptr());
                    for _ in 0..stride {
                        for chunk in 0..RADIX {
                            values[chunk] = Complex::load(simd, data, chunk * stride);
                        }
                        if SPLIT {
                            split(simd, &mut values, &twiddles);
                        } else {
                            merge(simd, &mut values, &twiddles);
                        }
                        for chunk in 0..RADIX {
                            values[chunk].store(data, chunk * stride);
                        }
                        data = data.add(2 * S::LANES);
                    }
                    data = data.add((RADIX - 1) * stride * 2 * S::LANES);
                }
            }
        },
    );
}
