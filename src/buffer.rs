//! Allocation that reports failure, and buffers that start on a cache line.

use crate::{Error, Result};
use std::cell::Cell;
use std::ops::{Deref, DerefMut, Range};

/// `f32` values in a cache line.
pub(crate) const LINE: usize = 16;

/// `len` zeros, or an error in place of the abort that `vec!` gives.
pub(crate) fn zeros<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::allocation::try_zeroed_vec(len)
        .map_err(|()| Error::OutOfMemory { bytes: len.saturating_mul(size_of::<T>()) })
}

/// Floats that start on a cache line, so that no vector load straddles two.
#[derive(Debug, Default)]
pub(crate) struct Aligned {
    storage: Vec<f32>,
    start: usize,
}

impl Aligned {
    pub(crate) fn zeros(len: usize) -> Result<Self> {
        Ok(Self::within(zeros(len.saturating_add(LINE - 1))?, len))
    }

    fn within(mut storage: Vec<f32>, len: usize) -> Self {
        let start = (storage.as_ptr().addr() / size_of::<f32>()).wrapping_neg() % LINE;
        storage.truncate(start + len);
        Self { storage, start }
    }
}

impl Clone for Aligned {
    fn clone(&self) -> Self {
        let mut copy = Self::within(vec![0.0; self.len() + LINE - 1], self.len());
        copy.copy_from_slice(self);
        copy
    }
}

impl PartialEq for Aligned {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Deref for Aligned {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.storage[self.start..]
    }
}

impl DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.storage[self.start..]
    }
}

/// Places buffers in an arena of floats: each, in order of first use, in the lowest gap that holds it.
#[derive(Default)]
pub(crate) struct FirstFit<Time> {
    /// In order of position, each with its last use.
    in_use: Vec<(Range<usize>, Time)>,
    end: usize,
}

impl<Time: Copy + PartialOrd> FirstFit<Time> {
    /// The start, on a cache line, of a buffer that is needed from `first` to `last`.
    pub(crate) fn take(&mut self, len: usize, first: Time, last: Time) -> Result<usize> {
        self.in_use.retain(|&(_, until)| until >= first);
        let (len, mut start, mut index) = (len.next_multiple_of(LINE), 0, 0);
        while let Some((taken, _)) =
            self.in_use.get(index).filter(|(taken, _)| taken.start - start < len)
        {
            (start, index) = (taken.end, index + 1);
        }
        let end =
            start.checked_add(len).filter(|&end| end <= isize::MAX as usize / size_of::<f32>());
        let end = end.ok_or(Error::Kernel(convlane_kernels::Error::Overflow))?;
        self.in_use.insert(index, (start..end, last));
        self.end = self.end.max(end);
        Ok(start)
    }

    /// The length of the arena.
    pub(crate) fn end(&self) -> usize {
        self.end
    }
}

/// Lends `len` floats of this thread's scratch, which is kept between calls because fresh pages
/// cost more than most kernels. The contents are arbitrary.
pub(crate) fn with_scratch<R>(len: usize, work: impl FnOnce(&mut [f32]) -> Result<R>) -> Result<R> {
    /// Larger scratch goes back to the system after the call.
    const KEPT_LEN: usize = 16 << 20;
    thread_local!(static SCRATCH: Cell<Aligned> = Cell::default());

    if len == 0 {
        return work(&mut []);
    }
    // Taken, not borrowed: a thread that waits in the pool may start another call.
    let mut scratch = SCRATCH.take();
    if scratch.len() < len {
        drop(scratch);
        scratch = Aligned::zeros(len)?;
    }
    let result = work(&mut scratch[..len]);
    if scratch.len() <= KEPT_LEN {
        SCRATCH.set(scratch);
    }
    result
}
