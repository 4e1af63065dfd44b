//! Checks the arrays of one transform and takes it through its three steps.

use super::branch::Tree;
use super::root::{Crop, Root};
use super::{Direction, Padded, Transform};
use crate::simd::{MAX_LANES, Simd};
use crate::workers::{Disjoint, Team};
use crate::{Error, Result, size};
use core::ops::Range;
use core::sync::atomic::{AtomicBool, Ordering};

impl Transform {
    pub(super) fn run(
        &self,
        job: Job<'_>,
        twiddles: &[f32],
        data: &mut [f32],
        output: &mut [f32],
        team: Option<&mut Team<'_>>,
    ) -> Result<bool> {
        let limit = self.len();
        let reach = size::sum(&[job.input.zeros, job.input.values.len()])?;
        let value = reach.max(size::sum(&[job.skip, output.len()])?);
        if value > limit {
            return Err(Error::TooLarge { what: "a polynomial's length", value, limit });
        }
        size::same("the offset within a vector", 0, job.skip % MAX_LANES)?;
        let run = Run {
            transform: self,
            job,
            twiddles: size::take("the twiddles", twiddles, self.twiddles_len())?,
            data: Disjoint::new(size::take_mut("the spectrum", data, limit)?.as_mut_ptr()),
            output: (Disjoint::new(output.as_mut_ptr()), output.len()),
            finite: AtomicBool::new(true),
        };
        let stride = self.vectors / self.root_radix;
        self.backend.require()?;
        // SAFETY: the lengths were checked above, the steps follow each other, and the parts of
        // one step have ranges of their own.
        unsafe {
            match team.filter(|team| team.count() > 1 && stride >= MAX_LANES) {
                None => {
                    run.step(Step::Split, 0..stride);
                    run.step(Step::Branches, 0..self.root_radix);
                    run.step(Step::Merge, 0..stride);
                }
                Some(team) => {
                    let (parts, width) = (MAX_LANES, stride / MAX_LANES);
                    team.run(parts, &|i, _| run.step(Step::Split, i * width..(i + 1) * width));
                    team.run(self.root_radix, &|i, _| run.step(Step::Branches, i..i + 1));
                    team.run(parts, &|i, _| run.step(Step::Merge, i * width..(i + 1) * width));
                }
            }
        }
        Ok(run.finite.into_inner())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub(super) direction: Direction,
    pub(super) input: Padded<'a>,
    pub(super) factor: &'a [f32],
    pub(super) skip: usize,
}

#[derive(Clone, Copy)]
enum Step {
    Split,
    Branches,
    Merge,
}

/// A job whose arrays have been checked.
struct Run<'a> {
    transform: &'a Transform,
    job: Job<'a>,
    twiddles: &'a [f32],
    data: Disjoint,
    output: (Disjoint, usize),
    finite: AtomicBool,
}

impl Run<'_> {
    /// Does a range of the root's columns or of its residues, which nothing else may be using.
    unsafe fn step(&self, step: Step, range: Range<usize>) {
        let backend = self.transform.backend;
        // SAFETY: passed on from the caller.
        let done = dispatch!(backend, simd => unsafe { self.step_with(simd, step, range) });
        debug_assert!(done.is_ok(), "the backend was checked with the arrays");
    }

    #[inline(always)]
    unsafe fn step_with<S: Simd>(&self, simd: S, step: Step, range: Range<usize>) {
        let Self { transform, twiddles, .. } = *self;
        let Job { direction, input, factor, skip } = self.job;
        let (radix, data) = (transform.root_radix, self.data.ptr());
        let root = Root {
            radix,
            stride: transform.vectors / radix,
            columns: range.clone(),
            twiddles: twiddles[transform.root_offset()..].as_ptr(),
            data,
        };
        // SAFETY: the arrays have the transform's lengths, and the caller vouches for the range.
        unsafe {
            match (step, direction) {
                (Step::Split, Direction::Inverse) | (Step::Merge, Direction::Forward) => {}
                (Step::Split, _) => root.split(simd, input),
                (Step::Branches, _) => {
                    Tree { transform, direction, twiddles, factor, data }.run(simd, range);
                }
                (Step::Merge, _) => {
                    let crop = Crop { skip, target: self.output.0.ptr(), len: self.output.1 };
                    if !root.merge(simd, crop) {
                        self.finite.store(false, Ordering::Relaxed);
                    }
                }
            }
        }
    }
}
