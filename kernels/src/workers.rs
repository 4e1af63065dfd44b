//! How a plan offers its work to threads that the core knows nothing about.
//!
//! A plan's scratch is one slice, laid out as
//!
//! ```text
//! | slack | shared by all parts | worker 0 | worker 1 | ... |
//! ```
//!
//! where the slack lets every region start on a cache line, whatever the caller's alignment.

use crate::{Result, size};
use core::ops::Range;

/// `f32` values in a cache line.
pub(crate) const LINE: usize = 16;

/// Runs the independent parts of a plan, on as many threads as it likes.
///
/// Results never depend on which worker runs a part, or on how many workers there are.
pub trait Workers: Sync {
    /// How many parts may run at once.
    fn count(&self) -> usize;

    /// Runs every part, at most `threads` at once, and returns when all are done. `scratch` is
    /// `threads` equal pieces; each part needs one that no other running part has.
    fn run(&self, parts: Parts<'_>, threads: usize, scratch: &mut [f32]);
}

/// Runs everything on the calling thread.
#[derive(Clone, Copy, Debug, Default)]
pub struct Serial;

impl Workers for Serial {
    fn count(&self) -> usize {
        1
    }

    fn run(&self, parts: Parts<'_>, _threads: usize, scratch: &mut [f32]) {
        parts.for_each(|part| part.run(scratch));
    }
}

type Task<'a> = &'a (dyn Fn(usize, &mut [f32]) + Sync);

/// The parts of one step of a plan. They write to disjoint memory and may run in any order.
pub struct Parts<'a> {
    task: Task<'a>,
    indices: Range<usize>,
    scratch_len: usize,
}

/// A piece of work that can be sent to another thread.
pub struct Part<'a> {
    task: Task<'a>,
    index: usize,
    scratch_len: usize,
}

impl Part<'_> {
    /// Does the work.
    ///
    /// # Panics
    /// If `scratch` is shorter than one worker's share of what [`Workers::run`] was given.
    pub fn run(self, scratch: &mut [f32]) {
        (self.task)(self.index, &mut scratch[..self.scratch_len]);
    }
}

impl<'a> Parts<'a> {
    fn part(&self, index: usize) -> Part<'a> {
        Part { task: self.task, index, scratch_len: self.scratch_len }
    }
}

impl<'a> Iterator for Parts<'a> {
    type Item = Part<'a>;

    fn next(&mut self) -> Option<Part<'a>> {
        self.indices.next().map(|index| self.part(index))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.indices.size_hint()
    }
}

impl<'a> DoubleEndedIterator for Parts<'a> {
    fn next_back(&mut self) -> Option<Part<'a>> {
        self.indices.next_back().map(|index| self.part(index))
    }
}

impl ExactSizeIterator for Parts<'_> {}

/// The scratch that a plan needs, in `f32` values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Scratch {
    shared: usize,
    per_worker: usize,
    max_workers: usize,
}

impl Scratch {
    /// `max_workers` is how many threads the work is worth: 1 keeps small work on the caller's.
    pub(crate) fn new(shared: usize, per_worker: usize, max_workers: usize) -> Result<Self> {
        let whole_lines = |len| Ok(size::sum(&[len, LINE - 1])? / LINE * LINE);
        let (shared, per_worker) = (whole_lines(shared)?, whole_lines(per_worker)?);
        size::sum(&[LINE, shared, per_worker])?;
        Ok(Self { shared, per_worker, max_workers })
    }

    /// The length of the slice for `workers` threads. It saturates, so no slice is long enough
    /// for an absurd count.
    pub(crate) fn len(self, workers: usize) -> usize {
        let private = self.per_worker.saturating_mul(workers.min(self.max_workers).max(1));
        match self.shared.saturating_add(private) {
            0 => 0,
            used => used.saturating_add(LINE - 1),
        }
    }

    /// Checks the caller's slice and divides it into the shared region and the workers' regions.
    pub(crate) fn split<'a>(
        self,
        scratch: &'a mut [f32],
        workers: &'a dyn Workers,
    ) -> Result<(&'a mut [f32], Team<'a>)> {
        let count = workers.count().min(self.max_workers).max(1);
        let scratch = size::take_mut("scratch", scratch, self.len(count))?;
        let slack = (scratch.as_ptr().addr() / size_of::<f32>()).wrapping_neg() % LINE;
        let slack = slack.min(scratch.len());
        let (shared, private) = scratch[slack..].split_at_mut(self.shared);
        let scratch = &mut private[..self.per_worker * count];
        Ok((shared, Team { workers, count, scratch, per_worker: self.per_worker }))
    }
}

/// The caller's workers together with their private scratch.
pub(crate) struct Team<'a> {
    workers: &'a dyn Workers,
    count: usize,
    scratch: &'a mut [f32],
    per_worker: usize,
}

impl Team<'_> {
    /// How many parts can run at once. It may shape the split, but never the order of a sum.
    pub(crate) fn count(&self) -> usize {
        self.count
    }

    /// Calls `task(index, scratch)` once for each index below `parts`, possibly at the same time.
    /// Each call's scratch starts on a cache line and holds whatever was there before.
    pub(crate) fn run(&mut self, parts: usize, task: Task<'_>) {
        let count = self.count.min(parts);
        let parts = Parts { task, indices: 0..parts, scratch_len: self.per_worker };
        if count <= 1 {
            Serial.run(parts, 1, self.scratch);
        } else {
            self.workers.run(parts, count, &mut self.scratch[..count * self.per_worker]);
        }
    }
}

/// A buffer that parts write to at the same time, each to elements of its own.
#[derive(Clone, Copy)]
pub(crate) struct Disjoint<T = f32>(*mut T);

// SAFETY: the wrapper only carries the address; whoever writes through it upholds disjointness.
unsafe impl<T: Send> Send for Disjoint<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for Disjoint<T> {}

impl<T> Disjoint<T> {
    pub(crate) fn new(start: *mut T) -> Self {
        Self(start)
    }

    #[inline(always)]
    pub(crate) fn ptr(self) -> *mut T {
        self.0
    }
}
