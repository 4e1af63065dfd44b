//! Removes the stride from one axis, by splitting the input into *runs*.
//!
//! A run is every `stride`-th input from some offset on. In its run, each tap reads neighbouring
//! elements for neighbouring outputs. With stride 2 and 5 taps:
//!
//! ```text
//! run 0   x0 x2 x4 x6 ...    taps 0, 2, 4 at shifts 0, 1, 2
//! run 1   x1 x3 x5 x7 ...    taps 1, 3    at shifts 0, 1
//! ```
//!
//! With one tap a run this is im2col; with three, any kernel becomes a sum of 3-tap ones.

use super::stencil::load_inside;
use super::view::{View, copy, for_each_run};
use crate::geometry::Axis;
use crate::simd::{Simd, Vector};
use core::ops::Range;

/// How the taps of an axis are dealt to runs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Runs {
    axis: Axis,
    /// The distance between the taps of a run.
    pub period: usize,
    /// The shift from one tap of a run to the next.
    pub hop: usize,
    /// The most taps in a run.
    pub reach: usize,
}

/// A piece of a run.
#[derive(Clone)]
pub(super) struct Span {
    pub len: usize,
    /// The elements that are not padding.
    pub inside: Range<usize>,
    /// The input position of the first of them, and the distance to the next.
    pub first: usize,
    pub step: usize,
}

impl Runs {
    /// The fewest runs that have at most `reach` taps each.
    pub fn new(axis: Axis, reach: usize) -> Self {
        let (mut divisor, mut rest) = (axis.stride, axis.dilation);
        while rest > 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        let period = (axis.stride / divisor).min(axis.kernel);
        let reach = reach.min(axis.kernel.div_ceil(period));
        Self { axis, period, hop: axis.dilation / divisor, reach }
    }

    /// The runs that take the least room for `outputs` outputs.
    pub fn smallest(axis: Axis, outputs: usize) -> Self {
        let shared = Self::new(axis, usize::MAX);
        if shared.hop <= outputs { shared } else { Self::new(axis, 1) }
    }

    pub fn count(&self) -> usize {
        let cycle = self.period * self.reach;
        self.axis.kernel / cycle * self.period + (self.axis.kernel % cycle).min(self.period)
    }

    /// The elements of a run beyond the number of outputs that it serves.
    pub fn margin(&self) -> usize {
        (self.reach - 1) * self.hop
    }

    /// The run that a tap reads, and its shift there.
    pub fn place(&self, tap: usize) -> (usize, usize) {
        let (turn, phase) = (tap / self.period, tap % self.period);
        (turn / self.reach * self.period + phase, turn % self.reach * self.hop)
    }

    /// The taps of a run, in order.
    pub fn taps(&self, run: usize) -> impl ExactSizeIterator<Item = usize> + Clone + use<> {
        (self.first_tap(run)..self.axis.kernel).step_by(self.period).take(self.reach)
    }

    fn first_tap(&self, run: usize) -> usize {
        run / self.period * self.period * self.reach + run % self.period
    }

    /// `len` elements of a run, from the one that `output` reads first.
    pub fn span(&self, run: usize, output: usize, len: usize) -> Span {
        let Axis { input, stride, dilation, padding: [before, _], .. } = self.axis;
        let start = output * stride + self.first_tap(run) * dilation;
        let reaching = |edge: usize| edge.saturating_sub(start).div_ceil(stride).min(len);
        let inside = reaching(before)..reaching(before + input);
        let first = (start + inside.start * stride).wrapping_sub(before);
        Span { len, inside, first, step: stride }
    }
}

