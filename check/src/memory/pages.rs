//! Whole pages between two inaccessible ones.

use core::cell::RefCell;
use core::ops::{Deref, DerefMut};
use core::{ptr, slice};
use std::{io, thread_local, vec::Vec};

/// Width of each guard: a stride past the end is caught, and not only the next element. It is a
/// multiple of every page size in use.
const GUARD_BYTES: usize = 256 << 10;
/// Mappings up to this size are reused, since fresh pages cost more than most cases.
const REUSED_BYTES: usize = 4 << 20;

struct Mapping {
    start: *mut u8,
    len: usize,
}

// SAFETY: a mapping owns its memory, as a `Vec` does.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    fn new(len: usize) -> Self {
        let (whole, flags) = (len + 2 * GUARD_BYTES, libc::MAP_PRIVATE | libc::MAP_ANON);
        // SAFETY: the system chooses the address, so nothing is replaced.
        let base = unsafe { libc::mmap(ptr::null_mut(), whole, libc::PROT_NONE, flags, -1, 0) };
        assert!(base != libc::MAP_FAILED, "cannot map pages: {}", io::Error::last_os_error());
        let mapping = Self { start: base.cast::<u8>().wrapping_add(GUARD_BYTES), len };
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the range is inside the new mapping.
        let status = unsafe { libc::mprotect(mapping.start.cast(), len, access) };
        assert!(status == 0, "cannot open pages: {}", io::Error::last_os_error());
        mapping
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that `new` mapped, and no borrow of it is left.
        unsafe { libc::munmap(self.start.sub(GUARD_BYTES).cast(), self.len + 2 * GUARD_BYTES) };
    }
}

thread_local!(static SPARE: RefCell<Vec<Mapping>> = const { RefCell::new(Vec::new()) });

/// Bytes with a guard on each side. Their contents are arbitrary.
pub(super) struct Guarded(Option<Mapping>);

impl Guarded {
    pub(super) fn new(least: usize) -> Self {
        // SAFETY: the call only reads a constant of the system.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let len = least.next_power_of_two().max(page);
        let spare = SPARE.with_borrow_mut(|spare| {
            spare.iter().position(|mapping| mapping.len == len).map(|at| spare.swap_remove(at))
        });
        Self(Some(spare.unwrap_or_else(|| Mapping::new(len))))
    }

    fn mapping(&self) -> &Mapping {
        self.0.as_ref().expect("the mapping is taken only on drop")
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        let reusable = self.0.take().filter(|mapping| mapping.len <= REUSED_BYTES);
        SPARE.with_borrow_mut(|spare| spare.extend(reusable));
    }
}

impl Deref for Guarded {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the pages are readable, initialised and owned by `self`.
        unsafe { slice::from_raw_parts(self.mapping().start, self.mapping().len) }
    }
}

impl DerefMut for Guarded {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: the pages are writable, initialised and owned by `self`.
        unsafe { slice::from_raw_parts_mut(self.mapping().start, self.mapping().len) }
    }
}
