//! The micro-kernel: scalar weights times vectors of samples, for a tile of channels and pixels.
//!
//! ```text
//! target[channel][pixel] = bias[channel] + sum over i, j, k of
//!                          weights[channel][i][j][k] * source[pixel][i][j][k]
//! ```
//!
//! Each index has its own step in each operand, which is all that separates the forward pass, the
//! input gradient and Winograd's products. A tile that overhangs the edge repeats the last channel
//! or pixel, so there is no edge code.

use crate::Activation;
use crate::simd::{Simd, Vector};

/// One index of a product: how far it runs, and its step in each of the two operands it indexes.
#[derive(Clone, Copy)]
pub(super) struct Index {
    pub count: usize,
    pub steps: [isize; 2],
}

impl Index {
    pub const ONCE: Self = Self { count: 1, steps: [0, 0] };

    #[inline(always)]
    fn advance(self, offsets: [isize; 2]) -> [isize; 2] {
        [offsets[0].wrapping_add(self.steps[0]), offsets[1].wrapping_add(self.steps[1])]
    }
}

#[derive(Clone, Copy)]
pub(super) struct Product {
    pub weights: *const f32,
    pub source: *const f32,
    pub target: *mut f32,
    pub bias: Option<*const f32>,
    /// Only its clamp is applied.
    pub activation: Activation,
    /// Steps in the weights and the target.
    pub channels: Index,
    /// Rows and columns, with steps in the source and the target.
    pub pixels: [Index; 2],
    /// The sum, outermost first, with steps in the weights and the source.
    pub terms: [Index; 3],
}

impl Product {
    /// # Safety
    /// Every element that the indices reach must be in bounds, and the target must overlap nothing.
    #[inline(always)]
    pub unsafe fn run<S: Simd>(&self, simd: S) {
        let shape = [self.channels.count, self.pixels[0].count * self.pixels[1].count];
        // SAFETY: the caller vouches for the product.
        unsafe {
            if const { S::REGISTERS >= 32 } {
                with_best_tile!(
                    tiles(simd, self),
                    shape,
                    (6, 4),
                    (8, 3),
                    (4, 6),
                    (6, 3),
                    (8, 2),
                    (9, 1),
                    (6, 1),
                    (1, 8)
                );
            } else {
                with_best_tile!(
                    tiles(simd, self),
                    shape,
                    (4, 3),
                    (6, 2),
                    (2, 4),
                    (9, 1),
                    (6, 1),
                    (1, 8)
                );
            }
        }
    }
}

#[inline(always)]
unsafe fn tiles<S: Simd, const CHANNELS: usize, const PIXELS: usize>(simd: S, product: &Product) {
    simd.enter(
        #[inline(always)]
        move || {
            let Product { channels, pixels: [rows, cols], .. } = *product;
            let (mut left, mut col) = (rows.count * cols.count, 0);
            let (mut row_start, mut at) = ([0; 2], [0; 2]);
            while left > 0 {
                let (mut sources, mut targets) =
                    ([product.source; PIXELS], [product.target; PIXELS]);
                for p in 0..PIXELS {
                    sources[p] = product.source.wrapping_offset(at[0]);
                    targets[p] = product.target.wrapping_offset(at[1]);
                    left = left.saturating_sub(1);
                    if left > 0 {
                        (col, at) = (col + 1, cols.advance(at));
                        if col == cols.count {
                            row_start = rows.advance(row_start);
                            (col, at) = (0, row_start);
                        }
                    }
                }
                for first in (0..channels.count).step_by(CHANNELS) {
                    // SAFETY: these are the product's own pixels and channels.
                    unsafe { tile::<S, CHANNELS, PIXELS>(simd, product, first, sources, targets) };
                }
            }
        },
    );
}

#[inline(always)]
unsafe fn tile<S: Simd, const CHANNELS: usize, const PIXELS: usize>(
    simd: S,
    product: &Product,
    first_channel: usize,
    sources: [*const f32; PIXELS],
    targets: [*mut f32; PIXELS],
) {
    let Product { channels, terms: [outer, middle, inner], .. } = *product;
    let channel = |c: usize| (first_channel + c).min(channels.count - 1) as isize;
    let mut weights = [product.weights; CHANNELS];
    let mut sums = [[simd.zero(); PIXELS]; CHANNELS];
    // SAFETY: the caller vouches for each channel, pixel and term.
    unsafe {
        for c in 0..CHANNELS {
            weights[c] = product.weights.wrapping_offset(channel(c) * channels.steps[0]);
            if let Some(bias) = product.bias {
                sums[c] = [simd.splat(*bias.offset(channel(c))); PIXELS];
            }
        }
        let mut outer_at = [0; 2];
        for _ in 0..outer.count {
            let mut middle_at = outer_at;
            for _ in 0..middle.count {
                let mut at = middle_at;
                for _ in 0..inner.count {
                    let mut x = [simd.zero(); PIXELS];
                    for p in 0..PIXELS {
                        x[p] = simd.load(sources[p].wrapping_offset(at[1]));
                    }
                    for c in 0..CHANNELS {
                        let weight = simd.splat(*weights[c].wrapping_offset(at[0]));
                        for p in 0..PIXELS {
                            sums[c][p] = x[p].mul_add(weight, sums[c][p]);
                        }
                    }
                    at = inner.advance(at);
                }
                middle_at = middle.advance(middle_at);
            }
            outer_at = outer.advance(outer_at);
        }
        macro_rules! store {
            (|$sum:ident| $value:expr) => {
                for c in 0..CHANNELS {
                    for p in 0..PIXELS {
                        let $sum = sums[c][p];
                        $value.store(targets[p].offset(channel(c) * channels.steps[1]));
                    }
                }
            };
        }
        if product.activation == Activation::Identity {
            store!(|sum| sum);
        } else {
            let clamp = product.activation.clamp(simd);
            store!(|sum| clamp.apply(sum));
        }
    }
}
