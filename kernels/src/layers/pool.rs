//! Max and average pooling, with PyTorch's rules: a maximum ignores padding, takes the first of
//! equal values and keeps a NaN; an average counts padding as zeros.

use super::runs::{self, Run};
use crate::geometry::{Axis, ConvShape};
use crate::simd::{Simd, Vector};
use crate::{Backend, Error, Result, size};

/// How a window becomes one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolKind {
    /// Its largest value.
    Max,
    /// Its mean.
    Average,
}

/// A checked pooling layer on shards.
#[derive(Clone, Copy, Debug)]
pub struct Pooling {
    backend: Backend,
    kind: PoolKind,
    shape: ConvShape,
}

/// Tap numbers are kept as floats, which count exactly up to here.
const MAX_WINDOW: usize = 1 << 24;

/// One window: `taps` rows and columns of the input, from `source` on, `steps` apart.
#[derive(Clone, Copy)]
struct Window {
    target: usize,
    source: usize,
    taps: [usize; 2],
    steps: [usize; 2],
}

impl Window {
    /// Calls `visit(number, offset)` for each tap, with its number in every lane.
    #[inline(always)]
    fn for_each_tap<S: Simd>(self, simd: S, mut visit: impl FnMut(S::Vector, usize)) {
        let mut number = simd.zero();
        for y in 0..self.taps[0] {
            for x in 0..self.taps[1] {
                visit(number, self.source + y * self.steps[0] + x * self.steps[1]);
                number = number + simd.splat(1.0);
            }
        }
    }

    /// The largest value, and the number of its tap.
    #[inline(always)]
    unsafe fn largest<S: Simd>(self, simd: S, input: *const f32) -> (S::Vector, S::Vector) {
        let (mut best, mut choice) = (simd.splat(f32::NEG_INFINITY), simd.zero());
        self.for_each_tap(
            simd,
            #[inline(always)]
            |number, at| {
                // SAFETY: the caller vouches for the window.
                let x = unsafe { simd.load(input.add(at)) };
                let wins = S::Vector::either(best.lt(x), x.is_nan());
                (best, choice) =
                    (Vector::select(wins, x, best), Vector::select(wins, number, choice));
            },
        );
        (best, choice)
    }

    #[inline(always)]
    unsafe fn sum<S: Simd>(self, simd: S, input: *const f32) -> S::Vector {
        let mut sum = simd.zero();
        self.for_each_tap(
            simd,
            #[inline(always)]
            // SAFETY: the caller vouches for the window.
            |_, at| sum = sum + unsafe { simd.load(input.add(at)) },
        );
        sum
    }

    /// Gives `dy` to the chosen tap and 0 to the others, or with no choice to every tap.
    #[inline(always)]
    unsafe fn spread<S: Simd>(
        self,
        simd: S,
        dy: S::Vector,
        choice: Option<S::Vector>,
        accumulate: bool,
        gradient: *mut f32,
    ) {
        self.for_each_tap(
            simd,
            #[inline(always)]
            |number, at| {
                let dx = match choice {
                    Some(choice) => Vector::select(choice.eq(number), dy, simd.zero()),
                    None => dy,
                };
                // SAFETY: the caller vouches for the window.
                unsafe {
                    let at = gradient.add(at);
                    if accumulate { dx + simd.load(at) } else { dx }.store(at);
                }
            },
        );
    }
}

impl Pooling {
    /// Plans pooling over each of `channels` planes. Every window must hold some input.
    pub fn new(
        backend: Backend,
        kind: PoolKind,
        channels: usize,
        rows: Axis,
        cols: Axis,
    ) -> Result<Self> {
        let (batch, groups) = (backend.target().lanes, channels.max(1));
        let shape =
            ConvShape { batch, in_channels: channels, out_channels: channels, groups, rows, cols };
        shape.check()?;
        let value = size::product(&[rows.kernel, cols.kernel])?;
        if value > MAX_WINDOW {
            return Err(Error::TooLarge {
                what: "the pooling window's size",
                value,
                limit: MAX_WINDOW,
            });
        }
        if runs::forward(&rows).chain(runs::forward(&cols)).any(|run| run.taps == 0) {
            return Err(Error::NotApplicable {
                what: "pooling",
                reason: "a window holds only padding",
            });
        }
        Ok(Self { backend, kind, shape })
    }

    /// The arguments of [`new`](Self::new) after the backend.
    pub fn arguments(&self) -> (PoolKind, usize, Axis, Axis) {
        (self.kind, self.shape.in_channels, self.shape.rows, self.shape.cols)
    }

