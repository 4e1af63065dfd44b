//! The correlation of one plane with one kernel, at stride 1, with the image row in the lanes.
//!
//! A vector that does not start on a cache line is slow to load, so a tile is four rows tall and
//! each load serves up to three rows of the kernel:
//!
//! ```text
//! input row   0   1   2   3   4   5
//! output 0    w0  w1  w2
//! output 1        w0  w1  w2
//! output 2            w0  w1  w2
//! output 3                w0  w1  w2
//! ```
//!
//! The plane is read where it lies. Masks stand in for its padding of zeros.

use crate::Activation;
use crate::geometry::Axis;
use crate::simd::{Simd, Vector};
use core::ops::Range;

/// Output rows in a tile.
pub(crate) const ROWS: usize = 4;

/// A kernel and the planes that it maps between.
#[derive(Clone, Copy)]
pub(crate) struct Stencil<'a> {
    /// `rows.kernel` by `cols.kernel` weights, row by row.
    pub taps: &'a [f32],
    /// Both axes have passed their check, and have stride and dilation 1.
    pub rows: Axis,
    pub cols: Axis,
    pub bias: f32,
    /// Only its clamp is applied.
    pub activation: Activation,
    /// The distance between the rows of the input, and of the output.
    pub pitches: [usize; 2],
}

/// The outputs of one tile.
#[derive(Clone, Copy)]
struct Tile {
    input: *const f32,
    output: *mut f32,
    row: usize,
    col: usize,
    rows: usize,
    cols: usize,
}

