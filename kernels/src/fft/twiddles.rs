//! The table of twiddles, computed in `f64`.
//!
//! ```text
//! | a vector for each twiddle of a tile | root | nodes of each pass .. | tiles |
//! ```
//!
//! A node is a residue modulo `z^n - exp(2 pi i angle)`, and holds four complex numbers.

use super::butterfly::twiddle_index;
use super::{Complex, Transform};
use crate::simd::{MAX_LANES, Simd};

/// Floats that a node or a tile takes.
pub(super) const NODE_LEN: usize = 8;

/// Broadcasts the twiddles of the node at `node`.
#[inline(always)]
pub(super) unsafe fn broadcast<S: Simd>(simd: S, node: *const f32) -> [Complex<S::Vector>; 4] {
    // SAFETY: the caller vouches for one node.
    let [a, b, c, d] = unsafe { node.cast::<[[f32; 2]; 4]>().read() };
    [
        Complex::splat(simd, a),
        Complex::splat(simd, b),
        Complex::splat(simd, c),
        Complex::splat(simd, d),
    ]
}

/// `index` with its bits reversed, among `count` indices: a power of two.
fn reversed(index: usize, count: usize) -> usize {
    index.reverse_bits().unbounded_shr(usize::BITS - count.ilog2())
}

impl Transform {
    /// Where the root's node starts.
    pub(super) fn root_offset(&self) -> usize {
        self.lanes().pow(2).max(2)
    }

    /// Where the tiles' entries start.
    pub(super) fn tiles_offset(&self) -> usize {
        self.twiddles_len() - self.vectors / self.lanes() * NODE_LEN
    }

    /// Floats in the table of twiddles.
    pub(crate) fn twiddles_len(&self) -> usize {
        self.root_offset() + (1 + self.inner_nodes + self.vectors / self.lanes()) * NODE_LEN
    }

    /// Writes the table.
    ///
    /// # Panics
    /// If `table` is shorter than [`twiddles_len`](Self::twiddles_len).
    pub(crate) fn fill_twiddles(&self, table: &mut [f32]) {
        let (tile, rest) = table[..self.twiddles_len()].split_at_mut(self.root_offset());
        fill_tile_vectors(tile, self.lanes());
        let mut slots = rest.as_chunks_mut::<NODE_LEN>().0.iter_mut();
        let mut push = |twiddles: [Complex<f64>; 4]| {
            *slots.next().expect("the table has a slot for each node") =
                bytemuck::cast(twiddles.map(Complex::to_f32));
        };
        let eighth = Complex::unit(0.125);
        let binary_node = |angle: f64| {
            let w = Complex::unit(angle / 8.0);
            [w * w * w * w, w * w, w, w * eighth]
        };
        if self.root_radix % 2 == 1 {
            let w = Complex::unit(0.25 / self.root_radix as f64);
            push([w, w * w, w * w * w, w * w * w * w]);
        } else {
            push(binary_node(0.25));
        }
        let mut nodes = self.root_radix;
        while nodes < self.vectors {
            (0..nodes).for_each(|index| push(binary_node(angle(index, nodes))));
            nodes *= self.radix(self.vectors / nodes);
        }
        let tiles = self.vectors / self.lanes();
        for index in 0..tiles {
            let last = Complex::unit(angle(index, tiles) / (MAX_LANES * self.lanes()) as f64);
            let (third, second) = (last * last, last * last * last * last);
            push([second * second, second, third, last]);
        }
    }
}

/// The angle of one of the `count` residues that `z^n - i` has been split into.
fn angle(index: usize, count: usize) -> f64 {
    let binary = 1 << count.trailing_zeros();
    let branch = (0.25 + (index / binary) as f64) / (count / binary) as f64;
    (branch + reversed(index % binary, binary) as f64) / binary as f64
}

/// The factors of a tile's twiddles that depend on the lane and not on the tile.
fn fill_tile_vectors(table: &mut [f32], lanes: usize) {
    table.fill(0.0);
    for level in 0..lanes.ilog2() {
        let groups = 1 << level;
        let step = Complex::unit(1.0 / (2 * groups * lanes) as f64);
        let mut w = Complex::real(1.0);
        for group in 0..groups.max(2) / 2 {
            let start = twiddle_index(level, reversed(group, groups)) * 2 * lanes;
            for lane in 0..lanes {
                let at = start + reversed(lane, lanes);
                [table[at], table[at + lanes]] = w.to_f32();
                w = w * step;
            }
        }
    }
}
