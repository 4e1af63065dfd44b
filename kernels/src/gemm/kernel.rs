//! One tile of a product: the micro-kernel, and the ending that is fused to it.

use super::matrix::Grid;
use super::micro::{Sums, accumulate};
use super::product::{Product, pieces};
use crate::Activation;
use crate::simd::{Simd, Vector};
use crate::workers::LINE;

/// The most steps of [`Mode::Unrolled`].
pub(super) const UNROLLED: usize = 16;

/// How a tile goes through its sum. It must be a constant where the kernel is inlined.
#[derive(Clone, Copy)]
pub(super) enum Mode {
    Plain,
    /// Fetches its part of C, and the strip of A below its own, on the way.
    Prefetch,
    /// Copies B to this panel on the way.
    Pack(Grid),
    /// Has no loop, and takes 1 to [`UNROLLED`] steps.
    Unrolled,
}

/// Hides how `address` came about. Knowing that the rows are one stride apart, the compiler would
/// work their addresses out again at every step, on the ports that the multiplications need.
#[inline(always)]
fn opaque(address: *mut f32) -> *mut f32 {
    #[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri)))]
    // SAFETY: the block holds no instruction, so it gives back the pointer that it got.
    let address = unsafe {
        let same: *mut f32;
        core::arch::asm!("/* {} */", inout(reg) address => same, options(pure, readonly, nostack, preserves_flags));
        same
    };
    address
}

/// Loads `count` lanes. Without masked loads, a test for a whole vector pays for itself.
#[inline(always)]
pub(super) unsafe fn load_some<S: Simd>(simd: S, source: *const f32, count: usize) -> S::Vector {
    // SAFETY: the caller vouches for `count` lanes.
    unsafe {
        if S::LANES < 8 && count == S::LANES {
            simd.load(source)
        } else {
            simd.load_first(source, count)
        }
    }
}

/// Computes `R` rows and `cols` columns of C, whose rows must be contiguous. The columns fill `V`
/// vectors, the last one in part only if `MASKED`.
#[inline(always)]
pub(super) unsafe fn run<S: Simd, const R: usize, const V: usize, const MASKED: bool>(
    simd: S,
    product: &Product,
    [first_row, first_col]: [usize; 2],
    cols: usize,
    mode: Mode,
) {
    let (a, b) = (product.a.panel(first_row), product.b.panel(first_col));
    let c = product.c.at(first_row, 0).wrapping_add(first_col);
    let c = Grid::new(c, product.c.row_stride, 1);
    let last = cols - (V - 1) * S::LANES;
    let mut sums: Sums<S, R, V> = [[simd.zero(); V]; R];
    let mut lines = [a; R];
    for row in 1..R {
        lines[row].start = opaque(lines[row - 1].at(1, 0));
    }
    macro_rules! load {
        ($row:expr, $v:expr) => {
            match $row.wrapping_add($v * S::LANES) {
                source if MASKED && $v == V - 1 => load_some(simd, source, last),
                source => simd.load(source),
            }
        };
    }
    macro_rules! each {
        (|$row:ident, $v:ident| $body:expr) => {
            for $row in 0..R {
                for $v in 0..V {
                    $body;
                }
            }
        };
    }
    // SAFETY: every access is to one of the tile's `R` rows and `cols` columns, or to the packed
    // panel, whose rows are whole vectors.
    unsafe {
        macro_rules! steps {
            ($first:expr, $count:expr) => {
                accumulate(
                    simd,
                    &mut sums,
                    $count,
                    #[inline(always)]
                    |step, row| *lines[row].at(0, $first + step),
                    #[inline(always)]
                    |step, v| {
                        let vector = load!(b.at(0, $first + step), v);
                        if let Mode::Pack(copy) = mode {
                            vector.store(copy.at(0, $first + step).add(v * S::LANES));
                        }
                        vector
                    },
                )
            };
        }
        match mode {
            Mode::Plain | Mode::Pack(_) => steps!(0, product.depth),
            Mode::Prefetch => {
                let below = product.a.panel(first_row + R);
                // A packed panel's values for `LINE` steps fill `R` lines too.
                let apart = if product.a.packed { LINE as isize } else { below.row_stride };
                let ahead = Grid { row_stride: apart, ..below };
                for steps in pieces(product.depth, LINE) {
                    for row in 0..R {
                        simd.prefetch(ahead.at(row, steps.start));
                    }
                    if steps.start < R * LINE {
                        for line in 0..(V * S::LANES).div_ceil(LINE) {
                            simd.prefetch(c.at(steps.start / LINE, line * LINE));
                        }
                    }
                    steps!(steps.start, steps.len());
                }
            }
            Mode::Unrolled => 'sum: {
                macro_rules! unrolled {
                    ($($step:literal)+) => {$(
                        steps!($step, 1);
                        if product.depth == $step + 1 {
                            break 'sum;
                        }
                    )+};
                }
                unrolled!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
            }
        }
        if product.alpha != 1.0 {
            let alpha = simd.splat(product.alpha);
            each!(|row, v| sums[row][v] = sums[row][v] * alpha);
        }
        if product.beta != 0.0 {
            let beta = simd.splat(product.beta);
            each!(|row, v| sums[row][v] = beta.mul_add(load!(c.at(row, 0), v), sums[row][v]));
        }
        if let Some(bias) = product.bias {
            if bias.col_stride == 0 {
                let bias = bias.start.add(first_row);
                each!(|row, v| sums[row][v] = sums[row][v] + simd.splat(*bias.add(row)));
            } else {
                each!(|row, v| sums[row][v] = sums[row][v] + load!(bias.start.add(first_col), v));
            }
        }
        if matches!(product.activation, Activation::Relu | Activation::Relu6) {
            let clamp = product.activation.clamp(simd);
            each!(|row, v| sums[row][v] = clamp.apply(sums[row][v]));
        }
        if MASKED && last < S::LANES {
            each!(|row, v| match c.at(row, v * S::LANES) {
                target if v == V - 1 => sums[row][v].store_first(target, last),
                target => sums[row][v].store(target),
            });
        } else {
            each!(|row, v| sums[row][v].store(c.at(row, v * S::LANES)));
        }
    }
}