/// Copies a span of rows by a span of columns of `channels` planes, with zeros for the padding.
///
/// # Safety
/// `image` must be readable for the spans' axes. The box at `target`, whose columns or channels
/// adjoin, must be initialised, writable and used by nothing else.
#[inline(never)]
pub(super) unsafe fn gather<S: Simd>(
    simd: S,
    image: View,
    channels: usize,
    [rows, cols]: [&Span; 2],
    target: View,
) {
    let source = image.from([0, rows.first, cols.first]).every([1, rows.step, cols.step]);
    let inside = [channels, rows.inside.len(), cols.inside.len()];
    // SAFETY: the spans name positions in the image, and the caller vouches for the target.
    unsafe {
        let clear = |rows: Range<usize>, cols: Range<usize>| {
            if !rows.is_empty() && !cols.is_empty() {
                let dims = [channels, rows.len(), cols.len()];
                for_each_run(target.from([0, rows.start, cols.start]), dims, |run| run.fill(0.0));
            }
        };
        if inside.contains(&0) {
            return clear(0..rows.len, 0..cols.len);
        }
        match (source.strides[2], target.strides[2]) {
            (1, 1) => gather_lines::<S, 1>(simd, source, channels, [rows, cols], target),
            (2, 1) => gather_lines::<S, 2>(simd, source, channels, [rows, cols], target),
            (4, 1) => gather_lines::<S, 4>(simd, source, channels, [rows, cols], target),
            _ => {
                clear(0..rows.inside.start, 0..cols.len);
                clear(rows.inside.clone(), 0..cols.inside.start);
                clear(rows.inside.clone(), cols.inside.end..cols.len);
                clear(rows.inside.end..rows.len, 0..cols.len);
                copy(simd, source, target.from([0, rows.inside.start, cols.inside.start]), inside);
            }
        }
    }
}

/// [`gather`] for a source whose columns are `STEP` apart and a target whose columns adjoin.
#[inline(always)]
unsafe fn gather_lines<S: Simd, const STEP: usize>(
    simd: S,
    source: View,
    channels: usize,
    [rows, cols]: [&Span; 2],
    target: View,
) {
    // Vectors in `middle` are whole. The others need masks, so they go down the rows.
    let (first, end) = (cols.inside.start, cols.inside.end);
    let last_whole = (end - usize::from(STEP > 1)) / S::LANES * S::LANES;
    let middle = first.next_multiple_of(S::LANES).min(last_whole)..last_whole;
    let readable = (first * STEP) as isize..((end - 1) * STEP + 1) as isize;
    let source = View { start: source.start.wrapping_sub(first * STEP), ..source };
    simd.enter(
        #[inline(always)]
        // SAFETY: loads stay between the first and the last column inside, and stores in the span.
        move || unsafe {
            for channel in 0..channels {
                for row in rows.inside.clone() {
                    let line = source.at([channel, row - rows.inside.start, 0]);
                    let to = target.at([channel, row, 0]);
                    for col in middle.clone().step_by(S::LANES) {
                        let mut vectors = [simd.zero(); STEP];
                        for i in 0..STEP {
                            vectors[i] = simd.load(line.wrapping_add(col * STEP + i * S::LANES));
                        }
                        thin(vectors).store(to.add(col));
                    }
                }
                let mut col = if middle.start == 0 { middle.end } else { 0 };
                while col < cols.len {
                    let count = S::LANES.min(cols.len - col);
                    for row in rows.inside.clone() {
                        let line = source.at([channel, row - rows.inside.start, 0]);
                        let mut vectors = [simd.zero(); STEP];
                        for i in 0..STEP {
                            let at = (col * STEP + i * S::LANES) as isize;
                            vectors[i] = load_inside(simd, line, at, readable.clone());
                        }
                        thin(vectors).store_first(target.at([channel, row, col]), count);
                    }
                    col += S::LANES;
                    if col == middle.start {
                        col = middle.end;
                    }
                }
                for padding in [0..rows.inside.start, rows.inside.end..rows.len] {
                    for row in padding {
                        for col in (0..cols.len).step_by(S::LANES) {
                            let count = S::LANES.min(cols.len - col);
                            simd.zero().store_first(target.at([channel, row, col]), count);
                        }
                    }
                }
            }
        },
    );
}

/// Every `STEP`-th lane of `STEP` vectors, where `STEP` is a power of two.
#[inline(always)]
fn thin<V: Vector, const STEP: usize>(mut vectors: [V; STEP]) -> V {
    for round in 1..=STEP.ilog2() {
        for i in 0..STEP >> round {
            vectors[i] = vectors[2 * i].unzip(vectors[2 * i + 1]).0;
        }
    }
    vectors[0]
}
