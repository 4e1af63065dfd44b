//! Buffers that expose an access outside them.
//!
//! ```text
//! PageEnd     | no access | ... canary | buffer | no access |
//! PageStart   | no access | buffer | canary ... | no access |
//! Offset(n)   heap: | canary | buffer, n elements past a cache line | canary |
//! ```
//!
//! A stray write changes a canary, and a stray read of one gives NaN. Without guard pages (no
//! `std`, or not Unix) every buffer is on the heap.

#[cfg(all(feature = "std", unix))]
mod pages;

use alloc::boxed::Box;
use alloc::vec;
use bytemuck::Pod;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut, Range};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

const LINE_BYTES: usize = 64;
const CANARY_BYTES: usize = 2 * LINE_BYTES;
/// As floats, both are NaN.
const CANARY: u8 = 0xff;
const DIRT: [u8; 4] = 0x7fc0_dead_u32.to_ne_bytes();

/// Where the buffers of a case lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Each ends right before an inaccessible page.
    PageEnd,
    /// Each ends as near to an inaccessible page as a start aligned to this many bytes allows.
    AlignedPageEnd(usize),
    /// Each starts right after an inaccessible page.
    PageStart,
    /// The first starts this many elements past a cache line, the second twice as many, and so on.
    Offset(usize),
}

/// Fills a slice with a pattern that is NaN as `f32`.
pub(crate) fn dirty<T: Pod>(values: &mut [T]) {
    let (words, rest) = bytemuck::cast_slice_mut::<T, u8>(values).as_chunks_mut();
    words.fill(DIRT);
    rest.fill(DIRT[0]);
}

type Storage = Box<dyn DerefMut<Target = [u8]> + Send + Sync>;

/// A slice placed as its case says. It comes from a [`Lab`](crate::Lab).
pub struct Buffer<'lab, T = f32> {
    storage: Storage,
    bytes: Range<usize>,
    trampled: &'lab AtomicBool,
    element: PhantomData<T>,
}

/// Memory for `size` bytes, and where in it they start.
fn allocate(placement: Placement, size: usize, element: usize) -> (Storage, usize) {
    #[cfg(all(feature = "std", unix))]
    if !matches!(placement, Placement::Offset(_)) {
        let pages = pages::Guarded::new(size + CANARY_BYTES);
        let start = match placement {
            Placement::PageEnd => pages.len() - size,
            Placement::AlignedPageEnd(bytes) => (pages.len() - size) / bytes * bytes,
            _ => 0,
        };
        return (Box::new(pages), start);
    }
    let offset = if let Placement::Offset(offset) = placement { offset } else { 0 };
    let heap = vec![0; size + 2 * (CANARY_BYTES + LINE_BYTES)];
    let to_line = heap.as_ptr().addr().wrapping_neg() % LINE_BYTES;
    (Box::new(heap), to_line + CANARY_BYTES + offset.wrapping_mul(element) % LINE_BYTES)
}

impl<'lab, T: Pod> Buffer<'lab, T> {
    /// A dirty buffer that sets `trampled`, when dropped, if a canary has changed.
    pub(crate) fn new(len: usize, placement: Placement, trampled: &'lab AtomicBool) -> Self {
        let size = len.saturating_mul(size_of::<T>());
        assert!(size <= isize::MAX as usize / 2, "a buffer of {len} elements is too large");
        let (storage, start) = allocate(placement, size, size_of::<T>());
        let mut buffer =
            Self { storage, bytes: start..start + size, trampled, element: PhantomData };
        for canary in buffer.canaries() {
            buffer.storage[canary].fill(CANARY);
        }
        dirty(&mut buffer);
        buffer
    }
}

impl<T> Buffer<'_, T> {
    fn canaries(&self) -> [Range<usize>; 2] {
        let Range { start, end } = self.bytes;
        [start.saturating_sub(CANARY_BYTES)..start, end..self.storage.len().min(end + CANARY_BYTES)]
    }
}

impl<T> Drop for Buffer<'_, T> {
    fn drop(&mut self) {
        let intact = |canary| self.storage[canary as Range<usize>].iter().all(|&b| b == CANARY);
        if !self.canaries().into_iter().all(intact) {
            self.trampled.store(true, Relaxed);
        }
    }
}

impl<T: Pod> Deref for Buffer<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.storage[self.bytes.clone()])
    }
}

impl<T: Pod> DerefMut for Buffer<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.storage[self.bytes.clone()])
    }
}
