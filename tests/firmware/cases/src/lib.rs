//! Output, an exit and a heap, on each emulated chip.
#![no_std]

extern crate alloc;

#[cfg(target_arch = "arm")]
#[path = "../../counter.rs"]
pub mod counter;
mod heap;

#[cfg(target_os = "none")]
pub fn print(line: &str) {
    semihosting::println!("{line}");
}

#[cfg(target_os = "none")]
pub use semihosting::process::exit;

#[cfg(target_arch = "wasm32")]
pub fn print(line: &str) {
    print_bytes(line.as_ptr(), line.len());
}

// SAFETY: `cases.mjs` defines both, and only reads the bytes.
#[cfg(target_arch = "wasm32")]
#[link(wasm_import_module = "host")]
unsafe extern "C" {
    safe fn print_bytes(start: *const u8, len: usize);
    pub safe fn exit(status: i32) -> !;
}

#[panic_handler]
fn fail(info: &core::panic::PanicInfo) -> ! {
    print(&alloc::format!("{info}"));
    exit(101)
}