impl Stencil<'_> {
    /// Computes a rectangle of the output. Both pointers are to row 0, column 0 of their plane.
    ///
    /// # Safety
    /// The whole input must be readable, and the rectangle must lie in the output, be writable and
    /// be used by nothing else.
    #[inline(always)]
    pub(crate) unsafe fn run<S: Simd>(
        &self,
        simd: S,
        input: *const f32,
        output: *mut f32,
        rows: Range<usize>,
        cols: Range<usize>,
    ) {
        assert!(self.taps.len() >= self.rows.kernel * self.cols.kernel);
        let is_interior = |axis: &Axis, first: usize, count: usize| {
            first >= axis.padding[0]
                && first + count + axis.kernel - 1 <= axis.padding[0] + axis.input
        };
        simd.enter(
            #[inline(always)]
            move || {
                for row in rows.clone().step_by(ROWS) {
                    let height = ROWS.min(rows.end - row);
                    let whole_rows = height == ROWS && is_interior(&self.rows, row, ROWS);
                    let mut col = cols.start;
                    macro_rules! tiles {
                        ($vectors:literal) => {
                            while col + ($vectors - 1) * S::LANES < cols.end {
                                let width = (cols.end - col).min($vectors * S::LANES);
                                // Only the outer vectors of a tile have masks.
                                if $vectors == 4
                                    && !is_interior(&self.cols, col + S::LANES, 2 * S::LANES)
                                {
                                    let tile = Tile {
                                        input,
                                        output,
                                        row,
                                        col,
                                        rows: height,
                                        cols: 2 * S::LANES,
                                    };
                                    // SAFETY: the tile lies in the rectangle.
                                    unsafe { self.tile::<S, 2, true>(simd, tile) };
                                    col += tile.cols;
                                    continue;
                                }
                                let tile =
                                    Tile { input, output, row, col, rows: height, cols: width };
                                let whole = whole_rows && width == $vectors * S::LANES;
                                // SAFETY: the tile lies in the rectangle, and does without masks
                                // only if it is whole and reads no padding.
                                unsafe {
                                    if $vectors > 1 && whole && is_interior(&self.cols, col, width)
                                    {
                                        self.tile::<S, $vectors, false>(simd, tile);
                                    } else {
                                        self.tile::<S, $vectors, true>(simd, tile);
                                    }
                                }
                                col += width;
                            }
                        };
                    }
                    if const { S::REGISTERS >= 32 } {
                        tiles!(4);
                    }
                    tiles!(2);
                    tiles!(1);
                }
            },
        );
    }

    #[inline(always)]
    unsafe fn tile<S: Simd, const V: usize, const EDGE: bool>(&self, simd: S, tile: Tile) {
        let mut sums = [[simd.splat(self.bias); V]; ROWS];
        let mut tap_row = 0;
        // The next band's new rows. Those past the end are often the next plane's.
        let next = (tile.row + ROWS + self.rows.kernel - 1).wrapping_sub(self.rows.padding[0]);
        for row in 0..ROWS {
            let input = next.wrapping_add(row).wrapping_mul(self.pitches[0]).wrapping_add(tile.col);
            let output =
                (tile.row + ROWS + row).wrapping_mul(self.pitches[1]).wrapping_add(tile.col);
            for v in 0..V {
                simd.prefetch(tile.input.wrapping_add(input).wrapping_add(v * S::LANES));
                simd.prefetch(tile.output.wrapping_add(output).wrapping_add(v * S::LANES));
            }
        }
        // SAFETY: the caller vouches for the tile, and each step stays within the kernel's rows.
        unsafe {
            while tap_row + 3 <= self.rows.kernel {
                self.add_rows::<S, V, EDGE, 3>(simd, tile, tap_row, &mut sums);
                tap_row += 3;
            }
            match self.rows.kernel - tap_row {
                2 => self.add_rows::<S, V, EDGE, 2>(simd, tile, tap_row, &mut sums),
                1 => self.add_rows::<S, V, EDGE, 1>(simd, tile, tap_row, &mut sums),
                _ => {}
            }
            let clamp = self.activation.clamp(simd);
            for row in 0..ROWS {
                if EDGE && row >= tile.rows {
                    break;
                }
                let target = tile.output.add((tile.row + row) * self.pitches[1] + tile.col);
                for v in 0..V {
                    let (value, target) = (clamp.apply(sums[row][v]), target.add(v * S::LANES));
                    if EDGE && v == V - 1 {
                        value.store_first(target, tile.cols - v * S::LANES);
                    } else {
                        value.store(target);
                    }
                }
            }
        }
    }

    /// Adds the products of `K` rows of the kernel.
    #[inline(always)]
    unsafe fn add_rows<S: Simd, const V: usize, const EDGE: bool, const K: usize>(
        &self,
        simd: S,
        tile: Tile,
        tap_row: usize,
        sums: &mut [[S::Vector; V]; ROWS],
    ) {
        let pitch = self.pitches[0];
        // A position in the padding before the plane wraps around to a large number.
        let top = (tile.row + tap_row).wrapping_sub(self.rows.padding[0]);
        let left = tile.col.wrapping_sub(self.cols.padding[0]);
        let corner = tile.input.wrapping_add(top.wrapping_mul(pitch).wrapping_add(left));
        for tap in 0..self.cols.kernel {
            let mut weights = [simd.zero(); K];
            for k in 0..K {
                let index = (tap_row + k) * self.cols.kernel + tap;
                // SAFETY: `run` checked the length of the taps.
                weights[k] = simd.splat(unsafe { *self.taps.get_unchecked(index) });
            }
            let first = (left as isize) + tap as isize;
            let inside = -first..self.cols.input as isize - first;
            for i in 0..ROWS + K - 1 {
                if EDGE && top.wrapping_add(i) >= self.rows.input {
                    continue;
                }
                let line = corner.wrapping_add(pitch.wrapping_mul(i).wrapping_add(tap));
                for v in 0..V {
                    // SAFETY: the row is in the plane, and so are the lanes that are loaded.
                    let value = unsafe {
                        if EDGE && (v == 0 || v == V - 1) {
                            load_inside(simd, line, (v * S::LANES) as isize, inside.clone())
                        } else {
                            simd.load(line.wrapping_add(v * S::LANES))
                        }
                    };
                    for k in 0..K {
                        if i >= k && i - k < ROWS {
                            sums[i - k][v] = value.mul_add(weights[k], sums[i - k][v]);
                        }
                    }
                }
            }
        }
    }
}

/// Loads the vector at `line[at..]`, with zeros for the elements whose index is not `inside`.
///
/// # Safety
/// The elements that are `inside` must be readable.
#[inline(always)]
pub(super) unsafe fn load_inside<S: Simd>(
    simd: S,
    line: *const f32,
    at: isize,
    inside: Range<isize>,
) -> S::Vector {
    let lane = |index: isize| (index - at).clamp(0, S::LANES as isize) as usize;
    let (source, lanes) = (line.wrapping_offset(at), lane(inside.start)..lane(inside.end));
    // SAFETY: the caller vouches for these lanes.
    unsafe {
        // Without masked loads, a test for a whole vector pays for itself.
        if S::LANES < 8 && lanes == (0..S::LANES) {
            simd.load(source)
        } else {
            simd.load_lanes(source, lanes)
        }
    }
}
