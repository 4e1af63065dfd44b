//! What the kernels with pixels in the lanes share: a group's output channels are cut into
//! *strips*, and a tile is one strip by a few vectors of pixels.

use crate::conv::job::Problem;
use crate::conv::weights::Weights;
use crate::gemm::micro::Sums;
use crate::simd::Simd;
use core::ops::Range;

/// Nearly equal strips. Each is packed as `[element of the patch][channel]`.
#[derive(Clone, Copy, Debug)]
pub(in crate::conv) struct Strips {
    pub count: usize,
    /// Strips are multiples of this many channels, so the last may end in zeros.
    unit: usize,
    least: usize,
    /// How many strips, at the start, have one unit more.
    wider: usize,
}

impl Strips {
    /// Strips of at most `most` units.
    pub fn new(channels: usize, unit: usize, most: usize) -> Self {
        let units = channels.div_ceil(unit);
        let count = units.div_ceil(most);
        Self { count, unit, least: units / count, wider: units % count }
    }

    /// The first channel of a strip, or past the last strip the padded number of channels.
    #[inline(always)]
    pub fn start(&self, strip: usize) -> usize {
        (strip * self.least + strip.min(self.wider)) * self.unit
    }

    #[inline(always)]
    pub fn get(&self, strip: usize) -> Range<usize> {
        self.start(strip)..self.start(strip + 1)
    }

    pub fn pack(&self, problem: &Problem, weights: Weights<'_>, packed: &mut [f32]) {
        let shape = &problem.shape;
        for group in 0..shape.groups {
            for channels in (0..self.count).map(|strip| self.get(strip)) {
                let first = (group * self.start(self.count) + channels.start) * shape.patch_len();
                let outputs = channels.start..channels.end.min(shape.group_outputs());
                weights.interleave(shape, group, outputs, channels.len(), &mut packed[first..]);
            }
        }
    }
}

/// The sums of a tile before its first product: the bias of the channels from `first` on.
#[inline(always)]
pub(super) fn biased<S: Simd, const C: usize, const V: usize>(
    simd: S,
    bias: Option<&[f32]>,
    first: usize,
) -> Sums<S, C, V> {
    let mut sums = [[simd.zero(); V]; C];
    if let Some(bias) = bias {
        for channel in 0..C {
            sums[channel] = [simd.splat(bias.get(first + channel).copied().unwrap_or(0.0)); V];
        }
    }
    sums
}
