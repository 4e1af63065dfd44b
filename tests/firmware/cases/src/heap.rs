//! An allocator for one case at a time: it only takes memory back at the top, or when all is free.

use core::alloc::{GlobalAlloc, Layout};
use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const BYTES: usize = 15 << 20;

struct Memory(UnsafeCell<MaybeUninit<[u8; BYTES]>>);

// SAFETY: these programs have one thread and no interrupts.
unsafe impl Sync for Memory {}

static MEMORY: Memory = Memory(UnsafeCell::new(MaybeUninit::uninit()));
static TOP: AtomicUsize = AtomicUsize::new(0);
static BLOCKS: AtomicUsize = AtomicUsize::new(0);

struct Heap;

#[global_allocator]
static HEAP: Heap = Heap;

// SAFETY: each block is aligned and lies above all that are in use.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let base = MEMORY.0.get().cast::<u8>();
        let start =
            (base.addr() + TOP.load(Relaxed)).next_multiple_of(layout.align()) - base.addr();
        if layout.size() > BYTES.saturating_sub(start) {
            return core::ptr::null_mut();
        }
        TOP.store(start + layout.size(), Relaxed);
        BLOCKS.store(BLOCKS.load(Relaxed) + 1, Relaxed);
        base.wrapping_add(start)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let start = block.addr() - MEMORY.0.get().addr();
        BLOCKS.store(BLOCKS.load(Relaxed) - 1, Relaxed);
        match BLOCKS.load(Relaxed) {
            0 => TOP.store(0, Relaxed),
            _ if start + layout.size() == TOP.load(Relaxed) => TOP.store(start, Relaxed),
            _ => {}
        }
    }
}
