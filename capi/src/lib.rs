//! The C interface: GEMM, convolution and FIR on the calling thread.
//!
//! Each function returns a status, and has written nothing unless that is `CONVLANE_OK`. None
//! unwinds: a panic, which would be a bug, aborts or halts.
#![cfg_attr(target_os = "none", no_std)]

mod block;
mod conv;
mod fir;
mod gemm;
mod status;
#[cfg(test)]
mod tests;

pub use conv::*;
pub use fir::*;
pub use gemm::*;
pub use status::*;

use convlane_kernels::{Backend, firmware};
use core::ffi::c_char;

/// The name of the backend that this CPU gets.
#[unsafe(no_mangle)]
pub extern "C" fn convlane_backend() -> *const c_char {
    firmware::backend_name(Backend::detect()).as_ptr()
}

#[cfg(target_os = "none")]
#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
