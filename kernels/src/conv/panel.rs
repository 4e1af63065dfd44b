//! The kernel with output channels in the lanes, shared by the direct and Winograd algorithms.
//!
//! ```text
//! target(pixel)[channel] = bias[channel] + sum of source(pixel)[offsets[step]] * weights[step][channel]
//! ```
//!
//! Inputs are broadcast one at a time from wherever they lie. Weights come in *panels* of up to
//! four vectors of channels, which are read from start to end for each strip of pixels.

use super::blocks::even_piece;
use super::job::{clamp_tile, count};
use crate::gemm::micro::{Sums, accumulate};
use crate::simd::{Simd, Vector};
use crate::{Activation, Target};
use core::ops::Range;

/// Pixels in a strip: with at most a sixteenth of the registers across, and with more.
const NARROW_STRIP: usize = 8;
const STRIP: usize = 6;

/// How the output channels of a group are cut into panels.
#[derive(Clone, Copy, Debug)]
pub(super) struct Panels {
    channels: usize,
    /// The channels of a full panel: whole vectors.
    pub width: usize,
    /// All the channels, rounded up to whole vectors.
    pub padded: usize,
}

impl Panels {
    /// Panels of at most `vectors` vectors.
    pub fn new(channels: usize, lanes: usize, vectors: usize) -> Self {
        let width = even_piece(channels, vectors * lanes, lanes);
        Self { channels, width, padded: channels.next_multiple_of(lanes) }
    }

    pub fn count(&self) -> usize {
        self.channels.div_ceil(self.width)
    }

    /// The channels of a panel, and its width.
    pub fn get(&self, index: usize) -> (Range<usize>, usize) {
        let first = index * self.width;
        (first..self.channels.min(first + self.width), self.width.min(self.padded - first))
    }

    /// The cycles for all panels to multiply `pixels` by `depth` inputs.
    pub fn cycles(&self, target: Target, pixels: usize, depth: usize) -> f32 {
        let (rows, per_step) = match self.width / target.lanes {
            1 => (pixels.next_multiple_of(NARROW_STRIP), 0.68),
            2 => (pixels.max(4), 0.58),
            _ => (pixels.max(4), 0.53),
        };
        let vectors = count([rows, self.padded / target.lanes]);
        vectors * (per_step * depth as f32 + 2.0) + 10.0 * count([rows, self.count()])
    }
}

/// Memory to bring into the level 2 cache during a product. It need not be valid.
#[derive(Clone, Copy)]
pub(super) struct Ahead {
    pub start: *const f32,
    pub len: usize,
}

impl Ahead {
    /// The next weights, which large layers stream from further away.
    pub fn after(weights: &[f32]) -> Self {
        Self { start: weights.as_ptr_range().end, len: weights.len() }
    }
}

/// One panel of weights, and what to do with its sums.
#[derive(Clone, Copy)]
pub(super) struct Panel<'a> {
    pub offsets: &'a [u32],
    /// For each offset, `channels` weights rounded up to whole vectors.
    pub weights: &'a [f32],
    pub channels: usize,
    /// Empty, or one value for each channel.
    pub bias: &'a [f32],
    /// Only its clamp is applied.
    pub activation: Activation,
    /// The distance between a target's vectors.
    pub vector_stride: usize,
    pub ahead: Ahead,
}

/// The pixels of one register tile, and the weights to fetch meanwhile.
struct Strip {
    pixels: [(*const f32, *mut f32); NARROW_STRIP],
    ahead: *const f32,
    /// Bytes from one prefetch to the next.
    pace: usize,
}

