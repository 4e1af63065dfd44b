//! Where the kernel finds things: the staged input, a window's words, and the packed weights.
//!
//! ```text
//! packed:  | header | panel | panel | ...          a panel is 4, 2 or 1 vectors of channels
//! panel:   | bias, mantissa, half, shift | weights of word 0 | of word 1 | ...
//! ```

use crate::geometry::{Axis, ConvShape};
use crate::simd::integer::Set;
use crate::workers::{LINE, Scratch};
use crate::{Result, size};

/// Lines of a panel before its weights.
pub(super) const CONSTANTS: usize = 4;
/// The most bytes in a staged band, unless a single row of windows takes more.
const BAND_BYTES: usize = 96 << 10;
/// Multiply-adds that make it worth waking another thread.
const THREAD_WORK: u64 = 12 << 20;

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub set: Set,
    /// The convolution, with the pixels of a pointwise one as the rows of one image.
    pub shape: ConvShape,
    /// Whether each lane reads a channel of its own. Otherwise all read the same word.
    pub depthwise: bool,
    /// Neighbouring pixels that count as one with more channels, to fill the lanes.
    pub fold: usize,
    /// Groups, and the channels in each, after folding. A depthwise layer is one group.
    pub groups: usize,
    pub channels: usize,
    /// A window is `runs[0]` by `runs[1]` runs of consecutive elements, each of `words` words.
    pub runs: [usize; 2],
    pub words: usize,
    /// Whether neighbouring windows are three whole-word pixels wide, and one pixel apart.
    pub slides: bool,
    /// Rows and folded columns of the output.
    pub outputs: [usize; 2],
    pub band_rows: usize,
    pub bands_in_image: usize,
}

impl Layout {
    /// The shape has passed its check, and neither its input nor its output is empty.
    pub fn new(set: Set, mut shape: ConvShape) -> Result<Self> {
        let is_plain = |axis: Axis| axis.kernel == 1 && axis.stride == 1 && axis.padding == [0, 0];
        let keeps_rows_to_fold = shape.out_channels < set.lanes() && shape.cols.input > 1;
        if is_plain(shape.rows) && is_plain(shape.cols) && !keeps_rows_to_fold {
            let pixels = shape.batch * shape.rows.input * shape.cols.input;
            (shape.batch, shape.rows, shape.cols) = (1, Axis::new(pixels, 1), Axis::UNIT);
        }
        let ConvShape { rows, cols, groups, in_channels, out_channels, .. } = shape;
        let depthwise = groups > 1 && groups == in_channels && groups == out_channels;
        let whole_rows = groups == 1 && cols.dilation == 1;
        let may_fold =
            if depthwise { cols.stride == 1 } else { whole_rows && cols.stride <= cols.kernel };
        let most_fold = if may_fold { set.lanes() / out_channels } else { 1 };
        let fold = (2..=most_fold).rev().find(|fold| cols.output() % fold == 0).unwrap_or(1);
        let (runs, run) = match whole_rows {
            true => (1, size::product(&[cols.kernel + (fold - 1) * cols.stride, in_channels])?),
            false => (cols.kernel, shape.group_inputs()),
        };
        let groups = if depthwise { 1 } else { groups };
        let mut layout = Self {
            set,
            shape,
            depthwise,
            fold,
            groups,
            channels: fold * out_channels / groups,
            runs: [rows.kernel, runs],
            words: run.div_ceil(set.depth()),
            slides: whole_rows
                && [cols.kernel, cols.stride, fold] == [3, 1, 1]
                && in_channels % set.depth() == 0,
            outputs: [rows.output(), cols.output() / fold],
            band_rows: 1,
            bands_in_image: 1,
        };
        let fitting = BAND_BYTES / 4 * set.depth() / layout.pitch();
        let most = fitting.saturating_sub(rows.span()) / rows.stride + 1;
        let wanted = (shape.multiply_adds() / THREAD_WORK).clamp(1, 8) as usize;
        let bands = rows.output().div_ceil(most).max(wanted.div_ceil(shape.batch));
        layout.band_rows = rows.output().div_ceil(bands);
        layout.bands_in_image = rows.output().div_ceil(layout.band_rows);
        Ok(layout)
    }

    /// Elements in a staged row.
    #[inline(always)]
    pub fn pitch(&self) -> usize {
        self.shape.cols.padded() * self.shape.in_channels
    }

    /// Staged rows under this many rows of output.
    #[inline(always)]
    pub fn staged_rows(&self, rows: usize) -> usize {
        (rows - 1) * self.shape.rows.stride + self.shape.rows.span()
    }

    pub fn bands(&self) -> usize {
        self.shape.batch * self.bands_in_image
    }

    pub fn scratch(&self, work: u64) -> Result<Scratch> {
        let band = (self.staged_rows(self.band_rows) * self.pitch()).div_ceil(self.set.depth());
        let threads = usize::try_from(work / THREAD_WORK).unwrap_or(usize::MAX);
        // The last word or vector of a window may reach past the band, to meet weights of 0.
        Scratch::new(0, band + LINE, threads.min(self.bands()))
    }

    pub fn packed_len(&self) -> Result<usize> {
        let lines = size::product(&[self.runs[0], self.runs[1], self.words])? + CONSTANTS;
        let channels = self.channels.next_multiple_of(self.set.lanes());
        size::sum(&[LINE, size::product(&[self.groups, channels, lines])?])
    }

    /// The panels, in the order that they are packed. `set` is the layout's own, perhaps as a constant.
    #[inline(always)]
    pub fn panels_of(&self, set: Set) -> impl Iterator<Item = Panel> {
        let (lanes, lines) = (set.lanes(), CONSTANTS + self.runs[0] * self.runs[1] * self.words);
        let mut next = Panel { group: 0, first: 0, vectors: 0, start: LINE };
        core::iter::from_fn(move || {
            let left = (self.channels - next.first).div_ceil(lanes);
            let panel = Panel { vectors: (1 << left.ilog2()).min(set.widest()), ..next };
            next.start += panel.vectors * lanes * lines;
            next.first += panel.vectors * lanes;
            if next.first >= self.channels {
                (next.group, next.first) = (next.group + 1, 0);
            }
            (panel.group < self.groups).then_some(panel)
        })
    }
}

/// Some vectors of one group's channels, from `first` on, whose packed data begins at `start`.
#[derive(Clone, Copy)]
pub(super) struct Panel {
    pub group: usize,
    pub first: usize,
    pub vectors: usize,
    pub start: usize,
}
