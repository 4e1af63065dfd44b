//! Runs some cases of every family, on each backend that the chip has.
#![no_std]
#![no_main]

extern crate alloc;

use alloc::{format, vec::Vec};
use cases::{exit, print};
use convlane_check::families::ALL;
use convlane_check::kernels::{Backend, firmware::backend_name};

#[cfg_attr(target_arch = "arm", cortex_m_rt::entry)]
#[cfg_attr(target_arch = "riscv32", riscv_rt::entry)]
#[cfg_attr(target_arch = "wasm32", unsafe(export_name = "run"))]
fn main() -> ! {
    let mut passed = 0;
    for family in ALL {
        let count = match family.name {
            // Its shapes are there to cross cache blocks, and outgrow the heap.
            "gemm_large" => 0,
            // These reach the assembly, which no other test runs.
            "device_int8" => 200,
            _ => 12,
        };
        if let Err(fault) = (0..count).try_for_each(family.small) {
            print(&format!("{}: {fault}", family.name));
            exit(1);
        }
        passed += count;
    }
    let others = Vec::from_iter(Backend::available().skip(1).map(Backend::name)).join(" ");
    print(&format!(
        "{passed} cases passed on {} {others}",
        backend_name(Backend::detect()).to_string_lossy()
    ));
    exit(0)
}
