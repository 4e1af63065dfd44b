//! What a call returns.

use convlane_kernels::Error;
use core::ffi::{c_char, c_int};

/// The call did its work.
pub const CONVLANE_OK: c_int = 0;
/// A pointer is null, or not aligned for its type.
pub const CONVLANE_BAD_POINTER: c_int = 1;
/// A size, stride or option is not valid.
pub const CONVLANE_BAD_ARGUMENT: c_int = 2;
/// The block of memory is too small, or none could be allocated.
pub const CONVLANE_NO_MEMORY: c_int = 3;
/// The block of memory holds no plan of this kind.
pub const CONVLANE_NO_PLAN: c_int = 4;
/// The input and the output overlap.
pub const CONVLANE_OVERLAP: c_int = 5;

/// What a status means, in words.
#[unsafe(no_mangle)]
pub extern "C" fn convlane_status_text(status: c_int) -> *const c_char {
    let text = match status {
        CONVLANE_OK => c"done",
        CONVLANE_BAD_POINTER => c"a pointer is null, or not aligned for its type",
        CONVLANE_BAD_ARGUMENT => c"a size, stride or option is not valid",
        CONVLANE_NO_MEMORY => c"there is too little memory",
        CONVLANE_NO_PLAN => c"the memory holds no plan of this kind",
        CONVLANE_OVERLAP => c"the input and the output overlap",
        _ => c"this is not a status",
    };
    text.as_ptr()
}

/// Any status but `CONVLANE_OK`.
pub(crate) struct Refusal(pub c_int);

impl From<Error> for Refusal {
    fn from(_: Error) -> Self {
        Self(CONVLANE_BAD_ARGUMENT)
    }
}

pub(crate) type Result<T> = core::result::Result<T, Refusal>;

pub(crate) fn status(call: impl FnOnce() -> Result<()>) -> c_int {
    call().map_or_else(|refusal| refusal.0, |()| CONVLANE_OK)
}

pub(crate) fn require(holds: bool, otherwise: c_int) -> Result<()> {
    if holds { Ok(()) } else { Err(Refusal(otherwise)) }
}

/// A pointer that a slice of `len` elements can start at. Without elements any will do.
pub(crate) fn checked<T>(pointer: *const T, len: usize) -> Result<*mut T> {
    require(len <= isize::MAX as usize / size_of::<T>(), CONVLANE_BAD_ARGUMENT)?;
    require(len == 0 || (!pointer.is_null() && pointer.is_aligned()), CONVLANE_BAD_POINTER)?;
    Ok(if len == 0 { core::ptr::dangling_mut() } else { pointer.cast_mut() })
}

/// # Safety
/// `len` values must be readable, if the pointer passes [`checked`].
pub(crate) unsafe fn values<'a>(pointer: *const f32, len: usize) -> Result<&'a [f32]> {
    // SAFETY: the caller vouches for the values.
    Ok(unsafe { core::slice::from_raw_parts(checked(pointer, len)?, len) })
}

/// # Safety
/// As for [`values`], and the output must be writable.
pub(crate) unsafe fn input_and_output<'a>(
    (input, input_len): (*const f32, usize),
    (output, output_len): (*mut f32, usize),
) -> Result<(&'a [f32], &'a mut [f32])> {
    let (input, output) = (checked(input, input_len)?, checked(output, output_len)?);
    let are_apart =
        input.wrapping_add(input_len) <= output || output.wrapping_add(output_len) <= input;
    require(are_apart, CONVLANE_OVERLAP)?;
    // SAFETY: the caller vouches for both, and they are apart.
    unsafe { Ok((values(input, input_len)?, core::slice::from_raw_parts_mut(output, output_len))) }
}