impl Panel<'_> {
    /// Computes `count` pixels, each a source and a target.
    ///
    /// # Safety
    /// Each source must be readable at every offset. Each target must be writable for the panel's
    /// channels, and used by nothing else.
    #[inline(always)]
    pub unsafe fn multiply<S: Simd>(
        &self,
        simd: S,
        count: usize,
        mut pixels: impl Iterator<Item = (*const f32, *mut f32)>,
    ) {
        let vectors = self.channels.div_ceil(S::LANES);
        assert_eq!(self.weights.len(), self.offsets.len() * vectors * S::LANES);
        let strips =
            count.div_ceil(if vectors <= S::REGISTERS / 16 { NARROW_STRIP } else { STRIP });
        let (prefetches, bytes) = ((vectors / 2).max(1), self.ahead.len * size_of::<f32>());
        let mut strip = Strip {
            pixels: [(core::ptr::null(), core::ptr::null_mut()); NARROW_STRIP],
            ahead: self.ahead.start,
            pace: bytes.div_ceil(strips * prefetches * self.offsets.len()).min(64),
        };
        let (least, taller) = (count / strips, count % strips);
        for index in 0..strips {
            let rows = least + usize::from(index < taller);
            // Spare rows of a tile repeat the last pixel.
            let mut pixel = strip.pixels[0];
            for row in 0..NARROW_STRIP {
                if row < rows {
                    pixel = pixels.next().expect("there are `count` pixels");
                }
                strip.pixels[row] = pixel;
            }
            // SAFETY: the caller vouches for the pixels.
            unsafe { self.strip(simd, &strip, rows, vectors) };
            strip.ahead =
                strip.ahead.wrapping_byte_add(strip.pace * prefetches * self.offsets.len());
        }
    }

    #[inline(never)]
    unsafe fn strip<S: Simd>(&self, simd: S, strip: &Strip, rows: usize, vectors: usize) {
        macro_rules! tile {
            ($rows:expr, $vectors:literal) => {
                simd.enter(
                    #[inline(always)]
                    // SAFETY: the tile has the panel's vectors, and the strip fills its rows.
                    move || unsafe { self.tile::<S, { $rows }, $vectors>(simd, strip) },
                )
            };
            ($vectors:literal) => {
                match rows {
                    6 => tile!(6, $vectors),
                    5 => tile!(5, $vectors),
                    _ => tile!(4, $vectors),
                }
            };
        }
        match vectors {
            1 => tile!(NARROW_STRIP, 1),
            2 if const { S::REGISTERS >= 32 } && rows > STRIP => {
                if rows == 7 {
                    tile!(7, 2)
                } else {
                    tile!(NARROW_STRIP, 2)
                }
            }
            2 => tile!(2),
            3 if const { S::REGISTERS >= 32 } => tile!(3),
            4 if const { S::REGISTERS >= 32 } => tile!(4),
            _ => unreachable!(),
        }
    }

    #[inline(always)]
    unsafe fn tile<S: Simd, const R: usize, const V: usize>(&self, simd: S, strip: &Strip) {
        let mut sums: Sums<S, R, V> = [[simd.zero(); V]; R];
        if !self.bias.is_empty() {
            for v in 0..V {
                let bias = simd.read(&self.bias[v * S::LANES..]);
                (0..R).for_each(|row| sums[row][v] = bias);
            }
        }
        let (offsets, weights, mut ahead) = (self.offsets, self.weights.as_ptr(), strip.ahead);
        // SAFETY: `multiply` checked the weights, and its caller vouches for the pixels.
        unsafe {
            accumulate(
                simd,
                &mut sums,
                offsets.len(),
                #[inline(always)]
                |step, row| *strip.pixels[row].0.add(*offsets.get_unchecked(step) as usize),
                #[inline(always)]
                |step, v| {
                    if v % 2 == 1 {
                        simd.prefetch_far(ahead);
                        ahead = ahead.wrapping_byte_add(strip.pace);
                    }
                    simd.load(weights.add((step * V + v) * S::LANES))
                },
            );
            clamp_tile(simd, self.activation, &mut sums);
            let last = self.channels - (V - 1) * S::LANES;
            for row in 0..R {
                for v in 0..V {
                    match strip.pixels[row].1.add(v * self.vector_stride) {
                        target if v == V - 1 && last < S::LANES => {
                            sums[row][v].store_first(target, last)
                        }
                        target => sums[row][v].store(target),
                    }
                }
            }
        }
    }
}