    /// Values in the input shard.
    pub fn input_len(&self) -> usize {
        self.shape.input_len()
    }

    /// Values in the output shard.
    pub fn output_len(&self) -> usize {
        self.shape.output_len()
    }

    /// Values in the record of which tap won each window; an average needs none.
    pub fn choices_len(&self) -> usize {
        if self.kind == PoolKind::Max { self.output_len() } else { 0 }
    }

    /// Pools `input`, and records in `choices` what [`backward`](Self::backward) needs.
    pub fn forward(&self, input: &[f32], output: &mut [f32], choices: &mut [f32]) -> Result<()> {
        let input = size::take("the input", input, self.input_len())?.as_ptr();
        let output = size::take_mut("the output", output, self.output_len())?.as_mut_ptr();
        let choices = size::take_mut("the choices", choices, self.choices_len())?.as_mut_ptr();
        // SAFETY: windows lie inside the shards, whose sizes were just checked.
        dispatch!(self.backend, simd => unsafe {
            match self.kind {
                PoolKind::Max => self.for_each_window(#[inline(always)] |window| {
                    let (best, choice) = window.largest(simd, input);
                    best.store(output.add(window.target));
                    choice.store(choices.add(window.target));
                }),
                PoolKind::Average => self.for_each_window(#[inline(always)] |window| {
                    let mean = window.sum(simd, input) * simd.splat(self.share());
                    mean.store(output.add(window.target));
                }),
            }
        })
    }

    /// Computes the gradient at the input from the gradient at the output.
    pub fn backward(
        &self,
        output_gradient: &[f32],
        choices: &[f32],
        gradient: &mut [f32],
    ) -> Result<()> {
        let upstream =
            size::take("the output gradient", output_gradient, self.output_len())?.as_ptr();
        let choices = size::take("the choices", choices, self.choices_len())?.as_ptr();
        let gradient = size::take_mut("the input gradient", gradient, self.input_len())?;
        let tiles = |axis: Axis| {
            axis.stride == axis.kernel
                && axis.dilation == 1
                && axis.padding == [0, 0]
                && axis.input.is_multiple_of(axis.kernel)
        };
        // Windows that tile the input write each position once, and need no cleared sums.
        let accumulate = !(tiles(self.shape.rows) && tiles(self.shape.cols));
        if accumulate {
            self.backend.require()?;
            gradient.fill(0.0);
        }
        let (gradient, is_max) = (gradient.as_mut_ptr(), self.kind == PoolKind::Max);
        let share = if is_max { 1.0 } else { self.share() };
        // SAFETY: windows lie inside the shards, whose sizes were just checked.
        dispatch!(self.backend, simd => self.for_each_window(#[inline(always)] |window| unsafe {
            let dy = simd.load(upstream.add(window.target)) * simd.splat(share);
            let choice = if is_max { Some(simd.load(choices.add(window.target))) } else { None };
            window.spread(simd, dy, choice, accumulate, gradient);
        }))
    }

    #[inline(always)]
    fn share(&self) -> f32 {
        1.0 / (self.shape.rows.kernel * self.shape.cols.kernel) as f32
    }

    #[inline(always)]
    fn for_each_window(&self, mut visit: impl FnMut(Window)) {
        for rows in runs::forward(&self.shape.rows) {
            for cols in runs::forward(&self.shape.cols) {
                // The usual window gets a copy of the loops with its taps unrolled.
                match [rows.taps, cols.taps] {
                    [2, 2] => self.for_each_window_of(rows, cols, [2, 2], &mut visit),
                    taps => self.for_each_window_of(rows, cols, taps, &mut visit),
                }
            }
        }
    }

    #[inline(always)]
    fn for_each_window_of(
        &self,
        rows: Run,
        cols: Run,
        taps: [usize; 2],
        visit: &mut impl FnMut(Window),
    ) {
        let ConvShape { batch: lanes, in_channels, .. } = self.shape;
        let (height, width) = (self.shape.rows.input, self.shape.cols.input);
        let (out_height, out_width) = (self.shape.rows.output(), self.shape.cols.output());
        let steps = [rows.reach as usize * width * lanes, cols.reach as usize * lanes];
        for channel in 0..in_channels {
            for y in 0..rows.positions {
                let source_row = (channel * height + rows.source.at(y) as usize) * width;
                let target_row = (channel * out_height + rows.target.at(y) as usize) * out_width;
                for x in 0..cols.positions {
                    let source = (source_row + cols.source.at(x) as usize) * lanes;
                    let target = (target_row + cols.target.at(x) as usize) * lanes;
                    visit(Window { target, source, taps, steps });
                }
            }
        }
    }
}
