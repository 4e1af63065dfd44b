//! Splits an axis into runs of positions that use the same taps, so that kernels need neither
//! bounds checks nor a padded copy, and spend nothing on padding.
//!
//! ```text
//! 3 taps, padding 1:   | taps 1..3 | taps 0..3, all the inner positions | taps 0..2 |
//! ```
//!
//! The input gradient has the same form: within one phase of the stride it is a correlation of
//! the output gradient with every so-many-th tap, taken backwards.

use crate::geometry::Axis;

/// An arithmetic progression of indices.
#[derive(Clone, Copy, Debug)]
pub(super) struct Steps {
    pub first: isize,
    pub step: isize,
}

impl Steps {
    fn new(first: usize, step: usize) -> Self {
        Self { first: first as isize, step: step as isize }
    }

    #[inline(always)]
    pub fn at(self, index: usize) -> isize {
        self.first + index as isize * self.step
    }

    fn skip(self, count: usize) -> Self {
        Self { first: self.at(count), ..self }
    }
}

/// For `i < positions` and `k < taps`, position `target.at(i)` takes the product of tap
/// `tap.at(k)` and position `source.at(i) + k * reach` of the source.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    pub positions: usize,
    pub taps: usize,
    pub target: Steps,
    pub source: Steps,
    pub tap: Steps,
    pub reach: isize,
}

/// The runs of a window's outputs, each of which is in exactly one.
pub(super) fn forward(axis: &Axis) -> impl Iterator<Item = Run> + Clone + use<> {
    let whole = Run {
        positions: axis.output(),
        taps: axis.kernel,
        target: Steps::new(0, 1),
        source: Steps { first: -(axis.padding[0] as isize), step: axis.stride as isize },
        tap: Steps::new(0, 1),
        // One tap never uses its dilation, which may then be anything.
        reach: if axis.kernel > 1 { axis.dilation as isize } else { 1 },
    };
    whole.clip(axis.input)
}

/// The runs of a window's inputs, each of which is in exactly one; the source is the output.
pub(super) fn backward(axis: &Axis) -> impl Iterator<Item = Run> + Clone + use<> {
    let axis = *axis;
    let dilation = if axis.kernel > 1 { axis.dilation } else { 1 };
    let common = gcd(axis.stride, dilation);
    let tap_step = axis.stride / common;
    (0..axis.stride.min(axis.input)).flat_map(move |phase| {
        let distance = |tap: usize| (phase + axis.padding[0]) as isize - (tap * dilation) as isize;
        let last_taps = (0..axis.kernel).rev().take(tap_step);
        let last = last_taps.into_iter().find(|&tap| distance(tap) % axis.stride as isize == 0);
        let whole = Run {
            positions: (axis.input - phase).div_ceil(axis.stride),
            taps: last.map_or(0, |last| last / tap_step + 1),
            target: Steps::new(phase, axis.stride),
            source: Steps { first: last.map_or(0, distance) / axis.stride as isize, step: 1 },
            tap: Steps { first: last.unwrap_or(0) as isize, step: -(tap_step as isize) },
            reach: (dilation / common) as isize,
        };
        whole.clip(axis.output())
    })
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// How many steps from `start` it takes to reach `edge`.
fn steps_to(edge: isize, start: isize, step: isize) -> usize {
    let distance = (edge - start).max(0) as usize;
    if step == 1 { distance } else { distance.div_ceil(step as usize) }
}

impl Run {
    /// Divides a run into runs that read only positions `0..len` of the source.
    fn clip(self, len: usize) -> impl Iterator<Item = Run> + Clone {
        let (len, mut done) = (len as isize, 0);
        core::iter::from_fn(move || {
            let left = self.positions - done;
            if left == 0 {
                return None;
            }
            let source = self.source.skip(done);
            let start = steps_to(0, source.first, self.reach).min(self.taps);
            let end = steps_to(len, source.first, self.reach).min(self.taps);
            // The run ends when the tap before `start` reaches the source, or the last leaves it.
            let until = |edge, taps: usize| match taps.checked_sub(1) {
                Some(tap) => steps_to(edge, source.first + tap as isize * self.reach, source.step),
                None => left,
            };
            let run = Run {
                positions: until(0, start).min(until(len, end)).min(left),
                taps: end - start,
                target: self.target.skip(done),
                source: Steps { first: source.first + start as isize * self.reach, ..source },
                tap: self.tap.skip(start),
                reach: self.reach,
            };
            done += run.positions;
            Some(run)
        })
    }
}
