//! An allocator that counts, to show that some work allocates nothing.

use core::alloc::{GlobalAlloc, Layout};
use core::cell::Cell;
use std::{alloc::System, thread_local};

thread_local!(static COUNT: Cell<usize> = const { Cell::new(0) });

/// The system's allocator, with a count for each thread. Install it with `#[global_allocator]`.
pub struct CountingAllocator;

impl CountingAllocator {
    /// How many times the calling thread has allocated or grown memory.
    pub fn count() -> usize {
        COUNT.get()
    }
}

// SAFETY: every request goes to the system's allocator unchanged, and counting allocates nothing.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        COUNT.set(COUNT.get() + 1);
        // SAFETY: the caller upholds the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        COUNT.set(COUNT.get() + 1);
        // SAFETY: the caller upholds the same contract.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        COUNT.set(COUNT.get() + 1);
        // SAFETY: the caller upholds the same contract.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller upholds the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}
