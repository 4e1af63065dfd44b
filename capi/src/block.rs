//! A plan with its packed weights, state and scratch, in one block of the caller's memory.
//!
//! ```text
//! | slack | tag and plan | three arrays |
//! ```

use crate::status::{Result, checked, require};
use crate::{CONVLANE_BAD_ARGUMENT, CONVLANE_NO_MEMORY, CONVLANE_NO_PLAN, Refusal};
use core::ffi::c_void;

/// A plan that can lie in a block.
pub(crate) trait Plan: Copy {
    /// Tells its blocks from others.
    const TAG: u32;
    /// The lengths of its arrays.
    fn lens(&self) -> [usize; 3];
}

#[repr(C, align(64))]
struct Header<P> {
    tag: u32,
    plan: P,
}

fn bytes<P: Plan>(plan: &P) -> Result<usize> {
    let fixed = align_of::<Header<P>>() - 1 + size_of::<Header<P>>();
    let total =
        plan.lens().iter().try_fold(fixed, |total, len| total.checked_add(len.checked_mul(4)?));
    total.filter(|&total| total <= isize::MAX as usize).ok_or(Refusal(CONVLANE_BAD_ARGUMENT))
}

/// # Safety
/// `target` must be writable.
pub(crate) unsafe fn write_bytes(plan: &impl Plan, target: *mut usize) -> Result<()> {
    // SAFETY: the caller vouches for it.
    unsafe { checked(target, 1)?.write(bytes(plan)?) };
    Ok(())
}

fn header<P>(memory: *mut c_void) -> Result<*mut Header<P>> {
    let start = checked(memory.cast::<u8>(), 1)?;
    Ok(start.wrapping_add(start.addr().wrapping_neg() % align_of::<Header<P>>()).cast())
}

/// Writes a plan, and gives its arrays as zeros.
///
/// # Safety
/// `memory` must have `len` writable bytes.
pub(crate) unsafe fn create<'a, P: Plan + 'a>(
    memory: *mut c_void,
    len: usize,
    plan: P,
) -> Result<[&'a mut [f32]; 3]> {
    let header = header::<P>(memory)?;
    require(len >= bytes(&plan)?, CONVLANE_NO_MEMORY)?;
    // SAFETY: the block holds the aligned header and the arrays.
    unsafe {
        header.write(Header { tag: P::TAG, plan });
        header.add(1).cast::<f32>().write_bytes(0, plan.lens().iter().sum());
        Ok(open::<P>(memory)?.1)
    }
}

/// # Safety
/// `memory` must be a block from [`create`] that has not moved, or start with 68 bytes that are not.
pub(crate) unsafe fn open<'a, P: Plan>(memory: *mut c_void) -> Result<(&'a P, [&'a mut [f32]; 3])> {
    let header = header::<P>(memory)?;
    // SAFETY: the tag is readable, and where it matches, `create` wrote the rest.
    unsafe {
        require(header.cast::<u32>().read() == P::TAG, CONVLANE_NO_PLAN)?;
        let (plan, mut next) = (&(*header).plan, header.add(1).cast::<f32>());
        let arrays = plan.lens().map(|len| {
            let array = core::slice::from_raw_parts_mut(next, len);
            next = next.add(len);
            array
        });
        Ok((plan, arrays))
    }
}
